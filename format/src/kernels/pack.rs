//! Bit-packing: values of one width, side by side, least significant bit first.

use bytemuck::Pod;

use super::wide;
use crate::bits::low_bits;

/// The widest packing below 64 bits: a value then lies within one unaligned 8-byte load.
pub(crate) const WIDEST: usize = 56;

/// An integer type that decoders write. Arithmetic on it wraps.
pub(crate) trait Lane: Pod {
    fn wrap(value: u64) -> Self;
    fn widen(self) -> u64;
}

impl Lane for u32 {
    #[inline(always)]
    fn wrap(value: u64) -> Self {
        value as u32
    }

    #[inline(always)]
    fn widen(self) -> u64 {
        self.into()
    }
}

impl Lane for u64 {
    #[inline(always)]
    fn wrap(value: u64) -> Self {
        value
    }

    #[inline(always)]
    fn widen(self) -> u64 {
        self
    }
}

/// Appends each value less `base`, which must fit in `width` bits.
pub(crate) fn pack(values: &[i64], base: i64, width: usize, out: &mut Vec<u8>) {
    let (start, length) = (out.len(), (values.len() * width).div_ceil(8));
    out.resize(start + length + 8, 0);
    let packed = &mut out[start..];
    let offset = |value: i64| value.wrapping_sub(base) as u64;
    wide! {
        let (mut pending, mut held, mut at) = (0u64, 0, 0);
        let mut put = |bits: u64, count: usize| {
            pending |= bits << held;
            held += count;
            packed[at..at + 8].copy_from_slice(&pending.to_le_bytes());
            at += held / 8;
            pending >>= held & !7;
            held %= 8;
        };
        match width {
            0 => {}
            1..=28 => {
                let (pairs, rest) = values.as_chunks::<2>();
                for [first, second] in pairs {
                    put(offset(*first) | offset(*second) << width, 2 * width);
                }
                rest.iter().for_each(|value| put(offset(*value), width));
            }
            29..=WIDEST => values.iter().for_each(|value| put(offset(*value), width)),
            _ => {
                for (to, value) in packed.as_chunks_mut::<8>().0.iter_mut().zip(values) {
                    *to = offset(*value).to_le_bytes();
                }
            }
        }
    }
    out.truncate(start + length);
}

/// The packed value at `index`.
#[inline(always)]
pub(crate) fn extract(packed: &[u8], width: usize, index: usize) -> u64 {
    let bit = index * width;
    let word = match packed.get(bit / 8..bit / 8 + 8) {
        Some(bytes) => bytemuck::pod_read_unaligned(bytes),
        None => last_word(packed, bit / 8),
    };
    word >> (bit % 8) & low_bits(width)
}

#[cold]
fn last_word(packed: &[u8], start: usize) -> u64 {
    packed.iter().skip(start).rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
}

/// What to unpack: `count` values from index `first`, each added to `base`.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub width: usize,
    pub base: u64,
    pub first: usize,
    pub count: usize,
}

/// Writes the run to the front of `out`, and may write garbage to the rest. It is fastest when
/// `packed` and `out` both have room to spare.
#[inline(always)]
pub(crate) fn unpack<T: Lane>(packed: &[u8], run: Run, out: &mut [T]) {
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        // SAFETY: the features were detected.
        return unsafe { super::unpack_avx2::unpack(packed, run, out) };
    }
    unpack_portable(packed, run, out);
}

#[inline(always)]
pub(super) fn unpack_portable<T: Lane>(packed: &[u8], run: Run, out: &mut [T]) {
    let Run { width, base, first, count } = run;
    let out = &mut out[..count];
    match width {
        0 => out.fill(T::wrap(base)),
        64 => {
            for (to, word) in out.iter_mut().zip(packed[first * 8..].as_chunks().0) {
                *to = T::wrap(u64::from_le_bytes(*word).wrapping_add(base));
            }
        }
        _ => {
            for (index, to) in out.iter_mut().enumerate() {
                *to = T::wrap(extract(packed, width, first + index).wrapping_add(base));
            }
        }
    }
}
