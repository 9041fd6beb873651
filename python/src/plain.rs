//! Undoing the layouts that pyarrow cannot cast, or casts wrongly, as it does list views.

use arrow_cast::{CastOptions, cast_with_options};
use dally::arrow::datatypes::{DataType, Field, FieldRef};
use pyo3::prelude::*;

use crate::arrow::{export_array, import_array};
use crate::error::OrRaise;

fn plain_field(field: &FieldRef) -> FieldRef {
    // Without metadata, which may name an extension of the old type.
    Field::new(field.name(), plain_type(field.data_type()), field.is_nullable()).into()
}

fn plain_type(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => plain_type(values),
        RunEndEncoded(_, values) => plain_type(values.data_type()),
        List(item) | ListView(item) => List(plain_field(item)),
        LargeList(item) | LargeListView(item) => LargeList(plain_field(item)),
        FixedSizeList(item, size) => FixedSizeList(plain_field(item), *size),
        Map(entries, is_sorted) => Map(plain_field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(plain_field).collect()),
        other => other.clone(),
    }
}

/// The same values with no dictionary, run ends, list view or extension type at any depth.
#[pyfunction]
pub fn plain<'py>(array: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (py, array) = (array.py(), import_array(array)?);
    let exact = CastOptions { safe: false, ..CastOptions::default() };
    let plain = py.detach(|| cast_with_options(&array, &plain_type(array.data_type()), &exact));
    export_array(py, &plain.or_raise()?)
}
