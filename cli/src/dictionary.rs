//! Merges the dictionaries of one field, and changes the type of their keys.

use std::collections::HashMap;
use std::slice;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array, make_array, new_empty_array, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_data::ArrayData;
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, Field};
use arrow_select::concat::concat;
use arrow_select::take::take;

/// The first dictionary as it is, followed by what each later one adds.
#[derive(Default)]
pub struct Merged {
    parts: Vec<ArrayRef>,
    len: usize,
    added_bytes: usize,
    /// Made when a second dictionary is met.
    index: Option<Index>,
    /// The latest dictionary, and the merged key of each of its values.
    latest: Option<(ArrayData, UInt32Array)>,
}

struct Index {
    converter: RowConverter,
    keys: HashMap<Box<[u8]>, usize>,
}

impl Merged {
    /// Takes in the dictionary of `array`, and gives the array's keys into the merged one.
    pub fn add(&mut self, array: &dyn Array) -> Result<ArrayRef> {
        let array = array.as_any_dictionary();
        if array.values().is_empty() {
            return Ok(new_null_array(&DataType::UInt32, array.len()));
        }
        let data = array.values().to_data();
        let keys = match self.latest.take() {
            Some((latest, keys)) if latest.ptr_eq(&data) || latest == data => keys,
            Some(_) => self.extend(array.values())?,
            None => {
                (self.parts, self.len) = (vec![array.values().clone()], data.len());
                UInt32Array::from_iter_values(0..u32::try_from(data.len())?)
            }
        };
        Ok(take(&self.latest.insert((data, keys)).1, array.keys(), None)?)
    }

    fn extend(&mut self, values: &ArrayRef) -> Result<UInt32Array> {
        let Index { converter, keys } = match &mut self.index {
            Some(index) => index,
            none => {
                let converter =
                    RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
                let rows = converter.convert_columns(&self.parts)?;
                let keys = rows.iter().map(|row| row.data().into()).zip(0..).collect();
                none.insert(Index { converter, keys })
            }
        };
        let (rows, mut new) = (converter.convert_columns(slice::from_ref(values))?, Vec::new());
        let found = rows.iter().zip(0u32..).map(|(row, number)| {
            u32::try_from(*keys.entry(row.data().into()).or_insert_with(|| {
                new.push(number);
                self.added_bytes += row.data().len();
                self.len += 1;
                self.len - 1
            }))
        });
        let found = found.collect::<Result<Vec<_>, _>>()?;
        if !new.is_empty() {
            self.parts.push(take(values, &UInt32Array::from(new), None)?);
        }
        Ok(found.into())
    }

    /// Whether the values of the latest dictionary are in their own order in the merged one.
    pub fn keeps_order(&self) -> bool {
        self.latest.as_ref().is_none_or(|(_, keys)| keys.values().is_sorted())
    }

    /// Whether `values` and the latest dictionary are equal as far as both go.
    pub fn agrees_with(&self, values: &dyn Array) -> bool {
        self.latest.as_ref().is_none_or(|(latest, _)| {
            let (values, shared) = (values.to_data(), latest.len().min(values.len()));
            latest.ptr_eq(&values) || latest.slice(0, shared) == values.slice(0, shared)
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// About how much it has grown since the first dictionary.
    pub fn added_bytes(&self) -> usize {
        self.added_bytes
    }

    pub fn values(&self, data_type: &DataType) -> Result<ArrayRef> {
        let parts: Vec<_> = self.parts.iter().map(AsRef::as_ref).collect();
        Ok(if parts.is_empty() { new_empty_array(data_type) } else { concat(&parts)? })
    }
}

/// How many values a dictionary type can have, if its keys are of under 32 bits.
pub fn capacity(data_type: &DataType) -> Option<usize> {
    let DataType::Dictionary(keys, _) = data_type else { return None };
    let bits = 8 * keys.primitive_width()? - usize::from(keys.is_signed_integer());
    (bits <= 16).then(|| 1 << bits)
}

/// A dictionary field with keys of 32 bits, and any other as it is.
pub fn widen(field: &Field) -> Field {
    match field.data_type() {
        DataType::Dictionary(_, values) => field
            .clone()
            .with_data_type(DataType::Dictionary(DataType::Int32.into(), values.clone())),
        _ => field.clone(),
    }
}

/// The dictionary array of `data_type` that has these keys, of any type, and these values.
pub fn assemble(keys: &dyn Array, values: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    let (DataType::Dictionary(key_type, _), false) = (data_type, values.is_empty()) else {
        return Ok(new_null_array(data_type, keys.len()));
    };
    let keys = cast_strictly(keys, key_type)?.to_data().into_builder();
    Ok(make_array(keys.data_type(data_type.clone()).child_data(vec![values.to_data()]).build()?))
}

/// The values that the keys of a dictionary array stand for.
pub fn decode(array: &dyn Array) -> Result<ArrayRef> {
    let array = array.as_any_dictionary();
    if array.values().is_empty() {
        return Ok(new_null_array(array.values().data_type(), array.len()));
    }
    Ok(take(array.values(), array.keys(), None)?)
}

/// Fails where a plain cast would give a null.
pub fn cast_strictly(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}
