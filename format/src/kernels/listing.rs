//! Listing the keys that rows have, and where each one's value is.

use crate::bits::ones_of;

/// Slots that the outputs need beyond the entries.
pub(crate) const SPARE: usize = 72;

/// What is known of the keys, in groups of 64. Past the last key the content does not matter.
pub(crate) struct Keys<'a> {
    /// What to list for each key.
    pub labels: &'a [[u32; 64]],
    /// Where each key's next value is.
    pub next: &'a mut [[u32; 64]],
    /// How many keys.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only SIMD needs it"))]
    pub count: usize,
}

/// Entries so far.
pub(crate) struct Listed<'a> {
    pub labels: &'a mut [u32],
    pub positions: &'a mut [u32],
    pub len: usize,
}

/// Lists those of 64 rows that are `wanted`, and moves past the values of all of them. `rows` has
/// a bitmap for each group of keys and each row. `end_row` is told the count after each wanted one.
#[inline(always)]
pub(crate) fn list(
    rows: &[[u64; 64]],
    wanted: u64,
    keys: &mut Keys,
    out: &mut Listed,
    end_row: impl FnMut(usize),
) {
    // The AVX2 kernel keeps up to eight keys in registers.
    #[cfg(target_arch = "x86_64")]
    if super::has_avx512() && keys.count > 8 {
        // SAFETY: the features were detected.
        return unsafe { avx512(rows, wanted, keys, out, end_row) };
    }
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        // SAFETY: the features were detected.
        return unsafe { avx2::list(rows, wanted, keys, out, end_row) };
    }
    portable(rows, wanted, keys, out, end_row);
}

pub(super) fn portable(
    rows: &[[u64; 64]],
    wanted: u64,
    keys: &mut Keys,
    out: &mut Listed,
    mut end_row: impl FnMut(usize),
) {
    for row in 0..64 {
        let is_wanted = wanted >> row & 1 == 1;
        for ((rows, labels), next) in rows.iter().zip(keys.labels).zip(&mut *keys.next) {
            for key in ones_of(rows[row]) {
                (out.labels[out.len], out.positions[out.len]) = (labels[key], next[key]);
                out.len += usize::from(is_wanted);
                next[key] += 1;
            }
        }
        if is_wanted {
            end_row(out.len);
        }
    }
}

/// Eight keys at a time, with no branch on the data: one permutation moves those present forward.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Keys, Listed, SPARE};

    /// For each byte of a bitmap: lane `i` has the position of set bit number `i`, and its own sign
    /// says whether bit `i` is set.
    static MOVES: [[i32; 8]; 256] = {
        let (mut table, mut index, mut found) = ([[0; 8]; 256], 0, 0);
        while index < 256 * 8 {
            let (byte, bit) = (index / 8, index % 8);
            found = if bit == 0 { 0 } else { found };
            if byte >> bit & 1 == 1 {
                table[byte][found] |= bit as i32;
                table[byte][bit] |= i32::MIN;
                found += 1;
            }
            index += 1;
        }
        table
    };

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub fn list(
        rows: &[[u64; 64]],
        wanted: u64,
        keys: &mut Keys,
        out: &mut Listed,
        mut end_row: impl FnMut(usize),
    ) {
        let eighths = |group: usize| (keys.count - 64 * group).div_ceil(8).min(8);
        let advance = |next: &mut [u32; 8], moves: __m256i| {
            *next = cast(_mm256_sub_epi32(cast(*next), _mm256_srai_epi32::<31>(moves)));
        };
        let moved = |lanes: [u32; 8], moves: __m256i| -> [u32; 8] {
            cast(_mm256_permutevar8x32_epi32(cast(lanes), moves))
        };
        let mut len = out.len;
        if let ([rows], ..=8) = (rows, keys.count) {
            // So few keys stay in registers.
            let (labels, held) =
                (keys.labels[0].as_chunks::<8>().0[0], &mut keys.next[0].as_chunks_mut().0[0]);
            let mut next = *held;
            for (row, bits) in rows.iter().enumerate() {
                let moves = cast(MOVES[*bits as usize % 256]);
                if wanted >> row & 1 == 1 {
                    out.labels[len..len + 8].copy_from_slice(&moved(labels, moves));
                    out.positions[len..len + 8].copy_from_slice(&moved(next, moves));
                    len += (bits % 256).count_ones() as usize;
                    end_row(len);
                }
                advance(&mut next, moves);
            }
            (*held, out.len) = (next, len);
            return;
        }
        for row in 0..64 {
            let groups = rows.iter().zip(keys.labels).zip(&mut *keys.next).enumerate();
            if wanted >> row & 1 == 0 {
                for (group, ((rows, _), next)) in groups {
                    let bytes = rows[row].to_le_bytes().into_iter().take(eighths(group));
                    for (byte, next) in bytes.zip(next.as_chunks_mut().0) {
                        advance(next, cast(MOVES[usize::from(byte)]));
                    }
                }
                continue;
            }
            for (group, ((rows, labels), next)) in groups {
                let to_labels: &mut [u32; SPARE] =
                    out.labels[len..].first_chunk_mut().expect("spare");
                let to_positions: &mut [u32; SPARE] =
                    out.positions[len..].first_chunk_mut().expect("spare");
                let (labels, next) = (labels.as_chunks::<8>().0, next.as_chunks_mut::<8>().0);
                let (mut bits, mut used) = (rows[row], 0);
                for eighth in 0..eighths(group) {
                    let (moves, at) = (cast(MOVES[bits as usize % 256]), used % 64);
                    to_labels[at..at + 8].copy_from_slice(&moved(labels[eighth], moves));
                    to_positions[at..at + 8].copy_from_slice(&moved(next[eighth], moves));
                    advance(&mut next[eighth], moves);
                    used += (bits % 256).count_ones() as usize;
                    bits >>= 8;
                }
                len += used;
            }
            end_row(len);
        }
        out.len = len;
    }
}

/// Sixteen keys at a time. They are compressed in a register and then stored, because compressing
/// straight to memory is very slow on Zen 4.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,bmi2,popcnt")]
fn avx512(
    rows: &[[u64; 64]],
    wanted: u64,
    keys: &mut Keys,
    out: &mut Listed,
    mut end_row: impl FnMut(usize),
) {
    use std::arch::x86_64::*;

    use super::avx512::{load, store};

    let count = keys.count.div_ceil(16);
    let labels = &keys.labels.as_flattened().as_chunks::<16>().0[..count];
    let next = &mut keys.next.as_flattened_mut().as_chunks_mut::<16>().0[..count];
    let (to_labels, to_positions, mut len) = (&mut *out.labels, &mut *out.positions, out.len);
    for row in 0..64 {
        let is_wanted = wanted >> row & 1 == 1;
        for ((rows, labels), next) in rows.iter().zip(labels.chunks(4)).zip(next.chunks_mut(4)) {
            let mut word = rows[row];
            for (labels, next) in labels.iter().zip(next) {
                let (bits, positions) = (word as u16, load(next));
                if is_wanted {
                    let moved = |lanes| _mm512_mask_compress_epi32(lanes, bits, lanes);
                    store(&mut to_labels[len..len + 16], moved(load(labels)));
                    store(&mut to_positions[len..len + 16], moved(positions));
                    len += bits.count_ones() as usize;
                }
                store(
                    next,
                    _mm512_mask_add_epi32(positions, bits, positions, _mm512_set1_epi32(1)),
                );
                word >>= 16;
            }
        }
        if is_wanted {
            end_row(len);
        }
    }
    out.len = len;
}
