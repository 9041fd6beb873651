//! Spreading bits over the set positions of a mask.

use crate::bits::{ones_of, word_at};

/// `mask` with its set bits replaced, in order, by the bits of `source`.
pub(crate) fn deposit(source: &[u64], mask: &[u64]) -> Vec<u64> {
    #[cfg(target_arch = "x86_64")]
    if super::has_avx2() {
        #[target_feature(enable = "bmi2,popcnt")]
        fn with_pdep(source: &[u64], mask: &[u64]) -> Vec<u64> {
            by_word(source, mask, |bits, mask| std::arch::x86_64::_pdep_u64(bits, mask))
        }
        // SAFETY: the features were detected.
        return unsafe { with_pdep(source, mask) };
    }
    portable(source, mask)
}

pub(super) fn portable(source: &[u64], mask: &[u64]) -> Vec<u64> {
    by_word(source, mask, |bits, mask| {
        ones_of(mask).enumerate().fold(0, |word, (from, to)| word | (bits >> from & 1) << to)
    })
}

#[inline(always)]
fn by_word(source: &[u64], mask: &[u64], spread: impl Fn(u64, u64) -> u64) -> Vec<u64> {
    let (mut words, mut used) = (mask.to_vec(), 0);
    for word in &mut words {
        let count = word.count_ones() as usize;
        *word = spread(word_at(source, used), *word);
        used += count;
    }
    words
}
