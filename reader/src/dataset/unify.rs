//! One schema that can hold the rows of several.
//!
//! Each type is chosen from all of a field's types at once, so the order of files cannot change it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Fields, Metadata, Schema, SchemaRef, TimeUnit};
use dally_format::error::{Error, Result, invalid};
use dally_format::values::child_fields;

use super::family::{Family, child_path};
use super::meaning::{ENUM_KEYS, describe_extension, extensions_agree, widest_enum};
use crate::filter::domain::tick;
use crate::types::{entry_fields, list_item, unencoded};

/// Something that was found in the file with this name.
type Seen<'a, T> = (&'a str, &'a T);

/// The union by name of some schemas, each with the name that errors give its file.
///
/// Fields come in the order in which they first appear. Metadata is kept where all agree on it.
pub fn unify_schemas(schemas: &[(&str, SchemaRef)]) -> Result<SchemaRef> {
    let mut known = HashSet::new();
    let distinct = schemas.iter().filter(|(_, schema)| known.insert(Arc::as_ptr(schema)));
    let lists: Vec<_> = distinct.map(|(file, schema)| (*file, schema.fields())).collect();
    let metadata = common_metadata(schemas.iter().map(|(_, schema)| schema.metadata()));
    Ok(Arc::new(Schema::new_with_metadata(fields(&lists, "")?, metadata)))
}

pub(super) fn common_metadata<'a>(all: impl Iterator<Item = &'a Metadata> + Clone) -> Metadata {
    let first = all.clone().next().into_iter().flat_map(|first| first.iter());
    let common = first.filter(|(key, value)| all.clone().all(|one| one.get(key) == Some(*value)));
    common.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn sole<'a, T: PartialEq>(seen: &[Seen<'a, T>]) -> Option<&'a T> {
    let (_, first) = *seen.first()?;
    seen.iter().all(|(_, other)| *other == first).then_some(first)
}

/// Whether each dictionary within `fields` is ordered, which Arrow's equality overlooks.
pub(super) fn dictionary_orders<'a>(fields: impl IntoIterator<Item = &'a FieldRef>) -> Vec<bool> {
    let within = |field: &FieldRef| {
        let inner = dictionary_orders(child_fields(unencoded(field.data_type())));
        field.dict_is_ordered().into_iter().chain(inner)
    };
    fields.into_iter().flat_map(within).collect()
}

fn all_equal<T: PartialEq>(mut items: impl Iterator<Item = T>) -> bool {
    items.next().is_none_or(|first| items.all(|other| other == first))
}

/// One part of each type, if all have it.
fn parts<'a, T>(
    types: &[Seen<'a, DataType>],
    part: impl Fn(&'a DataType) -> Option<&'a T>,
) -> Option<Vec<Seen<'a, T>>> {
    types.iter().map(|(file, data_type)| Some((*file, part(data_type)?))).collect()
}

fn fields(lists: &[Seen<Fields>], parent: &str) -> Result<Fields> {
    let orders = lists.iter().map(|(_, list)| dictionary_orders(*list));
    if let Some(fields) = sole(lists).filter(|_| all_equal(orders)) {
        return Ok(fields.clone());
    }
    let unify = |group: &Vec<Seen<FieldRef>>| {
        field(group, group.len() < lists.len(), &child_path(parent, group[0].1.name()))
    };
    namesakes(lists, parent)?.iter().map(unify).collect()
}

/// The fields of each name. A name may repeat only if all lists have the same names.
fn namesakes<'a>(lists: &[Seen<'a, Fields>], parent: &str) -> Result<Vec<Vec<Seen<'a, FieldRef>>>> {
    let names = lists.iter().map(|(_, list)| Vec::from_iter(list.iter().map(|field| field.name())));
    if let Some((_, first)) = lists.first().filter(|_| all_equal(names)) {
        let at = |position| lists.iter().map(|&(file, list)| (file, &list[position])).collect();
        return Ok((0..first.len()).map(at).collect());
    }
    let (mut groups, mut positions) = (Vec::<Vec<Seen<FieldRef>>>::new(), HashMap::new());
    for &(file, list) in lists {
        let mut names = HashSet::new();
        for field in list.iter() {
            if !names.insert(field.name()) {
                let path = child_path(parent, field.name());
                return Err(invalid(format!(
                    "{file}: two fields are named {path:?}, so they cannot be matched by name"
                )));
            }
            let position = *positions.entry(field.name()).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push((file, field));
        }
    }
    Ok(groups)
}

