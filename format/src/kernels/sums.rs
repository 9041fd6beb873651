//! Adding up lengths.

/// The sum, which cannot wrap.
#[inline(always)]
pub(crate) fn sum(lengths: &[u32]) -> usize {
    lengths.iter().map(|length| u64::from(*length)).sum::<u64>() as usize
}

/// Replaces each length with where it ends, counting from `start`.
#[inline(always)]
pub(crate) fn ends_of(lengths: &mut [u32], mut start: u32) {
    for length in lengths {
        start = start.wrapping_add(*length);
        *length = start;
    }
}
