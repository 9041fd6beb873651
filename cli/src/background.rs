//! Runs iterators on other threads, a little ahead of their consumers.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{iter, panic, thread};

use anyhow::Result;

use crate::interrupt;

const ITEMS_AHEAD: usize = 2;
const MOST_THREADS: usize = 8;
const INTERRUPT_DELAY: Duration = Duration::from_millis(50);

/// The items of `items`, up to the first error. Ctrl-C is such an error, even during a long wait.
pub fn ahead<T: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
) -> impl Iterator<Item = Result<T>> + Send {
    let (sender, receiver) = sync_channel(ITEMS_AHEAD);
    let mut producer = Some(thread::spawn(move || {
        for item in items {
            let failed = item.is_err();
            if sender.send(item).is_err() || failed {
                break;
            }
        }
    }));
    iter::from_fn(move || {
        let item = loop {
            if let Err(error) = interrupt::check() {
                return Some(Err(error.into()));
            }
            match receiver.recv_timeout(INTERRUPT_DELAY) {
                Err(RecvTimeoutError::Timeout) => {}
                received => break received.ok(),
            }
        };
        // A producer that panicked must not look like the end of the data.
        if item.is_none()
            && let Err(payload) = producer.take()?.join()
        {
            panic::resume_unwind(payload);
        }
        item
    })
}

/// The results of `work` on `items`, in order. Threads take turns at `items`, and work at once.
pub fn map<T, U: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
    work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<U>> + Send {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let (order, promises) = sync_channel(2 * threads);
    let shared = Arc::new((Mutex::new(Some(items)), work));
    for _ in 0..threads {
        let (shared, order) = (shared.clone(), order.clone());
        thread::spawn(move || {
            let (items, work) = &*shared;
            while let Ok(mut items) = items.lock() {
                // The promise comes first, so that a panic breaks it and cannot look like the end.
                let (answer, promise) = sync_channel(1);
                let Some(left) = items.as_mut().filter(|_| order.send(promise).is_ok()) else {
                    break;
                };
                let item = left.next();
                if !matches!(item, Some(Ok(_))) {
                    *items = None;
                }
                drop(items);
                // The consumer may have gone.
                let _ = answer.send(item.map(|item| work(item?)));
            }
        });
    }
    promises.into_iter().map_while(|promise| promise.recv().expect("a worker has panicked"))
}
