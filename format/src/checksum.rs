//! CRC32C checksums, and blocks sealed so that one in the wrong place fails its check.

use dally_memory::Buf;

use crate::error::{Error, Result, corrupt};
pub use crate::kernels::crc::crc32c;

/// Bytes that a seal adds to a block.
pub const SEAL_BYTES: usize = 4;

/// A CRC32C of data that comes in parts.
pub struct Digest(crc_fast::Digest);

impl Default for Digest {
    fn default() -> Self {
        Self(crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi))
    }
}

impl Digest {
    /// Adds the next part.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The checksum of all parts so far.
    pub fn value(&self) -> u32 {
        self.0.finalize() as u32
    }
}

/// Spreads the bits of `x`, one to one.
fn mix(x: u32) -> u32 {
    let x = (x ^ (x >> 16)).wrapping_mul(0x85EB_CA6B);
    let x = (x ^ (x >> 13)).wrapping_mul(0xC2B2_AE35);
    x ^ (x >> 16)
}

/// The hash that assigns a stored key to its page and bucket.
pub fn key_hash(key: &[u8]) -> u32 {
    mix(crc32c(key))
}

fn binding(salt: u32, number: usize) -> u32 {
    mix(salt.wrapping_add(number as u32))
}

#[cfg(feature = "fuzzing")]
thread_local! {
    /// While it is set, every checksum passes on this thread.
    pub static IS_IGNORED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Whether a fuzzer or a test has turned the checks off.
#[inline(always)]
pub(crate) fn is_ignored() -> bool {
    #[cfg(feature = "fuzzing")]
    if IS_IGNORED.get() {
        return true;
    }
    false
}

/// Whether `bytes` have this checksum.
#[inline]
pub fn is_sound(bytes: &[u8], checksum: u32) -> bool {
    is_ignored() || crc32c(bytes) == checksum
}

/// Fails unless `bytes` have this checksum.
pub fn verify(bytes: &[u8], checksum: u32, what: &str) -> Result<()> {
    if is_sound(bytes, checksum) { Ok(()) } else { Err(corrupt(format!("bad checksum in {what}"))) }
}

/// The payload of block `number` of the series that has this salt.
#[inline(always)]
pub fn unseal<'a>(block: &'a [u8], salt: u32, number: usize, what: &str) -> Result<&'a [u8]> {
    match block.split_last_chunk() {
        Some((payload, seal))
            if is_sound(payload, u32::from_le_bytes(*seal) ^ binding(salt, number)) =>
        {
            Ok(payload)
        }
        _ => Err(bad_seal(what, number)),
    }
}

#[cold]
fn bad_seal(what: &str, number: usize) -> Error {
    corrupt(format!("bad checksum in {what} {number}"))
}

/// Builds a series of sealed blocks. The salt comes from their content, so output is repeatable.
#[derive(Default)]
pub struct Blocks {
    bytes: Buf,
    ends: Vec<u32>,
    salt: u32,
}

/// A finished series of blocks.
#[derive(Default)]
pub struct Sealed {
    /// The blocks, one after another.
    pub bytes: Buf,
    /// Where each ends.
    pub ends: Vec<u32>,
    /// Needed to check them.
    pub salt: u32,
}

impl Blocks {
    /// Expects about this many bytes.
    pub fn with_capacity(bytes: usize) -> Self {
        let mut blocks = Self::default();
        blocks.bytes.reserve(bytes);
        blocks
    }

    /// Adds a block. An empty one takes no bytes.
    pub fn push(&mut self, payload: &[u8]) {
        if !payload.is_empty() {
            let checksum = crc32c(payload);
            self.bytes.extend(payload);
            self.bytes.extend(&checksum.to_le_bytes());
            self.salt = mix(self.salt ^ checksum).wrapping_add(1);
        }
        self.ends.push(self.bytes.len() as u32);
    }

    /// Binds each block to its position.
    pub fn seal(self) -> Sealed {
        let Self { mut bytes, ends, salt } = self;
        let mut start = 0;
        for (number, &end) in ends.iter().enumerate() {
            let block = &mut bytes.items_mut::<u8>()[start..end as usize];
            if let Some(seal) = block.last_chunk_mut() {
                *seal = (u32::from_le_bytes(*seal) ^ binding(salt, number)).to_le_bytes();
            }
            start = end as usize;
        }
        Sealed { bytes, ends, salt }
    }
}
