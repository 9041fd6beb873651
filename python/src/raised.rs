//! Python's exceptions, and Ctrl-C, during work that runs without the GIL.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dally::AtomicSink;
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::wait::Signals;

/// Keeps the first exception, while the work that it stops unwinds with an error of its own.
#[derive(Clone)]
pub struct Raised(Arc<Mutex<(Signals, Option<PyErr>)>>);

impl Raised {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new((Signals::new(), None))))
    }

    fn state(&self) -> MutexGuard<'_, (Signals, Option<PyErr>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keep(&self, exception: PyErr) -> io::Error {
        self.state().1.get_or_insert(exception);
        io::Error::other("interrupted")
    }

    /// Fails from Ctrl-C on.
    pub fn check(&self) -> io::Result<()> {
        let mut state = self.state();
        let raised = state.1.take().or_else(|| state.0.check().err());
        drop(state);
        raised.map_or(Ok(()), |exception| Err(self.keep(exception)))
    }

    /// The exception, if that is why the work failed.
    pub fn outcome<T>(&self, done: dally::Result<T>) -> PyResult<T> {
        done.or_else(|error| self.state().1.take().map_or_else(|| Err(error).or_raise(), Err))
    }

    /// Commits `output` once `write` has filled it, unless Ctrl-C comes first.
    pub fn write<T>(
        &self,
        output: dally::Result<AtomicSink>,
        write: impl FnOnce(&mut dyn Write) -> dally::Result<T>,
    ) -> PyResult<T> {
        let mut sink = Watched(output.or_raise()?, self);
        let written = write(&mut sink);
        self.outcome(written.and_then(|written| sink.0.commit().map(|()| written)))
    }
}

struct Watched<'a>(AtomicSink, &'a Raised);

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.check().and_then(|()| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
