//! Reading several remote inputs at once, so that they share one wait.

use dally_runtime::{Runtime, Workers};

pub(super) const REMOTE_AT_ONCE: usize = 16;

/// How many of the next reads to make at once: neighbours that are remote, and together fit the
/// buffer. Each is given by its bytes, or as `None` if it is local.
pub(super) fn small_and_remote(
    reads: impl Iterator<Item = Option<u64>>,
    buffer_bytes: u64,
) -> usize {
    let left = reads.take(REMOTE_AT_ONCE).scan(buffer_bytes, |left, bytes| {
        *left = left.checked_sub(bytes?)?;
        Some(())
    });
    left.count()
}

/// The threads that wait for remote inputs.
pub(super) fn remote_workers() -> Workers {
    Runtime::default().io_workers(REMOTE_AT_ONCE)
}
