//! State that Python threads may share, and that a forked child must leave alone.

use std::sync::{Mutex, PoisonError};
use std::{mem, process};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::exit::Visit;

pub const FORKED: &str = "this was started before the process forked; start it again in the child";

/// A child has none of the threads that work on the value, and dropping its copy of a writer would
/// remove the parent's file.
pub struct Guarded<T: Send> {
    process: u32,
    /// Empty only as it is dropped.
    value: Option<Mutex<T>>,
}

impl<T: Send> Guarded<T> {
    pub fn new(value: T) -> Self {
        Self { process: process::id(), value: Some(Mutex::new(value)) }
    }

    /// Runs `work` without the GIL, which whoever has the lock may need.
    pub fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut T) -> PyResult<R> + Send,
    ) -> PyResult<R> {
        let Some(value) = self.value.as_ref().filter(|_| self.process == process::id()) else {
            return Err(PyRuntimeError::new_err(FORKED));
        };
        let result = py.detach(|| work(&mut value.lock().unwrap_or_else(PoisonError::into_inner)));
        // A daemon thread is not told of a failure that the exit has caused.
        result.inspect_err(|_| _ = Visit::or_stop(py))
    }
}

impl<T: Send> Drop for Guarded<T> {
    fn drop(&mut self) {
        let value = self.value.take();
        if self.process != process::id() {
            return mem::forget(value);
        }
        // It may wait for a store, or for a thread that needs the GIL to release a buffer.
        Python::try_attach(|py| {
            let _visit = Visit::or_stop(py);
            py.detach(|| drop(value));
        });
    }
}
