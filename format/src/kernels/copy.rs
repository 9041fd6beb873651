//! Copying many short slices.

use std::ops::Range;

use dally_memory::Buf;

use super::{prefetch, wide};

/// The bytes that a source needs after its last slice.
pub(crate) const STEP_PADDING: usize = 128;

/// Appends `count` slices of `bytes` in all. Each is a range of a source that has [`STEP_PADDING`].
#[inline(always)]
pub(crate) fn copy_slices<'a>(
    slices: impl Iterator<Item = (&'a [u8], Range<usize>)>,
    (count, bytes): (usize, usize),
    to: &mut Buf,
) {
    let out = to.grow_padded(bytes);
    match bytes / count.max(1) {
        ..8 => in_steps::<16>(slices, out),
        8..16 => in_steps::<32>(slices, out),
        16..32 => in_steps::<64>(slices, out),
        _ => in_steps::<STEP_PADDING>(slices, out),
    }
}

/// Copies `STEP` bytes whatever the length, so that most slices need no loop and no branch.
fn in_steps<'a, const STEP: usize>(
    slices: impl Iterator<Item = (&'a [u8], Range<usize>)>,
    out: &mut [u8],
) {
    wide! {
        let mut at = 0;
        for (data, Range { start, end }) in slices {
            prefetch(out.as_ptr().wrapping_add(at + 16 * STEP));
            let mut done = 0;
            loop {
                let step: &[u8; STEP] = data[start + done..].first_chunk().expect("padded");
                *out[at + done..].first_chunk_mut().expect("padded") = *step;
                done += STEP;
                if done >= end - start {
                    break;
                }
            }
            at += end - start;
        }
    }
}
