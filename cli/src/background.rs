//! Runs iterators on other threads, a little ahead of their consumers.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;
use std::{iter, panic, thread};

use anyhow::Result;
use dally::internal::Runtime;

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
    let mut rest = Some(items);
    let until_error = iter::from_fn(move || {
        let item = rest.as_mut()?.next()?;
        rest.take_if(|_| item.is_err());
        Some(item)
    });
    let workers = Runtime::default().workers(MOST_THREADS);
    workers.map(until_error, move |item| work(item?)).ahead(2 * workers.count())
}
