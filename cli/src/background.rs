//! Runs an iterator on a thread of its own, a little ahead of its consumer.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;
use std::{iter, panic, thread};

use anyhow::Result;

use crate::interrupt;

const ITEMS_AHEAD: usize = 2;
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
