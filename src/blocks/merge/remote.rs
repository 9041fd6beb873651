//! Reading several remote inputs at once, so that they share one wait.

use std::panic::resume_unwind;
use std::thread;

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

/// The result of `work` on each item, all of which wait at the same time.
pub(super) fn together<I: Copy + Send, T: Send>(
    items: impl ExactSizeIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let work = &work;
    if items.len() == 1 {
        return items.map(work).collect();
    }
    thread::scope(|scope| {
        let start = |item| (thread::Builder::new().spawn_scoped(scope, move || work(item)), item);
        let threads: Vec<_> = items.map(start).collect();
        let join = |(thread, item): (std::io::Result<thread::ScopedJoinHandle<_>>, _)| match thread
        {
            Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            Err(_) => work(item),
        };
        threads.into_iter().map(join).collect()
    })
}
