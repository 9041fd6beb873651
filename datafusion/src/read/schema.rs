//! Types, and reading a file through the table's.

use std::sync::Arc;

use dally::{Scan, Table};
use datafusion::arrow::datatypes::{DataType, Field, Schema};

/// A dictionary behaves as its values do.
pub fn unencoded(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}

/// The types of a map's keys and values.
pub fn entry_types(map: &DataType) -> Option<(&DataType, &DataType)> {
    let DataType::Map(entries, _) = map else { return None };
    let DataType::Struct(pair) = entries.data_type() else { return None };
    let [key, value] = &pair[..] else { return None };
    Some((key.data_type(), value.data_type()))
}

/// A scan of a file as if it had these columns of the table.
///
/// A `NOT NULL` column may be nullable in the file. It is an error only if a null is read.
pub fn scan_fields<'a>(
    file: &Table,
    fields: impl Iterator<Item = &'a Field>,
) -> dally::Result<Scan> {
    let fields: Vec<_> = fields.map(|field| field.clone().with_nullable(true)).collect();
    dally::internal::scan_as(file, Arc::new(Schema::new(fields)))
}
