//! A Variant as JSON text.

use dally::internal::variant::encoding::Variant;
use parquet_variant_json::VariantToJson;
use pyo3::PyResult;

use crate::error::OrRaise;

/// The crate would write a bare NaN, and a whole double as an integer.
pub fn write(value: &Variant, out: &mut String) -> PyResult<()> {
    match value {
        Variant::Object(fields) => {
            out.push('{');
            for (at, (name, field)) in fields.iter().enumerate() {
                out.extend((at > 0).then_some(','));
                write(&Variant::String(name), out)?;
                out.push(':');
                write(&field, out)?;
            }
            out.push('}');
        }
        Variant::List(items) => {
            out.push('[');
            for (at, item) in items.iter().enumerate() {
                out.extend((at > 0).then_some(','));
                write(&item, out)?;
            }
            out.push(']');
        }
        Variant::Float(float) => out.push_str(&number((*float).into(), || format!("{float:?}"))),
        Variant::Double(double) => out.push_str(&number(*double, || format!("{double:?}"))),
        _ => out.push_str(&value.to_json_string().or_raise()?),
    }
    Ok(())
}

fn number(value: f64, digits: impl FnOnce() -> String) -> String {
    match value {
        f64::INFINITY => "\"Infinity\"".into(),
        f64::NEG_INFINITY => "\"-Infinity\"".into(),
        _ if value.is_nan() => "\"NaN\"".into(),
        _ => digits(),
    }
}
