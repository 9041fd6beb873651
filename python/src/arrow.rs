//! Arrow data to and from pyarrow, without copies.

use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray, UInt8Array, make_array};
use arrow_data::ArrayData;
use arrow_pyarrow::{FromPyArrow, ToPyArrow};
use dally::Bytes;
use dally::arrow::buffer::Buffer;
use dally::arrow::datatypes::Schema;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use crate::error::OrRaise;

/// Hands over batches of one schema, which it converts only once.
pub struct Exporter {
    schema: Py<PyAny>,
    import: Py<PyAny>,
}

impl Exporter {
    pub fn new(py: Python<'_>, schema: &Schema) -> PyResult<Self> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let class = CLASS.import(py, "pyarrow", "RecordBatch")?;
        let import = class.getattr(intern!(py, "_import_from_c"))?.unbind();
        Ok(Self { schema: schema.to_pyarrow(py)?.unbind(), import })
    }

    pub fn schema(&self, py: Python<'_>) -> Py<PyAny> {
        self.schema.clone_ref(py)
    }

    pub fn export(&self, py: Python<'_>, batch: RecordBatch) -> PyResult<Py<PyAny>> {
        let mut array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
        self.import.call1(py, ((&raw mut array).expose_provenance(), &self.schema))
    }
}

pub fn export_batch(py: Python<'_>, batch: RecordBatch) -> PyResult<Py<PyAny>> {
    Exporter::new(py, batch.schema_ref())?.export(py, batch)
}

/// The batches of a `pyarrow.Table` or `RecordBatch`. As a stream they are not validated, which for
/// each slice of a large table would go over all of its nested values.
pub fn import_batches(data: &Bound<'_, PyAny>) -> PyResult<Vec<RecordBatch>> {
    RecordBatchStreamReader::from_pyarrow_bound(data)?.collect::<Result<_, _>>().or_raise()
}

pub fn import_array(array: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    ArrayData::from_pyarrow_bound(array).map(make_array)
}

/// As an array of `uint8`.
pub fn export_bytes(py: Python<'_>, bytes: Bytes) -> PyResult<Bound<'_, PyAny>> {
    UInt8Array::new(Buffer::from(bytes).into(), None).into_data().to_pyarrow(py)
}
