//! Turning four-bit numbers into the bytes that they stand for.

/// Writes two bytes of `alphabet` for each of `packed`, its low half first.
#[inline(always)]
pub(crate) fn expand(packed: &[u8], alphabet: &[u8; 16], out: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        // SAFETY: the features were detected.
        return unsafe { avx2(packed, alphabet, out) };
    }
    portable(packed, alphabet, out);
}

pub(super) fn portable(packed: &[u8], alphabet: &[u8; 16], out: &mut [u8]) {
    for (pair, byte) in out.as_chunks_mut().0.iter_mut().zip(packed) {
        *pair = [alphabet[usize::from(byte & 15)], alphabet[usize::from(byte >> 4)]];
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2(packed: &[u8], alphabet: &[u8; 16], out: &mut [u8]) {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    let (table, low) = (_mm256_broadcastsi128_si256(cast(*alphabet)), _mm256_set1_epi8(15));
    let (whole, rest) = packed.as_chunks::<16>();
    for (to, from) in out.as_chunks_mut::<32>().0.iter_mut().zip(whole) {
        let words = _mm256_cvtepu8_epi16(cast(*from));
        let halves = _mm256_and_si256(_mm256_or_si256(words, _mm256_slli_epi16::<4>(words)), low);
        *to = cast(_mm256_shuffle_epi8(table, halves));
    }
    portable(rest, alphabet, &mut out[32 * whole.len()..]);
}
