//! The statistics of each field of a key's values, in a map whose values are structs.

use arrow_schema::Fields;

use super::bounds::{read_entry, write_entry};
use crate::cursor::Cursor;
use crate::layout::bounds_order;
use crate::statistics::Statistics;
use crate::stream::{Stream, bounds_of};
use crate::values::{Values, is_indirect};

/// What the directory holds for a key whose `values` are structs with these `fields`. Each row stands
/// for as many of the stripe's as `times` says, if it is given.
pub fn field_statistics(values: &Values, fields: &Fields, times: Option<&[u32]>) -> Vec<u8> {
    let (structs, Values::Struct(columns)) = values.present() else { return Vec::new() };
    let rows = times.map_or(values.len() as u32, |times| times.iter().sum());
    let mut out = Vec::new();
    for (field, column) in fields.iter().zip(columns) {
        let present = structs.within(column.present().0).into_bits();
        let count = times
            .map_or(present.count() as u32, |times| present.ones().map(|row| times[row]).sum());
        // The others keep their nulls elsewhere.
        let is_plain = !(is_indirect(field.data_type()) || field.data_type().is_null());
        let bounds = bounds_order(field.data_type()).and_then(|order| bounds_of(column, order));
        write_entry(is_plain.then_some((rows - count, &bounds)), &mut out);
    }
    out
}

impl Stream {
    /// For a key whose values are structs: what the entry says of the field at `position`.
    pub fn statistics_of_field(&self, position: usize) -> Option<Statistics<'_>> {
        let mut from = Cursor::new(&self.fields);
        (0..position).try_for_each(|_| read_entry(&mut from).map(drop)).ok()?;
        Some(Statistics { rows: self.rows, ..read_entry(&mut from).ok()?? })
    }
}
