//! Work that waits on storage, and so belongs on neither a decoding thread nor an async one.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread;

use dally_format::error::Result;
use dally_format::memory::PerProcess;
use dally_threads::lock;

/// Further tasks wait their turn.
const MOST_TASK_THREADS: usize = 64;

/// Starts a thread that is to wait on storage.
pub(crate) fn waiter() -> thread::Builder {
    thread::Builder::new().name("dally-io".into())
}

#[derive(Default)]
struct Backlog {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

fn backlog() -> &'static Mutex<Backlog> {
    static BACKLOG: PerProcess<Mutex<Backlog>> = PerProcess::new();
    BACKLOG.get(Mutex::default)
}

fn serve() {
    loop {
        let mut backlog = lock(backlog());
        let Some(job) = backlog.jobs.pop_front() else {
            backlog.threads -= 1;
            return;
        };
        drop(backlog);
        job();
    }
}

/// A result on its way from another thread. If it is dropped in time, the work never starts.
pub(crate) struct Task<T>(Arc<Mutex<Delivery<T>>>);

struct Delivery<T> {
    result: Option<thread::Result<T>>,
    waker: Option<Waker>,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let task = Self(Arc::new(Mutex::new(Delivery { result: None, waker: None })));
        let wanted = Arc::downgrade(&task.0);
        let job = move || {
            let Some(delivery) = wanted.upgrade() else { return };
            let result = catch_unwind(AssertUnwindSafe(work));
            lock(&delivery).result = Some(result);
            let waker = lock(&delivery).waker.take();
            waker.into_iter().for_each(Waker::wake);
        };
        let mut backlog = lock(backlog());
        backlog.jobs.push_back(Box::new(job));
        let has_room = backlog.threads < MOST_TASK_THREADS;
        backlog.threads += usize::from(has_room);
        drop(backlog);
        if has_room && waiter().spawn(serve).is_err() {
            serve();
        }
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

/// The result of `work` on each item, `width` at a time, or the failure of the earliest item.
pub(crate) fn each<I: Sync, T: Send>(
    items: &[I],
    width: usize,
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (next, has_failed, done) =
        (AtomicUsize::new(0), AtomicBool::new(false), Mutex::new(vec![]));
    let serve = || {
        while !has_failed.load(Relaxed) {
            let place = next.fetch_add(1, Relaxed);
            let Some(result) = items.get(place).map(&work) else { break };
            has_failed.fetch_or(result.is_err(), Relaxed);
            lock(&done).push((place, result));
        }
    };
    thread::scope(|scope| {
        for _ in 1..width.min(items.len()) {
            // With fewer threads it only takes longer.
            _ = waiter().spawn_scoped(scope, serve);
        }
        serve();
    });
    let mut done = std::mem::take(&mut *lock(&done));
    done.sort_unstable_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}
