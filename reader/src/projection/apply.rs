//! Narrowing arrays that are in memory.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, GenericListArray, GenericListViewArray,
    MapArray, OffsetSizeTrait, StructArray, UInt32Array,
};
use arrow_buffer::{BooleanBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef};
use arrow_select::filter::filter;
use arrow_select::take::take;
use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use dally_format::values::{RowPool, has_runs_or_unions};

use super::{Narrow, entries_with_part, key_fields, narrowed_field, narrowed_fields};
use crate::filter::keys::{entries_with, entry_range, first_entries};
use crate::filter::rows;
use crate::types::entry_fields;

/// The part of `array` that `narrow` keeps, with the type that [`narrowed_field`] gives.
pub fn apply(array: &ArrayRef, narrow: &Narrow) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (narrow, array.data_type()) {
        (Narrow::Whole, _) => array.clone(),
        (Narrow::Fields(kept), DataType::Struct(fields)) => {
            let child =
                |(position, part): &(usize, _)| apply(array.as_struct().column(*position), part);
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
            with_entries(array.as_map(), entries_with(array.as_map(), keys)?)?
        }
        (Narrow::Matching(patterns), DataType::Map(..)) => {
            let (map, range) = (array.as_map(), entry_range(array.as_map()));
            let keys = map.keys().slice(range.start, range.len());
            with_entries(
                map,
                rows::bytes(&keys)?.into_iter().map(|key| patterns.matches(key)).collect(),
            )?
        }
        (Narrow::Items(part), DataType::Map(..)) => {
            let (field, offsets, entries, nulls, is_sorted) = array.as_map().clone().into_parts();
            let (part, entries): (_, ArrayRef) = (entries_with_part(part), Arc::new(entries));
            let (field, entries) = (narrowed_field(&field, &part), apply(&entries, &part)?);
            Arc::new(MapArray::try_new(
                field,
                offsets,
                entries.as_struct().clone(),
                nulls,
                is_sorted,
            )?)
        }
        (Narrow::Values { keys, part }, _) => apply(&apply(array, keys)?, &keys.then_values(part))?,
        (Narrow::Value(extraction), _) => extraction.apply(array, &extraction.steps)?,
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

/// With only those of the entries in its [`entry_range`] that are `kept`.
fn with_entries(map: &MapArray, kept: BooleanBuffer) -> Result<ArrayRef> {
    let range = entry_range(map);
    let mut positions = kept.set_indices().map(|position| range.start + position).peekable();
    let offsets = OffsetBuffer::from_lengths(map.value_offsets()[1..].iter().map(|&end| {
        std::iter::from_fn(|| positions.next_if(|position| *position < end as usize)).count()
    }));
    let entries = map.entries().slice(range.start, range.len());
    let (field, nulls) = (map.entries_field().clone(), map.nulls().cloned());
    let entries = if has_runs_or_unions(field.data_type()) {
        RowPool::new(&field, &[&entries])?.take(&field, &kept.set_indices_u32().collect())?
    } else {
        filter(&entries, &BooleanArray::new(kept.clone(), None))?
    };
    let entries = entries.as_struct().clone();
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, map.ordered())?))
}

fn keys_as_struct(map: &MapArray, keys: &[MapKey]) -> Result<ArrayRef> {
    let (fields, nulls) = (key_fields(map.entries_field(), keys), map.nulls().cloned());
    let pool = match entry_fields(map.entries_field()) {
        Some((_, values)) if has_runs_or_unions(values.data_type()) => {
            Some(RowPool::new(values, &[map.values()])?)
        }
        _ => None,
    };
    let child = |(positions, field): (UInt32Array, &FieldRef)| match &pool {
        Some(pool) => pool.take(field, &positions),
        None => Ok(take(map.values(), &positions, None)?),
    };
    let children = first_entries(map, keys)?.into_iter().zip(&fields).map(child);
    let children = children.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields, children, nulls, map.len())?))
}
