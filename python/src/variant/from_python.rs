//! A Python value as a Variant.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use dally::internal::variant::encoding::{ObjectFieldBuilder, Uuid, Variant};
use dally::internal::variant::parse_decimal;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDate, PyDateTime, PyDict, PyFloat, PyInt, PyList, PyMapping,
    PyString, PyTime, PyTuple, PyType,
};

use super::deeper;
use super::slot::Slot;
use crate::error::OrRaise;

type Scalar = Variant<'static, 'static>;

pub fn write<'a>(value: &Bound<'_, PyAny>, depth: usize, out: impl Slot<'a>) -> PyResult<()> {
    let inner = || deeper(depth).map_err(PyValueError::new_err);
    if let Ok(text) = value.cast::<PyString>() {
        out.put(text.to_str()?);
    } else if let Some(scalar) = json_scalar(value)? {
        out.put(scalar);
    } else if let Ok(dict) = value.cast::<PyDict>() {
        // Converting a value may run Python code, which could change the dict.
        write_object(dict.copy()?.iter(), inner()?, out)?;
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        let (depth, mut list) = (inner()?, out.list().or_raise()?);
        value.try_iter()?.try_for_each(|item| write(&item?, depth, &mut list))?;
        list.finish();
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        out.put(bytes.as_bytes());
    } else if let Ok(bytes) = value.cast::<PyByteArray>() {
        out.put(&bytes.to_vec()[..]);
    } else if let Some(scalar) = other_scalar(value)? {
        out.put(scalar);
    } else if let Ok(mapping) = value.cast::<PyMapping>() {
        write_object(mapping.items()?.extract::<Vec<_>>()?.into_iter(), inner()?, out)?;
    } else if let Some(plain) = from_numpy(value)? {
        write(&plain, depth, out)?;
    } else {
        let kind = value.get_type().name()?;
        return Err(PyTypeError::new_err(format!("a Variant cannot hold a {kind}")));
    }
    Ok(())
}

fn write_object<'a, 'py>(
    entries: impl Iterator<Item = (Bound<'py, PyAny>, Bound<'py, PyAny>)>,
    depth: usize,
    out: impl Slot<'a>,
) -> PyResult<()> {
    let mut object = out.object().or_raise()?;
    for (key, value) in entries {
        let Ok(name) = key.cast::<PyString>() else {
            let message = format!("the keys of a Variant are strings, but one is {}", key.repr()?);
            return Err(PyTypeError::new_err(message));
        };
        write(&value, depth, &mut ObjectFieldBuilder::new(name.to_str()?, &mut object))?;
    }
    object.finish();
    Ok(())
}

fn json_scalar(value: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    Ok(Some(if value.is_none() {
        Variant::Null
    } else if let Ok(flag) = value.cast::<PyBool>() {
        flag.is_true().into()
    } else if let Ok(float) = value.cast::<PyFloat>() {
        float.value().into()
    } else if value.is_instance_of::<PyInt>() {
        let wide = || parse_decimal(&value.extract::<i128>().ok()?.to_string());
        value.extract::<i64>().ok().map(Variant::from).or_else(wide).ok_or_else(too_long)?
    } else {
        return Ok(None);
    }))
}

fn too_long() -> PyErr {
    PyValueError::new_err("an int or a Decimal in a Variant must be finite, with at most 38 digits")
}

fn other_scalar(value: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static UUID: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = value.py();
    Ok(Some(if value.is_instance_of::<PyDateTime>() {
        timestamp(value)?
    } else if value.is_instance_of::<PyDate>() {
        Variant::Date(value.extract::<NaiveDate>()?)
    } else if value.is_instance_of::<PyTime>() {
        if !value.getattr(intern!(py, "tzinfo"))?.is_none() {
            return Err(PyValueError::new_err("a time of day in a Variant cannot have a zone"));
        }
        Variant::Time(value.extract::<NaiveTime>()?)
    } else if value.is_instance(DECIMAL.import(py, "decimal", "Decimal")?)? {
        // The digits of 1E+999999999 must not be written out.
        let size: i64 = value.call_method0(intern!(py, "adjusted"))?.extract()?;
        (-38..38).contains(&size).then_some(()).ok_or_else(too_long)?;
        let text = value.call_method1(intern!(py, "__format__"), ("f",))?;
        parse_decimal(&text.extract::<String>()?).ok_or_else(too_long)?
    } else if value.is_instance(UUID.import(py, "uuid", "UUID")?)? {
        Variant::Uuid(Uuid::from_u128(value.getattr(intern!(py, "int"))?.extract()?))
    } else {
        return Ok(None);
    }))
}

fn timestamp(value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let py = value.py();
    // That is pandas's NaT.
    if value.ne(value)? {
        return Ok(Variant::Null);
    }
    let offset: Option<TimeDelta> = value.call_method0(intern!(py, "utcoffset"))?.extract()?;
    let clock = value.call_method0(intern!(py, "time"))?.extract::<NaiveTime>()?;
    let nanos = value.getattr_opt(intern!(py, "nanosecond"))?.map_or(Ok(0), |own| own.extract())?;
    let local = NaiveDateTime::new(value.extract()?, clock) + TimeDelta::nanoseconds(nanos);
    let instant = (local - offset.unwrap_or_default()).and_utc();
    let is_fine = !instant.nanosecond().is_multiple_of(1000);
    if is_fine && instant.timestamp_nanos_opt().is_none() {
        return Err(PyValueError::new_err(format!("{instant} is out of the range of nanoseconds")));
    }
    Ok(match (offset.is_some(), is_fine) {
        (true, false) => Variant::TimestampMicros(instant),
        (true, true) => Variant::TimestampNanos(instant),
        (false, false) => Variant::TimestampNtzMicros(local),
        (false, true) => Variant::TimestampNtzNanos(local),
    })
}

/// NumPy's arrays and scalars as Python's. Its times are left out, since they may become integers.
fn from_numpy<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = value.py();
    let Some(dtype) = value.getattr_opt(intern!(py, "dtype"))? else { return Ok(None) };
    let kind = dtype.getattr_opt(intern!(py, "kind"))?.and_then(|kind| kind.extract().ok());
    if !kind.is_some_and(|kind: char| "biufUSO".contains(kind)) {
        return Ok(None);
    }
    // A long double stays as it is, and an array of no dimensions may hold itself.
    let plain = value.call_method0(intern!(py, "tolist"))?;
    Ok((!plain.hasattr(intern!(py, "dtype"))?).then_some(plain))
}
