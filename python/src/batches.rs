//! Running scans.

use std::sync::Arc;
use std::task::Poll;

use arrow_array::RecordBatch;
use dally::CancelToken;
use dally::arrow::datatypes::SchemaRef;
use dally::internal::NextBefore;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::arrow::Exporter;
use crate::callbacks::{Callbacks, is_within_callback};
use crate::error::OrRaise;
use crate::guarded::Guarded;
use crate::lazy::LazyBatch;
use crate::wait::Signals;

pub struct Running<I> {
    pub batches: I,
    /// As Python sees it.
    pub schema: SchemaRef,
    /// Only for a run that calls Python.
    pub callbacks: Option<Arc<Py<Callbacks>>>,
    /// Ctrl-C cancels it, since a traceback may keep the run alive.
    pub cancel: CancelToken,
    /// The place of each column of `schema` in the batches, if they come in another order.
    pub order: Option<Arc<[usize]>>,
}

impl<T, I: NextBefore<Item = dally::Result<T>>> Running<I> {
    /// Call it without the GIL.
    pub fn next(&mut self, mut signals: Option<&mut Signals>) -> PyResult<Option<T>> {
        loop {
            signals
                .as_deref_mut()
                .map_or(Ok(()), Signals::check)
                .inspect_err(|_| self.cancel.cancel())?;
            let deadline = signals.as_deref().filter(|_| !is_within_callback()).map(Signals::due);
            if let Poll::Ready(next) = self.batches.next_before(deadline) {
                return match &self.callbacks {
                    Some(callbacks) => next.transpose().map_err(|e| callbacks.get().exception(e)),
                    None => next.transpose().or_raise(),
                };
            }
        }
    }
}

impl Running<dally::Batches> {
    /// As [`Self::next`], with the columns in the order of the schema.
    pub fn next_batch(&mut self, signals: Option<&mut Signals>) -> PyResult<Option<RecordBatch>> {
        match (self.next(signals)?, &self.order) {
            (Some(batch), Some(order)) => batch.project(order).map(Some).or_raise(),
            (batch, _) => Ok(batch),
        }
    }
}

fn next<T: Send, I: Send>(
    py: Python<'_>,
    running: &Guarded<Running<I>>,
    cancel: &CancelToken,
    step: fn(&mut Running<I>, Option<&mut Signals>) -> PyResult<T>,
) -> PyResult<T> {
    // `list(batches)` never returns to the interpreter's loop, which would do this.
    py.check_signals().inspect_err(|_| cancel.cancel())?;
    running.with(py, |running| step(running, Some(&mut Signals::new())))
}

#[pyclass(frozen, module = "dally._native")]
pub struct Batches {
    running: Guarded<Running<dally::Batches>>,
    /// The same reference as the run's, where the collector needs no lock to see it.
    callbacks: Option<Arc<Py<Callbacks>>>,
    cancel: CancelToken,
    exporter: Exporter,
}

impl Batches {
    pub fn new(py: Python<'_>, running: Running<dally::Batches>) -> PyResult<Self> {
        let (exporter, callbacks) =
            (Exporter::new(py, &running.schema)?, running.callbacks.clone());
        let cancel = running.cancel.clone();
        Ok(Self { running: Guarded::new(running), callbacks, cancel, exporter })
    }
}

#[pymethods]
impl Batches {
    #[getter]
    fn schema(&self, py: Python<'_>) -> Py<PyAny> {
        self.exporter.schema(py)
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        let batch = next(py, &self.running, &self.cancel, Running::next_batch)?;
        batch.map(|batch| self.exporter.export(py, batch)).transpose()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.callbacks.as_deref())
    }
}

#[pyclass(frozen, module = "dally._native")]
pub struct LazyBatches {
    running: Guarded<Running<dally::LazyBatches>>,
    callbacks: Option<Arc<Py<Callbacks>>>,
    cancel: CancelToken,
    schema: SchemaRef,
    is_remote: bool,
}

impl LazyBatches {
    pub fn new(running: Running<dally::LazyBatches>, is_remote: bool) -> Self {
        let (callbacks, schema) = (running.callbacks.clone(), running.schema.clone());
        let cancel = running.cancel.clone();
        Self { running: Guarded::new(running), callbacks, cancel, schema, is_remote }
    }
}

#[pymethods]
impl LazyBatches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<LazyBatch>> {
        let batch = next(py, &self.running, &self.cancel, Running::next)?;
        Ok(batch.map(|batch| {
            LazyBatch::new(batch, self.schema.clone(), self.is_remote, self.cancel.clone())
        }))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.callbacks.as_deref())
    }
}
