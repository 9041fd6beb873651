//! Taking rows into a table whose schema is settled.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use dally_format::error::{Result, invalid, over_limit};
use dally_format::values::child_fields;
use dally_format::variant::is_variant;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::family::child_path;
use super::fit::{Finder, Rule};
use super::hive::{Folders, NULL};
use super::join::converter;
use super::origins;
use crate::types::{entry_fields, unencoded};

/// What every disk and store can have in a name stays as it is.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// Most file systems allow no longer name.
const MOST_NAME_BYTES: usize = 255;

/// What gives batches of the schema `own` that of a `table`.
///
/// Fields are matched by name, and missing ones are null. Nothing may be lost, so a field that the
/// table lacks is refused at once, and a value that it cannot hold exactly when it comes.
pub fn intake(
    own: &SchemaRef,
    table: &SchemaRef,
) -> Result<impl Fn(RecordBatch) -> Result<RecordBatch> + use<>> {
    expect_known(own.fields(), table.fields(), "")?;
    // Whether a column may be null says little of whether it is, which each batch is checked for.
    let optimistic = own.fields().iter().map(|field| field.as_ref().clone().with_nullable(false));
    Rule::ByName.check(&optimistic.collect(), table.fields())?;
    let origins = origins::by_name(own.fields(), table.fields(), &Folders::default())?;
    Ok(converter(own.clone(), table.clone(), origins))
}

fn expect_known(own: &Fields, table: &Fields, parent: &str) -> Result<()> {
    let (mut finder, mut is_taken) = (Finder::new(table), vec![false; table.len()]);
    for (position, field) in own.iter().enumerate() {
        let path = child_path(parent, field.name());
        let Some(found) = finder.find(field.name(), position) else {
            return Err(invalid(format!("the data set has no field {path:?}; add it first")));
        };
        if std::mem::replace(&mut is_taken[found], true) {
            return Err(invalid(format!("two fields are named {path:?}")));
        }
        expect_known_within(field, &table[found], &path)?;
    }
    Ok(())
}

fn expect_known_within(own: &Field, table: &Field, path: &str) -> Result<()> {
    match (unencoded(own.data_type()), unencoded(table.data_type())) {
        _ if is_variant(own) != is_variant(table) && !own.data_type().is_null() => {
            Err(invalid(format!("field {path:?} is a Variant in only the data or the data set")))
        }
        (own, DataType::Null) if !own.is_null() => Err(invalid(format!(
            "field {path:?} is {own}, but has the type Null in the table; drop it and add it again"
        ))),
        (DataType::Struct(own), DataType::Struct(table)) => expect_known(own, table, path),
        (DataType::Map(own, _), DataType::Map(table, _)) => {
            let values = entry_fields(own).zip(entry_fields(table));
            values.map_or(Ok(()), |(own, table)| {
                expect_known_within(own.0, table.0, path)?;
                expect_known_within(own.1, table.1, path)
            })
        }
        (own, table) => (child_fields(own).into_iter().zip(child_fields(table)))
            .try_for_each(|(own, table)| expect_known_within(own, table, path)),
    }
}

/// Names the `key=value` folders in which rows belong.
pub struct FolderNames(Vec<(usize, FieldRef)>);

impl FolderNames {
    /// Fails unless each of `columns` is in `schema`, with a type whose values a name can hold.
    pub fn new(schema: &Schema, columns: &[String]) -> Result<Self> {
        let find = |(at, name): (usize, &String)| {
            let refuse = |cause: &str| invalid(format!("cannot partition by {name:?}: {cause}"));
            let (position, field) =
                schema.column_with_name(name).ok_or_else(|| refuse("there is no such column"))?;
            match unencoded(field.data_type()) {
                _ if columns[..at].contains(name) => Err(refuse("it is named twice")),
                own if own.is_integer() || own.is_string() || own.is_decimal() => Ok(()),
                DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) => Ok(()),
                other => Err(refuse(&format!("a folder's name cannot hold a {other}"))),
            }
            .map(|()| (position, Arc::new(field.clone())))
        };
        columns.iter().enumerate().map(find).collect::<Result<_>>().map(Self)
    }

    /// The positions of the columns.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|(position, _)| *position)
    }

    /// The rows of each folder that has any, in the order of their first. `values` are those of the
    /// [columns](Self::columns), and a folder's path ends in `/`.
    pub fn group(&self, values: &[ArrayRef], rows: usize) -> Result<Vec<(String, Vec<u32>)>> {
        let exact = CastOptions { safe: false, ..Default::default() };
        let texts = values.iter().map(|own| cast_with_options(own, &DataType::Utf8View, &exact));
        let texts = texts.collect::<Result<Vec<_>, _>>()?;
        let texts = Vec::from_iter(texts.iter().map(|text| text.as_string_view()));
        let (mut groups, mut numbers) = (Vec::new(), foldhash::HashMap::default());
        let mut key = Vec::new();
        for row in 0..rows {
            key.clear();
            key.extend(texts.iter().map(|text| text.is_valid(row).then(|| text.value(row))));
            let number = match numbers.get(&key) {
                Some(number) => *number,
                None => {
                    groups.push((self.path(&key)?, Vec::new()));
                    *numbers.entry(key.clone()).or_insert(groups.len() - 1)
                }
            };
            groups[number].1.push(row as u32);
        }
        Ok(groups)
    }

    /// Fails unless a reader gets the values of this `row` back from the name of its `folder`.
    pub fn check(&self, folder: &str, values: &[ArrayRef], row: usize) -> Result<()> {
        let read = Folders::of(&format!("{folder}file"));
        for ((_, field), values) in self.0.iter().zip(values) {
            let plain = unencoded(field.data_type());
            let [read, own] = [read.value(field)?, values.slice(row, 1)]
                .map(|value| arrow_cast::cast(&value, plain));
            if read? != own? {
                return Err(invalid(format!("the name {folder} would change its value")));
            }
        }
        Ok(())
    }

    fn path(&self, values: &[Option<&str>]) -> Result<String> {
        let folder = |((_, field), value): (&(usize, FieldRef), &Option<&str>)| {
            let value = match *value {
                None => NULL.to_owned(),
                Some(NULL) => NULL.replace('_', "%5F"),
                Some(text) => utf8_percent_encode(text, ESCAPED).to_string(),
            };
            let name = format!("{}={value}", utf8_percent_encode(field.name(), ESCAPED));
            if name.len() > MOST_NAME_BYTES {
                return Err(over_limit(format!(
                    "a value of {:?} is too long for a folder's name of {MOST_NAME_BYTES} bytes",
                    field.name()
                )));
            }
            Ok(name + "/")
        };
        self.0.iter().zip(values).map(folder).collect()
    }
}
