//! From the entries of a map back to Variants. The entries come from a file, and may be forged.

use std::iter::Peekable;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, MapArray};
use arrow_schema::DataType;
use chrono::{DateTime, NaiveDate, NaiveTime};
use parquet_variant::{
    BuilderSpecificState, ListBuilder, ObjectBuilder, Uuid, ValueBuilder, Variant, VariantDecimal4,
    VariantDecimal8, VariantDecimal16, VariantMetadata,
};

use super::key::name_of;
use super::{Path, VariantType, VariantWriter, read_variant, split_key};
use crate::cursor::Cursor;
use crate::error::{Error, Result, corrupt};
use crate::limits::MAX_VARIANT_DEPTH;

#[derive(Clone, Copy)]
struct Entry<'a> {
    path: &'a [u8],
    variant_type: VariantType,
    value: &'a [u8],
}

/// The value at `path` in each row of a [map of paths](super::path_map_field), as a Variant of this
/// `data_type`. It is null where a row has none. An object has those of its fields that the map has.
pub fn assemble(map: &MapArray, path: &Path, data_type: &DataType) -> Result<ArrayRef> {
    let (keys, values) = (map.keys().as_binary_view(), map.values().as_binary_view());
    let (top, mut writer, mut entries) = (path.as_bytes(), VariantWriter::default(), Vec::new());
    for (row, ends) in map.value_offsets().windows(2).enumerate() {
        entries.clear();
        for entry in ends[0] as usize..ends[1] as usize {
            let (path, variant_type) = split_key(keys.value(entry))?;
            let within = |path| Entry { path, variant_type, value: values.value(entry) };
            entries.extend(path.strip_prefix(top).map(within));
        }
        let (own, fields) = match &entries[..] {
            _ if map.is_null(row) => (None, &[][..]),
            [own @ Entry { path: [], .. }, fields @ ..] => (Some(*own), fields),
            fields => {
                let object = Entry { path: &[], variant_type: VariantType::Object, value: &[] };
                (top.is_empty().then_some(object), fields)
            }
        };
        let mut fields = fields.iter().copied().peekable();
        match own {
            Some(own) => writer.push(|state| write_top(own, &mut fields, state))?,
            None => writer.push_null(),
        }
        if fields.peek().is_some() {
            return Err(corrupt("a Variant's path lies in no object"));
        }
    }
    writer.finish(data_type)
}

fn write_top<'a>(
    own: Entry,
    fields: &mut Peekable<impl Iterator<Item = Entry<'a>>>,
    state: parquet_variant::ParentState<()>,
) -> Result<()> {
    match own.variant_type {
        VariantType::Object => write_object(ObjectBuilder::new(state, false), (&[], 1), fields),
        typed if typed.item().is_some() => write_items(ListBuilder::new(state, false), own),
        _ => single(own).map(|value| ValueBuilder::append_variant(state, value)),
    }
}

/// Takes the entries that lie within the object at `path`, which is at this `depth`.
fn write_object<'a, S: BuilderSpecificState>(
    mut object: ObjectBuilder<S>,
    (path, depth): (&[u8], usize),
    entries: &mut Peekable<impl Iterator<Item = Entry<'a>>>,
) -> Result<()> {
    if depth > MAX_VARIANT_DEPTH {
        return Err(corrupt("a Variant's paths are nested too deeply"));
    }
    let mut last = None;
    while let Some(entry) = entries.next_if(|entry| entry.path.starts_with(path)) {
        let own = &entry.path[path.len()..];
        let name = name_of(own)?;
        if own[..own.len() - 1].contains(&0) || last.is_some_and(|last| last >= name) {
            return Err(corrupt("a Variant's paths are out of order"));
        }
        match entry.variant_type {
            VariantType::Object => {
                write_object(object.try_new_object(&name)?, (entry.path, depth + 1), entries)?;
            }
            typed if typed.item().is_some() => write_items(object.try_new_list(&name)?, entry)?,
            _ => object.insert(&name, single(entry)?),
        }
        last = Some(name);
    }
    object.finish();
    Ok(())
}

