//! zstd on whole chunks. A chunk is its inflated length and a frame, or zero and its bytes.

use std::cell::RefCell;

use dally_memory::Buf;
use zstd::zstd_safe::{CCtx, DCtx, compress_bound, get_error_name};

use crate::cursor::Put;
use crate::error::{Result, corrupt};
use crate::limits::MAX_INFLATED_BYTES;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// Replaces `out` with the stored form of `chunk`.
pub(crate) fn deflate(chunk: &[u8], level: i32, out: &mut Vec<u8>) {
    out.clear();
    if chunk.is_empty() {
        return;
    }
    if chunk.len() <= MAX_INFLATED_BYTES {
        out.varint(chunk.len() as u64);
        let start = out.len();
        out.resize(start + compress_bound(chunk.len()), 0);
        let written =
            COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(&mut out[start..], chunk, level));
        match written {
            Ok(length) if start + length < chunk.len() => return out.truncate(start + length),
            _ => out.clear(),
        }
    }
    out.push(0);
    out.extend_from_slice(chunk);
}

/// Appends the `length` bytes that `frame` holds.
pub(crate) fn inflate(frame: &[u8], length: usize, out: &mut Buf) -> Result<()> {
    match DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(out.grow::<u8>(length), frame)) {
        Ok(written) if written == length => Ok(()),
        Ok(_) => Err(corrupt("a compressed chunk ends too soon")),
        Err(code) => Err(corrupt(format!("a compressed chunk: {}", get_error_name(code)))),
    }
}
