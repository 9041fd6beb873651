//! From a list of columns and a schema to a projection.

use std::fmt::Display;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use dally_format::error::{Error, Result, invalid, over_limit};
use dally_format::key::{KeyType, MapKey};
use dally_names::{Name, Part, Resolver, Selector, alias_of, parts_of, prefix_of};
use foldhash::{HashMap, HashSet};

use super::merge::{merge, merge_fields};
use super::{Column, KeyPatterns, KeysAs, Narrow, Projection, narrowed_field};
use crate::filter::keys::bind_key;
use crate::filter::{Operand, Pattern, Step};
use crate::types::{entry_fields, list_item, unencoded};

/// The most keys that `*` or a pattern may make into fields or columns.
const MOST_LISTED_KEYS: usize = 1 << 16;

/// Gives all keys that a map of the table has, in their order.
pub type KeyLister<'a> = &'a dyn Fn(&Operand) -> Result<Arc<[MapKey]>>;

/// An output column.
struct Output {
    position: usize,
    mentions: Vec<Narrow>,
    alias: Option<String>,
}

impl Projection {
    /// Binds `columns`, or all columns if that is `None`.
    pub fn bind(
        columns: Option<&[Column]>,
        (keys_as, list_keys): (KeysAs, KeyLister),
        schema: &SchemaRef,
    ) -> Result<Self> {
        let (all, mut every) = (0..schema.fields().len(), Vec::new());
        let columns = match columns {
            Some(columns) => columns,
            None if keys_as == KeysAs::Columns => {
                every.extend(all.map(Column::at));
                &every
            }
            None => {
                let columns = all.map(|position| (position, Narrow::Whole)).collect();
                return Ok(Self { schema: schema.clone(), columns });
            }
        };
        let mut binder = Binder { schema, names: Resolver::default(), keys_as, list_keys };
        let (mut outputs, mut narrowed, mut extracted) =
            (Vec::new(), HashMap::default(), HashMap::default());
        for column in columns {
            let root = parts_of(column).0;
            let position = binder.names.select(schema.fields(), root, None);
            let position = position.map_err(|error| match root {
                Selector::Name(name) if name.text.contains(['(', '+', '*', '%']) => {
                    invalid(format!("{error}; only a filter can compute more than a cast"))
                }
                _ => error,
            })?;
            let output = |narrow, alias| Output { position, mentions: vec![narrow], alias };
            if let Some(extractions) = binder.extract(column, position)? {
                for one in extractions.into_iter().map(Arc::new) {
                    let name = (position, one.field.name().clone());
                    if extracted.insert(name, one.clone()).is_none_or(|earlier| earlier != one) {
                        outputs.push(output(Narrow::Value(one), None));
                    }
                }
                continue;
            }
            let top = Operand { column: position, steps: Vec::new() };
            let narrow = binder.narrow(schema.field(position), (column, 0), Some(top))?;
            let slot = match alias_of(column) {
                Some(_) => outputs.len(),
                None => *narrowed.entry(position).or_insert(outputs.len()),
            };
            match outputs.get_mut(slot) {
                Some(earlier) => earlier.mentions.push(narrow),
                None => outputs.push(output(narrow, alias_of(column).map(str::to_owned))),
            }
        }
        Self::of(outputs, schema)
    }

    fn of(outputs: Vec<Output>, table: &Schema) -> Result<Self> {
        let (mut columns, mut fields, mut names) = (Vec::new(), Vec::new(), HashMap::default());
        for Output { position, mentions, alias } in outputs {
            let narrow = merge(mentions);
            let is_new = alias.is_some() || matches!(narrow, Narrow::Value(_));
            let field = narrowed_field(&table.fields()[position], &narrow);
            let field =
                alias.map_or(field.clone(), |name| Field::clone(&field).with_name(name).into());
            // Only the table's own columns may share a name.
            if names.insert(field.name().clone(), is_new).is_some_and(|earlier| earlier || is_new) {
                let name = Name::exact(field.name());
                return Err(invalid(format!(
                    "two columns would be named {name}; rename one with AS"
                )));
            }
            columns.push((position, narrow));
            fields.push(field);
        }
        let fields: Vec<FieldRef> = fields;
        Ok(Self {
            schema: Arc::new(Schema::new_with_metadata(fields, table.metadata().clone())),
            columns,
        })
    }
}

pub(super) struct Binder<'a> {
    pub schema: &'a Schema,
    pub names: Resolver,
    pub keys_as: KeysAs,
    list_keys: KeyLister<'a>,
}

