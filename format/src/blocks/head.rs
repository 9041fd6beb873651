//! The first block of a block stream, which describes all the others.
//!
//! It is a short prefix and a file's footer. Because it lists each block's length and checksum, the
//! blocks are stripes just as they lie in a file, and one that is missing or out of place shows.

use std::fmt;

use crate::checksum::{crc32c, is_sound};
use crate::cursor::Cursor;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_METADATA_BYTES;
use crate::metadata::{Footer, StripeEntry, TRAILER_BYTES};

const MAGIC: [u8; 8] = *b"DALLYB\r\n";
/// The magic, the footer's length and the checksum of those two.
pub const PREFIX_BYTES: usize = 16;

/// An [`ErrorKind::Corrupt`] for a stream.
#[cold]
pub fn damaged(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format_args!("damaged block stream: {cause}"))
}

/// The head for these stripes of the file that has this footer.
pub fn write(file: &Footer, stripes: &[StripeEntry]) -> Result<Vec<u8>> {
    let mut end = 0;
    let locate = |stripe: &StripeEntry| {
        let offset = end;
        end = stripe.length.saturating_add(end);
        StripeEntry { offset, ..*stripe }
    };
    let footer = file.with_stripes(stripes.iter().map(locate).collect()).write()?;
    let mut head = MAGIC.to_vec();
    head.extend((footer.len() as u32).to_le_bytes());
    head.extend(crc32c(&head).to_le_bytes());
    head.extend(footer);
    Ok(head)
}

/// How many bytes of the head follow its prefix.
pub fn read_prefix(prefix: &[u8]) -> Result<usize> {
    let mut from = Cursor::new(prefix);
    if from.take(MAGIC.len())? != MAGIC {
        let cause = match prefix.starts_with(&crate::metadata::MAGIC) {
            true => "not a block stream but a Dally file",
            false => "not a block stream, or one that has lost its start",
        };
        return Err(Error::new(ErrorKind::Corrupt, cause));
    }
    let (length, checksum) = (from.u32()? as usize, from.u32()?);
    if !is_sound(&prefix[..PREFIX_BYTES - 4], checksum) {
        return Err(damaged("bad checksum in its first bytes"));
    }
    if !(TRAILER_BYTES..=MAX_METADATA_BYTES + TRAILER_BYTES).contains(&length) {
        return Err(damaged(format!("a head of {length} bytes is impossible")));
    }
    Ok(length)
}

/// Reads the bytes that follow the prefix. The stripes' offsets count from the end of the head.
pub fn read(bytes: &[u8]) -> Result<Footer> {
    if Footer::length(bytes, u64::MAX).ok() != Some(bytes.len()) {
        return Err(damaged("its head does not end where it should"));
    }
    let footer = Footer::read(bytes, u64::MAX);
    let footer = footer.map_err(|error| error.context("the head of a block stream"))?;
    let mut end = 0;
    for stripe in &footer.stripes {
        if stripe.offset != end || stripe.length == 0 {
            return Err(damaged("its blocks do not follow one another"));
        }
        end += stripe.length;
    }
    Ok(footer)
}
