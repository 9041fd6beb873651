//! Whether lists hold an item.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericListArray, GenericListViewArray, OffsetSizeTrait};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use dally_format::error::Result;

use super::matches;
use crate::filter::predicate::Predicate;
use crate::filter::views::mismatch;

pub(super) fn contains(array: &dyn Array, item: &Predicate) -> Result<BooleanBuffer> {
    let (items, ranges) = match array.data_type() {
        DataType::List(_) => of_list(array.as_list::<i32>()),
        DataType::LargeList(_) => of_list(array.as_list::<i64>()),
        DataType::ListView(_) => of_view(array.as_list_view::<i32>()),
        DataType::LargeListView(_) => of_view(array.as_list_view::<i64>()),
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            let ranges = (0..array.len()).map(|row| row * size..(row + 1) * size);
            (array.as_fixed_size_list().values(), ranges.collect())
        }
        _ => return Err(mismatch(array)),
    };
    // A slice of lists keeps all the items, and should not pay for them.
    let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
    let end = ranges.iter().map(|range| range.end).max().unwrap_or(0);
    let items = items.slice(start, end - start);
    let mut hits = matches(item, &items)?;
    if let Some(valid) = items.logical_nulls() {
        hits = &hits & valid.inner();
    }
    let hits: Vec<usize> = hits.set_indices().map(|position| start + position).collect();
    let (mut next, mut passed) = (0, 0);
    Ok(BooleanBuffer::collect_bool(ranges.len(), |row| {
        let range = &ranges[row];
        // Only list views can go back, or skip far.
        if range.start != passed {
            next = hits.partition_point(|hit| *hit < range.start);
        }
        let found = hits.get(next).is_some_and(|hit| *hit < range.end);
        next += hits[next..].iter().take_while(|hit| **hit < range.end).count();
        passed = range.end;
        found
    }))
}

fn of_list<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> (&ArrayRef, Vec<Range<usize>>) {
    let ranges =
        lists.value_offsets().windows(2).map(|ends| ends[0].as_usize()..ends[1].as_usize());
    (lists.values(), ranges.collect())
}

fn of_view<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>) -> (&ArrayRef, Vec<Range<usize>>) {
    let range = |(start, size): (&O, &O)| start.as_usize()..start.as_usize() + size.as_usize();
    (lists.values(), lists.value_offsets().iter().zip(lists.value_sizes()).map(range).collect())
}
