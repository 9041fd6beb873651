//! Giving missing rows the slots that Arrow wants for them.

use bytemuck::Pod;
use dally_memory::Buf;

use super::wide;
use crate::bits::{Bits, ones_of};

/// `data` with zeros in the rows that are not `present`.
pub(crate) fn spread_fixed(data: &Buf, width: usize, present: &Bits) -> Buf {
    let mut out = Buf::new();
    match width {
        1 => spread::<u8>(data.items(), present, &mut out),
        2 => spread::<u16>(data.items(), present, &mut out),
        4 => spread::<u32>(data.items(), present, &mut out),
        8 => spread::<u64>(data.items(), present, &mut out),
        16 => spread::<u128>(data.items(), present, &mut out),
        _ => {
            let slots = out.grow::<u8>(present.len() * width);
            slots.fill(0);
            for (row, value) in present.ones().zip(data.as_ref().chunks_exact(width)) {
                slots[row * width..][..width].copy_from_slice(value);
            }
        }
    }
    out
}

fn spread<T: Pod>(mut values: &[T], present: &Bits, out: &mut Buf) {
    let slots = out.grow::<T>(present.len());
    // With only four values of 16 bytes to a vector, expanding is slower than moving each.
    #[cfg(target_arch = "x86_64")]
    if size_of::<T>() <= 8 && super::has_avx512() {
        // SAFETY: the features were detected.
        return unsafe { spread_avx512(values, present.words(), slots) };
    }
    wide! {
        for (slots, &word) in slots.chunks_mut(64).zip(present.words()) {
            let own;
            (own, values) = values.split_at(word.count_ones() as usize);
            if own.len() == slots.len() {
                slots.copy_from_slice(own);
                continue;
            }
            slots.fill(T::zeroed());
            own.iter().zip(ones_of(word)).for_each(|(value, row)| slots[row] = *value);
        }
    }
}

/// One expansion for each 64 bytes of `slots`, whose values have at most eight bytes.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vbmi2,bmi2,popcnt")]
fn spread_avx512<T: Pod>(mut values: &[T], present: &[u64], slots: &mut [T]) {
    use std::arch::x86_64::*;

    use super::avx512::{load, store};

    let lanes = 64 / size_of::<T>();
    let mut word_of = |slots: &mut [T], word: u64| {
        for (group, to) in slots.chunks_mut(lanes).enumerate() {
            let (bits, next) = (_bzhi_u64(word >> (group * lanes), lanes as u32), load(values));
            values = &values[bits.count_ones() as usize..];
            let spread = match size_of::<T>() {
                1 => _mm512_maskz_expand_epi8(bits, next),
                2 => _mm512_maskz_expand_epi16(bits as u32, next),
                4 => _mm512_maskz_expand_epi32(bits as u16, next),
                _ => _mm512_maskz_expand_epi64(bits as u8, next),
            };
            store(to, spread);
        }
    };
    let (whole, rest) = slots.as_chunks_mut::<64>();
    whole.iter_mut().zip(present).for_each(|(slots, word)| word_of(slots, *word));
    if let Some(word) = present.get(whole.len()) {
        word_of(rest, *word);
    }
}

/// `offsets` with an empty span for each row that is not `present`.
pub(crate) fn spread_offsets(offsets: &Buf, present: &Bits) -> Buf {
    let (mut out, from) = (Buf::of(&[0u32]), bytemuck::cast_slice(offsets.padded()));
    let (slots, bytes) =
        (out.grow_padded::<u32>(present.len()), bytemuck::cast_slice(present.words()));
    let bytes = &bytes[..present.len().div_ceil(8)];
    #[cfg(target_arch = "x86_64")]
    if super::has_avx512() {
        let sixteens = &bytemuck::cast_slice(present.words())[..present.len().div_ceil(16)];
        // SAFETY: the features were detected.
        unsafe { ends_avx512(from, sixteens, slots.as_chunks_mut().0) };
        return out;
    }
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        // SAFETY: the features were detected.
        unsafe { ends_avx2(from, bytes, slots.as_chunks_mut().0) };
        return out;
    }
    ends_portable(from, bytes, slots.as_chunks_mut().0);
    out
}

