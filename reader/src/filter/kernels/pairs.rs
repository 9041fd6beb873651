//! One column against another.

use std::cmp::Ordering;

use arrow_array::Array;
use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::DataType;
use dally_format::error::Result;

use super::numbers::rank;
use super::pack::pack_pairs;
use crate::expr::node::Comparison;
use crate::filter::domain::{Domain, Kind};
use crate::filter::rows;
use crate::filter::views::{Encoded, Numbers, mismatch};

pub(in crate::filter) fn compare(
    left: &dyn Array,
    comparison: Comparison,
    right: &dyn Array,
) -> Result<BooleanBuffer> {
    let domain = |array: &dyn Array| Domain::of(array.data_type()).ok_or_else(|| mismatch(array));
    let (left_domain, right_domain) = (domain(left)?, domain(right)?);
    if left_domain.is_bytes() {
        return Ok(by_key(&rows::bytes(left)?, comparison, &rows::bytes(right)?, |value| value));
    }
    if left_domain.kind == right_domain.kind
        && let Some(result) = same_width(left, comparison, right)?
    {
        return Ok(result);
    }
    let factors = match (left_domain.kind, right_domain.kind) {
        (Kind::Float, _) | (_, Kind::Float) => {
            let left = as_floats(left, &left_domain, &right_domain)?;
            let right = as_floats(right, &right_domain, &left_domain)?;
            return Ok(by_key(&left, comparison, &right, rank));
        }
        (Kind::Instant { tick: a }, Kind::Instant { tick: b })
        | (Kind::Time { tick: a }, Kind::Time { tick: b })
        | (Kind::Span { tick: a }, Kind::Span { tick: b }) => {
            [a, b].map(|tick| Some(i256::from_i128(tick / a.min(b))))
        }
        (a, b) => [scale(b) - scale(a), scale(a) - scale(b)]
            .map(|digits| i256::from_i128(10).checked_pow(digits.max(0) as u32)),
    };
    let (left, right) = (rescaled(left, factors[0])?, rescaled(right, factors[1])?);
    Ok(by_key(&left, comparison, &right, |value| value))
}

fn same_width(
    left: &dyn Array,
    comparison: Comparison,
    right: &dyn Array,
) -> Result<Option<BooleanBuffer>> {
    let plain = |array: &dyn Array| match Encoded::of(array) {
        Some(encoded) if Encoded::of(encoded.values).is_some() => Ok(None),
        Some(encoded) => {
            let decoded = arrow_select::take::take(encoded.values, &encoded.indices(), None)?;
            Numbers::of(&decoded).map(Some)
        }
        None => Numbers::of(array).map(Some),
    };
    let (Some(left), Some(right)) = (plain(left)?, plain(right)?) else { return Ok(None) };
    macro_rules! alike {
        ($($integer:ident),*; $($float:ident),*) => {
            match (&left, &right) {
                $((Numbers::$integer(a), Numbers::$integer(b)) => by_key(a, comparison, b, |n| n),)*
                $((Numbers::$float(a), Numbers::$float(b)) => by_key(a, comparison, b, rank),)*
                _ => return Ok(None),
            }
        };
    }
    Ok(Some(alike!(I8, I16, I32, I64, I128, I256, U8, U16, U32, U64; F32, F64)))
}

fn by_key<T: Copy, K: Ord>(
    left: &[T],
    comparison: Comparison,
    right: &[T],
    key: impl Fn(T) -> K,
) -> BooleanBuffer {
    let less = |a, b| pack_pairs(a, b, |a, b| key(a) < key(b));
    // Every comparison holds for just one ordering, or for all but one.
    let [if_less, if_equal, if_greater] =
        [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| comparison.holds(order));
    let (odd_one, holds) = if if_less == if_greater {
        (pack_pairs(left, right, |a, b| key(a) == key(b)), if_equal)
    } else if if_less == if_equal {
        (less(right, left), if_greater)
    } else {
        (less(left, right), if_less)
    };
    if holds { odd_one } else { !&odd_one }
}

fn scale(kind: Kind) -> i32 {
    if let Kind::Exact { scale } = kind { scale } else { 0 }
}

/// An exact number rounds to the width of the float that it meets, but never to infinity.
fn as_floats(array: &dyn Array, own: &Domain, other: &Domain) -> Result<Vec<f64>> {
    let mut values = rows::floats(array, scale(own.kind))?;
    if own.kind != Kind::Float && other.data_type != DataType::Float64 {
        let in_range = values.iter_mut().filter(|value| value.abs() <= f32::MAX.into());
        in_range.for_each(|value| *value = (*value as f32).into());
    }
    Ok(values)
}

/// Only one side grows, so a product that overflows is beyond all of the other side.
fn rescaled(array: &dyn Array, factor: Option<i256>) -> Result<Vec<i256>> {
    let mut values = rows::integers(array)?;
    if factor != Some(i256::ONE) {
        for value in &mut values {
            let product = factor.and_then(|factor| value.checked_mul(factor));
            *value = product.unwrap_or_else(|| value.signum() * i256::MAX);
        }
    }
    Ok(values)
}
