//! Which columns, struct fields and map keys a scan returns.

mod apply;
mod bind;
mod extract;
mod merge;
mod patterns;
mod strings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::types::entry_fields;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Fields, SchemaRef};
use dally_format::key::MapKey;
use dally_format::values::with_nulls;
pub use dally_names::{Column, parse_columns, parse_key_groups};

pub use self::apply::apply;
pub use self::extract::{Extraction, can_spread};
pub use self::patterns::KeyPatterns;
pub use self::strings::Strings;

/// The form in which the chosen keys of a map come back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeysAs {
    /// A map of the same type, without the other keys. Entries keep their order.
    #[default]
    Map,
    /// A struct with a nullable field for each key, in the order asked for.
    Struct,
    /// A column for each key, named like `tags.name`, so that an engine which prunes only columns
    /// reads only the keys that it uses. A map that is named alone, or not at all, gives all its keys.
    Columns,
}

/// The part of a value that is kept.
#[derive(Clone, Debug, PartialEq)]
pub enum Narrow {
    /// All of it.
    Whole,
    /// These fields of a struct, by their positions, in this order.
    Fields(Vec<(usize, Narrow)>),
    /// This part of each item of a list, or of each value of a map.
    Items(Box<Narrow>),
    /// These keys of a map.
    Keys {
        /// Without repeats. They may be out of the key type's range, and then are in no map.
        keys: Vec<MapKey>,
        /// Whether the keys become the fields of a struct.
        as_struct: bool,
    },
    /// The keys of a map that match, as a map.
    Matching(Arc<KeyPatterns>),
    /// This part of the values of these keys.
    Values {
        /// What is kept of the map, with whole values.
        keys: Box<Narrow>,
        /// Never all.
        part: Box<Narrow>,
    },
    /// One value from within it. Only a top-level column is narrowed in this way.
    Value(Arc<Extraction>),
}

impl Narrow {
    /// The `keys` of a map, with only this `part` of their values.
    pub fn of_values(keys: Self, part: Self) -> Self {
        if part == Self::Whole {
            keys
        } else {
            Self::Values { keys: keys.into(), part: part.into() }
        }
    }

    /// What keeps this `part` of each value, once this has chosen a map's keys.
    pub fn then_values(&self, part: &Self) -> Self {
        match self {
            Self::Keys { keys, as_struct: true } => {
                Self::Fields((0..keys.len()).map(|position| (position, part.clone())).collect())
            }
            _ => Self::Items(part.clone().into()),
        }
    }
}

/// A choice of columns, bound to a schema.
#[derive(Clone, Debug)]
pub struct Projection {
    /// The schema of the output.
    pub schema: SchemaRef,
    /// For each output column, its position in the file's schema and the part that is kept.
    pub columns: Vec<(usize, Narrow)>,
}

/// What `field` becomes under a `narrow` that was bound to it.
pub fn narrowed_field(field: &FieldRef, narrow: &Narrow) -> FieldRef {
    use DataType::*;
    let data_type = match (narrow, field.data_type()) {
        (Narrow::Fields(kept), Struct(fields)) => Struct(narrowed_fields(fields, kept)),
        (Narrow::Items(part), List(item)) => List(narrowed_field(item, part)),
        (Narrow::Items(part), LargeList(item)) => LargeList(narrowed_field(item, part)),
        (Narrow::Items(part), ListView(item)) => ListView(narrowed_field(item, part)),
        (Narrow::Items(part), LargeListView(item)) => LargeListView(narrowed_field(item, part)),
        (Narrow::Items(part), FixedSizeList(item, size)) => {
            FixedSizeList(narrowed_field(item, part), *size)
        }
        (Narrow::Keys { keys, as_struct: true }, Map(entries, _)) => {
            Struct(key_fields(entries, keys))
        }
        (Narrow::Items(part), Map(entries, is_sorted)) => {
            Map(narrowed_field(entries, &entries_with_part(part)), *is_sorted)
        }
        (Narrow::Values { keys, part }, _) => {
            return narrowed_field(&narrowed_field(field, keys), &keys.then_values(part));
        }
        (Narrow::Value(extraction), _) => return extraction.field.clone(),
        _ => return field.clone(),
    };
    let mut narrowed = Field::clone(field).with_data_type(data_type);
    // An extension type prescribes its storage, so a part of the storage is not of that type.
    if narrowed.data_type() != field.data_type() {
        narrowed.metadata_mut().remove(EXTENSION_TYPE_NAME_KEY);
        narrowed.metadata_mut().remove(EXTENSION_TYPE_METADATA_KEY);
    }
    Arc::new(narrowed)
}

/// What keeps a map's keys, and this `part` of its values.
fn entries_with_part(part: &Narrow) -> Narrow {
    Narrow::Fields(vec![(0, Narrow::Whole), (1, part.clone())])
}

fn narrowed_fields(fields: &Fields, kept: &[(usize, Narrow)]) -> Fields {
    kept.iter().map(|(position, part)| narrowed_field(&fields[*position], part)).collect()
}

fn key_fields(entries: &Field, keys: &[MapKey]) -> Fields {
    let Some((_, values)) = entry_fields(entries) else { return Fields::empty() };
    let field = |key| with_nulls(values).with_name(plain_text(key));
    keys.iter().map(field).collect()
}

fn plain_text(key: &MapKey) -> String {
    match key {
        MapKey::String(text) => text.clone(),
        MapKey::Binary(bytes) => String::from_utf8(bytes.clone())
            .unwrap_or_else(|_| bytes.iter().map(|byte| format!("\\x{byte:02X}")).collect()),
        other => other.to_string(),
    }
}