pub(super) fn field(
    seen: &[Seen<FieldRef>],
    is_ever_missing: bool,
    path: &str,
) -> Result<FieldRef> {
    let all = || seen.iter().map(|(_, field)| *field);
    let is_typed = |field: &Field| !field.data_type().is_null();
    let typed = seen.iter().filter(|(_, field)| is_typed(field));
    let types: Vec<_> = typed.clone().map(|(file, field)| (*file, field.data_type())).collect();
    let is_nullable = is_ever_missing || all().any(|field| field.is_nullable() || !is_typed(field));
    let data_type = data_type(&types, path)?;
    let mut metadata = field_metadata(&Vec::from_iter(typed.clone().copied()), path)?;
    if types.iter().all(|(_, own)| **own != data_type) {
        // An extension type prescribes its storage.
        metadata.remove(EXTENSION_TYPE_NAME_KEY);
        metadata.remove(EXTENSION_TYPE_METADATA_KEY);
    }
    let is_ordered = typed.clone().all(|(_, field)| field.dict_is_ordered() == Some(true));
    let field = Field::new(seen[0].1.name(), data_type, is_nullable);
    let is_ordered = is_ordered && !types.is_empty();
    Ok(Arc::new(field.with_metadata(metadata).with_dict_is_ordered(is_ordered)))
}

/// What holds for all of `seen`. Fails if their extension types give values different meanings.
fn field_metadata(seen: &[Seen<FieldRef>], path: &str) -> Result<Metadata> {
    let mut metadata = common_metadata(seen.iter().map(|(_, field)| field.metadata()));
    let extension = seen.iter().find(|(_, field)| field.extension_type_name().is_some());
    if let Some((model_file, model)) = extension {
        if let Some((file, field)) = seen.iter().find(|(_, one)| !extensions_agree(one, model)) {
            let (here, there) = (describe_extension(field), describe_extension(model));
            return Err(invalid(format!(
                "{file}: field {path:?} is {here}, but {there} in {model_file}; no type holds both"
            )));
        }
        // The name and the parameters stay or go together, however the files spell the latter.
        metadata.remove(EXTENSION_TYPE_METADATA_KEY);
        if metadata.get(EXTENSION_TYPE_NAME_KEY).is_some()
            && let Some(parameters) = model.extension_type_metadata()
        {
            metadata.insert(EXTENSION_TYPE_METADATA_KEY, parameters);
        }
    }
    for key in ENUM_KEYS {
        let lists = seen.iter().map(|(_, field)| field.metadata().get(key).map(String::as_str));
        if let Some(widest) = lists.collect::<Option<Vec<_>>>().as_deref().and_then(widest_enum) {
            metadata.insert(key, widest);
        }
    }
    Ok(metadata)
}

fn conflict(path: &str, (earlier, old): Seen<DataType>, (file, new): Seen<DataType>) -> Error {
    invalid(format!("{file}: field {path:?} is {new}, but {old} in {earlier}; no type holds both"))
}

fn data_type(types: &[Seen<DataType>], path: &str) -> Result<DataType> {
    use DataType::*;
    let orders = types.iter().map(|(_, one)| dictionary_orders(child_fields(one)));
    let is_sole = sole(types).is_some() && all_equal(orders);
    if types.is_empty() || is_sole {
        return Ok(sole(types).cloned().unwrap_or(Null));
    }
    let plain = types.iter().map(|(file, data_type)| (*file, unencoded(data_type)));
    let plain: Vec<_> = plain.filter(|(_, data_type)| !data_type.is_null()).collect();
    if plain != types {
        let values = data_type(&plain, path)?;
        let keys =
            parts(types, |one| if let Dictionary(keys, _) = one { Some(&**keys) } else { None });
        let Some(keys) = keys else { return Ok(values) };
        let keys = Some(number(&keys, path)?).filter(DataType::is_integer).unwrap_or(Int64);
        return Ok(Dictionary(keys.into(), values.into()));
    }
    let family = Family::of(types[0].1);
    if let Some(other) = types.iter().find(|(_, other)| Family::of(other) != family) {
        return Err(conflict(path, types[0], *other));
    }
    let all = || types.iter().map(|(_, data_type)| *data_type);
    let widest = |choices: [DataType; 2], otherwise| {
        choices.into_iter().find(|choice| all().any(|one| one == choice)).unwrap_or(otherwise)
    };
    Ok(match family {
        Family::Number => number(types, path)?,
        Family::Text => widest([LargeUtf8, Utf8View], Utf8),
        Family::Binary => widest([LargeBinary, BinaryView], Binary),
        Family::Instant { .. } => instant(types),
        Family::List => list(types, path)?,
        Family::Map => map(types, path)?,
        Family::Struct => {
            let lists = parts(types, |one| if let Struct(list) = one { Some(list) } else { None });
            Struct(fields(&lists.unwrap_or_default(), path)?)
        }
        Family::Time | Family::Duration | Family::Only(_) => {
            all().min_by_key(|one| tick(one)).cloned().unwrap_or(Null)
        }
    })
}

