//! Floats that are decimals in disguise, as integers divided by a power of ten.
//!
//! A block is a count of exceptions, the integers, and the exceptions' positions and bits.

use std::ops::Div;

use bytemuck::Pod;
use dally_memory::{Buf, Scratch};

use super::integers;
use super::recipe::Recipe;
use crate::cursor::{Cursor, Put};
use crate::error::Result;
use crate::kernels::pack::Lane;
use crate::kernels::wide;
use crate::pick::Pick;

/// Larger powers of ten are not exact in an `f32`.
const MAX_SINGLE_EXPONENT: usize = 10;
pub(super) const MAX_EXPONENT: usize = 18;

pub(super) trait Float: Pod + Div<Output = Self> {
    type Bits: Lane;
    const EXPONENTS: usize;
    /// Exact for the integers that [`Self::to_integer`] gives.
    fn from_integer(integer: Self::Bits) -> Self;
    fn to_integer(self, power: Self) -> i64;
    fn power(exponent: u8) -> Self;
    fn bits(self) -> i64;
}

/// Adding this to a double of magnitude below 2^51 leaves it, rounded, in the low bits.
const MAGIC: f64 = (3u64 << 51) as f64;

#[inline(always)]
fn round_within(value: f64, limit: f64) -> i64 {
    let value = if value.abs() < limit { value } else { 0.0 };
    (value + MAGIC).to_bits().wrapping_sub(MAGIC.to_bits()) as i64
}

impl Float for f32 {
    type Bits = u32;
    const EXPONENTS: usize = MAX_SINGLE_EXPONENT;

    #[inline(always)]
    fn from_integer(integer: u32) -> Self {
        integer as i32 as f32
    }

    #[inline(always)]
    fn to_integer(self, power: Self) -> i64 {
        round_within(f64::from(self) * f64::from(power), (1 << 24) as f64)
    }

    fn power(exponent: u8) -> Self {
        10u64.pow(exponent.into()) as f32
    }

    #[inline(always)]
    fn bits(self) -> i64 {
        self.to_bits().into()
    }
}

impl Float for f64 {
    type Bits = u64;
    const EXPONENTS: usize = MAX_EXPONENT;

    #[inline(always)]
    fn from_integer(integer: u64) -> Self {
        f64::from_bits(integer.wrapping_add(MAGIC.to_bits())) - MAGIC
    }

    #[inline(always)]
    fn to_integer(self, power: Self) -> i64 {
        round_within(self * power, (1u64 << 50) as f64)
    }

    fn power(exponent: u8) -> Self {
        10u64.pow(exponent.into()) as f64
    }

    #[inline(always)]
    fn bits(self) -> i64 {
        self.to_bits() as i64
    }
}

#[inline(always)]
fn is_exact<F: Float>(value: F, integer: i64, power: F) -> bool {
    (F::from_integer(F::Bits::wrap(integer as u64)) / power).bits() == value.bits()
}

/// The exponent that suits `sample` best, if any leaves few exceptions.
pub(super) fn choose_exponent<F: Float>(sample: &[F]) -> Option<u8> {
    let costs = (0..=F::EXPONENTS as u8).filter_map(|exponent| {
        let power = F::power(exponent);
        let is_miss = |value: &&F| !is_exact(**value, value.to_integer(power), power);
        let misses = sample.iter().filter(is_miss).count();
        let bits = misses * (8 * size_of::<F>() + 16) * 3 + sample.len() * 10 * exponent as usize;
        (misses <= sample.len() / 4).then_some((bits, exponent))
    });
    costs.min().map(|(_, exponent)| exponent)
}

/// Appends the integers of `values`, and returns the positions of the exceptions.
pub(super) fn scale<F: Float>(values: &[F], exponent: u8, integers: &mut Vec<i64>) -> Vec<i64> {
    let power = F::power(exponent);
    integers.clear();
    integers.resize(values.len(), 0);
    let all_exact = wide!(integers.iter_mut().zip(values).fold(true, |exact, (to, value)| {
        *to = value.to_integer(power);
        exact & is_exact(*value, *to, power)
    }));
    if all_exact {
        return Vec::new();
    }
    let fits = |position: &usize| is_exact(values[*position], integers[*position], power);
    let filler = (0..values.len()).find(fits).map_or(0, |position| integers[position]);
    let positions: Vec<i64> =
        (0..values.len()).filter(|at| !fits(at)).map(|at| at as i64).collect();
    positions.iter().for_each(|position| integers[*position as usize] = filler);
    positions
}

pub(super) fn encode<F: Float>(
    values: &[F],
    exponent: u8,
    recipe: &Recipe,
    integers: &mut Vec<i64>,
    out: &mut Vec<u8>,
) {
    let positions = scale(values, exponent, integers);
    let bits: Vec<i64> =
        positions.iter().map(|position| values[*position as usize].bits()).collect();
    out.varint(positions.len() as u64);
    recipe.encode(integers, out);
    Recipe::Packed.encode(&positions, out);
    Recipe::Packed.encode(&bits, out);
}

#[inline(always)]
pub(super) fn decode<F: Float>(
    from: &mut Cursor,
    count: usize,
    pick: Pick,
    exponent: u8,
    out: &mut Buf,
    scratch: &mut Scratch,
) -> Result<()> {
    let (exceptions, start) = (from.count(count)?, out.len() / size_of::<F>());
    integers::decode::<F::Bits>(from, count, pick, out, scratch)?;
    let values = &mut out.items_mut::<F::Bits>()[start..];
    if exponent == 0 {
        values.iter_mut().for_each(|value| *value = bytemuck::cast(F::from_integer(*value)));
    } else {
        let power = F::power(exponent);
        values.iter_mut().for_each(|at| *at = bytemuck::cast(F::from_integer(*at) / power));
    }
    if exceptions > 0 {
        let (positions, scratch) = scratch.split();
        let (bits, scratch) = scratch.split();
        for block in [&mut *positions, &mut *bits] {
            integers::decode::<F::Bits>(from, exceptions, Pick::all(exceptions), block, scratch)?;
        }
        integers::patch(positions.items(), bits.items(), pick, values);
    }
    Ok(())
}
