//! What a file holds, as text and as JSON.

use std::cmp::Reverse;

use arrow_schema::{Metadata, SchemaRef};
use dally::internal::inspect::{Contents, FieldContents, KeyContents, Stored};
use serde_json::{Value, json};

use super::grid::{Grid, bar};
use super::types::type_name;
use crate::terminal::{printable, shorten};
use crate::units::{count, counted, share, size};

/// Of keys, stripes and the like, unless all are asked for.
const FEW: usize = 8;
const METADATA_WIDTH: usize = 100;

pub struct Report {
    pub name: String,
    pub schema: SchemaRef,
    pub contents: Contents,
}

impl Report {
    fn rows(&self) -> u64 {
        self.contents.stripes.iter().map(|stripe| u64::from(stripe.rows)).sum()
    }

    pub fn text(&self, all: bool) -> String {
        let (contents, most) = (&self.contents, if all { usize::MAX } else { FEW });
        let title = format!(
            "{}: {}, {}, {}, {}",
            printable(&self.name),
            counted(self.rows(), "row"),
            counted(contents.columns.len() as u64, "column"),
            counted(contents.stripes.len() as u64, "stripe"),
            size(contents.bytes),
        );
        let mut sizes = Sizes {
            grid: Grid::new(["column or key", ">size", "", ">coverage", "encodings"]),
            file_bytes: contents.bytes,
            rows: self.rows(),
            most_keys: most,
        };
        sizes.add_fields(&contents.columns, "");
        let data: u64 = contents.columns.iter().map(|column| column.stored.bytes).sum();
        let rest = Stored { bytes: contents.bytes.saturating_sub(data), ..Stored::default() };
        sizes.add("(metadata)", Some(&rest), None);

        let mut parts = vec![title, self.schema_text(), sizes.grid.to_string()];
        parts.extend((!contents.stripes.is_empty()).then(|| self.stripes_text(most)));
        parts.extend(self.metadata_text(all));
        parts.join("\n\n")
    }

    fn schema_text(&self) -> String {
        let mut grid = Grid::new(["column", "type"]);
        for field in self.schema.fields() {
            let rule = if field.is_nullable() { "" } else { " not null" };
            grid.push([field.name(), &(type_name(field.data_type()) + rule)]);
        }
        grid.to_string()
    }

    fn stripes_text(&self, most: usize) -> String {
        let stripes = &self.contents.stripes;
        let mut grid = Grid::new([">stripe", ">rows", ">size"]);
        for (number, stripe) in stripes.iter().enumerate().take(most) {
            grid.push([&number.to_string(), &count(stripe.rows.into()), &size(stripe.length)]);
        }
        format!("{grid}{}", more(stripes.len(), most, "more stripe"))
    }

    fn metadata_text(&self, all: bool) -> Option<String> {
        let own = self.schema.metadata().iter().map(|(key, value)| (key.clone(), value));
        let of_fields = self.schema.fields().iter().flat_map(|field| {
            field.metadata().iter().map(|(key, value)| (format!("{}: {key}", field.name()), value))
        });
        let (pairs, mut grid) =
            (Vec::from_iter(own.chain(of_fields)), Grid::new(["metadata", "value"]));
        let (most, width) = if all { (usize::MAX, usize::MAX) } else { (FEW, METADATA_WIDTH) };
        for (key, value) in pairs.iter().take(most) {
            grid.push([key, &shorten(value, width)]);
        }
        (!pairs.is_empty()).then(|| format!("{grid}{}", more(pairs.len(), most, "more key")))
    }

    pub fn json(&self) -> String {
        let stripes = self.contents.stripes.iter().map(|stripe| {
            json!({ "rows": stripe.rows, "offset": stripe.offset, "bytes": stripe.length })
        });
        let columns = self.contents.columns.iter().map(|column| field_json(column, self.rows()));
        super::json(&json!({
            "path": self.name,
            "rows": self.rows(),
            "bytes": self.contents.bytes,
            "metadata": metadata_json(self.schema.metadata()),
            "stripes": Value::from_iter(stripes),
            "columns": Value::from_iter(columns),
        }))
    }
}

fn more(total: usize, shown: usize, noun: &str) -> String {
    match total.saturating_sub(shown) {
        0 => String::new(),
        rest => format!("\nand {}; --all lists them", counted(rest as u64, noun)),
    }
}

struct Sizes {
    grid: Grid<5>,
    file_bytes: u64,
    rows: u64,
    most_keys: usize,
}

impl Sizes {
    fn add(&mut self, name: &str, stored: Option<&Stored>, rows: Option<u64>) {
        let coverage = rows.map(|rows| share(rows, self.rows)).unwrap_or_default();
        let Some(Stored { bytes, encodings }) = stored else {
            return self.grid.push([name, "shared", "", &coverage, ""]);
        };
        let encodings = Vec::from_iter(encodings.iter().copied()).join(", ");
        self.grid.push([name, &size(*bytes), &bar(*bytes, self.file_bytes), &coverage, &encodings]);
    }

    fn add_fields(&mut self, fields: &[FieldContents], indent: &str) {
        let (mut fields, inner) = (Vec::from_iter(fields), format!("{indent}  "));
        fields.sort_by_key(|field| Reverse(field.stored.bytes));
        for field in fields {
            self.add(&format!("{indent}{}", field.field.name()), Some(&field.stored), field.rows);
            self.add_fields(&field.fields, &inner);
            self.add_keys(field, &inner);
        }
    }

    fn add_keys(&mut self, map: &FieldContents, indent: &str) {
        let (shown, rest) = map.keys.split_at(map.keys.len().min(self.most_keys));
        for KeyContents { key, rows, stored } in shown {
            self.add(&format!("{indent}[{key}]"), stored.as_ref(), Some(*rows));
        }
        if !rest.is_empty() {
            let bytes = rest.iter().flat_map(|key| &key.stored).map(|stored| stored.bytes).sum();
            let stored = (bytes > 0).then(|| Stored { bytes, ..Stored::default() });
            let name = format!("{indent}({})", counted(rest.len() as u64, "more key"));
            self.add(&name, stored.as_ref(), None);
        }
        if map.overflow.bytes > 0 && map.keys.iter().any(|key| key.stored.is_some()) {
            self.add(&format!("{indent}(shared by rare keys)"), Some(&map.overflow), None);
        }
    }
}

fn metadata_json(metadata: &Metadata) -> Value {
    metadata.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

fn field_json(contents: &FieldContents, table_rows: u64) -> Value {
    let FieldContents { field, stored, rows, fields, keys, overflow } = contents;
    let coverage = |rows: u64| rows as f64 / table_rows.max(1) as f64;
    let mut json = json!({
        "name": field.name(),
        "type": type_name(field.data_type()),
        "nullable": field.is_nullable(),
        "metadata": metadata_json(field.metadata()),
        "bytes": stored.bytes,
        "rows": rows,
        "coverage": rows.map(coverage),
        "encodings": stored.encodings,
    });
    if !fields.is_empty() {
        json["fields"] = fields.iter().map(|field| field_json(field, table_rows)).collect();
    }
    if matches!(field.data_type(), arrow_schema::DataType::Map(..)) {
        let key = |KeyContents { key, rows, stored }: &KeyContents| {
            json!({
                "key": super::key(key),
                "bytes": stored.as_ref().map(|stored| stored.bytes),
                "rows": rows,
                "coverage": coverage(*rows),
                "encodings": stored.as_ref().unwrap_or(overflow).encodings,
            })
        };
        json["shared_bytes"] = overflow.bytes.into();
        json["keys"] = keys.iter().map(key).collect();
    }
    json
}
