//! Bit-packing: values of one width, side by side, least significant bit first.

use bytemuck::Pod;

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

/// Appends the low `width` bits of each value less `base`.
pub(crate) fn pack(values: &[i64], base: i64, width: usize, out: &mut Vec<u8>) {
    macro_rules! packers {
        ($($width:literal)*) => { [$(pack_eights::<$width>),*] };
    }
    type Packer = fn(&[[i64; 8]], i64, &mut [u8]);
    const PACKERS: [Packer; WIDEST] = packers!(
        1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34
        35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56
    );
    let packer = match width {
        0 => return,
        1..=WIDEST => PACKERS[width - 1],
        _ => pack_eights::<64>,
    };
    let (start, (eights, rest)) = (out.len(), values.as_chunks());
    out.resize(start + (eights.len() + 1) * width + 8, 0);
    packer(eights, base, &mut out[start..]);
    let last = std::array::from_fn(|position| rest.get(position).copied().unwrap_or(base));
    packer(&[last], base, &mut out[start + eights.len() * width..]);
    out.truncate(start + (values.len() * width).div_ceil(8));
}

/// Eight values make `WIDTH` whole bytes, so every shift is a constant. Writes up to seven more.
fn pack_eights<const WIDTH: usize>(eights: &[[i64; 8]], base: i64, out: &mut [u8]) {
    for (number, eight) in eights.iter().enumerate() {
        let mut words = [0u64; 8];
        for (position, value) in eight.iter().enumerate() {
            let (bits, at) = (value.wrapping_sub(base) as u64 & low_bits(WIDTH), position * WIDTH);
            words[at / 64] |= bits << (at % 64);
            if at % 64 + WIDTH > 64 {
                words[at / 64 + 1] |= bits >> (64 - at % 64);
            }
        }
        let to = out[number * WIDTH..][..WIDTH.next_multiple_of(8)].as_chunks_mut().0;
        to.iter_mut().zip(words).for_each(|(to, word)| *to = word.to_le_bytes());
    }
}

/// The packed value at `index`.
#[inline(always)]
pub(crate) fn extract(packed: &[u8], width: usize, index: usize) -> u64 {
    extract_at(packed, width, index * width)
}

/// The packed value that starts at `bit`.
#[inline(always)]
pub(super) fn extract_at(packed: &[u8], width: usize, bit: usize) -> u64 {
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

#[cfg(target_arch = "x86_64")]
impl Run {
    /// What is left after the first `done` values.
    #[inline(always)]
    pub(super) fn after(self, done: usize) -> Self {
        Self { first: self.first + done, count: self.count - done, ..self }
    }
}

/// Writes the run to the front of `out`, and may write garbage to the rest. It is fastest when
/// `packed` and `out` both have room to spare.
#[inline(always)]
pub(crate) fn unpack<T: Lane>(packed: &[u8], run: Run, out: &mut [T]) {
    #[cfg(target_arch = "x86_64")]
    if super::has_avx512() && super::unpack_avx512::fits::<T>(run.width) {
        // SAFETY: the features were detected.
        return unsafe { super::unpack_avx512::unpack(packed, run, out) };
    }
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
