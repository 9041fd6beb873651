//! JSON values as Variants.

use anyhow::{Result, bail};
use dally::internal::variant::encoding::{
    BuilderSpecificState, ListBuilder, ObjectBuilder, ObjectFieldBuilder, ParentState,
    ValueBuilder, Variant, VariantBuilderExt,
};
use dally::internal::variant::json_number;

use super::records::Record;
use super::value::{Content, Entry, Value};
use crate::terminal::quoted;

/// Writes a whole document.
pub fn write(value: &Value, record: &Record, state: ParentState<()>) -> Result<()> {
    match &value.content {
        Content::Object(entries) => write_object(entries, record, ObjectBuilder::new(state, true)),
        Content::List(items) => write_list(items, record, ListBuilder::new(state, true)),
        _ => scalar(value, record).map(|scalar| ValueBuilder::append_variant(state, scalar)),
    }
}

pub fn write_object<S: BuilderSpecificState>(
    entries: &[Entry],
    record: &Record,
    mut object: ObjectBuilder<S>,
) -> Result<()> {
    for (key, value) in entries {
        let is_new = match &value.content {
            Content::Object(_) | Content::List(_) => {
                write_nested(value, record, &mut ObjectFieldBuilder::new(key, &mut object))?
            }
            _ => object.try_insert(key, scalar(value, record)?).is_ok(),
        };
        if !is_new {
            bail!("{}: a Variant cannot have the key {} twice", record.place(value), quoted(key));
        }
    }
    object.finish();
    Ok(())
}

fn write_list<S: BuilderSpecificState>(
    items: &[Value],
    record: &Record,
    mut list: ListBuilder<S>,
) -> Result<()> {
    for item in items {
        match &item.content {
            Content::Object(_) | Content::List(_) => _ = write_nested(item, record, &mut list)?,
            _ => list.append_value(scalar(item, record)?),
        }
    }
    list.finish();
    Ok(())
}

/// Writes an object or an array. False if it is a field whose name is taken.
fn write_nested(value: &Value, record: &Record, out: &mut impl VariantBuilderExt) -> Result<bool> {
    let written = match &value.content {
        Content::Object(entries) => {
            out.try_new_object().map(|own| write_object(entries, record, own))
        }
        Content::List(items) => out.try_new_list().map(|own| write_list(items, record, own)),
        _ => Ok(Ok(())),
    };
    written.map_or(Ok(false), |outcome| outcome.map(|()| true))
}

fn scalar<'a>(value: &'a Value, record: &Record) -> Result<Variant<'a, 'a>> {
    Ok(match &value.content {
        Content::String(text) => (&**text).into(),
        Content::Boolean => (value.raw == "true").into(),
        Content::Number => match json_number(value.raw) {
            Some(number) => number,
            None => {
                bail!("{}: {} is too large for a Variant", record.place(value), quoted(value.raw))
            }
        },
        _ => Variant::Null,
    })
}
