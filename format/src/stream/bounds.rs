//! The least and greatest of a run of values.

use std::cmp::Ordering;
use std::ops::Range;

use bytemuck::Pod;

use crate::kernels::wide;
use crate::statistics::{BOUND_PREFIX, Order};
use crate::values::Values;

pub(super) type Bounds = (Vec<u8>, Vec<u8>);

/// The bounds of `rows`, which must not be empty, and how many of them are NaN.
pub(super) fn find(values: &Values, rows: Range<usize>, order: Order) -> Option<(Bounds, usize)> {
    let bounds = match (values, order) {
        (Values::Bool(bits), _) => {
            let set = bits.count_in(rows.clone());
            (vec![u8::from(set == rows.len())], vec![u8::from(set > 0)])
        }
        (Values::Fixed { width, data }, Order::Float) => {
            let data = &data.as_ref()[rows.start * width..rows.end * width];
            return Some(match width {
                2 => floats::<i16>(data, 0x7C00),
                4 => floats::<i32>(data, 0x7F80_0000),
                _ => floats::<i64>(data, 0x7FF0 << 48),
            });
        }
        (Values::Fixed { width: width @ ..=16, data }, Order::Signed | Order::Unsigned) => {
            let data = &data.as_ref()[rows.start * width..rows.end * width];
            match (width, order == Order::Signed) {
                (1, true) => integers::<i8>(data),
                (2, true) => integers::<i16>(data),
                (4, true) => integers::<i32>(data),
                (8, true) => integers::<i64>(data),
                (1, false) => integers::<u8>(data),
                (2, false) => integers::<u16>(data),
                (4, false) => integers::<u32>(data),
                (8, false) => integers::<u64>(data),
                _ => integers::<i128>(data),
            }
        }
        (Values::Fixed { .. } | Values::Bytes { .. }, _) => {
            let (mut min, mut max) = (values.item(rows.start), values.item(rows.start));
            let mut prefixes = (prefix(min), prefix(max));
            for item in rows.map(|row| values.item(row)) {
                // Most strings are settled by their first bytes.
                let own = if order == Order::Bytes { prefix(item) } else { prefixes.0 };
                let is_unsure = order != Order::Bytes;
                if own <= prefixes.0 && compare(item, min, order).is_lt() {
                    (min, prefixes.0) = (item, own);
                } else if (is_unsure || own >= prefixes.1) && compare(item, max, order).is_gt() {
                    (max, prefixes.1) = (item, own);
                }
            }
            let cut = |bound: &[u8]| bound[..bound.len().min(BOUND_PREFIX)].to_vec();
            (cut(min), cut(max))
        }
        _ => return None,
    };
    Some((bounds, 0))
}

/// A number that is no greater for a string that comes earlier.
#[inline(always)]
fn prefix(string: &[u8]) -> u64 {
    match string.first_chunk() {
        Some(eight) => u64::from_be_bytes(*eight),
        None => string.iter().rev().fold(0, |all, byte| all >> 8 | u64::from(*byte) << 56),
    }
}

fn integers<T: Pod + Ord>(data: &[u8]) -> Bounds {
    let values: &[T] = bytemuck::cast_slice(data);
    let (min, max) =
        wide!(values.iter().fold((values[0], values[0]), |(a, b), v| (a.min(*v), b.max(*v))));
    (bytemuck::bytes_of(&min).into(), bytemuck::bytes_of(&max).into())
}

/// Ranks floats by their bits, as integers of the same width, with one rank for every NaN.
fn floats<T: Pod + Into<i64>>(data: &[u8], infinity: i64) -> (Bounds, usize) {
    let (values, width): (&[T], _) = (bytemuck::cast_slice(data), size_of::<T>());
    let magnitude = i64::MAX >> (64 - 8 * width);
    let (min, max, nans) =
        wide!(values.iter().fold((i64::MAX, i64::MIN, 0), |(min, max, nans), v| {
            let bits: i64 = (*v).into();
            let is_nan = bits & magnitude > infinity;
            let number = if bits < 0 { -(bits & magnitude) } else { bits };
            let rank = if is_nan { magnitude } else { number };
            (min.min(rank), max.max(rank), nans + usize::from(is_nan))
        }));
    let bytes = |rank: i64| {
        let bits = if rank < 0 { -rank | !magnitude } else { rank };
        bits.to_le_bytes()[..width].to_vec()
    };
    ((bytes(min), bytes(max)), nans)
}

/// A value as a bound has it: a float's zero has no sign, and every NaN is the same.
pub fn canonical<'a>(value: &'a [u8], order: Order, spare: &'a mut [u8; 8]) -> &'a [u8] {
    let infinity = match (order, value.len()) {
        (Order::Float, 2) => 0x7C00,
        (Order::Float, 4) => 0x7F80_0000,
        (Order::Float, 8) => 0x7FF0 << 48,
        _ => return value,
    };
    let (width, magnitude) = (value.len(), u64::MAX >> (65 - 8 * value.len()));
    *spare = match value.iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte)) & magnitude {
        0 => [0; 8],
        bits if bits > infinity => magnitude.to_le_bytes(),
        _ => return value,
    };
    &spare[..width]
}

/// Compares two bounds of one type.
pub fn compare(left: &[u8], right: &[u8], order: Order) -> Ordering {
    let is_negative = |value: &[u8]| order != Order::Unsigned && value.last() >= Some(&0x80);
    if order == Order::Bytes {
        return left.cmp(right);
    }
    let by_bits = left.iter().rev().cmp(right.iter().rev());
    match (is_negative(left), is_negative(right)) {
        (true, false) => Ordering::Less,
        (false, true) => Ordering::Greater,
        (true, true) if order == Order::Float => by_bits.reverse(),
        _ => by_bits,
    }
}
