//! Unpacking eight values at a time: shuffle each one's bytes into a lane, shift, and mask.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::pack::{Lane, Run, WIDEST, unpack_portable};
use crate::bits::low_bits;

/// The widest value that fits a 32-bit lane at any bit offset.
pub(super) const NARROW: usize = 25;

/// Moves the values of one vector from two 16-byte loads into place.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Moves {
    shuffle: [u8; 32],
    shifts: [u8; 32],
}

/// The moves for lanes of `lane` bytes, where the first value starts at bit `start`.
const fn moves(width: usize, start: usize, lane: usize) -> Moves {
    let mut moves = Moves { shuffle: [0; 32], shifts: [0; 32] };
    let mut byte = 0;
    while byte < 32 {
        let (value, first_of_half) = (byte / lane, byte / 16 * (16 / lane));
        let bit = start + value * width - (start + first_of_half * width) / 8 * 8;
        moves.shuffle[byte] = (bit / 8 + byte % lane) as u8;
        moves.shifts[byte] = if byte % lane == 0 { (bit % 8) as u8 } else { 0 };
        byte += 1;
    }
    moves
}

const fn table<const WIDTHS: usize>(lane: usize) -> [[Moves; 8]; WIDTHS] {
    let mut table = [[moves(0, 0, lane); 8]; WIDTHS];
    let mut index = 0;
    while index < WIDTHS * 8 {
        table[index / 8][index % 8] = moves(index / 8, index % 8, lane);
        index += 1;
    }
    table
}

static EIGHT_LANES: [[Moves; 8]; NARROW + 1] = table(4);
static FOUR_LANES: [[Moves; 8]; WIDEST + 1] = table(8);

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub(super) fn unpack<T: Lane>(packed: &[u8], run: Run, out: &mut [T]) {
    let has_moves = (1..=WIDEST).contains(&run.width);
    let done = if has_moves { unpack_groups(packed, run, out, |_, values| values) } else { 0 };
    if done < run.count {
        unpack_portable(packed, run.after(done), &mut out[done..]);
    }
}

/// Unpacks as many groups of eight as there is room for, and says how many values that is. The
/// width is 1 to [`WIDEST`]. Up to [`NARROW`], `adjust` changes each group before the base is added.
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
#[inline]
pub(super) fn unpack_groups<T: Lane>(
    packed: &[u8],
    Run { width, base, first, count }: Run,
    out: &mut [T],
    mut adjust: impl FnMut(usize, __m256i) -> __m256i,
) -> usize {
    // Eight values take `width` bytes, and their loads reach at most 17 bytes further.
    let (bytes, bit) = (&packed[first * width / 8..], first * width % 8);
    let mut groups = count.div_ceil(8).min(out.len() / 8);
    if groups * width + 17 > bytes.len() {
        groups = bytes.len().saturating_sub(17) / width;
    }
    let load = |group: usize, low: usize, high: usize, moves: &Moves| {
        let at = |value: usize| group * width + (bit + value * width) / 8;
        debug_assert!(at(high) + 16 <= bytes.len());
        let from = |value: usize| bytes.as_ptr().wrapping_add(at(value)).cast();
        // SAFETY: `group < groups` and `value < 8`, so each load ends by `groups * width + 17`.
        let halves = unsafe { _mm256_loadu2_m128i(from(high), from(low)) };
        _mm256_shuffle_epi8(halves, cast(moves.shuffle))
    };
    let (base32, base64) = (_mm256_set1_epi32(base as i32), _mm256_set1_epi64x(base as i64));
    let stores = out[..groups * 8].as_chunks_mut::<8>().0.iter_mut().enumerate();
    if width <= NARROW {
        let (moves, mask) = (EIGHT_LANES[width][bit], _mm256_set1_epi32(low_bits(width) as i32));
        for (group, to) in stores {
            let shifted = _mm256_srlv_epi32(load(group, 0, 4, &moves), cast(moves.shifts));
            let values = adjust(group, _mm256_and_si256(shifted, mask));
            if size_of::<T>() == 4 {
                store(to, &[_mm256_add_epi32(values, base32)]);
            } else {
                let widen = |half| _mm256_add_epi64(_mm256_cvtepu32_epi64(half), base64);
                let high = _mm256_extracti128_si256::<1>(values);
                store(to, &[widen(_mm256_castsi256_si128(values)), widen(high)]);
            }
        }
    } else {
        let moves = [FOUR_LANES[width][bit], FOUR_LANES[width][(bit + 4 * width) % 8]];
        let mask = _mm256_set1_epi64x(low_bits(width) as i64);
        for (group, to) in stores {
            let four = |half: usize| {
                let loaded = load(group, 4 * half, 4 * half + 2, &moves[half]);
                let shifted = _mm256_srlv_epi64(loaded, cast(moves[half].shifts));
                _mm256_add_epi64(_mm256_and_si256(shifted, mask), base64)
            };
            if size_of::<T>() == 4 {
                let lows = _mm256_shuffle_ps::<0b10_00_10_00>(cast(four(0)), cast(four(1)));
                store(to, &[_mm256_permute4x64_epi64::<0b11_01_10_00>(cast(lows))]);
            } else {
                store(to, &[four(0), four(1)]);
            }
        }
    }
    groups * 8
}

#[inline(always)]
fn store<T: Lane>(to: &mut [T; 8], vectors: &[__m256i]) {
    to.copy_from_slice(bytemuck::cast_slice(vectors));
}
