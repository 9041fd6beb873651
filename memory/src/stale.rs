//! Choosing what reused memory holds, so that tests can show that it never passes as data.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Zero leaves memory as it is.
static PATTERN: AtomicU8 = AtomicU8::new(0);

/// From now on, in the whole process, the bytes that a buffer grows by start as `pattern`, and so
/// does its padding.
pub fn fill_stale_bytes_with(pattern: u8) {
    PATTERN.store(pattern, Relaxed);
}

pub(crate) fn fill(bytes: &mut [u8]) {
    match PATTERN.load(Relaxed) {
        0 => {}
        pattern => bytes.fill(pattern),
    }
}