fn write_items<S: BuilderSpecificState>(mut list: ListBuilder<S>, array: Entry) -> Result<()> {
    let (mut from, variant_type) = (Cursor::new(array.value), array.variant_type.item());
    while let Some(variant_type) = variant_type.filter(|_| from.left() > 0) {
        let value = match variant_type {
            VariantType::String => from.bytes()?,
            VariantType::Float => from.take(4)?,
            _ => from.take(8)?,
        };
        list.append_value(single(Entry { variant_type, value, ..array })?);
    }
    list.finish();
    Ok(())
}

/// The value of an entry that is no object and no typed array.
#[inline]
fn single(entry: Entry<'_>) -> Result<Variant<'_, '_>> {
    if entry.variant_type == VariantType::Array {
        return array(entry.value).map_err(corrupt);
    }
    let malformed = || corrupt(format!("a Variant's {} is malformed", entry.variant_type.name()));
    scalar(entry.variant_type, entry.value).ok_or_else(malformed)
}

fn array(bytes: &[u8]) -> Result<Variant<'_, '_>, Error> {
    let metadata = VariantMetadata::try_new(bytes)?;
    let value = &bytes[metadata.size()..];
    let array = read_variant(metadata, value)?;
    array.as_list().is_some().then_some(array).ok_or_else(|| corrupt("an array is no array"))
}

/// Numbers come back in the narrowest form that holds them.
#[inline]
fn scalar(variant_type: VariantType, bytes: &[u8]) -> Option<Variant<'_, '_>> {
    use VariantType as Type;
    let long = || bytes.try_into().ok().map(i64::from_le_bytes);
    Some(match (variant_type, bytes) {
        (Type::Null, []) => Variant::Null,
        (Type::Boolean, [byte @ (0 | 1)]) => (*byte == 1).into(),
        (Type::String, _) => str::from_utf8(bytes).ok()?.into(),
        (Type::Integer, _) => {
            let number = long()?;
            (number.try_into().map(Variant::Int8))
                .or_else(|_| number.try_into().map(Variant::Int16))
                .or_else(|_| number.try_into().map(Variant::Int32))
                .unwrap_or(Variant::Int64(number))
        }
        (Type::Decimal, [digits @ .., scale]) => {
            let digits = i128::from_le_bytes(digits.try_into().ok()?);
            let short = || VariantDecimal4::try_new(digits.try_into().ok()?, *scale).ok();
            let medium = || VariantDecimal8::try_new(digits.try_into().ok()?, *scale).ok();
            (short().map(Variant::from))
                .or_else(|| medium().map(Variant::from))
                .or_else(|| VariantDecimal16::try_new(digits, *scale).ok().map(Variant::from))?
        }
        (Type::Float, _) => f32::from_le_bytes(bytes.try_into().ok()?).into(),
        (Type::Double, _) => f64::from_le_bytes(bytes.try_into().ok()?).into(),
        (Type::Binary, _) => Variant::Binary(bytes),
        (Type::Uuid, _) => Variant::Uuid(Uuid::from_slice(bytes).ok()?),
        (Type::Date, _) => {
            NaiveDate::from_epoch_days(i32::from_le_bytes(bytes.try_into().ok()?))?.into()
        }
        (Type::Time, _) => {
            let (seconds, micros) = (long()?.div_euclid(1_000_000), long()?.rem_euclid(1_000_000));
            let seconds = seconds.try_into().ok()?;
            NaiveTime::from_num_seconds_from_midnight_opt(seconds, 1000 * micros as u32)?.into()
        }
        (Type::Timestamp, _) => Variant::TimestampMicros(DateTime::from_timestamp_micros(long()?)?),
        (Type::TimestampNtz, _) => {
            Variant::TimestampNtzMicros(DateTime::from_timestamp_micros(long()?)?.naive_utc())
        }
        (Type::TimestampNanos, _) => {
            Variant::TimestampNanos(DateTime::from_timestamp_nanos(long()?))
        }
        (Type::TimestampNtzNanos, _) => {
            Variant::TimestampNtzNanos(DateTime::from_timestamp_nanos(long()?).naive_utc())
        }
        _ => return None,
    })
}
