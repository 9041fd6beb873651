//! Ranges, sets and patterns of strings and binary values.

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{Array, GenericByteArray, GenericByteViewArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer};
use arrow_schema::DataType;
use dally_format::error::Result;

use super::pack::{pack, pack_pairs};
use crate::filter::like::Pattern;
use crate::filter::predicate::Members;
use crate::filter::views::mismatch;

/// Up to this many passes that look at one word of each value cost less than one that hashes.
const FEW: usize = 3;

/// The longest value that is stored inside its view.
const INLINE: usize = 12;

pub(super) fn range(array: &dyn Array, low: &[u8], end: Option<&[u8]>) -> Result<BooleanBuffer> {
    // Most values differ from a bound in the first byte, which saves a call to `memcmp`.
    let below = |value: &[u8], bound: &[u8]| match (value.first(), bound.first()) {
        (a, b) if a != b => a < b,
        _ => value < bound,
    };
    each(array, |value| !below(value, low) && end.is_none_or(|end| below(value, end)))
}

pub(super) fn one_of(
    array: &dyn Array,
    members: &Members<Vec<u8>, Vec<u8>>,
) -> Result<BooleanBuffer> {
    if let (Some((first, rest)), ..=FEW) = (members.sorted.split_first(), members.sorted.len()) {
        let or_equal = |found, member: &Vec<u8>| Ok(&found | &starts(array, member, true)?);
        return rest.iter().try_fold(starts(array, first, true)?, or_equal);
    }
    let hashed = members.hashed.get_or_init(|| members.sorted.iter().cloned().collect());
    each(array, |value| hashed.contains(value))
}

pub(super) fn like(array: &dyn Array, pattern: &Pattern) -> Result<BooleanBuffer> {
    if pattern.is_prefix() {
        return starts(array, pattern.prefix(), false);
    }
    let mut scratch = Vec::new();
    each(array, |value| pattern.matches(value, &mut scratch))
}

fn each(array: &dyn Array, mut test: impl FnMut(&[u8]) -> bool) -> Result<BooleanBuffer> {
    macro_rules! over {
        ($values:expr) => {{
            let values = $values;
            BooleanBuffer::collect_bool(values.len(), |row| test(values.value(row).as_ref()))
        }};
    }
    Ok(match array.data_type() {
        DataType::Utf8 => over!(array.as_string::<i32>()),
        DataType::LargeUtf8 => over!(array.as_string::<i64>()),
        DataType::Utf8View => over!(array.as_string_view()),
        DataType::Binary => over!(array.as_binary::<i32>()),
        DataType::LargeBinary => over!(array.as_binary::<i64>()),
        DataType::BinaryView => over!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => over!(array.as_fixed_size_binary()),
        _ => return Err(mismatch(array)),
    })
}

/// Which values start with `needle`, and if `whole`, also end there.
fn starts(array: &dyn Array, needle: &[u8], whole: bool) -> Result<BooleanBuffer> {
    Ok(match array.data_type() {
        DataType::Utf8 => offsets_start(array.as_string::<i32>(), needle, whole),
        DataType::LargeUtf8 => offsets_start(array.as_string::<i64>(), needle, whole),
        DataType::Binary => offsets_start(array.as_binary::<i32>(), needle, whole),
        DataType::LargeBinary => offsets_start(array.as_binary::<i64>(), needle, whole),
        DataType::Utf8View if whole => views_equal(array.as_string_view(), needle),
        DataType::BinaryView if whole => views_equal(array.as_binary_view(), needle),
        _ if whole => each(array, |value| value == needle)?,
        _ => each(array, |value| value.starts_with(needle))?,
    })
}

/// Checks the length and the first and last words without branching on the data.
fn offsets_start<T: ByteArrayType>(
    array: &GenericByteArray<T>,
    needle: &[u8],
    whole: bool,
) -> BooleanBuffer {
    let (offsets, data) = (array.value_offsets(), array.value_data());
    let (starts, ends) = (&offsets[..array.len()], &offsets[1..]);
    let slack = if whole { 0 } else { usize::MAX / 2 };
    let fits = |start: usize, end: usize| (end - start).wrapping_sub(needle.len()) <= slack;
    let (head, mask) = (word_at(needle, 0), word_at(&[0xFF; 8][..needle.len().min(8)], 0));
    if needle.len() <= 8 {
        return pack_pairs(starts, ends, |start, end| {
            let start = start.as_usize();
            fits(start, end.as_usize()) & (word_at(data, start) & mask == head)
        });
    }
    let last = needle.len() - 8;
    let tail = word_at(needle, last);
    pack_pairs(starts, ends, |start, end| {
        let start = start.as_usize();
        let ends_match = (word_at(data, start) == head) & (word_at(data, start + last) == tail);
        (fits(start, end.as_usize()) & ends_match)
            && (last <= 8 || data[start..].starts_with(needle))
    })
}

/// Eight bytes from `start`, with zeros for those past the end.
#[inline(always)]
fn word_at(data: &[u8], start: usize) -> u64 {
    #[cold]
    fn padded(data: &[u8], start: usize) -> u64 {
        data.iter().skip(start).rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }
    match data.get(start..start + 8).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => padded(data, start),
    }
}

fn views_equal<T: ByteViewType>(array: &GenericByteViewArray<T>, needle: &[u8]) -> BooleanBuffer {
    let mut view = [0; 16];
    view[..4].copy_from_slice(&u32::try_from(needle.len()).unwrap_or(u32::MAX).to_le_bytes());
    view[4..].iter_mut().zip(needle).for_each(|(to, from)| *to = *from);
    let (wanted, views) = (u128::from_le_bytes(view), array.views());
    if needle.len() <= INLINE {
        return pack(views, |view| view == wanted);
    }
    // A long value's view starts with its length and its first four bytes.
    BooleanBuffer::collect_bool(views.len(), |row| {
        views[row] as u64 == wanted as u64 && AsRef::<[u8]>::as_ref(array.value(row)) == needle
    })
}
