//! Lazy batches.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use dally::CancelToken;
use dally::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use pyo3::exceptions::{PyIndexError, PyKeyError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::arrow::{export_batch, export_schema};
use crate::error::OrRaise;
use crate::options::{argument, map_key, row_numbers};
use crate::wait::cancellable;

/// Rows that have passed the filters, whose large columns are read when they are first used.
///
/// Each call decodes anew, so keep an array that you need twice.
#[pyclass(frozen, module = "dally")]
pub struct LazyBatch {
    batch: dally::LazyBatch,
    schema: SchemaRef,
    is_remote: bool,
    /// That of its run.
    cancel: CancelToken,
}

impl LazyBatch {
    pub fn new(
        batch: dally::LazyBatch,
        schema: SchemaRef,
        is_remote: bool,
        cancel: CancelToken,
    ) -> Self {
        Self { batch, schema, is_remote, cancel }
    }

    fn load<T: Send + 'static>(
        &self,
        py: Python<'_>,
        load: impl FnOnce(dally::LazyBatch) -> dally::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let batch = self.batch.clone();
        cancellable(py, self.is_remote, &self.cancel, || load(batch))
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
}

/// With their fields, which carry extension types.
fn export(
    py: Python<'_>,
    schema: Schema,
    arrays: Vec<ArrayRef>,
    rows: usize,
) -> PyResult<Py<PyAny>> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    export_batch(py, RecordBatch::try_new_with_options(schema.into(), arrays, &options).or_raise()?)
}

fn export_array(py: Python<'_>, field: &Field, array: ArrayRef) -> PyResult<Py<PyAny>> {
    let (schema, rows) = (Schema::new(vec![field.clone()]), array.len());
    export(py, schema, vec![array], rows)?.call_method1(py, "column", (0,))
}

fn map_values(map: &Field) -> Option<&Field> {
    let DataType::Map(entries, _) = map.data_type() else { return None };
    let DataType::Struct(pair) = entries.data_type() else { return None };
    pair.last().map(AsRef::as_ref)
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

    /// The path or URL of the file that the rows are in.
    #[getter]
    fn file(&self) -> &str {
        self.batch.file()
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
        let (py, place) = (column.py(), self.place(column)?);
        let rows = rows.map(row_numbers::<usize>).transpose()?;
        let array = self.load(py, move |batch| match rows {
            Some(rows) => batch.column_rows(place, &rows),
            None => batch.column(place),
        })?;
        export_array(py, self.schema.field(place), array)
    }

    /// The values of one key of a map column, null where a row does not have it. Only that key is
    /// read, if the file stores the map by key.
    fn column_key(&self, column: &Bound<'_, PyAny>, key: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let (py, place, key) = (column.py(), self.place(column)?, map_key(key)?);
        let array = self.load(py, move |batch| batch.column_key(place, key))?;
        let values = Field::new("values", array.data_type().clone(), true);
        let stored = map_values(self.schema.field(place)).map(|stored| stored.metadata().clone());
        export_array(py, &values.with_metadata(stored.unwrap_or_default()), array)
    }

    /// These columns, or all, loaded together.
    #[pyo3(signature = (columns=None))]
    fn to_batch(&self, py: Python<'_>, columns: Option<Bound<'_, PyAny>>) -> PyResult<Py<PyAny>> {
        let places: Vec<usize> = match columns {
            Some(name) if name.is_instance_of::<PyString>() => vec![self.place(&name)?],
            Some(all) => all.try_iter()?.map(|one| self.place(&one?)).collect::<PyResult<_>>()?,
            None => (0..self.schema.fields().len()).collect(),
        };
        let schema = self.schema.project(&places).or_raise()?;
        export(py, schema, self.load(py, |batch| batch.columns(places))?, self.batch.num_rows())
    }

    fn __getitem__(&self, column: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        self.column(column, None)
    }

    fn __len__(&self) -> usize {
        self.batch.num_rows()
    }
}