/// The digits that an integer or a decimal has before its point, and after.
fn digits(data_type: &DataType) -> (i32, i32) {
    use DataType::*;
    match *data_type {
        Decimal32(all, after)
        | Decimal64(all, after)
        | Decimal128(all, after)
        | Decimal256(all, after) => (i32::from(all) - i32::from(after), after.into()),
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        _ => (20, 0),
    }
}

fn number(types: &[Seen<DataType>], path: &str) -> Result<DataType> {
    use DataType::*;
    let all = || types.iter().map(|(_, data_type)| *data_type);
    let width = |data_type: &DataType| data_type.primitive_width().unwrap_or_default();
    if all().all(DataType::is_floating) || all().all(DataType::is_unsigned_integer) {
        return Ok(all().max_by_key(|one| width(one)).cloned().unwrap_or(Null));
    }
    let float = types.iter().find(|(_, one)| one.is_floating());
    let decimal = types.iter().find(|(_, one)| !one.is_floating() && !one.is_integer());
    let signed_width = |one: &DataType| width(one) << u8::from(one.is_unsigned_integer());
    match (float, decimal, all().map(signed_width).max()) {
        (Some(float), Some(decimal), _) => return Err(conflict(path, *float, *decimal)),
        (Some(_), None, _) => return Ok(Float64),
        (None, None, Some(width @ ..=8)) => {
            return Ok([Int8, Int16, Int32, Int64][width.ilog2() as usize].clone());
        }
        _ => {}
    }
    let longest = *types.iter().max_by_key(|(_, one)| digits(one).0).unwrap_or(&types[0]);
    let finest = *types.iter().max_by_key(|(_, one)| digits(one).1).unwrap_or(&types[0]);
    let (before, after) = (digits(longest.1).0.max(0), digits(finest.1).1);
    match before + after {
        all @ 1..=38 => Ok(Decimal128(all as u8, after as i8)),
        all @ 39..=76 => Ok(Decimal256(all as u8, after as i8)),
        _ => Err(conflict(path, longest, finest)),
    }
}

fn instant(types: &[Seen<DataType>]) -> DataType {
    use DataType::{Date64, Timestamp};
    let mut zones = types.iter().filter_map(|(_, one)| match one {
        Timestamp(_, zone) => Some(zone),
        _ => None,
    });
    let Some(first) = zones.next() else { return Date64 };
    let zone = if zones.all(|zone| zone == first) { first.clone() } else { Some("+00:00".into()) };
    match types.iter().map(|(_, one)| *one).min_by_key(|one| tick(one)) {
        Some(Timestamp(unit, _)) => Timestamp(*unit, zone),
        _ => Timestamp(TimeUnit::Millisecond, zone),
    }
}

fn list(types: &[Seen<DataType>], path: &str) -> Result<DataType> {
    use DataType::*;
    let item = field(&parts(types, list_item).unwrap_or_default(), false, path)?;
    let sizes =
        parts(types, |one| if let FixedSizeList(_, size) = one { Some(size) } else { None });
    let is_large = types.iter().any(|(_, one)| matches!(one, LargeList(_) | LargeListView(_)));
    Ok(match sizes.as_deref().and_then(sole) {
        Some(size) => FixedSizeList(item, *size),
        None if is_large => LargeList(item),
        None => List(item),
    })
}

fn map(types: &[Seen<DataType>], path: &str) -> Result<DataType> {
    let half = |position: usize, name| {
        let halves = parts(types, |one| {
            let DataType::Map(entries, _) = one else { return None };
            entry_fields(entries).map(|(key, value)| [key, value][position])
        });
        let halves = halves.ok_or_else(|| invalid(format!("{path:?} is not a valid map")))?;
        field(&halves, false, &child_path(path, name))
    };
    let pair = DataType::Struct([half(0, "key")?, half(1, "value")?].into());
    let is_sorted = types.iter().all(|(_, one)| matches!(one, DataType::Map(_, true)));
    let name = if let DataType::Map(entries, _) = types[0].1 { entries.name() } else { "entries" };
    Ok(DataType::Map(Arc::new(Field::new(name, pair, false)), is_sorted))
}
