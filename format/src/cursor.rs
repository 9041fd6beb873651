//! Reading and writing the small fields inside heads and chunks.

use crate::error::{Error, Result, corrupt};

/// Reads untrusted bytes from the front.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    /// May run on past the readable bytes, so that kernels can load whole vectors.
    rest: &'a [u8],
    left: usize,
}

#[cold]
fn cut_short() -> Error {
    corrupt("a block ends too soon")
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, left: bytes.len() }
    }

    /// Reads only the first `length` bytes.
    #[inline(always)]
    pub fn padded(bytes: &'a [u8], length: usize) -> Self {
        Self { rest: bytes, left: length.min(bytes.len()) }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// Consumes `count` bytes, and returns them followed by bytes of no meaning.
    #[inline(always)]
    pub fn take_padded(&mut self, count: usize) -> Result<&'a [u8]> {
        self.left = self.left.checked_sub(count).ok_or_else(cut_short)?;
        let all = self.rest;
        self.rest = &all[count..];
        Ok(all)
    }

    #[inline(always)]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        Ok(&self.take_padded(count)?[..count])
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn u32(&mut self) -> Result<u32> {
        Ok(bytemuck::pod_read_unaligned(self.take(4)?))
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(corrupt("a number is too long"))
    }

    #[inline(always)]
    pub fn signed(&mut self) -> Result<i64> {
        let zigzag = self.varint()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A varint that is at most `most`.
    #[inline(always)]
    pub fn count(&mut self, most: usize) -> Result<usize> {
        match self.varint()? {
            count if count <= most as u64 => Ok(count as usize),
            count => Err(corrupt(format!("a count of {count} where at most {most} fit"))),
        }
    }

    /// Bytes that follow their length.
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count(self.left)?;
        self.take(length)
    }
}

/// Writes what a [`Cursor`] reads.
pub(crate) trait Put {
    fn varint(&mut self, value: u64);
    fn signed(&mut self, value: i64);
    fn sized(&mut self, bytes: &[u8]);
}

impl Put for Vec<u8> {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn signed(&mut self, value: i64) {
        self.varint(((value << 1) ^ (value >> 63)) as u64);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}
