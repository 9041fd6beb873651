//! Adding high bits to the values that are flagged as having them.

use std::ops::Range;

use super::pack::{Lane, WIDEST, extract_at};
use crate::bits::{low_bits, ones_of};

/// A bitmap, followed by bytes of no meaning.
#[derive(Clone, Copy)]
pub(crate) struct Flags<'a>(pub &'a [u8]);

impl Flags<'_> {
    /// The [`WIDEST`] flags from `place` on.
    #[inline(always)]
    pub fn at(self, place: usize) -> u64 {
        extract_at(self.0, WIDEST, place)
    }

    /// The flags of `places`, [`WIDEST`] to a word.
    #[inline(always)]
    fn words(self, places: Range<usize>) -> impl Iterator<Item = u64> {
        let end = places.end;
        places.step_by(WIDEST).map(move |place| self.at(place) & low_bits(end - place))
    }

    /// How many of `places` are flagged.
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

/// Adds each of `highs`, moved up by `shift` bits, to the next of `values` that is flagged among
/// `places`. Both slices need eight items to spare.
#[inline(always)]
pub(crate) fn add_highs<T: Lane>(
    flags: Flags,
    places: Range<usize>,
    highs: &[u32],
    shift: usize,
    values: &mut [T],
) {
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        // SAFETY: the features were detected.
        return unsafe { avx2::add_highs(flags, places, highs, shift, values) };
    }
    portable(flags, places, highs, shift, values);
}

pub(super) fn portable<T: Lane>(
    flags: Flags,
    places: Range<usize>,
    highs: &[u32],
    shift: usize,
    values: &mut [T],
) {
    let mut highs = highs.iter();
    for (values, word) in values.chunks_mut(WIDEST).zip(flags.words(places)) {
        for (place, high) in ones_of(word).zip(&mut highs) {
            values[place] = T::wrap(values[place].widen().wrapping_add(u64::from(*high) << shift));
        }
    }
}

/// Eight values at a time, with no branch on the data: one permutation spreads their high bits.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::ops::Range;

    use bytemuck::{cast, cast_slice_mut};

    use super::{Flags, Lane, WIDEST};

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
    pub fn add_highs<T: Lane>(
        flags: Flags,
        places: Range<usize>,
        mut highs: &[u32],
        shift: usize,
        values: &mut [T],
    ) {
        let (shift32, shift64) =
            (_mm256_set1_epi32(shift as i32), _mm256_set1_epi64x(shift as i64));
        let eights = &mut values.as_chunks_mut::<8>().0[..places.len().div_ceil(8)];
        for (eights, mut word) in eights.chunks_mut(WIDEST / 8).zip(flags.words(places)) {
            for eight in eights {
                let moves =
                    _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(cast(MOVES[word as usize % 256])));
                let next: [u32; 8] = *highs.first_chunk().expect("spare");
                let spread = _mm256_permutevar8x32_epi32(cast(next), moves);
                let spread = _mm256_and_si256(spread, _mm256_srai_epi32::<31>(moves));
                if size_of::<T>() == 4 {
                    let to: &mut [[u32; 8]] = cast_slice_mut(eight);
                    to[0] = cast(_mm256_add_epi32(cast(to[0]), _mm256_sllv_epi32(spread, shift32)));
                } else {
                    let halves: [__m128i; 2] = cast(spread);
                    for (to, half) in cast_slice_mut::<T, [u64; 4]>(eight).iter_mut().zip(halves) {
                        let high = _mm256_sllv_epi64(_mm256_cvtepu32_epi64(half), shift64);
                        *to = cast(_mm256_add_epi64(cast(*to), high));
                    }
                }
                highs = &highs[(word % 256).count_ones() as usize..];
                word >>= 8;
            }
        }
    }
}
