//! Mapping a file into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use bytes::Bytes;

/// The bytes of `file`, which nothing may change in place while they are in use.
pub fn map_file(file: &File) -> io::Result<Bytes> {
    // SAFETY: no program can rule out another's writes. The public source that maps files states
    // the condition, and is never the default.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}
