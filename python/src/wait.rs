//! Waiting without the GIL, in a way that Ctrl-C can end.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use dally::CancelToken;
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::exit;

/// How long a signal may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(50);

/// Python's signal handlers, for a thread that does not hold the GIL.
pub struct Signals {
    due: Instant,
}

impl Signals {
    pub fn new() -> Self {
        Self { due: Instant::now() + PATIENCE }
    }

    /// When `check` should next be called.
    pub fn due(&self) -> Instant {
        self.due
    }

    /// Runs the handlers, if it is time to.
    pub fn check(&mut self) -> PyResult<()> {
        if Instant::now() >= self.due {
            run_handlers()?;
            *self = Self::new();
        }
        Ok(())
    }
}

fn run_handlers() -> PyResult<()> {
    exit::attach(|py| py.check_signals()).unwrap_or(Ok(()))
}

/// Runs `work`. If it `may_stall`, it gets a thread of its own, which Ctrl-C leaves behind.
pub fn blocking<T: Send + 'static>(
    py: Python<'_>,
    may_stall: bool,
    work: impl FnOnce() -> dally::Result<T> + Send + 'static,
) -> PyResult<T> {
    cancellable(py, may_stall, &CancelToken::new(), work)
}

/// As [`blocking`], for work that ends soon after `cancel` is cancelled, which Ctrl-C does.
pub fn cancellable<T: Send + 'static>(
    py: Python<'_>,
    may_stall: bool,
    cancel: &CancelToken,
    work: impl FnOnce() -> dally::Result<T> + Send + 'static,
) -> PyResult<T> {
    py.detach(|| {
        if !may_stall {
            return work().or_raise();
        }
        let (sender, done) = mpsc::channel::<()>();
        let worker = thread::Builder::new().name("dally-io".into()).spawn(move || {
            let _disconnects_at_the_end = sender;
            work()
        })?;
        while done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            run_handlers().inspect_err(|_| cancel.cancel())?;
        }
        worker.join().unwrap_or_else(|panic| resume_unwind(panic)).or_raise()
    })
}
