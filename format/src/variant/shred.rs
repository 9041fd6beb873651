//! From Variants to the entries of a map.

use arrow_array::ArrayRef;
use chrono::{NaiveTime, Timelike};
use dally_memory::Buf;
use parquet_variant::{ValueBuilder, Variant, VariantList};

use super::validate::malformed;
use super::{Path, VariantType, VariantWriter, path_map_field, variant_field};
use crate::bits::{Bits, Presence};
use crate::cursor::Put;
use crate::error::{Result, over_limit};
use crate::limits::{MAX_PATH_BYTES, MAX_WEIGHT};
use crate::values::{Shape, Values, raise};

/// Builds a map of paths, a row at a time.
pub struct Shredder {
    present: Bits,
    offsets: Buf,
    keys: Values,
    values: Values,
    path: Path,
    /// The value of the entry in hand.
    entry: Vec<u8>,
}

impl Default for Shredder {
    fn default() -> Self {
        let ([keys, values], (present, path, entry)) =
            ([(); 2].map(|()| Values::new(&Shape::Bytes)), Default::default());
        Self { present, offsets: Buf::of(&[0u32]), keys, values, path, entry }
    }
}

impl Shredder {
    /// Adds a row, whose value has been validated. After an error it is of no further use.
    pub fn push(&mut self, row: Option<&Variant>) -> Result<()> {
        self.present.push(row.is_some());
        let Some(value) = row else { return Ok(()) };
        self.add(value)?;
        self.offsets.push(self.keys.len() as u32);
        Ok(())
    }

    /// Whether the entries have passed what a column may hold.
    pub fn is_too_large(&self) -> bool {
        self.keys.weight() + self.values.weight() > MAX_WEIGHT
    }

    /// The rows, in an `Optional`.
    pub fn into_values(self) -> Values {
        let rows = self.present.len();
        let is_full = self.present.count() == rows;
        let present = if is_full { Presence::All(rows) } else { Presence::Some(self.present) };
        Values::Struct(vec![self.keys, self.values]).lists(self.offsets).optional(present)
    }

    /// The rows, as a map.
    pub fn into_array(self) -> Result<ArrayRef> {
        let (present, maps) = self.into_values().into_parts();
        raise(maps, &path_map_field(&variant_field("")), present, &[])
    }

    fn add(&mut self, value: &Variant) -> Result<()> {
        let length = self.path.0.len();
        // Nearly every document is an object, so that goes without saying.
        if length > 0 || !matches!(value, Variant::Object(_)) {
            self.entry.clear();
            let variant_type = write_entry(value, &mut self.entry)?;
            self.path.0.push(variant_type as u8);
            self.keys.push_item(&self.path.0);
            self.path.0.pop();
            self.values.push_item(&self.entry);
        }
        if self.is_too_large() {
            return Err(over_limit("the paths and values of some Variants pass 2 GiB"));
        }
        let Variant::Object(object) = value else { return Ok(()) };
        for (name, field) in object.iter() {
            if length + name.len() >= MAX_PATH_BYTES {
                let start = &name[..name.floor_char_boundary(40)];
                return Err(over_limit(format!(
                    "a Variant's path passes {MAX_PATH_BYTES} bytes at the name {start:?}"
                )));
            }
            self.path.push(name);
            self.add(&field)?;
            self.path.0.truncate(length);
        }
        Ok(())
    }
}

/// Appends the bytes of an entry with this value.
pub(super) fn write_entry(value: &Variant, out: &mut Vec<u8>) -> Result<VariantType> {
    use VariantType as Type;
    let mut put = |variant_type: Type, bytes: &[u8]| {
        out.extend_from_slice(bytes);
        Ok(variant_type)
    };
    let decimal = |digits: i128, scale: u8| [&digits.to_le_bytes()[..], &[scale]].concat();
    let nanos = |nanos: Option<i64>| {
        nanos.map(i64::to_le_bytes).ok_or_else(|| malformed("a timestamp is out of range"))
    };
    match value {
        Variant::Null => Ok(Type::Null),
        Variant::Object(_) => Ok(Type::Object),
        Variant::BooleanFalse => put(Type::Boolean, &[0]),
        Variant::BooleanTrue => put(Type::Boolean, &[1]),
        Variant::Int8(number) => put(Type::Integer, &i64::from(*number).to_le_bytes()),
        Variant::Int16(number) => put(Type::Integer, &i64::from(*number).to_le_bytes()),
        Variant::Int32(number) => put(Type::Integer, &i64::from(*number).to_le_bytes()),
        Variant::Int64(number) => put(Type::Integer, &number.to_le_bytes()),
        Variant::Decimal4(own) => put(Type::Decimal, &decimal(own.integer().into(), own.scale())),
        Variant::Decimal8(own) => put(Type::Decimal, &decimal(own.integer().into(), own.scale())),
        Variant::Decimal16(own) => put(Type::Decimal, &decimal(own.integer(), own.scale())),
        Variant::Float(number) => put(Type::Float, &number.to_le_bytes()),
        Variant::Double(number) => put(Type::Double, &number.to_le_bytes()),
        Variant::String(text) => put(Type::String, text.as_bytes()),
        Variant::ShortString(text) => put(Type::String, text.as_bytes()),
        Variant::Binary(bytes) => put(Type::Binary, bytes),
        Variant::Uuid(uuid) => put(Type::Uuid, uuid.as_bytes()),
        Variant::Date(date) => put(Type::Date, &date.to_epoch_days().to_le_bytes()),
        Variant::Time(time) => put(Type::Time, &micros_of(time).to_le_bytes()),
        Variant::TimestampMicros(at) => put(Type::Timestamp, &at.timestamp_micros().to_le_bytes()),
        Variant::TimestampNtzMicros(at) => {
            put(Type::TimestampNtz, &at.and_utc().timestamp_micros().to_le_bytes())
        }
        Variant::TimestampNanos(at) => put(Type::TimestampNanos, &nanos(at.timestamp_nanos_opt())?),
        Variant::TimestampNtzNanos(at) => {
            put(Type::TimestampNtzNanos, &nanos(at.and_utc().timestamp_nanos_opt())?)
        }
        Variant::List(list) => write_array(list, out),
    }
}

fn micros_of(time: &NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * 1_000_000 + i64::from(time.nanosecond() / 1000)
}

/// The type of an array whose items are all like this one, if they can be stored typed.
fn array_of(item: &Variant) -> Option<VariantType> {
    use Variant::*;
    match item {
        Int8(_) | Int16(_) | Int32(_) | Int64(_) => Some(VariantType::IntegerArray),
        Float(_) => Some(VariantType::FloatArray),
        Double(_) => Some(VariantType::DoubleArray),
        String(_) | ShortString(_) => Some(VariantType::StringArray),
        _ => None,
    }
}

fn write_array(list: &VariantList, out: &mut Vec<u8>) -> Result<VariantType> {
    let (start, typed) = (out.len(), list.get(0).as_ref().and_then(array_of));
    let mut written = 0;
    for item in list.iter().take_while(|item| typed.is_some() && array_of(item) == typed) {
        match item.as_string() {
            Some(text) => out.sized(text.as_bytes()),
            None => _ = write_entry(&item, out)?,
        }
        written += 1;
    }
    if let Some(typed) = typed.filter(|_| written == list.len()) {
        return Ok(typed);
    }
    let mut alone = VariantWriter::default();
    alone.push(|state| {
        ValueBuilder::append_variant(state, Variant::List(list.clone()));
        Result::<()>::Ok(())
    })?;
    out.truncate(start);
    out.extend(alone.into_bytes());
    Ok(VariantType::Array)
}
