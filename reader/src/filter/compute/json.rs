//! Variants as JSON text.

use dally_format::error::{Result, invalid};
use dally_format::variant::encoding::Variant;
use parquet_variant_json::VariantToJson;

/// The JSON of a validated Variant. NaN and the infinities are strings, where the `parquet-variant-json`
/// crate would write them bare.
pub fn variant_json(value: &Variant) -> Result<String> {
    let mut out = Vec::new();
    write(value, &mut out)?;
    String::from_utf8(out).map_err(invalid)
}

fn write(value: &Variant, out: &mut Vec<u8>) -> Result<()> {
    let float = match value {
        Variant::Float(float) => (*float).into(),
        Variant::Double(double) => *double,
        _ => 0.0,
    };
    match value {
        Variant::Object(fields) => {
            out.push(b'{');
            for (at, (name, field)) in fields.iter().enumerate() {
                out.extend((at > 0).then_some(b','));
                Variant::String(name).to_json(out)?;
                out.push(b':');
                write(&field, out)?;
            }
            out.push(b'}');
        }
        Variant::List(items) => {
            out.push(b'[');
            for (at, item) in items.iter().enumerate() {
                out.extend((at > 0).then_some(b','));
                write(&item, out)?;
            }
            out.push(b']');
        }
        _ if float.is_nan() => out.extend(b"\"NaN\""),
        _ if float == f64::INFINITY => out.extend(b"\"Infinity\""),
        _ if float == f64::NEG_INFINITY => out.extend(b"\"-Infinity\""),
        _ => value.to_json(out)?,
    }
    Ok(())
}
