//! The columns that `key=value` folders make.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use dally_format::error::{Error, Result};
use percent_encoding::percent_decode_str;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys and values in the path of one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Folders(pub Vec<(String, Option<String>)>);

impl Folders {
    /// Of two folders with one key, the inner one counts.
    pub fn of(path: &str) -> Self {
        let decode = |text: &str| {
            percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from)
        };
        let (mut names, mut pairs) = (path.split(std::path::is_separator), Vec::new());
        names.next_back();
        for (key, value) in names.filter_map(|name| name.split_once('=')) {
            let key = decode(key);
            pairs.retain(|(earlier, _)| *earlier != key);
            pairs.extend((!key.is_empty()).then(|| (key, (value != NULL).then(|| decode(value)))));
        }
        Self(pairs)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key)?.1.as_deref()
    }

    /// The value for `field`, unless it is null.
    pub fn value(&self, field: &Field) -> Result<Option<ArrayRef>> {
        let Some(text) = self.text(field.name()) else { return Ok(None) };
        let exact = CastOptions { safe: false, ..Default::default() };
        let value = cast_with_options(&StringArray::from(vec![text]), field.data_type(), &exact);
        let locate = |error| Error::from(error).context(format!("folder {}={text}", field.name()));
        value.map(Some).map_err(locate)
    }
}

/// A number or a date only if all values print as they were written, so that `007` stays text.
fn infer(values: &StringArray) -> DataType {
    let fits = |data_type: &DataType| {
        let printed = cast(values, data_type).and_then(|typed| cast(&typed, &DataType::Utf8));
        values.null_count() < values.len()
            && printed.is_ok_and(|printed| printed.as_ref() == values as &dyn Array)
    };
    [DataType::Int64, DataType::Date32].into_iter().find(fits).unwrap_or(DataType::Utf8)
}

/// `stored`, followed by a column for each key that it does not have already.
pub(super) fn with_folder_columns<'a>(
    stored: &SchemaRef,
    files: impl Iterator<Item = &'a Folders> + Clone,
) -> SchemaRef {
    let mut keys: Vec<&String> = Vec::new();
    for (key, _) in files.clone().flat_map(|folders| &folders.0) {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    keys.retain(|key| stored.column_with_name(key).is_none());
    if keys.is_empty() {
        return stored.clone();
    }
    let field = |key: &String| {
        let values = files.clone().map(|folders| folders.text(key)).collect();
        Arc::new(Field::new(key, infer(&values), true))
    };
    let fields: Vec<_> =
        stored.fields().iter().cloned().chain(keys.into_iter().map(field)).collect();
    Arc::new(Schema::new_with_metadata(fields, stored.metadata().clone()))
}
