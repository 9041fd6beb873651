//! What the map columns share.

use std::sync::Arc;

use arrow_array::{ArrayRef, MapArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use rand::RngCore;

/// The chance that a row has each key, in units of 2^-32.
#[derive(Clone, Debug)]
pub(crate) struct Coverage(Vec<u32>);

impl FromIterator<f64> for Coverage {
    fn from_iter<I: IntoIterator<Item = f64>>(shares: I) -> Self {
        Self(shares.into_iter().map(|share| (share * f64::from(u32::MAX)) as u32).collect())
    }
}

impl Coverage {
    /// Appends one row's keys, in ascending order.
    pub(crate) fn draw_row(&self, keys: &mut Vec<i32>, rng: &mut impl RngCore) {
        let mut end = keys.len();
        keys.resize(end + self.0.len(), 0);
        // No branch on the draw, which the processor could not predict.
        for (key, &chance) in self.0.iter().enumerate() {
            keys[end] = key as i32;
            end += usize::from(rng.next_u32() < chance);
        }
        keys.truncate(end);
    }

    /// Each row's number of entries, and the keys of all rows.
    pub(crate) fn draw(&self, rows: usize, rng: &mut impl RngCore) -> (Vec<usize>, Vec<i32>) {
        let mut keys = Vec::new();
        let mut lengths = Vec::with_capacity(rows);
        for _ in 0..rows {
            let start = keys.len();
            self.draw_row(&mut keys, rng);
            lengths.push(keys.len() - start);
        }
        keys.shrink_to_fit();
        (lengths, keys)
    }
}

fn entry_fields(key: DataType, value: DataType) -> Fields {
    vec![Field::new("key", key, false), Field::new("value", value, true)].into()
}

pub(crate) fn entries_field(key: DataType, value: DataType) -> FieldRef {
    Arc::new(Field::new_struct("entries", entry_fields(key, value), false))
}

pub(crate) fn map_array(lengths: Vec<usize>, keys: ArrayRef, values: ArrayRef) -> ArrayRef {
    let (key, value) = (keys.data_type().clone(), values.data_type().clone());
    let field = entries_field(key.clone(), value.clone());
    let entries = StructArray::new(entry_fields(key, value), vec![keys, values], None);
    Arc::new(MapArray::new(field, OffsetBuffer::from_lengths(lengths), entries, None, false))
}
