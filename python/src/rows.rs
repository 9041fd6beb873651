//! Picking rows out of many batches, for shuffling.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_select::interleave::interleave;
use arrow_select::take::take;
use dally::arrow::datatypes::{Field, Schema, SchemaRef};
use dally_format::values::{RowPool, has_runs_or_unions, in_nearest_type, is_indirect};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::arrow::{Exporter, import_batches, import_schema};
use crate::error::OrRaise;

/// One column of all the batches.
enum Column {
    One(ArrayRef),
    Several(Vec<ArrayRef>),
    /// For the types that Arrow's kernels change: they would renumber a category, or repeat it.
    Pooled(RowPool),
}

impl Column {
    /// With the nearest type to `field`'s that holds the values of all of `arrays`.
    fn new(field: &Field, arrays: Vec<ArrayRef>) -> dally::Result<(Field, Self)> {
        match &arrays[..] {
            [one] if !has_runs_or_unions(field.data_type()) => {
                Ok((field.clone(), Self::One(one.clone())))
            }
            _ if is_indirect(field.data_type()) => in_nearest_type(field, |field| {
                RowPool::new(&field, &borrowed(&arrays)).map(|pool| (field, Self::Pooled(pool)))
            }),
            _ => Ok((field.clone(), Self::Several(arrays))),
        }
    }
}

fn borrowed(arrays: &[ArrayRef]) -> Vec<&dyn Array> {
    arrays.iter().map(AsRef::as_ref).collect()
}

/// The rows of a table. Unlike pyarrow's `take`, this does not first join its batches.
#[pyclass(frozen, module = "dally._native")]
pub struct Rows {
    schema: SchemaRef,
    columns: Vec<Column>,
    /// Each row's batch, and its place there.
    places: Vec<(usize, usize)>,
    exporter: Exporter,
}

#[pymethods]
impl Rows {
    #[new]
    fn new(table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, given) = (table.py(), import_schema(&table.getattr("schema")?)?);
        let batches = import_batches(table)?;
        let rows = batches.iter().map(RecordBatch::num_rows).enumerate();
        let places = rows.flat_map(|(at, rows)| (0..rows).map(move |row| (at, row))).collect();
        let column = |at: usize| {
            Column::new(given.field(at), batches.iter().map(|one| one.column(at).clone()).collect())
        };
        let columns: dally::Result<(Vec<_>, Vec<_>)> =
            py.detach(|| (0..given.fields().len()).map(column).collect());
        let (fields, columns) = columns.or_raise()?;
        let schema = Arc::new(Schema::new_with_metadata(fields, given.metadata().clone()));
        Ok(Self { exporter: Exporter::new(py, &schema)?, schema, columns, places })
    }

    fn take(&self, py: Python<'_>, rows: Vec<u32>) -> PyResult<Py<PyAny>> {
        let places: Option<Vec<_>> =
            rows.iter().map(|row| self.places.get(*row as usize).copied()).collect();
        let places = places.ok_or_else(|| PyIndexError::new_err("a row is out of range"))?;
        if places.is_empty() {
            return self.exporter.export(py, RecordBatch::new_empty(self.schema.clone()));
        }
        let rows = UInt32Array::from(rows);
        let column = |at: usize| match &self.columns[at] {
            Column::One(array) => Ok(take(array, &rows, None)?),
            Column::Several(arrays) => Ok(interleave(&borrowed(arrays), &places)?),
            Column::Pooled(pool) => pool.take(self.schema.field(at), &rows),
        };
        let columns: dally::Result<_> = py.detach(|| (0..self.columns.len()).map(column).collect());
        let options = RecordBatchOptions::new().with_row_count(Some(places.len()));
        let batch =
            RecordBatch::try_new_with_options(self.schema.clone(), columns.or_raise()?, &options);
        self.exporter.export(py, batch.or_raise()?)
    }
}
