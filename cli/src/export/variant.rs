//! Variants as JSON.

use std::fmt::Write as _;

use anyhow::Result;
use arrow_array::StructArray;
use dally::internal::variant::encoding::Variant;
use dally::internal::variant::for_each_variant;
use parquet_variant_json::VariantToJson;

use super::json::{write_all, write_string};

/// Writes one row.
pub fn write_row(variants: &StructArray, row: usize, out: &mut String) -> Result<()> {
    let mut written = Ok(());
    for_each_variant(variants, [row], |_, value| {
        written = write(value.unwrap_or(Variant::Null), out);
        Ok(())
    })?;
    written
}

/// The crate would write a bare NaN, and text that a terminal acts on.
fn write(value: Variant, out: &mut String) -> Result<()> {
    let float = match value {
        Variant::Float(float) => float.into(),
        Variant::Double(double) => double,
        _ => 0.0,
    };
    match (&value, value.as_string()) {
        (Variant::Object(object), _) => {
            write_all(object.iter(), ['{', '}'], out, |(name, field), out| {
                write_string(out, |out| Ok(out.write_str(name)?))?;
                out.push(':');
                write(field, out)
            })
        }
        (Variant::List(list), _) => write_all(list.iter(), ['[', ']'], out, write),
        (_, Some(text)) => write_string(out, |out| Ok(out.write_str(text)?)),
        _ if float.is_nan() => Ok(out.write_str("\"NaN\"")?),
        _ if float.is_infinite() => {
            Ok(write!(out, "\"{}Infinity\"", if float < 0.0 { "-" } else { "" })?)
        }
        _ => Ok(out.write_str(&value.to_json_string()?)?),
    }
}
