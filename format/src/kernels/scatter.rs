//! Copying rows to scattered places in more memory than the cache holds.

use dally_memory::Buf;

const LINE: usize = 64;
/// How many rows ahead of its copy a place starts to come into the cache.
const PREFETCHED_ROWS: usize = 12;

/// Copies each row of `size` bytes to the buffer and the offset that `place` gives for its number.
/// An offset is a multiple of `size` from a multiple of 64. `place` is also asked about some rows
/// beyond the last, and may say `None` for any.
#[inline(always)]
pub fn scatter(
    rows: &[u8],
    size: usize,
    out: &mut [Buf],
    place: impl Fn(usize) -> Option<(usize, usize)>,
) {
    match size {
        0 => {}
        // With a size that is known here, a copy is one instruction.
        4 => through_cache(rows, 4, out, place),
        8 => through_cache(rows, 8, out, place),
        #[cfg(target_arch = "x86_64")]
        _ if size.is_multiple_of(LINE) => past_cache(rows, size, out, place),
        _ => through_cache(rows, size, out, place),
    }
}

#[inline(always)]
fn through_cache(
    rows: &[u8],
    size: usize,
    out: &mut [Buf],
    place: impl Fn(usize) -> Option<(usize, usize)>,
) {
    for (number, row) in rows.chunks_exact(size).enumerate() {
        if let Some((buffer, at)) = place(number + PREFETCHED_ROWS).filter(|_| size > 8) {
            out[buffer].prefetch(at - at % LINE..at + size);
        }
        let Some((buffer, at)) = place(number) else { continue };
        out[buffer].items_mut()[at..at + size].copy_from_slice(row);
    }
}

/// Whole lines need not be read before they are written.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn past_cache(
    rows: &[u8],
    size: usize,
    out: &mut [Buf],
    place: impl Fn(usize) -> Option<(usize, usize)>,
) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    struct Fence;
    impl Drop for Fence {
        fn drop(&mut self) {
            // SAFETY: every x86-64 processor has it.
            unsafe { _mm_sfence() }
        }
    }

    let _fence = Fence;
    for (number, row) in rows.chunks_exact(size).enumerate() {
        let Some((buffer, at)) = place(number) else { continue };
        let to: &mut [__m128i] =
            bytemuck::cast_slice_mut(&mut out[buffer].items_mut::<u8>()[at..at + size]);
        for (to, from) in to.iter_mut().zip(row.chunks_exact(16)) {
            // SAFETY: `to` is aligned, and nothing reads it before the fence.
            unsafe { _mm_stream_si128(to, bytemuck::pod_read_unaligned(from)) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_any_size_land_in_their_places() {
        for size in [1, 4, 8, 12, 64, 120, 256] {
            let rows = Vec::from_iter((0..40 * size).map(|at| (at % 251) as u8));
            let mut out = [0, 1].map(|_| Buf::of(&rows[..20 * size]));
            let place = |row: usize| (row % 2, (19 - row / 2) * size);
            scatter(&rows, size, &mut out, |row| (row < 40).then(|| place(row)));
            for (row, expected) in rows.chunks(size).enumerate() {
                let (buffer, at) = place(row);
                assert_eq!(&out[buffer].items::<u8>()[at..at + size], expected);
            }
        }
    }
}
