//! Unpacking values that all have low bits, and of which the flagged ones have high bits too.

use std::ops::Range;

use super::pack::{self, Lane, Run, WIDEST, extract_at};
use crate::bits::{low_bits, ones_of};

/// A bitmap, followed by bytes of no meaning.
#[derive(Clone, Copy)]
pub(crate) struct Flags<'a>(pub &'a [u8]);

impl Flags<'_> {
    /// The [`WIDEST`] flags from `position` on.
    #[inline(always)]
    pub fn at(self, position: usize) -> u64 {
        extract_at(self.0, WIDEST, position)
    }

    /// How many of `positions` are flagged.
    #[inline(always)]
    pub fn count(self, Range { mut start, end }: Range<usize>) -> usize {
        let mut count = 0;
        while end - start > WIDEST {
            count += self.at(start).count_ones();
            start += WIDEST;
        }
        (count + (self.at(start) & low_bits(end - start)).count_ones()) as usize
    }
}

/// The high bits of a run.
#[derive(Clone, Copy)]
pub(crate) struct Highs<'a> {
    /// Of the whole block.
    pub flags: Flags<'a>,
    /// One for each flagged value of the run, and sixteen to spare.
    pub parts: &'a [u32],
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only SIMD needs it"))]
    pub width: usize,
}

/// As [`pack::unpack`] for the low bits, with the high ones above them.
#[inline(always)]
pub(crate) fn unpack<T: Lane>(lows: &[u8], run: Run, highs: Highs, out: &mut [T]) {
    #[cfg(target_arch = "x86_64")]
    if super::has_avx512() && avx512::suits::<T>(run, highs) {
        // SAFETY: the features were detected.
        return unsafe { avx512::unpack(lows, run, highs, out) };
    }
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        // SAFETY: the features were detected.
        return unsafe { avx2::unpack(lows, run, highs, out) };
    }
    in_two_passes(lows, run, highs, out);
}

pub(super) fn in_two_passes<T: Lane>(lows: &[u8], run: Run, highs: Highs, out: &mut [T]) {
    pack::unpack(lows, run, out);
    let (mut parts, starts) = (highs.parts.iter(), (run.first..).step_by(WIDEST));
    for (values, start) in out[..run.count].chunks_mut(WIDEST).zip(starts) {
        let flags = highs.flags.at(start) & low_bits(values.len());
        for (position, part) in ones_of(flags).zip(&mut parts) {
            let high = u64::from(*part) << run.width;
            values[position] = T::wrap(values[position].widen().wrapping_add(high));
        }
    }
}

/// Eight values at a time, with no branch on the data: one permutation spreads their high bits.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::super::unpack_avx2::{NARROW, unpack_groups};
    use super::{Highs, Lane, Run, in_two_passes};

    /// For each byte of flags: lane `i` counts the flags before `i`, and is negative if `i` is set.
    static MOVES: [[i8; 8]; 256] = {
        let (mut table, mut index) = ([[0; 8]; 256], 0);
        while index < 256 * 8 {
            let (byte, bit) = (index / 8, index % 8);
            let before = (byte & ((1usize << bit) - 1)).count_ones() as i8;
            table[byte][bit] = if byte >> bit & 1 == 1 { before | i8::MIN } else { before };
            index += 1;
        }
        table
    };

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub fn unpack<T: Lane>(lows: &[u8], run: Run, highs: Highs, out: &mut [T]) {
        let flags = &highs.flags.0[run.first / 8..];
        let fits_lanes = (1..=NARROW).contains(&run.width) && run.width + highs.width <= 32;
        if !fits_lanes || flags.len() <= run.count.div_ceil(8) {
            return in_two_passes(lows, run, highs, out);
        }
        let (shift, mut used) = (_mm256_set1_epi32(run.width as i32), 0);
        let done = unpack_groups(lows, run, out, |group, low| {
            let pair: [u8; 2] = flags[group..group + 2].try_into().expect("two bytes");
            let byte = (u16::from_le_bytes(pair) >> (run.first % 8)) as u8;
            let moves = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(cast(MOVES[usize::from(byte)])));
            let next: [u32; 8] = highs.parts[used..used + 8].try_into().expect("eight parts");
            let spread = _mm256_permutevar8x32_epi32(cast(next), moves);
            let high = _mm256_and_si256(spread, _mm256_srai_epi32::<31>(moves));
            used += byte.count_ones() as usize;
            _mm256_or_si256(low, _mm256_sllv_epi32(high, shift))
        });
        if done < run.count {
            let highs = Highs { parts: &highs.parts[used..], ..highs };
            in_two_passes(lows, run.after(done), highs, &mut out[done..]);
        }
    }
}

/// A vector at a time: one expansion moves the high bits to the flagged lanes.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use super::super::avx512::load;
    use super::super::unpack_avx512::{fits, unpack_groups};
    use super::{Highs, Lane, Run};

    /// Whether the low bits fit the lanes, and four bytes of flags can be read at any value.
    #[inline(always)]
    pub fn suits<T: Lane>(run: Run, highs: Highs) -> bool {
        fits::<T>(run.width) && (run.first + run.count) / 8 + 4 <= highs.flags.0.len()
    }

    #[target_feature(enable = "avx512vbmi,bmi2,popcnt")]
    pub fn unpack<T: Lane>(lows: &[u8], run: Run, highs: Highs, out: &mut [T]) {
        let (flags, mut used) = (&highs.flags.0[run.first / 8..], 0);
        unpack_groups(lows, run, out, |group, low| {
            let at = group * 8 / size_of::<T>();
            let four: [u8; 4] = flags[at..at + 4].try_into().expect("four bytes");
            let bits = u32::from_le_bytes(four) >> (run.first % 8);
            let next = load(&highs.parts[used..used + 16]);
            let high = if size_of::<T>() == 4 {
                used += (bits as u16).count_ones() as usize;
                let spread = _mm512_maskz_expand_epi32(bits as u16, next);
                _mm512_sllv_epi32(spread, _mm512_set1_epi32(run.width as i32))
            } else {
                used += (bits as u8).count_ones() as usize;
                let next = _mm512_cvtepu32_epi64(_mm512_castsi512_si256(next));
                let spread = _mm512_maskz_expand_epi64(bits as u8, next);
                _mm512_sllv_epi64(spread, _mm512_set1_epi64(run.width as i64))
            };
            _mm512_or_si512(low, high)
        });
    }
}
