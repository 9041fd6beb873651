//! Narrowing arrays that are in memory.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, GenericListArray, GenericListViewArray,
    MapArray, OffsetSizeTrait, StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use arrow_select::filter::filter;
use arrow_select::take::take;
use dally_format::error::{Result, invalid, over_limit};
use dally_format::key::MapKey;

use super::{Narrow, key_fields, narrowed_field, narrowed_fields};
use crate::filter::keys::{entries_with, entry_range, first_entries};

/// The part of `array` that `narrow` keeps, with the type that [`narrowed_field`] gives.
pub fn apply(array: &ArrayRef, narrow: &Narrow) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (narrow, array.data_type()) {
        (Narrow::Whole, _) => array.clone(),
        (Narrow::Fields(kept), DataType::Struct(fields)) => {
            let child = |(place, part): &(usize, _)| apply(array.as_struct().column(*place), part);
            let children = kept.iter().map(child).collect::<Result<_>>()?;
            let fields = narrowed_fields(fields, kept);
            Arc::new(StructArray::try_new_with_length(fields, children, nulls, array.len())?)
        }
        (Narrow::Items(part), DataType::List(_)) => lists(array.as_list::<i32>(), part)?,
        (Narrow::Items(part), DataType::LargeList(_)) => lists(array.as_list::<i64>(), part)?,
        (Narrow::Items(part), DataType::ListView(_)) => views(array.as_list_view::<i32>(), part)?,
        (Narrow::Items(part), DataType::LargeListView(_)) => {
            views(array.as_list_view::<i64>(), part)?
        }
        (Narrow::Items(part), DataType::FixedSizeList(item, size)) => {
            let (item, rows) = (narrowed_field(item, part), array.len());
            let items = apply(array.as_fixed_size_list().values(), part)?;
            Arc::new(FixedSizeListArray::try_new_with_length(item, *size, items, nulls, rows)?)
        }
        (Narrow::Keys { keys, as_struct: false }, DataType::Map(..)) => {
            keys_as_map(array.as_map(), keys)?
        }
        (Narrow::Keys { keys, as_struct: true }, DataType::Map(..)) => {
            keys_as_struct(array.as_map(), keys)?
        }
        (_, other) => return Err(invalid(format_args!("cannot keep {narrow:?} of {other}"))),
    })
}

fn lists<O: OffsetSizeTrait>(lists: &GenericListArray<O>, part: &Narrow) -> Result<ArrayRef> {
    let (item, offsets, items, nulls) = lists.clone().into_parts();
    let (item, items) = (narrowed_field(&item, part), apply(&items, part)?);
    Ok(Arc::new(GenericListArray::try_new(item, offsets, items, nulls)?))
}

fn views<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>, part: &Narrow) -> Result<ArrayRef> {
    let (item, offsets, sizes, items, nulls) = lists.clone().into_parts();
    let (item, items) = (narrowed_field(&item, part), apply(&items, part)?);
    Ok(Arc::new(GenericListViewArray::try_new(item, offsets, sizes, items, nulls)?))
}

fn keys_as_map(map: &MapArray, keys: &[MapKey]) -> Result<ArrayRef> {
    let (range, kept) = (entry_range(map), entries_with(map, keys)?);
    let mut places = kept.set_indices().map(|place| range.start + place).peekable();
    let offsets =
        OffsetBuffer::from_lengths(map.value_offsets()[1..].iter().map(|&end| {
            std::iter::from_fn(|| places.next_if(|place| *place < end as usize)).count()
        }));
    let entries = map.entries().slice(range.start, range.len());
    let entries = filter(&entries, &BooleanArray::new(kept.clone(), None))?.as_struct().clone();
    let (field, nulls) = (map.entries_field().clone(), map.nulls().cloned());
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, map.ordered())?))
}

fn keys_as_struct(map: &MapArray, keys: &[MapKey]) -> Result<ArrayRef> {
    if !runs_can_count(map.value_type(), map.len()) {
        let (rows, values) = (map.len(), map.value_type());
        return Err(over_limit(format_args!("{rows} rows are too many for a field of {values}")));
    }
    let places = first_entries(map, keys)?;
    let children = places.iter().map(|places| take(map.values(), places, None));
    let children = children.collect::<Result<_, _>>()?;
    let (fields, nulls) = (key_fields(map.entries_field(), keys), map.nulls().cloned());
    Ok(Arc::new(StructArray::try_new_with_length(fields, children, nulls, map.len())?))
}

/// A map can have more rows than entries, and so more than its values' run ends can count.
fn runs_can_count(data_type: &DataType, rows: usize) -> bool {
    match data_type {
        DataType::RunEndEncoded(ends, _) => {
            *ends.data_type() != DataType::Int16 || rows <= i16::MAX as usize
        }
        DataType::Struct(fields) => fields.iter().all(|f| runs_can_count(f.data_type(), rows)),
        DataType::Union(fields, _) => fields.iter().all(|f| runs_can_count(f.1.data_type(), rows)),
        DataType::FixedSizeList(item, size) => {
            runs_can_count(item.data_type(), rows.saturating_mul(*size as usize))
        }
        _ => true,
    }
}
