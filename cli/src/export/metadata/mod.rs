//! Brings other tools' descriptions of a table up to date with the columns that are written.
//!
//! A tool leaves its own schema in a file's metadata, and trusts that over the file. After a
//! projection Spark would show a column of nulls, and would not show one that came from a folder.

mod spark;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use serde_json::Value;

use crate::{nested, terminal};

/// Gives the description that suits the schema, or none if there can be none.
type Refresh = fn(Value, &Schema) -> Option<Value>;

const DESCRIPTIONS: [(&str, Refresh); 7] = [
    ("org.apache.spark.sql.parquet.row.metadata", spark::refresh),
    ("pandas", pandas),
    ("geo", geoparquet),
    ("huggingface", hugging_face),
    ("parquet.avro.schema", if_fields_agree),
    ("avro.schema", if_fields_agree),
    ("iceberg.schema", if_fields_agree),
];

pub fn refresh(schema: &Schema) -> SchemaRef {
    let mut metadata = schema.metadata().clone();
    for (key, refresh) in DESCRIPTIONS {
        let old = metadata.get(key).and_then(|text| serde_json::from_str::<Value>(text).ok());
        let Some(old) = old.filter(Value::is_object) else { continue };
        match refresh(old.clone(), schema) {
            Some(new) if new == old => {}
            Some(new) => drop(metadata.insert(key, new.to_string())),
            None => {
                metadata.remove(key);
                let note =
                    format!("the metadata \"{key}\" is left out: it describes other columns");
                terminal::tell_notes(&[note]);
            }
        }
    }
    Arc::new(schema.clone().with_metadata(metadata))
}

/// For rows that have moved. pandas describes a range of labels, which go to rows by their place.
pub fn without_row_labels(schema: &Schema) -> SchemaRef {
    keeping_row_labels(schema, |_| false)
}

/// For some rows, in order, of a file of `rows`. pandas uses a range only for a table of its length,
/// which a part of a file that was joined from several may have by chance.
pub fn without_stale_row_labels(schema: &Schema, rows: u64) -> SchemaRef {
    keeping_row_labels(schema, |range| {
        let [start, stop, step] = ["start", "stop", "step"].map(|key| range[key].as_i64());
        let length = start.zip(stop).zip(step.filter(|step| *step != 0));
        length.map(|((start, stop), step)| stop.abs_diff(start).div_ceil(step.unsigned_abs()))
            == Some(rows)
    })
}

fn keeping_row_labels(schema: &Schema, is_true: impl Fn(&Value) -> bool) -> SchemaRef {
    let mut metadata = schema.metadata().clone();
    let description =
        metadata.get("pandas").and_then(|text| serde_json::from_str::<Value>(text).ok());
    let only_counts =
        |range: &Value| range["name"].is_null() && range["start"] == 0 && range["step"] == 1;
    let is_kept = |index: &Value| index.is_string() || only_counts(index) || is_true(index);
    if let Some(mut description) = description
        && let Some(indexes) = description.get_mut("index_columns").and_then(Value::as_array_mut)
        && !indexes.iter().all(is_kept)
    {
        indexes.retain(is_kept);
        metadata.insert("pandas", description.to_string());
    }
    Arc::new(schema.clone().with_metadata(metadata))
}

fn by_name(schema: &Schema) -> HashMap<&str, &FieldRef> {
    schema.fields().iter().map(|field| (field.name().as_str(), field)).collect()
}

fn pandas(mut description: Value, schema: &Schema) -> Option<Value> {
    let fields = by_name(schema);
    let is_kept = |name: &Value| name.as_str().is_none_or(|name| fields.contains_key(name));
    if let Some(indexes) = description.get_mut("index_columns").and_then(Value::as_array_mut) {
        indexes.retain(is_kept);
    }
    if let Some(columns) = description.get_mut("columns").and_then(Value::as_array_mut) {
        columns.retain(|column| is_kept(column.get("field_name").unwrap_or(&column["name"])));
        for column in columns.iter_mut() {
            // A part of an interval is a plain struct.
            let field = column["field_name"].as_str().and_then(|name| fields.get(name));
            if field.is_some_and(|field| field.extension_type_name().is_none())
                && column["numpy_type"].as_str().is_some_and(|name| name.starts_with("interval["))
            {
                column["numpy_type"] = "object".into();
            }
        }
        // The labels of the columns may be numbers or tuples, which a new name is not.
        if columns.len() < fields.len() {
            description["column_indexes"] = Value::Array(Vec::new());
        }
    }
    Some(description)
}

fn geoparquet(mut description: Value, schema: &Schema) -> Option<Value> {
    let primary = description["primary_column"].as_str().unwrap_or_default().to_owned();
    let Some(columns) = description.get_mut("columns").and_then(Value::as_object_mut) else {
        return Some(description);
    };
    // DuckDB also lists geometries that are nested, by their own names.
    let fields = schema.fields().iter().flat_map(|field| nested::descendants(field));
    let names: HashSet<_> = fields.map(|field| field.name()).collect();
    columns.retain(|name, _| names.contains(name));
    for column in columns.values_mut().filter_map(Value::as_object_mut) {
        let bounds = column.get("covering").and_then(|covering| covering["bbox"].as_object());
        if bounds.is_some_and(|bounds| !bounds.values().all(|path| has_path(schema, path))) {
            column.shift_remove("covering");
        }
    }
    if !columns.contains_key(&primary) {
        let first = columns.keys().next()?.clone();
        description["primary_column"] = first.into();
    }
    Some(description)
}

/// Whether `path` names a column and one of its fields.
fn has_path(schema: &Schema, path: &Value) -> bool {
    let name = |at: usize| path[at].as_str().unwrap_or_default();
    schema.field_with_name(name(0)).is_ok_and(|column| {
        matches!(column.data_type(), DataType::Struct(fields) if fields.find(name(1)).is_some())
    })
}

fn hugging_face(mut description: Value, schema: &Schema) -> Option<Value> {
    let fields = by_name(schema);
    if let Some(features) = description.pointer_mut("/info/features").and_then(Value::as_object_mut)
    {
        features.retain(|name, _| fields.contains_key(name.as_str()));
    }
    Some(description)
}

fn if_fields_agree(description: Value, schema: &Schema) -> Option<Value> {
    let agree = description["fields"].as_array().is_none_or(|fields| {
        let names = schema.fields().iter().map(|field| Some(field.name().as_str()));
        fields.iter().map(|field| field["name"].as_str()).eq(names)
    });
    agree.then_some(description)
}
