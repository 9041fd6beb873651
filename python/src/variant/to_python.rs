//! A Variant as a Python value.

use chrono::{DateTime, Timelike, Utc};
use dally::internal::variant::encoding::Variant;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyList, PyType};

pub fn convert<'py>(py: Python<'py>, value: &Variant) -> PyResult<Bound<'py, PyAny>> {
    static UUID: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    match value {
        Variant::Null => Ok(py.None().into_bound(py)),
        Variant::BooleanTrue => true.into_bound_py_any(py),
        Variant::BooleanFalse => false.into_bound_py_any(py),
        Variant::Int8(number) => number.into_bound_py_any(py),
        Variant::Int16(number) => number.into_bound_py_any(py),
        Variant::Int32(number) => number.into_bound_py_any(py),
        Variant::Int64(number) => number.into_bound_py_any(py),
        Variant::Float(number) => number.into_bound_py_any(py),
        Variant::Double(number) => number.into_bound_py_any(py),
        Variant::Decimal4(own) => decimal(py, own.integer().into(), own.scale()),
        Variant::Decimal8(own) => decimal(py, own.integer().into(), own.scale()),
        Variant::Decimal16(own) => decimal(py, own.integer(), own.scale()),
        Variant::String(text) => text.into_bound_py_any(py),
        Variant::ShortString(text) => text.as_str().into_bound_py_any(py),
        Variant::Binary(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Variant::Uuid(uuid) => UUID.import(py, "uuid", "UUID")?.call1((uuid.to_string(),)),
        Variant::Date(date) => date.into_bound_py_any(py),
        Variant::Time(time) => time.into_bound_py_any(py),
        Variant::TimestampMicros(at) | Variant::TimestampNanos(at) => timestamp(py, *at, true),
        Variant::TimestampNtzMicros(at) | Variant::TimestampNtzNanos(at) => {
            timestamp(py, at.and_utc(), false)
        }
        Variant::List(items) => {
            let list = PyList::empty(py);
            items.iter().try_for_each(|item| list.append(convert(py, &item)?))?;
            Ok(list.into_any())
        }
        Variant::Object(fields) => {
            let dict = PyDict::new(py);
            fields.iter().try_for_each(|(name, own)| dict.set_item(name, convert(py, &own)?))?;
            Ok(dict.into_any())
        }
    }
}

/// An integer too large for 64 bits is stored as a decimal, so one with no fraction is an `int`.
fn decimal(py: Python<'_>, digits: i128, scale: u8) -> PyResult<Bound<'_, PyAny>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if scale == 0 && i64::try_from(digits).is_err() {
        return digits.into_bound_py_any(py);
    }
    DECIMAL.import(py, "decimal", "Decimal")?.call1((format!("{digits}e-{scale}"),))
}

/// As in pyarrow, nanoseconds need pandas, whose `Timestamp` is a `datetime` that holds them.
fn timestamp(py: Python<'_>, at: DateTime<Utc>, has_zone: bool) -> PyResult<Bound<'_, PyAny>> {
    match (at.nanosecond() % 1000, has_zone) {
        (0, true) => at.into_bound_py_any(py),
        (0, false) => at.naive_utc().into_bound_py_any(py),
        _ => {
            let pandas = py.import("pandas").map_err(|_| {
                PyValueError::new_err(format!("{at} has nanoseconds; install pandas, or read JSON"))
            })?;
            let text = if has_zone { at.to_rfc3339() } else { at.naive_utc().to_string() };
            pandas.getattr("Timestamp")?.call1((text,))
        }
    }
}
