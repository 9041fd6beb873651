//! Variants to and from Python's values and JSON text.

mod from_json;
mod from_python;
mod slot;
mod to_python;

use arrow_array::cast::AsArray;
use dally::internal::variant::encoding::Variant;
use dally::internal::variant::{VariantWriter, for_each_variant, variant_field};
use dally::internal::variant_json;
use dally_format::limits::MAX_VARIANT_DEPTH;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::arrow::{export_array, import_array};
use crate::error::OrRaise;
use crate::exit::Visit;

/// The depth of what an object or an array at `depth` holds.
fn deeper(depth: usize) -> Result<usize, String> {
    (depth < MAX_VARIANT_DEPTH)
        .then_some(depth + 1)
        .ok_or_else(|| format!("a Variant is nested more than {MAX_VARIANT_DEPTH} levels deep"))
}

/// `None` is SQL's null. With `json`, a row that is a string is JSON text.
#[pyfunction]
pub fn to_variant<'py>(values: &Bound<'py, PyAny>, json: bool) -> PyResult<Bound<'py, PyAny>> {
    let (py, mut writer) = (values.py(), VariantWriter::default());
    let visit = Visit::or_stop(py);
    for value in values.try_iter()? {
        let value = value?;
        py.check_signals()?;
        match value.cast::<PyString>() {
            _ if value.is_none() => writer.push_null(),
            Ok(text) if json => {
                from_json::push(text.to_str()?, &mut writer).map_err(PyValueError::new_err)?;
            }
            _ => writer.push(|state| from_python::write(&value, 0, state))?,
        }
    }
    drop(visit);
    export_array(py, &writer.finish(variant_field("").data_type()).or_raise()?)
}

/// From an array of `large_string`.
#[pyfunction]
pub fn parse_variants<'py>(texts: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (py, texts) = (texts.py(), import_array(texts)?);
    let rows = texts.as_string_opt::<i64>().ok_or_else(|| PyTypeError::new_err("expected text"))?;
    let variants = py.detach(|| {
        let mut writer = VariantWriter::default();
        for text in rows {
            match text {
                Some(text) => from_json::push(text, &mut writer).map_err(PyValueError::new_err)?,
                None => writer.push_null(),
            }
        }
        writer.finish(variant_field("").data_type()).or_raise()
    })?;
    export_array(py, &variants)
}

/// Python's values, or JSON text. Either way SQL's null is `None`.
#[pyfunction]
pub fn from_variant<'py>(array: &Bound<'py, PyAny>, json: bool) -> PyResult<Bound<'py, PyList>> {
    let (py, array) = (array.py(), import_array(array)?);
    let rows = array.as_struct_opt().ok_or_else(|| PyTypeError::new_err("expected Variants"))?;
    let (_visit, mut failure) = (Visit::or_stop(py), None);
    let list = PyList::empty(py);
    let append = |value: Option<Variant>| match value {
        None => list.append(py.None()),
        Some(value) if json => list.append(variant_json(&value).or_raise()?),
        Some(value) => list.append(to_python::convert(py, &value)?),
    };
    let outcome = for_each_variant(rows, 0..array.len(), |_, value| {
        append(value).and_then(|()| py.check_signals()).map_err(|error| {
            failure = Some(error);
            dally::Error::new(dally::ErrorKind::InvalidInput, "Python raised an exception")
        })
    });
    failure.map_or(outcome.or_raise().map(|()| list), Err)
}
