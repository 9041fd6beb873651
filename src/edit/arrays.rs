//! Changing the rows of a column that must be encoded anew.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, MapArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use dally_format::error::over_limit;
use dally_format::key::KeyType;
use dally_format::values::{Lowerer, Refusal, RowPool, Values, mismatch};
use foldhash::HashSet;

use crate::Result;

/// New values for some rows of a stripe.
pub(super) struct Update {
    /// Ascending.
    pub rows: Arc<[u32]>,
    /// One for each of them.
    pub values: ArrayRef,
    /// Whether the stripe is to keep the values of their dictionaries that it does not use.
    pub keeps_unused_values: bool,
}

/// The values of `array` as a file stores them, within an `Optional`.
pub(super) fn lower(lowerer: &mut Lowerer, array: &dyn Array) -> Result<Values> {
    let field = Field::new("", array.data_type().clone(), true);
    lowerer.lower(array, &field, 0..array.len(), None).map_err(|refusal| match refusal {
        Refusal::Failed(error) => error,
        Refusal::Overflow => over_limit("a batch passes 2 GiB"),
    })
}

/// The stored key of each entry.
pub(super) fn keys_of(maps: &MapArray) -> Result<Values> {
    Ok(lower(&mut Lowerer::new(maps.key_type()), maps.keys())?.into_parts().1)
}

fn entries_of(maps: &MapArray, row: usize) -> Range<usize> {
    let offsets = maps.value_offsets();
    if maps.is_null(row) { 0..0 } else { offsets[row] as usize..offsets[row + 1] as usize }
}

/// These `rows` of `sources`, which are numbered from first to last. No row is named twice.
fn pick(field: &Field, sources: &[&dyn Array], rows: Vec<u32>) -> Result<ArrayRef> {
    if let Ok(pool) = RowPool::new(field, sources) {
        return pool.take(field, &rows.into());
    }
    // The values of the rows that are replaced may be what leaves a dictionary no room.
    let (mut sorted, mut parts, mut start) = (rows.clone(), Vec::new(), 0);
    sorted.sort_unstable();
    for source in sources {
        let own = start..start + source.len() as u32;
        let kept = sorted.iter().filter(|row| own.contains(row)).map(|row| row - own.start);
        parts.push(RowPool::new(field, &[*source])?.take(field, &kept.collect())?);
        start = own.end;
    }
    let ranks = rows.iter().map(|row| sorted.partition_point(|other| other < row) as u32);
    RowPool::new(field, &Vec::from_iter(parts.iter().map(AsRef::as_ref)))?
        .take(field, &ranks.collect())
}

/// The maps whose entries are these of `sources`, which are numbered from first to last.
fn assemble(
    sources: &[&MapArray],
    (entries, lengths): (Vec<u32>, Vec<usize>),
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let DataType::Map(field, is_sorted) = sources[0].data_type() else { mismatch() };
    let pool = Vec::from_iter(sources.iter().map(|maps| maps.entries() as &dyn Array));
    let entries = pick(field, &pool, entries)?.as_struct().clone();
    let offsets = OffsetBuffer::from_lengths(lengths);
    Ok(Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls, *is_sorted)?))
}

pub(super) fn without_keys(maps: &MapArray, dropped: &HashSet<Vec<u8>>) -> Result<ArrayRef> {
    let (keys, mut entries, mut lengths) = (keys_of(maps)?, Vec::new(), Vec::new());
    for row in 0..maps.len() {
        let (before, own) = (entries.len(), entries_of(maps, row));
        entries.extend(own.filter(|at| !dropped.contains(keys.item(*at))).map(|at| at as u32));
        lengths.push(entries.len() - before);
    }
    assemble(&[maps], (entries, lengths), maps.nulls().cloned())
}

/// `old`, with each row's entries of `new` in place of those with their keys. `matches` has the row of
/// `new` for each row, counted from the first of `old`.
fn with_entries(old: &MapArray, new: &MapArray, matches: &[u32]) -> Result<ArrayRef> {
    let (mut keys, first_new) = (keys_of(old)?, old.entries().len());
    keys.append(&keys_of(new)?);
    let order =
        KeyType::of(old.key_type()).filter(|_| matches!(old.data_type(), DataType::Map(_, true)));
    let (mut entries, mut lengths, mut replaced) = (Vec::new(), Vec::new(), HashSet::default());
    let mut is_valid = Vec::new();
    for (row, source) in matches.iter().enumerate() {
        let source = (*source as usize).checked_sub(old.len());
        let added = source.map_or(0..0, |at| entries_of(new, at));
        is_valid.push(old.is_valid(row) || source.is_some_and(|at| new.is_valid(at)));
        let (added, before) = (first_new + added.start..first_new + added.end, entries.len());
        replaced.clear();
        replaced.extend(added.clone().map(|at| keys.item(at)));
        let kept = entries_of(old, row).filter(|at| !replaced.contains(keys.item(*at)));
        entries.extend(kept.chain(added.clone()).map(|at| at as u32));
        if let Some(order) = order.filter(|_| !added.is_empty()) {
            entries[before..].sort_by_cached_key(|at| order.decode(keys.item(*at as usize)));
        }
        lengths.push(entries.len() - before);
    }
    assemble(&[old, new], (entries, lengths), Some(is_valid.into()))
}

impl Update {
    /// The rows of `old`, which start at this row of the stripe, after the update.
    pub fn apply(&self, field: &Field, old: &ArrayRef, first_row: usize) -> Result<ArrayRef> {
        let [start, end] = [first_row, first_row + old.len()]
            .map(|bound| self.rows.partition_point(|row| (*row as usize) < bound));
        let (rows, is_map) = (&self.rows[start..end], old.as_map_opt().is_some());
        if rows.is_empty() {
            return Ok(old.clone());
        }
        if rows.len() == old.len() && !is_map {
            return Ok(self.values.slice(start, rows.len()));
        }
        let mut matches = Vec::from_iter(0..old.len() as u32);
        for (row, source) in rows.iter().zip(old.len() as u32..) {
            matches[*row as usize - first_row] = source;
        }
        // A slice of maps would still have the entries of all.
        let new = self.values.slice(start, rows.len());
        let new = RowPool::new(field, &[&new])?.take(field, &(0..rows.len() as u32).collect())?;
        match old.as_map_opt() {
            Some(old) => with_entries(old, new.as_map(), &matches),
            None => pick(field, &[old, &new], matches),
        }
    }
}
