//! Arrow arrays as plain trees, so that they can be compared and evaluated one row at a time.

use std::hash::{DefaultHasher, Hash, Hasher};

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::{Int16Type, Int32Type, Int64Type, RunEndIndexType};
use dally::arrow::array::{Array, ArrayRef, OffsetSizeTrait};
use dally::arrow::buffer::{ArrowNativeType, i256};
use dally::arrow::datatypes::DataType;

/// One logical value. Floats are held as bits, so that equality sees signs and NaN payloads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Null,
    Bool(bool),
    /// Also the raw form of temporal types, intervals and decimals up to 128 bits.
    Int(i128),
    Int256(i256),
    F16(u16),
    F32(u32),
    F64(u64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Struct(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Union(i8, Box<Value>),
}

impl Value {
    /// A union has no nulls of its own: it is null where its chosen child is.
    pub fn is_null(&self) -> bool {
        match self {
            Self::Union(_, chosen) => chosen.is_null(),
            other => *other == Self::Null,
        }
    }

    /// Whether this is what reading `expected` should give. A null that was never written, such as
    /// that of an absent key, may be in any variant of a union.
    pub fn stands_for(&self, expected: &Self) -> bool {
        match (self, expected) {
            (_, Self::Null) => self.is_null(),
            (Self::List(found), Self::List(expected))
            | (Self::Struct(found), Self::Struct(expected)) => {
                found.len() == expected.len()
                    && found.iter().zip(expected).all(|(a, b)| a.stands_for(b))
            }
            _ => self == expected,
        }
    }

    /// Puts the keys of the maps that a writer may reorder in one order. Each key's own entries
    /// keep theirs.
    pub fn sort_keys(&mut self, data_type: &DataType) {
        match (self, data_type) {
            (Self::Map(entries), DataType::Map(_, false)) => entries.sort_by(|a, b| a.0.cmp(&b.0)),
            (Self::Struct(values), DataType::Struct(fields)) => {
                values.iter_mut().zip(fields).for_each(|(value, f)| value.sort_keys(f.data_type()));
            }
            _ => {}
        }
    }

    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    pub fn float(&self) -> Option<f64> {
        match *self {
            Self::F16(bits) => Some(half::f16::from_bits(bits).to_f64()),
            Self::F32(bits) => Some(f32::from_bits(bits).into()),
            Self::F64(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The elements of a list or the fields of a struct.
    pub fn children(&self) -> &[Value] {
        match self {
            Self::List(children) | Self::Struct(children) => children,
            other => panic!("{other:?} has no children"),
        }
    }

    pub fn entries(&self) -> &[(Value, Value)] {
        match self {
            Self::Map(entries) => entries,
            other => panic!("{other:?} is not a map"),
        }
    }

    /// The value of the first entry with `key`.
    pub fn get(&self, key: &Value) -> Option<&Value> {
        self.entries().iter().find(|entry| entry.0 == *key).map(|entry| &entry.1)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number.into())
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::F64(number.to_bits())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A map with these entries.
pub fn map<K: Into<Value>, V: Into<Value>>(entries: impl IntoIterator<Item = (K, V)>) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
}

/// A column of these values.
pub fn column<T: Into<Value>>(values: impl IntoIterator<Item = T>) -> Vec<Value> {
    values.into_iter().map(Into::into).collect()
}

/// The logical values of `array`.
pub fn values_of(array: &dyn Array) -> Vec<Value> {
    use DataType::*;
    let text = |text: &str| Value::Text(text.into());
    let bytes = |bytes: &[u8]| Value::Bytes(bytes.into());
    match array.data_type() {
        Null => vec![Value::Null; array.len()],
        Boolean => each(array, |row| Value::Bool(array.as_boolean().value(row))),
        Utf8 => each(array, |row| text(array.as_string::<i32>().value(row))),
        LargeUtf8 => each(array, |row| text(array.as_string::<i64>().value(row))),
        Utf8View => each(array, |row| text(array.as_string_view().value(row))),
        Binary => each(array, |row| bytes(array.as_binary::<i32>().value(row))),
        LargeBinary => each(array, |row| bytes(array.as_binary::<i64>().value(row))),
        BinaryView => each(array, |row| bytes(array.as_binary_view().value(row))),
        FixedSizeBinary(_) => each(array, |row| bytes(array.as_fixed_size_binary().value(row))),
        List(_) => lists::<i32>(array),
        LargeList(_) => lists::<i64>(array),
        ListView(_) => list_views::<i32>(array),
        LargeListView(_) => list_views::<i64>(array),
        FixedSizeList(_, size) => {
            let (size, items) = (*size as usize, values_of(array.as_fixed_size_list().values()));
            each(array, |row| Value::List(items[row * size..][..size].to_vec()))
        }
        Struct(_) => {
            let fields: Vec<_> = array.as_struct().columns().iter().map(|c| values_of(c)).collect();
            each(array, |row| Value::Struct(fields.iter().map(|f| f[row].clone()).collect()))
        }
        Map(..) => {
            let maps = array.as_map();
            let keys = spans(maps.value_offsets(), maps.keys());
            let values = spans(maps.value_offsets(), maps.values());
            let mut rows = keys.into_iter().zip(values).map(|(k, v)| map(k.into_iter().zip(v)));
            masked(array, &mut rows)
        }
        Union(fields, _) => {
            let union = array.as_union();
            let children: Vec<_> =
                fields.iter().map(|(id, _)| (id, values_of(union.child(id)))).collect();
            each(array, |row| {
                let (id, child) = children.iter().find(|c| c.0 == union.type_id(row)).unwrap();
                Value::Union(*id, Box::new(child[union.value_offset(row)].clone()))
            })
        }
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let entries = values_of(dictionary.values());
            let look_up = |key| match key {
                Value::Int(key) if !entries[key as usize].is_null() => {
                    entries[key as usize].clone()
                }
                _ => Value::Null,
            };
            values_of(dictionary.keys()).into_iter().map(look_up).collect()
        }
        RunEndEncoded(ends, _) => match ends.data_type() {
            Int16 => runs::<Int16Type>(array),
            Int32 => runs::<Int32Type>(array),
            _ => runs::<Int64Type>(array),
        },
        primitive => {
            let (data, width) = (array.to_data(), primitive.primitive_width().unwrap());
            let bytes = &data.buffers()[0][data.offset() * width..];
            each(array, |row| from_le_bytes(primitive, &bytes[row * width..][..width]))
        }
    }
}

fn each(array: &dyn Array, value: impl Fn(usize) -> Value) -> Vec<Value> {
    (0..array.len()).map(|row| if array.is_null(row) { Value::Null } else { value(row) }).collect()
}

fn masked(array: &dyn Array, rows: &mut dyn Iterator<Item = Value>) -> Vec<Value> {
    rows.enumerate().map(|(row, v)| if array.is_null(row) { Value::Null } else { v }).collect()
}

/// The values of `items` between each pair of offsets.
fn spans<O: ArrowNativeType>(offsets: &[O], items: &ArrayRef) -> Vec<Vec<Value>> {
    let (start, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
    let mut items = values_of(&items.slice(start, end - start)).into_iter();
    let lengths = offsets.windows(2).map(|pair| pair[1].as_usize() - pair[0].as_usize());
    lengths.map(|length| items.by_ref().take(length).collect()).collect()
}

fn lists<O: OffsetSizeTrait>(array: &dyn Array) -> Vec<Value> {
    let lists = array.as_list::<O>();
    masked(array, &mut spans(lists.value_offsets(), lists.values()).into_iter().map(Value::List))
}

fn list_views<O: OffsetSizeTrait>(array: &dyn Array) -> Vec<Value> {
    let views = array.as_list_view::<O>();
    let items = values_of(views.values());
    each(array, |row| {
        let (start, size) = (views.offsets()[row].as_usize(), views.sizes()[row].as_usize());
        Value::List(items[start..][..size].to_vec())
    })
}

fn runs<R: RunEndIndexType>(array: &dyn Array) -> Vec<Value> {
    let runs = array.as_run::<R>();
    let values = values_of(runs.values());
    (0..runs.len()).map(|row| values[runs.get_physical_index(row)].clone()).collect()
}

/// A value of a fixed-width type from its bytes.
pub fn from_le_bytes(data_type: &DataType, bytes: &[u8]) -> Value {
    if let DataType::Decimal256(..) = data_type {
        return Value::Int256(i256::from_le_bytes(bytes.try_into().unwrap()));
    }
    let negative = !data_type.is_unsigned_integer() && bytes[bytes.len() - 1] >= 0x80;
    let mut wide = [if negative { 0xFF } else { 0 }; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    let number = i128::from_le_bytes(wide);
    match data_type {
        DataType::Float16 => Value::F16(number as u16),
        DataType::Float32 => Value::F32(number as u32),
        DataType::Float64 => Value::F64(number as u64),
        _ => Value::Int(number),
    }
}