impl Binder<'_> {
    /// Binds the parts of `column` after the first `done`, which led to `field`. That is the `operand`,
    /// unless it lies in a list or a map.
    pub fn narrow(
        &mut self,
        field: &Field,
        (column, done): (&Column, usize),
        operand: Option<Operand>,
    ) -> Result<Narrow> {
        use DataType::*;
        let Some(part) = parts_of(column).1.get(done) else { return Ok(Narrow::Whole) };
        let (parent, data_type, next) =
            (prefix_of(column, done), field.data_type(), (column, done + 1));
        let within = |position: usize| {
            let mut operand = operand.clone()?;
            operand.steps.push(Step::Field(position));
            Some(operand)
        };
        match (data_type, part) {
            (Struct(fields), Part::Field(selector)) => {
                let position = self.names.select(fields, selector, Some(&parent))?;
                let inner = self.narrow(&fields[position], next, within(position))?;
                Ok(Narrow::Fields(vec![(position, inner)]))
            }
            // As in a filter, `s['x']` names a field.
            (Struct(fields), Part::Keys(keys)) => {
                let mut kept = Vec::new();
                for key in keys {
                    let MapKey::String(name) = key else {
                        return Err(refuse(
                            column,
                            format_args!("{parent} is a struct, whose fields are named by strings"),
                        ));
                    };
                    let position = self.names.find(fields, &Name::unquoted(name), Some(&parent))?;
                    kept.push((position, self.narrow(&fields[position], next, within(position))?));
                }
                if kept.is_empty() {
                    return Err(refuse(
                        column,
                        format_args!("it names no field of the struct {parent}"),
                    ));
                }
                Ok(Narrow::Fields(merge_fields(kept)))
            }
            _ if let Some(item) = list_item(data_type)
                && reaches_into(item.data_type(), part) =>
            {
                Ok(Narrow::Items(Box::new(self.narrow(item, (column, done), None)?)))
            }
            (Map(..), Part::Field(_)) => {
                Err(refuse(column, format_args!("{parent} is a map, whose keys go in brackets")))
            }
            (Map(entries, _), _) if let Some((_, values)) = entry_fields(entries) => {
                let as_struct = self.keys_as == KeysAs::Struct;
                let keys = match part {
                    Part::Keys(keys) => {
                        Narrow::Keys { keys: self.keys(entries, keys, &parent)?, as_struct }
                    }
                    _ if as_struct => {
                        let keys = self.listed_keys(entries, (column, part), operand.as_ref())?;
                        Narrow::Keys { keys, as_struct }
                    }
                    _ => patterns_of(entries, column, part)?
                        .map_or(Narrow::Whole, |own| Narrow::Matching(own.into())),
                };
                Ok(Narrow::of_values(keys, self.narrow(values, next, None)?))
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

    /// The `keys` as a map with these `entries` has them, each once.
    pub fn keys(&self, entries: &Field, keys: &[MapKey], map: &dyn Display) -> Result<Vec<MapKey>> {
        if let Some((field, _)) = entry_fields(entries)
            && KeyType::of(unencoded(field.data_type())).is_none()
        {
            return Err(invalid(format_args!(
                "cannot choose keys of {map}: they are {}, not integers, strings or binary",
                field.data_type()
            )));
        }
        let keys = keys.iter().map(|key| Ok(bind_key(entries, &key.clone().into(), map)?.0));
        let (mut keys, mut seen) = (keys.collect::<Result<Vec<_>>>()?, HashSet::default());
        keys.retain(|key| seen.insert(key.clone()));
        Ok(keys)
    }

    /// The keys in the table that `*` or a pattern stands for.
    pub fn listed_keys(
        &self,
        entries: &Field,
        (column, part): (&Column, &Part),
        map: Option<&Operand>,
    ) -> Result<Vec<MapKey>> {
        let patterns = patterns_of(entries, column, part)?;
        let has_key_type =
            entry_fields(entries).and_then(|(keys, _)| KeyType::of(keys.data_type())).is_some();
        let map = map.filter(|own| {
            has_key_type && own.steps.iter().all(|step| matches!(step, Step::Field(_)))
        });
        let map =
            map.ok_or_else(|| refuse(column, "the keys of such a map must be named one by one"))?;
        let is_chosen = |key: &&MapKey| {
            patterns.as_ref().is_none_or(|own| own.matches(key.as_bytes().unwrap_or_default()))
        };
        let keys = Vec::from_iter((self.list_keys)(map)?.iter().filter(is_chosen).cloned());
        if keys.len() > MOST_LISTED_KEYS {
            let (name, count) = (Name::exact(self.schema.field(map.column).name()), keys.len());
            return Err(over_limit(format!(
                "{count} keys of {name} would be columns or fields, which is more than {MOST_LISTED_KEYS}; \
                 name some, or choose them with LIKE"
            )));
        }
        Ok(keys)
    }
}

/// `None` if `part` is `*`.
fn patterns_of(entries: &Field, column: &Column, part: &Part) -> Result<Option<KeyPatterns>> {
    let Part::KeysLike(pattern, escape) = part else { return Ok(None) };
    if !entry_fields(entries).is_some_and(|(keys, _)| unencoded(keys.data_type()).is_string()) {
        return Err(refuse(column, "LIKE needs a map whose keys are strings"));
    }
    Pattern::new(pattern, *escape, false).map(KeyPatterns::of).map(Some)
}

/// Whether `part`, written after a list, is meant for its items of this type.
fn reaches_into(item: &DataType, part: &Part) -> bool {
    match (part, list_item(item)) {
        (Part::Field(_), _) => item.is_nested(),
        (_, Some(inner)) => reaches_into(inner.data_type(), part),
        (_, None) => matches!(item, DataType::Struct(_)),
    }
}

pub(super) fn refuse(column: &Column, reason: impl Display) -> Error {
    invalid(format_args!("cannot read {column}: {reason}"))
}
