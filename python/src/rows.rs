//! Picking rows out of many batches, for shuffling.

use dally::internal::Mixer;
use pyo3::prelude::*;

use crate::arrow::{Exporter, import_batches, import_schema};
use crate::error::OrRaise;

/// The rows of a table. Unlike pyarrow's `take`, this does not first join its batches.
#[pyclass(frozen, module = "dally._native")]
pub struct Rows {
    mixer: Mixer,
    exporter: Exporter,
}

#[pymethods]
impl Rows {
    #[new]
    fn new(table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, schema) = (table.py(), import_schema(&table.getattr("schema")?)?);
        let batches = import_batches(table)?;
        let mixer = py.detach(|| Mixer::new(&schema, &batches)).or_raise()?;
        Ok(Self { exporter: Exporter::new(py, mixer.schema())?, mixer })
    }

    fn take(&self, py: Python<'_>, rows: Vec<u32>) -> PyResult<Py<PyAny>> {
        self.exporter.export(py, py.detach(|| self.mixer.take(&rows)).or_raise()?)
    }
}
