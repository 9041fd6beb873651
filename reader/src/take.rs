//! Picking rows out of arrays that are in memory.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, MapArray, StructArray, UInt32Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, FieldRef};
use dally_format::error::{Result, over_limit};
use dally_format::limits::MAX_WEIGHT;
use dally_format::values::{RowPool, has_runs_or_unions, repeat_text, slot_bits, weigh};

const MOST_BYTES: usize = 4 * MAX_WEIGHT;

/// As Arrow's `take`, which does not keep run-end arrays and unions exactly.
pub(crate) fn take_rows(field: &Field, array: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    if has_runs_or_unions(field.data_type()) {
        return RowPool::new(field, &[array])?.take(field, rows);
    }
    Ok(arrow_select::take::take(array, rows, None)?)
}

/// The `rows` of `maps`, which has no nulls, with these `nulls`. Each row's text is copied in one
/// piece, which is several times as fast as Arrow's `take`.
pub(crate) fn take_maps(
    maps: MapArray,
    rows: &[u32],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    check_size(&maps, rows)?;
    let (field, offsets, entries, _, is_sorted) = maps.into_parts();
    let span = |row: &u32| offsets[*row as usize] as usize..offsets[*row as usize + 1] as usize;
    let spans = Vec::from_iter(rows.iter().map(span));
    let offsets = OffsetBuffer::try_from_lengths(spans.iter().map(|span| span.len()));
    let offsets =
        offsets.map_err(|_| over_limit("a map has more than 2^31 entries in one batch"))?;
    let (fields, children, _) = entries.into_parts();
    let child = |(child, field): (&ArrayRef, &FieldRef)| {
        let each = || spans.iter().cloned().flatten().map(|entry| entry as u32).collect();
        repeat_text(child, &spans).map_or_else(|| take_rows(field, child, &each()), Ok)
    };
    let children = children.iter().zip(&fields).map(child).collect::<Result<_>>()?;
    let entries = StructArray::try_new(fields, children, None)?;
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, is_sorted)?))
}

/// Repeats could make a small file fill all memory.
fn check_size(maps: &MapArray, rows: &[u32]) -> Result<()> {
    let slot_bytes = slot_bits(maps.entries().data_type()).div_ceil(8);
    let bytes = |rows: Range<usize>| {
        let entries = (maps.offsets()[rows.end] - maps.offsets()[rows.start]) as usize;
        weigh(maps, rows).max(entries.saturating_mul(slot_bytes))
    };
    if bytes(0..maps.len()).saturating_mul(rows.len()) <= MOST_BYTES {
        return Ok(());
    }
    let each = Vec::from_iter((0..maps.len()).map(|row| bytes(row..row + 1)));
    if rows.iter().fold(0, |all, row| each[*row as usize].saturating_add(all)) > MOST_BYTES {
        return Err(over_limit("a column of one batch passes 8 GiB"));
    }
    Ok(())
}
