//! Running scans, and lazy batches.

use std::sync::Arc;
use std::task::Poll;

use arrow_array::{ArrayRef, RecordBatch};
use dally::arrow::datatypes::{Schema, SchemaRef};
use dally::internal::NextBefore;
use pyo3::exceptions::{PyIndexError, PyKeyError};
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};

use crate::arrow::{Exporter, export_batch, export_schema};
use crate::callbacks::Callbacks;
use crate::error::OrRaise;
use crate::guarded::Guarded;
use crate::options::{argument, row_numbers};
use crate::wait::{Signals, blocking};

pub struct Running<I> {
    pub batches: I,
    /// As Python sees it.
    pub schema: SchemaRef,
    /// Only for a run that calls Python.
    pub callbacks: Option<Arc<Py<Callbacks>>>,
}

impl<T, I: NextBefore<Item = dally::Result<T>>> Running<I> {
    /// Call it without the GIL.
    pub fn next(&mut self, mut signals: Option<&mut Signals>) -> PyResult<Option<T>> {
        loop {
            signals.as_deref_mut().map_or(Ok(()), Signals::check)?;
            let deadline = signals.as_deref().map(Signals::due);
            if let Poll::Ready(next) = self.batches.next_before(deadline) {
                return match &self.callbacks {
                    Some(callbacks) => next.transpose().map_err(|e| callbacks.get().exception(e)),
                    None => next.transpose().or_raise(),
                };
            }
        }
    }
}

fn next<T: Send, I: NextBefore<Item = dally::Result<T>> + Send>(
    py: Python<'_>,
    running: &Guarded<Running<I>>,
) -> PyResult<Option<T>> {
    // `list(batches)` never returns to the interpreter's loop, which would do this.
    py.check_signals()?;
    running.with(py, |running| running.next(Some(&mut Signals::new())))
}

#[pyclass(frozen, module = "dally._native")]
pub struct Batches {
    running: Guarded<Running<dally::Batches>>,
    /// The same reference as the run's, where the collector needs no lock to see it.
    callbacks: Option<Arc<Py<Callbacks>>>,
    exporter: Exporter,
}

impl Batches {
    pub fn new(py: Python<'_>, running: Running<dally::Batches>) -> PyResult<Self> {
        let (exporter, callbacks) =
            (Exporter::new(py, &running.schema)?, running.callbacks.clone());
        Ok(Self { running: Guarded::new(running), callbacks, exporter })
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
        next(py, &self.running)?.map(|batch| self.exporter.export(py, batch)).transpose()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.callbacks.as_deref())
    }
}

#[pyclass(frozen, module = "dally._native")]
pub struct LazyBatches {
    running: Guarded<Running<dally::LazyBatches>>,
    callbacks: Option<Arc<Py<Callbacks>>>,
    schema: SchemaRef,
    is_remote: bool,
}

impl LazyBatches {
    pub fn new(running: Running<dally::LazyBatches>, is_remote: bool) -> Self {
        let (callbacks, schema) = (running.callbacks.clone(), running.schema.clone());
        Self { running: Guarded::new(running), callbacks, schema, is_remote }
    }
}

#[pymethods]
impl LazyBatches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<LazyBatch>> {
        let batch = next(py, &self.running)?;
        Ok(batch.map(|batch| LazyBatch::new(batch, self.schema.clone(), self.is_remote)))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.callbacks.as_deref())
    }
}

/// Rows that have passed the filters, whose large columns are read when they are first used.
///
/// Each call decodes anew, so keep an array that you need twice.
#[pyclass(frozen, module = "dally")]
pub struct LazyBatch {
    batch: dally::LazyBatch,
    schema: SchemaRef,
    is_remote: bool,
}

impl LazyBatch {
    pub fn new(batch: dally::LazyBatch, schema: SchemaRef, is_remote: bool) -> Self {
        Self { batch, schema, is_remote }
    }

    fn place(&self, column: &Bound<'_, PyAny>) -> PyResult<usize> {
        let (fields, count) = (self.schema.fields(), self.schema.fields().len());
        let Ok(name) = column.cast::<PyString>() else {
            let place = argument("column", column)?;
            let missing = || format!("there is no column {place} in a batch of {count} columns");
            return (place < count)
                .then_some(place)
                .ok_or_else(|| PyIndexError::new_err(missing()));
        };
        let name = name.to_str()?;
        match (0..count).filter(|place| fields[*place].name() == name).collect::<Vec<_>>()[..] {
            [place] => Ok(place),
            [] => Err(PyKeyError::new_err(format!("the batch has no column {name:?}"))),
            _ => Err(PyKeyError::new_err(format!("the batch has several columns {name:?}"))),
        }
    }

    /// With their fields, which carry extension types.
    fn export(
        &self,
        py: Python<'_>,
        places: &[usize],
        arrays: Vec<ArrayRef>,
    ) -> PyResult<Py<PyAny>> {
        let schema: Arc<Schema> = self.schema.project(places).or_raise()?.into();
        let rows = arrays.first().map_or(self.batch.num_rows(), |array| array.len());
        let options = arrow_array::RecordBatchOptions::new().with_row_count(Some(rows));
        export_batch(py, RecordBatch::try_new_with_options(schema, arrays, &options).or_raise()?)
    }
}

#[pymethods]
impl LazyBatch {
    /// The columns that can be asked for.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        export_schema(py, &self.schema)
    }

    /// How many rows.
    #[getter]
    fn num_rows(&self) -> usize {
        self.batch.num_rows()
    }

    /// About how many bytes all columns would take in Arrow. This reads nothing.
    #[getter]
    fn estimated_bytes(&self) -> usize {
        self.batch.estimated_bytes()
    }

    /// One column, by name or place. With `rows`, only those of the batch are read.
    #[pyo3(signature = (column, rows=None))]
    fn column(
        &self,
        column: &Bound<'_, PyAny>,
        rows: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Py<PyAny>> {
        let (py, place, batch) = (column.py(), self.place(column)?, self.batch.clone());
        let rows = rows.map(row_numbers::<usize>).transpose()?;
        let array = blocking(py, self.is_remote, move || match rows {
            Some(rows) => batch.column_rows(place, &rows),
            None => batch.column(place),
        })?;
        self.export(py, &[place], vec![array])?.call_method1(py, "column", (0,))
    }

    /// These columns, or all, loaded together.
    #[pyo3(signature = (columns=None))]
    fn to_batch(&self, py: Python<'_>, columns: Option<Bound<'_, PyAny>>) -> PyResult<Py<PyAny>> {
        let places: Vec<usize> = match columns {
            Some(name) if name.is_instance_of::<PyString>() => vec![self.place(&name)?],
            Some(all) => all.try_iter()?.map(|one| self.place(&one?)).collect::<PyResult<_>>()?,
            None => (0..self.schema.fields().len()).collect(),
        };
        let (batch, asked) = (self.batch.clone(), places.clone());
        self.export(py, &places, blocking(py, self.is_remote, move || batch.columns(asked))?)
    }

    fn __getitem__(&self, column: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        self.column(column, None)
    }

    fn __len__(&self) -> usize {
        self.batch.num_rows()
    }
}
