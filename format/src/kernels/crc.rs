//! CRC32C.

/// The CRC32C of `bytes`.
#[inline]
pub fn crc32c(bytes: &[u8]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if bytes.len() < three_way::MOST_BYTES && three_way::is_available() {
        // SAFETY: the features were detected.
        return unsafe { three_way::crc32c(bytes) };
    }
    crc_fast::crc32_iscsi(bytes)
}

/// For chunks, which are too short to repay the set-up of `crc_fast`'s wider loops.
#[cfg(target_arch = "x86_64")]
mod three_way {
    use std::arch::x86_64::*;

    const MOST_WORDS: usize = 256;
    pub const MOST_BYTES: usize = 3 * 8 * MOST_WORDS;

    /// Entry `n` moves a checksum past `n` words: x^(64n - 33), reflected.
    static SHIFTS: [u32; 2 * MOST_WORDS] = {
        let (mut table, mut power, mut bits) = ([0; 2 * MOST_WORDS], 1u32 << 31, 33);
        while bits / 64 < table.len() {
            if bits % 64 == 0 {
                table[bits / 64] = power;
            }
            power = (power >> 1) ^ ((power & 1) * 0x82F6_3B78);
            bits += 1;
        }
        table
    };

    #[inline]
    pub fn is_available() -> bool {
        is_x86_feature_detected!("sse4.2") && is_x86_feature_detected!("pclmulqdq")
    }

    /// Runs three thirds side by side, as the instruction takes three cycles, and joins them.
    #[target_feature(enable = "sse4.2,pclmulqdq")]
    pub fn crc32c(bytes: &[u8]) -> u32 {
        let step = |crc, word: &[u8; 8]| _mm_crc32_u64(crc, u64::from_le_bytes(*word));
        let ((mut words, tail), mut crc) = (bytes.as_chunks::<8>(), u64::from(u32::MAX));
        let third = words.len() / 3;
        if third >= 4 {
            let (mut a, mut b, mut c) = (crc, 0, 0);
            for ((x, y), z) in words[..third].iter().zip(&words[third..]).zip(&words[2 * third..]) {
                (a, b, c) = (step(a, x), step(b, y), step(c, z));
            }
            let shift = |crc: u64, words: usize| {
                let by = _mm_cvtsi32_si128(SHIFTS[words] as i32);
                _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(crc as i64), by))
                    as u64
            };
            crc = _mm_crc32_u64(0, shift(a, 2 * third) ^ shift(b, third)) ^ c;
            words = &words[3 * third..];
        }
        let crc = words.iter().fold(crc, step) as u32;
        !tail.iter().fold(crc, |crc, byte| _mm_crc32_u8(crc, *byte))
    }
}
