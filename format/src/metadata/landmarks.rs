//! What lets a file be rebuilt without its footer: the schema at its start, and a mark after each
//! stripe. Neither ends as a file does, so a file that is cut after one is not taken for whole.

use bytes::{Buf, BufMut};

use super::{Footer, MAGIC, StripeEntry, VERSION, check_version, schema};
use crate::checksum::{crc32c, is_sound};
use crate::error::{Result, corrupt};

/// The magic, the schema's length and the version, which tell how long a prologue is.
pub const PROLOGUE_START_BYTES: usize = MAGIC.len() + 8;
/// Starts a mark.
pub const MARK_MAGIC: [u8; 8] = *b"DALLYS\r\n";
/// The length of a mark.
pub const MARK_BYTES: usize = 48;

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.put_u32_le(crc32c(&bytes));
    bytes
}

fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (payload, checksum) = bytes.split_last_chunk()?;
    is_sound(payload, u32::from_le_bytes(*checksum)).then_some(payload)
}

/// The first bytes of a file that will end with this footer.
pub fn write_prologue(footer: &Footer) -> Result<Vec<u8>> {
    let ((schema, _), mut bytes) =
        (schema::write(&footer.schema, footer.variants)?, MAGIC.to_vec());
    bytes.put_u32_le(schema.len() as u32);
    bytes.put_u32_le(VERSION);
    bytes.extend(schema);
    Ok(with_checksum(bytes))
}

/// The length of the prologue, if the file that starts with these bytes has one.
pub fn prologue_length(start: &[u8]) -> Option<u64> {
    let length = start.strip_prefix(&MAGIC)?.try_get_u32_le().ok()?;
    Some(PROLOGUE_START_BYTES as u64 + u64::from(length) + 4)
}

/// The footer of a file with this prologue and no stripes.
pub fn read_prologue(bytes: &[u8]) -> Result<Footer> {
    let payload = checked(bytes).filter(|_| prologue_length(bytes) == Some(bytes.len() as u64));
    let payload = payload.ok_or_else(|| corrupt("bad checksum in the schema at its start"))?;
    let mut rest = &payload[PROLOGUE_START_BYTES - 4..];
    check_version(rest.get_u32_le())?;
    let (schema, fingerprint, variants) = schema::read(rest)?;
    Ok(Footer::empty(schema.into(), fingerprint, variants))
}

/// The mark that follows a stripe.
pub fn write_mark(entry: &StripeEntry) -> Vec<u8> {
    let StripeEntry { offset, length, rows, directory_length, .. } = *entry;
    let StripeEntry { header_length, header_checksum, checksum, .. } = *entry;
    let mut bytes = MARK_MAGIC.to_vec();
    bytes.extend([offset, length].map(u64::to_le_bytes).concat());
    let fields = [rows, directory_length, header_length, header_checksum, checksum];
    bytes.extend(fields.map(u32::to_le_bytes).concat());
    with_checksum(bytes)
}

/// The stripe that ends at `position`, if `bytes` from there are its mark. The marks of a file that
/// some row holds as a value name other positions.
pub fn read_mark(bytes: &[u8], position: u64) -> Option<StripeEntry> {
    let mut from = checked(bytes.get(..MARK_BYTES)?)?.strip_prefix(&MARK_MAGIC)?;
    let entry = StripeEntry {
        offset: from.get_u64_le(),
        length: from.get_u64_le(),
        rows: from.get_u32_le(),
        directory_length: from.get_u32_le(),
        header_length: from.get_u32_le(),
        header_checksum: from.get_u32_le(),
        checksum: from.get_u32_le(),
    };
    let ends_here = entry.offset.checked_add(entry.length) == Some(position);
    (ends_here && entry.check().is_ok()).then_some(entry)
}
