//! Listing the keys of a map or the paths of a Variant, and describing values.

mod census;
mod description;
mod subject;
mod tally;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arrow_schema::{DataType, Schema};
use dally_format::error::{Result, invalid};
use dally_format::key::{KeyType, MapKey};
use dally_format::variant::{is_variant, split_key};
use dally_names::{Resolver, alias_of, casts_of, parts_of, path_text, prefix_of};

pub(crate) use self::census::Census;
pub use self::description::{Description, Summary};
pub(crate) use self::subject::{Findings, Subject};
use crate::filter::variant::Form;
use crate::filter::{InVariant, Operand, Step};
use crate::projection::{Column, parse_columns};
use crate::types::entry_fields;

/// A key of a map, and how many rows have it. For a Variant it is a path with one of its types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyCoverage {
    key: MapKey,
    variant_type: Option<&'static str>,
    rows: u64,
}

impl KeyCoverage {
    /// The key. A path is text, as a filter has it after the Variant's name and a dot. That of a
    /// document which is no object is empty.
    pub fn key(&self) -> &MapKey {
        &self.key
    }

    /// For a Variant: the type that these rows have at the path, as
    /// [`Expr::variant_type`](crate::Expr::variant_type) names it.
    pub fn variant_type(&self) -> Option<&str> {
        self.variant_type
    }

    /// How many rows have the key, whether its value is null or not.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }
}

/// Which keys [`Scan::map_keys`](crate::Scan::map_keys) lists, or
/// [`Scan::describe_keys`](crate::Scan::describe_keys) describes. A name converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct KeySearch {
    pub(crate) map: String,
    pub(crate) prefix: String,
    pub(crate) reads_entries: bool,
}

impl KeySearch {
    /// All keys of a map, or all paths of a Variant. `map` is a column's name or a path through
    /// structs, as in [`Scan::columns`](crate::Scan::columns).
    pub fn new(map: impl Into<String>) -> Self {
        Self { map: map.into(), prefix: String::new(), reads_entries: true }
    }

    /// Only the keys that start with this text. An integer counts as its digits.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Whether to read no data, and count a key only in the stripes where it has a stream of its own.
    /// That leaves out rare keys, and all keys of a small map. The default is false.
    pub fn metadata_only(self, metadata_only: bool) -> Self {
        Self { reads_entries: !metadata_only, ..self }
    }
}

impl From<&str> for KeySearch {
    fn from(map: &str) -> Self {
        Self::new(map)
    }
}

/// A map whose keys can be listed, or a Variant.
pub(crate) struct Keyed {
    /// What gives the map, or that of the Variant's paths.
    pub operand: Operand,
    /// The map or the Variant, by its positions.
    pub column: Column,
    /// `None` for a Variant.
    pub key_type: Option<KeyType>,
}

impl Keyed {
    pub fn find(schema: &Schema, path: &str) -> Result<Self> {
        let wrong = || {
            invalid(format!(
                "{path:?} is not a map with integer, string or binary keys, or a Variant"
            ))
        };
        let [column] = &parse_columns(path, schema)?[..] else { return Err(wrong()) };
        let (mut names, (root, parts)) = (Resolver::default(), parts_of(column));
        let mut operand =
            Operand { column: names.select(schema.fields(), root, None)?, steps: Vec::new() };
        let mut field = schema.field(operand.column);
        for (done, part) in parts.iter().enumerate() {
            let selector = part.as_field().ok_or_else(wrong)?;
            if is_variant(field) {
                let variant = prefix_of(column, done);
                return Err(invalid(format!(
                    "{path:?} lies within a Variant: list the paths of {variant} with a prefix"
                )));
            }
            let DataType::Struct(fields) = field.data_type() else { return Err(wrong()) };
            let position = names.select(fields, &selector, Some(&prefix_of(column, done)))?;
            operand.steps.push(Step::Field(position));
            field = &fields[position];
        }
        let is_plain = casts_of(column).is_empty() && alias_of(column).is_none();
        Self::at(schema, &operand).filter(|_| is_plain).ok_or_else(wrong)
    }

    /// For an operand that leads through structs alone.
    pub fn at(schema: &Schema, operand: &Operand) -> Option<Self> {
        let (mut field, mut column) = (schema.field(operand.column), Column::at(operand.column));
        for step in &operand.steps {
            let (DataType::Struct(fields), Step::Field(position)) = (field.data_type(), step)
            else {
                return None;
            };
            (field, column) = (&fields[*position], column.field_at(*position));
        }
        if is_variant(field) {
            let paths = InVariant { variant: operand.clone(), read: Default::default() };
            return Some(Self { operand: paths.operand(Form::Paths), column, key_type: None });
        }
        let DataType::Map(entries, _) = field.data_type() else { return None };
        let key_type = KeyType::of(entry_fields(entries)?.0.data_type())?;
        Some(Self { operand: operand.clone(), column, key_type: Some(key_type) })
    }

    /// The map with at least the keys that start with `prefix`.
    pub fn column_with(&self, prefix: &str) -> Column {
        match self.key_type == Some(KeyType::String) && !prefix.is_empty() {
            // A `%` or `_` in it only lets more keys be read.
            true => self.column.clone().keys_like(format!("{prefix}%"), None),
            false => self.column.clone(),
        }
    }

    pub fn has_prefix(&self, key: &MapKey, prefix: &str) -> bool {
        match key.as_bytes() {
            Some(bytes) => {
                bytes.starts_with(prefix.as_bytes())
                    || self.key_type.is_none() && is_quoted_start(bytes, prefix)
            }
            None => key.to_string().starts_with(prefix),
        }
    }

    /// The counted keys that start with `prefix`, the most common first.
    pub fn coverage(&self, census: Census, prefix: &str) -> Result<Vec<KeyCoverage>> {
        // Arrays of several stored types count as one.
        let mut counts = BTreeMap::new();
        for (stored, rows) in census.into_counts() {
            *counts.entry(describe_key(self.key_type, &stored)?).or_default() += rows;
        }
        let each = counts.into_iter().map(|((key, variant_type), rows)| KeyCoverage {
            key,
            variant_type,
            rows,
        });
        let mut keys = Vec::from_iter(each.filter(|one| self.has_prefix(&one.key, prefix)));
        keys.sort_by_key(|one| Reverse(one.rows));
        Ok(keys)
    }
}

/// Whether a path starts with `prefix` if its quotes are left out, as `"http.url"` does with `http.`.
fn is_quoted_start(path: &[u8], prefix: &str) -> bool {
    path.iter().copied().filter(|byte| *byte != b'"').take(prefix.len()).eq(prefix.bytes())
}

/// A stored key as users know it, and its type if the `key_type` is a Variant's.
pub(crate) fn describe_key(
    key_type: Option<KeyType>,
    stored: &[u8],
) -> Result<(MapKey, Option<&'static str>)> {
    Ok(match key_type {
        Some(key_type) => (key_type.decode(stored), None),
        None => {
            let (path, own) = split_key(stored)?;
            (path_text(path)?.into(), Some(own.name()))
        }
    })
}
