//! The report for scripts. It leaves nothing out.

use std::slice;

use arrow_schema::{DataType, Metadata};
use dally::internal::inspect::{FieldContents, KeyContents};
use dally::internal::variant::is_variant;
use serde_json::{Value, json};

use super::{Report, Sum, sorted_keys};
use crate::view::{self, types::type_of};

impl Report {
    pub fn json(&self) -> String {
        let (all, partitions) = (&self.contents.files, self.partitions());
        let files = all.iter().map(|file| {
            let Sum { stripes, rows, bytes } = Sum::of(slice::from_ref(file));
            json!({ "path": file.name, "rows": rows, "bytes": bytes, "stripes": stripes })
        });
        let stripes = all.iter().enumerate().flat_map(|(number, file)| {
            file.stripes.iter().map(move |(stripe, partition)| {
                json!({
                    "file": number,
                    "partition": file.partitioning.as_ref().map(|_| partition),
                    "rows": stripe.rows,
                    "offset": stripe.offset,
                    "bytes": stripe.length,
                })
            })
        });
        let sums = partitions.iter().flat_map(|(_, sums)| sums);
        let sums =
            sums.map(|sum| json!({ "rows": sum.rows, "bytes": sum.bytes, "stripes": sum.stripes }));
        let Sum { rows, bytes, .. } = Sum::of(all);
        let (copy, indexes) = (&self.contents.row_copy, self.contents.indexes.iter());
        let indexes =
            indexes.map(|(of, own)| json!({ "of": of, "bytes": own.bytes, "rows": own.rows }));
        view::json(&json!({
            "rows": rows,
            "bytes": bytes,
            "metadata": metadata(self.schema.metadata()),
            "files": Value::from_iter(files),
            "stripes": Value::from_iter(stripes),
            "partitioned_by": partitions.as_ref().map(|(rule, _)| rule.keys()),
            "partitions": Value::from_iter(sums),
            "row_copy": (copy.rows > 0).then(|| json!({ "bytes": copy.bytes, "rows": copy.rows })),
            "indexes": Value::from_iter(indexes),
            "columns": Value::from_iter(self.contents.columns.iter().map(|one| field(one, rows))),
        }))
    }
}

fn metadata(metadata: &Metadata) -> Value {
    metadata.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

fn field(contents: &FieldContents, table_rows: u64) -> Value {
    let FieldContents { stored, rows, fields, overflow, .. } = contents;
    let coverage = |rows: u64| rows as f64 / table_rows.max(1) as f64;
    let mut json = json!({
        "name": contents.field.name(),
        "type": type_of(&contents.field),
        "nullable": contents.field.is_nullable(),
        "metadata": metadata(contents.field.metadata()),
        "bytes": stored.bytes,
        "rows": rows,
        "coverage": rows.map(coverage),
        "encodings": stored.encodings,
    });
    if !fields.is_empty() {
        json["fields"] = fields.iter().map(|one| field(one, table_rows)).collect();
    }
    if matches!(contents.field.data_type(), DataType::Map(..)) || is_variant(&contents.field) {
        let keys =
            sorted_keys(contents).into_iter().map(|((key, own), KeyContents { rows, stored })| {
                let mut json = json!({
                    "key": view::key(key),
                    "bytes": stored.as_ref().map(|stored| stored.bytes),
                    "rows": rows,
                    "coverage": coverage(*rows),
                    "encodings": stored.as_ref().unwrap_or(overflow).encodings,
                });
                own.iter().for_each(|own| json["type"] = own.as_str().into());
                json
            });
        json["shared_bytes"] = overflow.bytes.into();
        json["keys"] = keys.collect();
    }
    json
}
