//! Spark's schema. It is edited rather than dropped, because it alone says that an integer is an
//! interval, that a struct is a vector, or how text is collated.

use std::collections::HashMap;

use arrow_schema::{DataType, Fields, Schema, TimeUnit};
use serde_json::{Value, json};

use crate::nested;

pub fn refresh(description: Value, schema: &Schema) -> Option<Value> {
    describe_struct(&description, schema.fields())
}

/// Spark's type for `data_type`, which keeps what still holds of `old`. That is null for a new field.
fn describe(old: &Value, data_type: &DataType) -> Option<Value> {
    use DataType::*;
    if old["type"] == "udt" {
        let stored = describe(&old["sqlType"], data_type)?;
        return Some(if stored == old["sqlType"] { old.clone() } else { stored });
    }
    let or_true = |key: &str| old[key].as_bool().unwrap_or(true);
    match data_type {
        Struct(parts)
            if old == "variant"
                && ["metadata", "value"].iter().all(|name| parts.find(name).is_some()) =>
        {
            Some(old.clone())
        }
        Struct(fields) => describe_struct(old, fields),
        Map(entries, _) => {
            let [key, value] = nested::children(entries.data_type())[..] else { return None };
            Some(json!({
                "type": "map",
                "keyType": describe(&old["keyType"], key.data_type())?,
                "valueType": describe(&old["valueType"], value.data_type())?,
                "valueContainsNull": or_true("valueContainsNull"),
            }))
        }
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => {
            let item = describe(&old["elementType"], item.data_type())?;
            Some(
                json!({"type": "array", "elementType": item, "containsNull": or_true("containsNull")}),
            )
        }
        Dictionary(_, values) => describe(old, values),
        RunEndEncoded(_, values) => describe(old, values.data_type()),
        leaf => {
            let plain = plain_name(leaf);
            let holds = old.as_str().is_some_and(|old| is_stored_as(old, plain.as_deref()));
            if holds { Some(old.clone()) } else { plain.map(Value::from) }
        }
    }
}

fn describe_struct(old: &Value, fields: &Fields) -> Option<Value> {
    let known = old["fields"].as_array().into_iter().flatten();
    let known: HashMap<_, _> =
        known.filter_map(|field| Some((field["name"].as_str()?, field))).collect();
    let fields = fields.iter().map(|field| {
        let new = || json!({"name": field.name(), "type": null, "nullable": true, "metadata": {}});
        let mut entry = known.get(field.name().as_str()).map_or_else(new, |&entry| entry.clone());
        entry["type"] = describe(&entry["type"], field.data_type())?;
        Some(entry)
    });
    Some(json!({"type": "struct", "fields": fields.collect::<Option<Vec<_>>>()?}))
}

/// The type that Spark gives a Parquet column of which it is told nothing.
fn plain_name(data_type: &DataType) -> Option<String> {
    use DataType::*;
    let name = match data_type {
        Boolean => "boolean",
        Int8 => "byte",
        Int16 | UInt8 => "short",
        Int32 | UInt16 => "integer",
        Int64 | UInt32 | Duration(_) => "long",
        Float32 => "float",
        Float64 => "double",
        Utf8 | LargeUtf8 | Utf8View => "string",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "binary",
        Date32 | Date64 => "date",
        Timestamp(TimeUnit::Nanosecond, _) => return None,
        Timestamp(_, Some(_)) => "timestamp",
        Timestamp(_, None) => "timestamp_ntz",
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) => {
            return Some(format!("decimal({digits},{scale})"));
        }
        _ => return None,
    };
    Some(name.into())
}

/// Whether Spark stores the type `name` as a column whose [`plain_name`] is `plain`.
fn is_stored_as(name: &str, plain: Option<&str>) -> bool {
    let mut words = name.split([' ', '(']);
    match (words.next().unwrap_or_default(), words.next()) {
        ("interval", Some("year" | "month")) => plain == Some("integer"),
        ("interval", _) => plain == Some("long"),
        ("string" | "char" | "varchar", _) => plain == Some("string"),
        ("geometry" | "geography", _) => plain == Some("binary"),
        ("timestamp" | "timestamp_ntz", None) => {
            plain.is_some_and(|name| name.starts_with("timestamp"))
        }
        ("boolean" | "byte" | "short" | "integer" | "long" | "float" | "double", _)
        | ("binary" | "date" | "decimal", _) => plain == Some(name),
        // Times, nanoseconds and whatever Spark adds next.
        _ => plain.is_none(),
    }
}
