//! A scan as an Arrow C stream, which engines read without the GIL.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, ThreadId};
use std::{io, mem, process};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use dally::arrow::datatypes::{ArrowError, SchemaRef};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::batches::Running;
use crate::exit::{self, EXITING, Visit};
use crate::wait::Signals;

struct Stream {
    running: Option<Running<dally::Batches>>,
    schema: SchemaRef,
    process: u32,
    /// Only it can handle signals, and taking the GIL on an engine's own threads could deadlock.
    main_thread: Option<ThreadId>,
    signals: Signals,
}

pub fn export(py: Python<'_>, running: Running<dally::Batches>) -> PyResult<Bound<'_, PyCapsule>> {
    let _visit = Visit::or_stop(py);
    let threading = py.import("threading")?;
    let main = threading.call_method0("main_thread")?.getattr("ident")?;
    let is_main = main.eq(threading.call_method0("get_ident")?)?;
    let stream = Stream {
        schema: running.schema.clone(),
        running: Some(running),
        process: process::id(),
        main_thread: is_main.then(|| thread::current().id()),
        signals: Signals::new(),
    };
    let stream = FFI_ArrowArrayStream::new(Box::new(stream));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}

impl Stream {
    fn read(&mut self) -> PyResult<Option<RecordBatch>> {
        let Some(running) = self.running.as_mut().filter(|_| self.process == process::id()) else {
            return Err(PyRuntimeError::new_err(crate::guarded::FORKED));
        };
        let is_main = self.main_thread == Some(thread::current().id());
        let signals = is_main.then_some(&mut self.signals);
        if running.callbacks.is_some() {
            // The reader may hold the GIL, which the predicate needs on other threads.
            let next = exit::attach(|py| py.detach(|| running.next_batch(signals)));
            return next.unwrap_or_else(|| Err(PyRuntimeError::new_err(EXITING)));
        }
        running.next_batch(signals)
    }
}

/// The C interface carries only a number and a text without NUL.
fn arrow_error(py: Python<'_>, error: &PyErr) -> ArrowError {
    let message = error.to_string().replace('\0', "\\0");
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        // So it is raised again once the reader has given up.
        _ = py.import("_thread").and_then(|module| module.call_method0("interrupt_main"));
    }
    if error.is_instance_of::<PyOSError>(py) {
        return ArrowError::IoError(message, io::ErrorKind::Other.into());
    }
    ArrowError::ExternalError(message.into())
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        // Unwinding into C would end the process.
        let panicked = |_| Err(PyRuntimeError::new_err("the scan was stopped by a panic"));
        let next = catch_unwind(AssertUnwindSafe(|| self.read())).unwrap_or_else(panicked);
        let exiting = || ArrowError::ExternalError(EXITING.into());
        let convert = |error| exit::attach(|py| arrow_error(py, &error));
        next.map_err(|error| convert(error).unwrap_or_else(exiting)).transpose()
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.process != process::id() {
            mem::forget(self.running.take());
        }
    }
}
