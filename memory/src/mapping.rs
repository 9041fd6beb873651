//! Mapping a file into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use bytes::Bytes;

/// The bytes of `file`.
///
/// # Safety
///
/// Nothing may change the file in place, or cut it short, while the bytes are in use.
pub unsafe fn map_file(file: &File) -> io::Result<Bytes> {
    // SAFETY: the caller has promised it.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}