/// Writes where each row ends, eight rows for each byte of `present`.
fn ends_portable(offsets: &[u32], present: &[u8], slots: &mut [[u32; 8]]) {
    let mut position = 0;
    for (slots, byte) in slots.iter_mut().zip(present) {
        for (row, slot) in slots.iter_mut().enumerate() {
            position += usize::from(byte >> row & 1);
            *slot = offsets[position];
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,popcnt")]
fn ends_avx2(offsets: &[u32], present: &[u8], slots: &mut [[u32; 8]]) {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    /// For each byte: lane `i` counts its bits from 1 to `i`.
    static COUNTS: [[u8; 8]; 256] = {
        let (mut table, mut index) = ([[0; 8]; 256], 0);
        while index < 256 * 8 {
            let (byte, bit) = (index / 8, index % 8);
            table[byte][bit] = (byte & ((2usize << bit) - 2)).count_ones() as u8;
            index += 1;
        }
        table
    };
    let mut position = 0;
    for (slots, byte) in slots.iter_mut().zip(present) {
        let next: &[u32; 8] =
            offsets[position + usize::from(byte & 1)..].first_chunk().expect("padded");
        let moves = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(cast(COUNTS[usize::from(*byte)])));
        *slots = cast(_mm256_permutevar8x32_epi32(cast(*next), moves));
        position += byte.count_ones() as usize;
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512vpopcntdq,bmi2,popcnt")]
fn ends_avx512(offsets: &[u32], present: &[u16], slots: &mut [[u32; 16]]) {
    use std::arch::x86_64::*;

    use super::avx512::{load, store};

    // Lane `i` counts the bits from 1 to `i`.
    let counted = load(&std::array::from_fn::<u32, 16, _>(|lane| (2 << lane) - 2));
    let mut position = 0;
    for (slots, &bits) in slots.iter_mut().zip(present) {
        let next: &[u32; 16] =
            offsets[position + usize::from(bits & 1)..].first_chunk().expect("padded");
        let moves = _mm512_popcnt_epi32(_mm512_and_si512(_mm512_set1_epi16(bits as i16), counted));
        store(slots, _mm512_permutexvar_epi32(moves, load(next)));
        position += bits.count_ones() as usize;
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::super::tests::at_each_level;
    use super::*;

    #[test]
    fn spreading_puts_values_of_any_width_in_their_rows() {
        at_each_level(check_values);
    }

    fn check_values() {
        let mut rng = SmallRng::seed_from_u64(2);
        for (rows, share) in
            (0..200).flat_map(|rows| [0.0, 0.1, 0.5, 0.9, 1.0].map(|share| (rows, share)))
        {
            let present: Bits = (0..rows).map(|_| rng.random_bool(share)).collect();
            for width in [1, 2, 3, 4, 8, 16] {
                let data = Vec::from_iter((0..present.count() * width).map(|_| rng.random::<u8>()));
                let mut expected = vec![0; rows * width];
                for (row, value) in present.ones().zip(data.chunks(width)) {
                    expected[row * width..][..width].copy_from_slice(value);
                }
                let spread = spread_fixed(&Buf::of(&data), width, &present);
                assert_eq!(spread.as_ref(), expected, "{rows} rows of {width} bytes");
            }
        }
    }

    #[test]
    fn spreading_offsets_equals_its_portable_twin() {
        at_each_level(check_offsets);
    }

    fn check_offsets() {
        let mut rng = SmallRng::seed_from_u64(1);
        for (rows, share) in (1..200).zip([0.0, 0.1, 0.5, 0.9, 1.0].into_iter().cycle()) {
            let present: Bits = (0..rows).map(|_| rng.random_bool(share)).collect();
            let offsets = Vec::from_iter((0..=present.count() as u32).map(|at| at * at));
            let (bytes, mut slots) =
                (bytemuck::cast_slice(present.words()), vec![[0; 8]; rows / 8 + 1]);
            ends_portable(&offsets, bytes, &mut slots);
            let spread = spread_offsets(&Buf::of(&offsets), &present);
            assert_eq!(spread.items::<u32>()[1..], slots.as_flattened()[..rows]);
            assert_eq!(slots.as_flattened()[rows - 1], offsets[present.count()]);
        }
    }
}
