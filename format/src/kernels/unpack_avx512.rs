//! Unpacking 64 bytes of output at a time: one permutation moves each value's bytes into its lane.

use std::arch::x86_64::*;

use super::avx512::{load, store};
use super::pack::{Lane, Run, WIDEST};
use super::unpack_avx2::NARROW;
use crate::bits::low_bits;

/// Whether values of `width` bits fit lanes of `T` at any bit offset.
#[inline(always)]
pub(super) fn fits<T: Lane>(width: usize) -> bool {
    width <= if size_of::<T>() == 4 { NARROW } else { WIDEST }
}

#[target_feature(enable = "avx512vbmi,bmi2")]
pub(super) fn unpack<T: Lane>(packed: &[u8], run: Run, out: &mut [T]) {
    unpack_groups(packed, run, out, |_, values| values);
}

/// Unpacks a run whose width [`fits`]. `adjust` changes each vector before the base is added.
#[target_feature(enable = "avx512vbmi,bmi2")]
#[inline]
pub(super) fn unpack_groups<T: Lane>(
    packed: &[u8],
    Run { width, base, first, count }: Run,
    out: &mut [T],
    mut adjust: impl FnMut(usize, __m512i) -> __m512i,
) {
    let (lanes, is_narrow) = (64 / size_of::<T>(), size_of::<T>() == 4);
    let splat = |value: u64| match is_narrow {
        true => _mm512_set1_epi32(value as i32),
        false => _mm512_set1_epi64(value as i64),
    };
    // The bit at which each lane's value starts, and from that the bytes that the lane takes.
    let numbers: [T; 16] = std::array::from_fn(|lane| T::wrap(lane as u64));
    let starts = _mm512_mullo_epi16(load(&numbers), splat(width as u64));
    let starts = _mm512_add_epi16(starts, splat((first * width % 8) as u64));
    let lowest: [u8; 64] = std::array::from_fn(|byte| (byte - byte % size_of::<T>()) as u8);
    let bytes = _mm512_shuffle_epi8(_mm512_srli_epi16::<3>(starts), load(&lowest));
    let moves = _mm512_add_epi8(bytes, splat(0x0706_0504_0302_0100));
    let (shifts, mask) = (_mm512_and_si512(starts, splat(7)), splat(low_bits(width)));
    let mut next = |group: usize, bytes: __m512i| {
        let moved = _mm512_permutexvar_epi8(moves, bytes);
        let mut finish = |shifted| adjust(group, _mm512_and_si512(shifted, mask));
        match is_narrow {
            true => _mm512_add_epi32(finish(_mm512_srlv_epi32(moved, shifts)), splat(base)),
            false => _mm512_add_epi64(finish(_mm512_srlv_epi64(moved, shifts)), splat(base)),
        }
    };
    let (bytes, step) = (&packed[first * width / 8..], lanes * width / 8);
    assert!(count <= out.len());
    // Groups with room for a whole load and a whole store need neither a check nor a mask.
    let mut whole = count.div_ceil(lanes).min(out.len() / lanes);
    if whole * step + 64 > bytes.len() {
        whole = whole.min(bytes.len().saturating_sub(64) / step.max(1));
    }
    for (group, to) in out[..whole * lanes].chunks_exact_mut(lanes).enumerate() {
        // SAFETY: `group < whole`, so the load ends by `whole * step + 64`, which is within `bytes`.
        let loaded = unsafe { _mm512_loadu_si512(bytes.as_ptr().add(group * step).cast()) };
        store(to, next(group, loaded));
    }
    for group in whole..count.div_ceil(lanes) {
        store(&mut out[group * lanes..], next(group, load(&bytes[group * step..])));
    }
}
