//! Picking rows out of many batches, for shuffling.

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_select::interleave::interleave;
use dally::arrow::datatypes::SchemaRef;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::arrow::{Exporter, import_batches, import_schema};
use crate::error::OrRaise;

/// The rows of a table. Unlike pyarrow's `take`, this does not first join its batches.
#[pyclass(frozen, module = "dally._native")]
pub struct Rows {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// Each row's batch, and its place there.
    places: Vec<(usize, usize)>,
    exporter: Exporter,
}

#[pymethods]
impl Rows {
    #[new]
    fn new(table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let schema = import_schema(&table.getattr("schema")?)?;
        let batches = import_batches(table)?;
        let rows = batches.iter().map(RecordBatch::num_rows).enumerate();
        let places = rows.flat_map(|(at, rows)| (0..rows).map(move |row| (at, row))).collect();
        Ok(Self { exporter: Exporter::new(table.py(), &schema)?, schema, batches, places })
    }

    fn take(&self, py: Python<'_>, rows: Vec<usize>) -> PyResult<Py<PyAny>> {
        let places: Option<Vec<_>> =
            rows.iter().map(|row| self.places.get(*row).copied()).collect();
        let places = places.ok_or_else(|| PyIndexError::new_err("a row is out of range"))?;
        if places.is_empty() {
            return self.exporter.export(py, RecordBatch::new_empty(self.schema.clone()));
        }
        let column = |column| {
            let arrays: Vec<_> = self.batches.iter().map(|one| &**one.column(column)).collect();
            interleave(&arrays, &places)
        };
        let columns: Result<_, _> =
            py.detach(|| (0..self.schema.fields().len()).map(column).collect());
        let options = RecordBatchOptions::new().with_row_count(Some(places.len()));
        let batch =
            RecordBatch::try_new_with_options(self.schema.clone(), columns.or_raise()?, &options);
        self.exporter.export(py, batch.or_raise()?)
    }
}
