//! Many keys of a map that is stored whole, found in one pass.
//!
//! `m[1] > 2 OR m[2] > 2 OR ...` would otherwise decode the map once for each key. The rows
//! `{1: 5}`, `{}` and `{2: 6, 1: 7, 3: 8}` pivot, for the keys 1 and 2, to
//!
//! ```text
//! values  5, 6, 7
//! key 1   row 0 has value 0, row 2 has value 2
//! key 2   row 2 has value 1
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use dally_format::bits::Bits;
use dally_format::error::Result;
use dally_format::key::MapKey;
use dally_format::pick::Pick;
use dally_format::values::{RowPool, mismatch};
use dally_memory::Scratch;

use super::evaluate::tiles;
use crate::column::LoadedColumn;
use crate::filter::keys::for_each_first_entry;
use crate::filter::{Step, follow, pick};
use crate::interrupt::Interrupt;
use crate::take::take_rows;
use crate::types::entry_fields;

/// Some keys of a map, in some rows of a stripe.
pub(super) struct Pivot {
    values: ArrayRef,
    /// For each key, the rows that have it, ascending, each with the index of its value.
    keys: HashMap<MapKey, Vec<(u32, u32)>>,
    /// The rows in which the map is null, ascending.
    null_rows: Vec<u32>,
}

impl Pivot {
    /// Decodes `rows`, which are not empty, and keeps the values of `keys`, which are distinct.
    pub fn new(
        column: &LoadedColumn,
        keys: Vec<MapKey>,
        rows: Pick,
        interrupt: &Interrupt,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let (mut lists, mut null_rows) = (vec![Vec::new(); keys.len()], Vec::new());
        let (mut kept, mut count, mut value_field) = (Vec::new(), 0, None);
        for tile in tiles(rows, column.resolved.row_bytes) {
            let (maps, mut entries) = (column.decode(tile, scratch)?, Vec::new());
            let maps = maps.as_map();
            for_each_first_entry(maps, &keys, |key, row, entry| {
                lists[key].push((tile.get(row) as u32, count));
                entries.push(entry);
                count += 1;
            })?;
            let nulls = (0..maps.len()).filter(|row| maps.is_null(*row));
            null_rows.extend(nulls.map(|row| tile.get(row) as u32));
            let Some((_, field)) = entry_fields(maps.entries_field()) else { mismatch() };
            kept.push(take_rows(field, maps.values(), &entries.into())?);
            value_field = Some(field.clone());
            interrupt.check()?;
        }
        let Some(field) = value_field else { mismatch() };
        let pool = RowPool::new(&field, &Vec::from_iter(kept.iter().map(AsRef::as_ref)))?;
        drop(kept);
        let values = pool.take(&field, &(0..count).collect())?;
        Ok(Self { values, keys: keys.into_iter().zip(lists).collect(), null_rows })
    }

    /// Those of `rows` that have the key which `steps` start with: the index of each among `rows`,
    /// and that of its value.
    fn entries(&self, steps: &[Step], rows: Pick) -> impl Iterator<Item = (usize, u32)> {
        let [Step::Key(key) | Step::HasKey(key), ..] = steps else { mismatch() };
        let (list, span) = (&self.keys[key], rows.span());
        let before = |end: usize| list.partition_point(|(row, _)| (*row as usize) < end);
        let within = &list[before(span.start)..before(span.end)];
        within.iter().filter_map(move |(row, value)| Some((rows.index_of(*row as usize)?, *value)))
    }

    /// Which of `rows` have the key, unless `steps` can tell the others apart.
    pub fn occupied(&self, steps: &[Step], rows: Pick) -> Option<Bits> {
        let tells_null_maps = matches!(steps, [Step::HasKey(_)]) && !self.null_rows.is_empty();
        let mut occupied = Bits::filled(false, rows.len());
        self.entries(steps, rows).for_each(|(index, _)| occupied.set(index));
        (!tells_null_maps).then_some(occupied)
    }

    /// What [`follow`] would give for these rows of the map.
    pub fn follow(&self, steps: &[Step], rows: Pick) -> Result<ArrayRef> {
        let (mut indices, mut found) = (vec![0; rows.len()], Bits::filled(false, rows.len()));
        for (index, value) in self.entries(steps, rows) {
            indices[index] = value;
            found.set(index);
        }
        if let [Step::HasKey(_)] = steps {
            let is_valid = |row: usize| self.null_rows.binary_search(&(row as u32)).is_err();
            let valid = NullBuffer::new(BooleanBuffer::from_iter(rows.iter().map(is_valid)));
            return Ok(Arc::new(BooleanArray::new(found.into_arrow(), Some(valid))));
        }
        let indices = UInt32Array::new(indices.into(), Some(NullBuffer::new(found.into_arrow())));
        follow(&pick(&self.values, indices)?, &steps[1..])
    }
}
