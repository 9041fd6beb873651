//! From a list of columns and a schema to a projection.

use std::fmt::Display;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use dally_format::error::{Error, Result, invalid};
use dally_format::key::{KeyType, MapKey};
use dally_names::{Name, Part, Resolver, parts_of, prefix_of};
use foldhash::{HashMap, HashSet};

use super::{Column, KeysAs, Narrow, Projection, narrowed_fields};
use crate::filter::keys::bind_key;
use crate::types::{entry_fields, list_item, unencoded};

impl Projection {
    /// Binds `columns`, or all columns if that is `None`.
    pub fn bind(columns: Option<&[Column]>, keys_as: KeysAs, schema: &SchemaRef) -> Result<Self> {
        let Some(columns) = columns else {
            let columns =
                (0..schema.fields().len()).map(|position| (position, Narrow::Whole)).collect();
            return Ok(Self { schema: schema.clone(), columns });
        };
        let mut binder = Binder { names: Resolver::default(), keys_as };
        let mut mentions = Vec::with_capacity(columns.len());
        for column in columns {
            let position = binder.names.select(schema.fields(), parts_of(column).0, None)?;
            mentions
                .push((position, binder.narrow(schema.field(position).data_type(), column, 0)?));
        }
        let columns = merge_fields(mentions);
        let fields = narrowed_fields(schema.fields(), &columns);
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        Ok(Self { schema, columns })
    }
}

struct Binder {
    names: Resolver,
    keys_as: KeysAs,
}

impl Binder {
    /// Binds the parts of `column` after the first `done`, which led to `data_type`.
    fn narrow(&mut self, data_type: &DataType, column: &Column, done: usize) -> Result<Narrow> {
        use DataType::*;
        let Some(part) = parts_of(column).1.get(done) else { return Ok(Narrow::Whole) };
        let parent = prefix_of(column, done);
        match (data_type, part) {
            (Struct(fields), Part::Field(selector)) => {
                let position = self.names.select(fields, selector, Some(&parent))?;
                let inner = self.narrow(fields[position].data_type(), column, done + 1)?;
                Ok(Narrow::Fields(vec![(position, inner)]))
            }
            // As in a filter, `s['x']` names a field.
            (Struct(fields), Part::Keys(keys)) => {
                let (mut kept, mut seen) = (Vec::new(), HashSet::default());
                for key in keys {
                    let MapKey::String(name) = key else {
                        return Err(refuse(
                            column,
                            format_args!("{parent} is a struct, whose fields are named by strings"),
                        ));
                    };
                    let position = self.names.find(fields, &Name::unquoted(name), Some(&parent))?;
                    if seen.insert(position) {
                        kept.push((
                            position,
                            self.narrow(fields[position].data_type(), column, done + 1)?,
                        ));
                    }
                }
                if kept.is_empty() {
                    return Err(refuse(
                        column,
                        format_args!("it names no field of the struct {parent}"),
                    ));
                }
                Ok(Narrow::Fields(kept))
            }
            _ if let Some(item) = list_item(data_type)
                && reaches_into(item.data_type(), part) =>
            {
                Ok(Narrow::Items(Box::new(self.narrow(item.data_type(), column, done)?)))
            }
            (Map(entries, _), Part::Keys(keys)) if done + 1 == parts_of(column).1.len() => {
                self.keys(entries, keys, &parent)
            }
            (Map(..), Part::Keys(_)) => Err(refuse(column, "a key's value can only be read whole")),
            (Map(..), Part::Field(_)) => {
                Err(refuse(column, format_args!("{parent} is a map, whose keys go in brackets")))
            }
            _ if unencoded(data_type) != data_type && unencoded(data_type).is_nested() => {
                Err(refuse(column, format_args!("{parent} is encoded, and can only be read whole")))
            }
            _ => {
                let wanted = if let Part::Field(_) = part { "struct" } else { "map" };
                Err(refuse(column, format_args!("{parent} is {data_type}, not a {wanted}")))
            }
        }
    }

    fn keys(&self, entries: &Field, keys: &[MapKey], map: &dyn Display) -> Result<Narrow> {
        if let Some((field, _)) = entry_fields(entries)
            && KeyType::of(unencoded(field.data_type())).is_none()
        {
            return Err(invalid(format_args!(
                "cannot choose keys of {map}: they are {}, not integers, strings or binary",
                field.data_type()
            )));
        }
        let keys = keys.iter().map(|key| Ok(bind_key(entries, &key.clone().into(), map)?.0));
        let as_struct = self.keys_as == KeysAs::Struct;
        Ok(Narrow::Keys { keys: keys.collect::<Result<_>>()?, as_struct })
    }
}

/// Whether `part`, written after a list, is meant for its items of this type.
fn reaches_into(item: &DataType, part: &Part) -> bool {
    match (part, list_item(item)) {
        (Part::Field(_), _) => item.is_nested(),
        (Part::Keys(_), Some(inner)) => reaches_into(inner.data_type(), part),
        (Part::Keys(_), None) => matches!(item, DataType::Struct(_)),
    }
}

fn refuse(column: &Column, reason: impl Display) -> Error {
    invalid(format_args!("cannot read {column}: {reason}"))
}

/// Merges the mentions of each field, in the order of first mention.
fn merge_fields(mentions: Vec<(usize, Narrow)>) -> Vec<(usize, Narrow)> {
    let mut groups: Vec<(usize, Vec<Narrow>)> = Vec::new();
    let mut slots = HashMap::default();
    for (position, narrow) in mentions {
        let slot = *slots.entry(position).or_insert_with(|| {
            groups.push((position, Vec::new()));
            groups.len() - 1
        });
        groups[slot].1.push(narrow);
    }
    groups.into_iter().map(|(position, mentions)| (position, merge(mentions))).collect()
}

/// Mentions of one value are of one variant, which its type decides, unless they are whole.
fn merge(mentions: Vec<Narrow>) -> Narrow {
    let (mut fields, mut items, mut keys, mut form) = (vec![], vec![], vec![], None);
    for mention in mentions {
        match mention {
            Narrow::Whole => return Narrow::Whole,
            Narrow::Fields(more) => fields.extend(more),
            Narrow::Items(part) => items.push(*part),
            Narrow::Keys { keys: more, as_struct } => {
                keys.extend(more);
                form = Some(as_struct);
            }
        }
    }
    if let Some(as_struct) = form {
        let mut seen = HashSet::default();
        keys.retain(|key| seen.insert(key.clone()));
        Narrow::Keys { keys, as_struct }
    } else if items.is_empty() {
        Narrow::Fields(merge_fields(fields))
    } else {
        Narrow::Items(Box::new(merge(items)))
    }
}
