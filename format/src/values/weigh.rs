//! Estimating sizes without copying or decoding.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::RunEndIndexType;
use arrow_array::{Array, GenericListViewArray, OffsetSizeTrait, RunArray, downcast_run_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, UnionMode};

/// About how many bytes `rows` of `array` take once lowered.
pub fn weigh(array: &dyn Array, rows: Range<usize>) -> usize {
    use DataType::*;
    let count = rows.len();
    let views = |views: &[u128]| views[rows.clone()].iter().map(|v| *v as u32 as usize + 4).sum();
    let lists = |items: &dyn Array, span: Range<usize>| {
        4 * count + weigh(items, span.clone()).max(span.len())
    };
    match array.data_type() {
        Utf8 => 4 * count + span(array.as_string::<i32>().offsets(), rows).len(),
        LargeUtf8 => 4 * count + span(array.as_string::<i64>().offsets(), rows).len(),
        Binary => 4 * count + span(array.as_binary::<i32>().offsets(), rows).len(),
        LargeBinary => 4 * count + span(array.as_binary::<i64>().offsets(), rows).len(),
        Utf8View => views(array.as_string_view().views()),
        BinaryView => views(array.as_binary_view().views()),
        List(_) => {
            lists(array.as_list::<i32>().values(), span(array.as_list::<i32>().offsets(), rows))
        }
        LargeList(_) => {
            lists(array.as_list::<i64>().values(), span(array.as_list::<i64>().offsets(), rows))
        }
        Map(..) => lists(array.as_map().entries(), span(array.as_map().offsets(), rows)),
        ListView(_) => list_views(array.as_list_view::<i32>(), rows),
        LargeListView(_) => list_views(array.as_list_view::<i64>(), rows),
        FixedSizeList(_, size) => {
            let size = *size as usize;
            lists(array.as_fixed_size_list().values(), rows.start * size..rows.end * size)
        }
        Struct(_) => array.as_struct().columns().iter().map(|c| weigh(c, rows.clone())).sum(),
        Union(..) => {
            let union = array.as_union();
            let one = |row| (union.child(union.type_id(row)), union.value_offset(row));
            rows.map(one).map(|(child, at)| 1 + weigh(child, at..at + 1)).sum()
        }
        Dictionary(..) => {
            let entries = array.as_any_dictionary().values();
            8 * count + weigh(entries, 0..entries.len().min(count))
        }
        RunEndEncoded(..) => downcast_run_array!(array => runs(array, rows), _ => count),
        other => (count * slot_bits(other)).div_ceil(8),
    }
}

fn span<O: ArrowNativeType>(offsets: &[O], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

/// Each row gets its own copy of its run's value.
fn runs<E: RunEndIndexType>(array: &RunArray<E>, rows: Range<usize>) -> usize {
    let (ends, mut row, mut weight) = (array.run_ends(), rows.start, 0usize);
    let first = if rows.is_empty() { ends.values().len() } else { array.get_physical_index(row) };
    for (run, end) in ends.values().iter().enumerate().skip(first) {
        let end = (end.as_usize() - ends.offset()).min(rows.end);
        weight =
            weight.saturating_add((end - row).saturating_mul(weigh(array.values(), run..run + 1)));
        row = end;
        if row == rows.end {
            break;
        }
    }
    weight
}

fn list_views<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>, rows: Range<usize>) -> usize {
    let one = |row| {
        let (start, size) = (lists.value_offset(row).as_usize(), lists.value_size(row).as_usize());
        4 + weigh(lists.values(), start..start + size).max(size)
    };
    rows.filter(|row| lists.is_valid(*row)).map(one).sum()
}

/// The bits that one row takes in an Arrow array even when it is null.
pub fn slot_bits(data_type: &DataType) -> usize {
    use DataType::*;
    match data_type {
        Boolean => 1,
        Utf8 | Binary | List(_) | Map(..) => 32,
        LargeUtf8 | LargeBinary | LargeList(_) | ListView(_) => 64,
        Utf8View | BinaryView | LargeListView(_) => 128,
        FixedSizeBinary(width) => 8 * *width as usize,
        FixedSizeList(item, size) => slot_bits(item.data_type()).saturating_mul(*size as usize),
        Struct(fields) => {
            fields.iter().fold(0, |sum, field| sum.saturating_add(slot_bits(field.data_type())))
        }
        Union(_, UnionMode::Dense) => 40,
        Union(fields, UnionMode::Sparse) => {
            fields.iter().fold(8, |sum, field| sum.saturating_add(slot_bits(field.1.data_type())))
        }
        Dictionary(keys, _) => slot_bits(keys),
        other => 8 * other.primitive_width().unwrap_or(0),
    }
}
