//! Blocking work as a future.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread;

use crate::{Executor, lock};

/// A result on its way from another thread. If it is dropped in time, the work never starts.
pub struct Task<T>(Arc<Mutex<Delivery<T>>>);

struct Delivery<T> {
    result: Option<thread::Result<T>>,
    waker: Option<Waker>,
}

impl<T: Send + 'static> Task<T> {
    /// Starts `work` on `executor`, or does it here if that has no thread.
    pub fn start(executor: &dyn Executor, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let task = Self(Arc::new(Mutex::new(Delivery { result: None, waker: None })));
        let wanted = Arc::downgrade(&task.0);
        let job = move || {
            let Some(delivery) = wanted.upgrade() else { return };
            let result = catch_unwind(AssertUnwindSafe(work));
            lock(&delivery).result = Some(result);
            let waker = lock(&delivery).waker.take();
            waker.into_iter().for_each(Waker::wake);
        };
        executor.spawn(Box::new(job)).unwrap_or_else(|job| job());
        task
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let mut delivery = lock(&self.0);
        let Some(result) = delivery.result.take() else {
            delivery.waker = Some(context.waker().clone());
            return Poll::Pending;
        };
        Poll::Ready(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
