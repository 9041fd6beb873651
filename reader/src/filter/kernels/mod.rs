//! Loops that test every row of an array. Null rows get any result, for the caller to mask.

mod lists;
mod numbers;
mod pack;
mod pairs;
mod strings;

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use arrow_select::take::take;
use dally_format::error::Result;

use self::pack::pack;
pub(super) use self::pairs::compare;
use super::predicate::Predicate;
use super::views::{Encoded, mismatch};

/// Which rows are in the predicate's set.
pub(super) fn matches(predicate: &Predicate, array: &dyn Array) -> Result<BooleanBuffer> {
    if array.is_empty() || matches!(predicate, Predicate::Everything) {
        return Ok(BooleanBuffer::new_set(array.len()));
    }
    // It can fail, so it must not see the values of a dictionary that no row uses.
    if let Predicate::Numerals(numerals) = predicate {
        return numerals.matches(array);
    }
    if let Some(encoded) = Encoded::of(array) {
        return matches_encoded(predicate, &encoded);
    }
    match predicate {
        Predicate::Range(low, high) => numbers::range(array, *low, *high),
        Predicate::OneOf(members) => numbers::one_of(array, members),
        Predicate::ByteRange(low, end) => strings::range(array, low, end.as_deref()),
        Predicate::OneOfBytes(members) => strings::one_of(array, members),
        Predicate::Like(pattern) => strings::like(array, pattern),
        Predicate::Contains(item) => lists::contains(array, item),
        Predicate::Everything | Predicate::Numerals(_) | Predicate::Pair(_) => Err(mismatch(array)),
    }
}

fn matches_encoded(predicate: &Predicate, encoded: &Encoded) -> Result<BooleanBuffer> {
    let Encoded { values, codes, .. } = encoded;
    // A few surviving rows should not pay for a whole stripe's dictionary.
    if values.len() / 4 > codes.len()
        && !values.data_type().is_nested()
        && values.nulls().is_none()
        && Encoded::of(values).is_none()
        && let Ok(used) = take(values, &encoded.indices(), None)
    {
        return matches(predicate, &used);
    }
    let inside = matches(predicate, values)?;
    let (count, first) = (inside.count_set_bits() as u32, inside.set_indices().next());
    let Some(first) = first else { return Ok(BooleanBuffer::new_unset(codes.len())) };
    // Adjacent codes, as one value or a range of a sorted dictionary gives, need no table.
    if inside.slice(first, count as usize).count_set_bits() == count as usize {
        return Ok(pack(codes, |code| code.wrapping_sub(first as u32) < count));
    }
    let table: Vec<bool> = inside.iter().collect();
    let last = table.len() - 1;
    Ok(pack(codes, |code| table[last.min(code as usize)]))
}
