//! Stopping work from another thread.

use std::collections::HashMap;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use crate::lock;

/// Stops the scans that were given it, from any thread.
///
/// Clones share one state. Once it is cancelled it stays so.
#[derive(Clone, Default)]
pub struct CancelToken(Arc<Signal>);

#[derive(Default)]
struct Signal {
    is_raised: AtomicBool,
    watchers: Mutex<HashMap<u64, Waker>>,
}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes each of its scans stop, and give an error of the kind `Cancelled`.
    pub fn cancel(&self) {
        self.0.is_raised.store(true, SeqCst);
        let watchers = std::mem::take(&mut *lock(&self.0.watchers));
        watchers.into_values().for_each(Waker::wake);
    }

    /// Whether [`cancel`](Self::cancel) has been called, on it or on a clone.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_raised.load(SeqCst)
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}

/// A future that is ready once `token` is cancelled.
pub fn watch(token: &CancelToken) -> Cancelled {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    Cancelled { token: token.clone(), id: NEXT_ID.fetch_add(1, Relaxed) }
}

/// See [`watch`].
pub struct Cancelled {
    token: CancelToken,
    id: u64,
}

impl Future for Cancelled {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        lock(&self.token.0.watchers).insert(self.id, context.waker().clone());
        if self.token.is_cancelled() { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for Cancelled {
    fn drop(&mut self) {
        lock(&self.token.0.watchers).remove(&self.id);
    }
}
