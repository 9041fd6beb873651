//! Arrow data to and from pyarrow, without copies. pyarrow releases the GIL as it converts, so each
//! conversion is a [`Visit`].

use std::mem;

use arrow_array::cast::AsArray;
use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::types::UInt8Type;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray, UInt8Array, make_array};
use arrow_data::ArrayData;
use arrow_pyarrow::{FromPyArrow, ToPyArrow};
use dally::Bytes;
use dally::arrow::buffer::Buffer;
use dally::arrow::datatypes::{Schema, SchemaRef};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use crate::error::OrRaise;
use crate::exit::Visit;

/// Hands over batches of one schema, which it converts only once.
pub struct Exporter {
    schema: Py<PyAny>,
    import: Py<PyAny>,
}

impl Exporter {
    pub fn new(py: Python<'_>, schema: &Schema) -> PyResult<Self> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let _visit = Visit::or_stop(py);
        let class = CLASS.import(py, "pyarrow", "RecordBatch")?;
        let import = class.getattr(intern!(py, "_import_from_c"))?.unbind();
        Ok(Self { schema: export_schema(py, schema)?.unbind(), import })
    }

    pub fn schema(&self, py: Python<'_>) -> Py<PyAny> {
        self.schema.clone_ref(py)
    }

    pub fn export(&self, py: Python<'_>, batch: RecordBatch) -> PyResult<Py<PyAny>> {
        let _visit = Visit::or_stop(py);
        let mut array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
        self.import.call1(py, ((&raw mut array).expose_provenance(), &self.schema))
    }
}

pub fn export_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyAny>> {
    let _visit = Visit::or_stop(py);
    schema.to_pyarrow(py)
}

pub fn export_batch(py: Python<'_>, batch: RecordBatch) -> PyResult<Py<PyAny>> {
    Exporter::new(py, batch.schema_ref())?.export(py, batch)
}

pub fn export_array<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Bound<'py, PyAny>> {
    let _visit = Visit::or_stop(py);
    array.to_data().to_pyarrow(py)
}

/// As an array of `uint8`.
pub fn export_bytes(py: Python<'_>, bytes: Bytes) -> PyResult<Bound<'_, PyAny>> {
    export_array(py, &UInt8Array::new(Buffer::from(bytes).into(), None))
}

pub fn import_schema(schema: &Bound<'_, PyAny>) -> PyResult<SchemaRef> {
    let _visit = Visit::or_stop(schema.py());
    Schema::from_pyarrow_bound(schema).map(SchemaRef::new)
}

/// The batches of a `pyarrow.Table` or `RecordBatch`. As a stream they are not validated, which for
/// each slice of a large table would go over all of its nested values.
pub fn import_batches(data: &Bound<'_, PyAny>) -> PyResult<Vec<RecordBatch>> {
    let _visit = Visit::or_stop(data.py());
    RecordBatchStreamReader::from_pyarrow_bound(data)?.collect::<Result<_, _>>().or_raise()
}

pub fn import_array(array: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let _visit = Visit::or_stop(array.py());
    ArrayData::from_pyarrow_bound(array).map(make_array)
}

/// From an array of `uint8`. Any thread may drop them, at any time.
pub fn import_bytes(array: &Bound<'_, PyAny>) -> PyResult<Bytes> {
    let buffer = import_array(array)?.as_primitive::<UInt8Type>().values().inner().clone();
    Ok(Bytes::from_owner(Lent(buffer)))
}

/// Python's memory, which takes the GIL as it is released.
struct Lent(Buffer);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let buffer = mem::take(&mut self.0);
        match Visit::start() {
            Some(_visit) => drop(buffer),
            None => mem::forget(buffer),
        }
    }
}
