//! Ranges and sets of fixed-width values.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::{BooleanBuffer, i256};
use dally_format::error::Result;

use super::pack::pack;
use crate::filter::domain::{NAN_RANK, float_at, float_rank};
use crate::filter::predicate::Members;
use crate::filter::views::{Integer, Numbers, with_numbers};

/// Up to this many vectorised passes cost less than one that hashes.
const FEW: usize = 6;

pub(super) fn range(array: &dyn Array, low: i256, high: i256) -> Result<BooleanBuffer> {
    if let Some(flags) = array.as_boolean_opt().map(|array| array.values()) {
        return Ok(match (low.is_positive(), high.is_positive()) {
            (true, _) => flags.clone(),
            (false, false) => !flags,
            (false, true) => BooleanBuffer::new_set(flags.len()),
        });
    }
    Ok(within(&Numbers::of(array)?, low, high))
}

fn within(numbers: &Numbers, low: i256, high: i256) -> BooleanBuffer {
    with_numbers!(numbers, values =>
        integers_within(values, Integer::narrow(low), Integer::narrow(high)),
        floats_within(values, i64::narrow(low), i64::narrow(high))
    )
}

fn integers_within<T: Integer>(values: &[T], low: T, high: T) -> BooleanBuffer {
    if low == high {
        return pack(values, |value| value == low);
    }
    pack(values, |value| (low <= value) & (value <= high))
}

trait Float: Copy + PartialOrd + Into<f64> {
    fn at_least(bound: f64) -> Self;
    fn at_most(bound: f64) -> Self;
}

impl Float for f64 {
    fn at_least(bound: f64) -> Self {
        bound
    }

    fn at_most(bound: f64) -> Self {
        bound
    }
}

impl Float for f32 {
    fn at_least(bound: f64) -> Self {
        let nearest = bound as f32;
        if f64::from(nearest) < bound { nearest.next_up() } else { nearest }
    }

    fn at_most(bound: f64) -> Self {
        -Self::at_least(-bound)
    }
}

/// The processor's comparisons already take -0 for 0; only NaN needs care.
fn floats_within<T: Float>(values: &[T], low_rank: i64, high_rank: i64) -> BooleanBuffer {
    let (low, high) = (T::at_least(float_at(low_rank)), T::at_most(float_at(high_rank)));
    if low_rank == NAN_RANK {
        pack(values, |value| value.into().is_nan())
    } else if high_rank == NAN_RANK {
        !&pack(values, |value| value < low)
    } else {
        pack(values, |value| (low <= value) & (value <= high))
    }
}

pub(super) fn one_of(array: &dyn Array, members: &Members<i256, u64>) -> Result<BooleanBuffer> {
    let sorted = &members.sorted;
    let (first, last) = (sorted[0], sorted[sorted.len() - 1]);
    if last.checked_sub(first) == Some((sorted.len() as i64 - 1).into()) {
        return range(array, first, last);
    }
    let numbers = Numbers::of(array)?;
    if sorted.len() <= FEW {
        let equal = |member: &i256| within(&numbers, *member, *member);
        return Ok(sorted[1..].iter().fold(equal(&first), |found, member| &found | &equal(member)));
    }
    let low_bits = |number: i256| number.as_i128() as u64;
    let hashed = members.hashed.get_or_init(|| sorted.iter().copied().map(low_bits).collect());
    Ok(with_numbers!(&numbers, values =>
        pack(values, |value| {
            // The low bits tell narrow values apart; for wide ones a hit is only likely.
            hashed.contains(&low_bits(value.widen()))
                && (size_of_val(&value) <= 8 || sorted.binary_search(&value.widen()).is_ok())
        }),
        pack(values, |value| hashed.contains(&(rank(value) as u64)))
    ))
}

pub(super) fn rank(value: impl Into<f64>) -> i64 {
    float_rank(value.into())
}
