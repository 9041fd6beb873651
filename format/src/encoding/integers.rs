//! Decoding blocks of integers. A block's first byte is its bit width, or one of the tags below.

use dally_memory::{Buf, Scratch};

use super::tiers;
use crate::cursor::Cursor;
use crate::error::{Result, corrupt, unsupported};
use crate::kernels::pack::{Lane, Run, WIDEST, extract, unpack};
use crate::kernels::wide;
use crate::pick::Pick;

/// The first value, and a block of the differences.
pub(super) const DELTA: u8 = 65;
/// A count of runs, a block of their values and a block of their lengths.
pub(super) const RUNS: u8 = 66;
/// A count of patches, a block of values, and blocks of the patches' positions and values.
pub(super) const PATCHED: u8 = 67;
/// An offset, a factor, and a block of the numbers to multiply.
pub(super) const SCALED: u8 = 68;
/// Low bits for all values, and high bits for some; see [`tiers`].
pub(super) const TIERED: u8 = 69;
/// Blocks within blocks.
const MAX_NESTING: u8 = 4;
/// With fewer than one row in this many picked, differences are added up in strides.
const SPARSE_PICK: usize = 32;

/// Appends the picked values of a block of `count`, and moves past the block.
#[inline(always)]
pub(crate) fn decode<T: Lane>(
    from: &mut Cursor,
    count: usize,
    pick: Pick,
    out: &mut Buf,
    scratch: &mut Scratch,
) -> Result<()> {
    block::<T>(from, count, pick, out, scratch, 0)
}

#[inline(always)]
fn block<T: Lane>(
    from: &mut Cursor,
    count: usize,
    pick: Pick,
    out: &mut Buf,
    scratch: &mut Scratch,
    depth: u8,
) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let tag = from.byte()?;
    let width = usize::from(tag);
    if width > WIDEST && width != 64 {
        if tag == TIERED {
            return tiers::decode::<T>(from, count, pick, out, scratch);
        }
        return composite::<T>(tag, from, count, pick, out, scratch, depth + 1);
    }
    let base = from.signed()? as u64;
    let packed = from.take_padded((count * width).div_ceil(8))?;
    let to = out.grow_padded::<T>(pick.len());
    match pick {
        Pick::Range(first, end) if end - first > 2 => {
            unpack(packed, Run { width, base, first, count: end - first }, to);
        }
        _ => {
            for (to, row) in to.iter_mut().zip(pick.iter()) {
                *to = T::wrap(extract(packed, width, row).wrapping_add(base));
            }
        }
    }
    Ok(())
}

#[inline(never)]
fn composite<T: Lane>(
    tag: u8,
    from: &mut Cursor,
    count: usize,
    pick: Pick,
    out: &mut Buf,
    scratch: &mut Scratch,
    depth: u8,
) -> Result<()> {
    if depth > MAX_NESTING {
        return Err(corrupt("blocks of integers are nested too deeply"));
    }
    let start = out.len() / size_of::<T>();
    let (first, scratch) = scratch.split();
    let (second, scratch) = scratch.split();
    let mut inner = |from: &mut Cursor, count, pick, out: &mut Buf| {
        nested::<T>(from, count, pick, out, scratch, depth)
    };
    match tag {
        DELTA => {
            let end = pick.span().end;
            let is_prefix = end == pick.len() && end > 0;
            let all = if is_prefix { &mut *out } else { &mut *first };
            let at = all.len() / size_of::<T>();
            all.push(T::wrap(from.signed()? as u64));
            inner(from, count - 1, Pick::all(end.saturating_sub(1)), all)?;
            if pick.len() * SPARSE_PICK < end {
                sums_at(first.items::<T>(), pick, out);
                return Ok(());
            }
            let (all, mut sum) = (if is_prefix { &mut *out } else { &mut *first }, 0u64);
            for value in &mut all.items_mut::<T>()[at..] {
                sum = sum.wrapping_add(value.widen());
                *value = T::wrap(sum);
            }
            if !is_prefix {
                select(first.items::<T>(), pick, out);
            }
        }
        RUNS => {
            let runs = from.count(count)?;
            inner(from, runs, Pick::all(runs), first)?;
            inner(from, runs, Pick::all(runs), second)?;
            expand::<T>(first.items(), second.items(), pick, out)?;
        }
        PATCHED => {
            let patches = from.count(count)?;
            inner(from, count, pick, out)?;
            inner(from, patches, Pick::all(patches), first)?;
            inner(from, patches, Pick::all(patches), second)?;
            patch::<T>(first.items(), second.items(), pick, &mut out.items_mut()[start..]);
        }
        SCALED => {
            let (offset, factor) = (from.signed()? as u64, from.varint()?);
            inner(from, count, pick, out)?;
            let values = &mut out.items_mut::<T>()[start..];
            wide!(for value in values {
                *value = T::wrap(value.widen().wrapping_mul(factor).wrapping_add(offset));
            });
        }
        ..DELTA => return Err(corrupt(format!("integers of {tag} bits"))),
        _ => return Err(unsupported(format!("integer encoding {tag}"))),
    }
    Ok(())
}

#[inline(never)]
fn nested<T: Lane>(
    from: &mut Cursor,
    count: usize,
    pick: Pick,
    out: &mut Buf,
    scratch: &mut Scratch,
    depth: u8,
) -> Result<()> {
    block::<T>(from, count, pick, out, scratch, depth)
}

#[inline(always)]
pub(super) fn select<T: Lane>(all: &[T], pick: Pick, out: &mut Buf) {
    match pick {
        Pick::Range(start, end) if start < end => out.extend(&all[start..end]),
        _ => out.grow(pick.len()).iter_mut().zip(pick.iter()).for_each(|(to, row)| *to = all[row]),
    }
}

/// Appends the sum of `steps` up to and with each picked one.
fn sums_at<T: Lane>(steps: &[T], pick: Pick, out: &mut Buf) {
    let to = out.grow::<T>(pick.len());
    let add = |sum: T, step: &T| T::wrap(sum.widen().wrapping_add(step.widen()));
    wide! {
        let (mut sum, mut next) = (T::wrap(0), 0);
        for (to, row) in to.iter_mut().zip(pick.iter()) {
            sum = steps[next..=row].iter().fold(sum, add);
            (*to, next) = (sum, row + 1);
        }
    }
}

fn expand<T: Lane>(values: &[T], lengths: &[T], pick: Pick, out: &mut Buf) -> Result<()> {
    let (wanted, to) = (pick.len(), out.grow_padded::<T>(pick.len()));
    let mut runs = values.iter().zip(lengths.iter().map(|length| length.widen() as usize));
    let is_whole = match pick {
        Pick::Range(first, _) => wide! {
            let (mut done, mut end) = (0, 0usize);
            for (value, length) in runs {
                end = end.saturating_add(length);
                // Short runs are overwritten by the next, which costs less than a loop.
                let reached = end.saturating_sub(first).min(wanted);
                to[done..done + 8].fill(*value);
                if reached > done + 8 {
                    to[done + 8..reached].fill(*value);
                }
                done = reached;
                if done == wanted {
                    break;
                }
            }
            done == wanted
        },
        Pick::Rows(..) => {
            let (mut value, mut end) = (T::wrap(0), 0usize);
            to.iter_mut().zip(pick.iter()).all(|(to, row)| {
                while end <= row {
                    let Some((next, length)) = runs.next() else { return false };
                    (value, end) = (*next, end.saturating_add(length));
                }
                *to = value;
                true
            })
        }
    };
    if is_whole { Ok(()) } else { Err(corrupt("runs end too soon")) }
}

/// Overwrites the picked values that have a patch. `positions` ascend.
pub(super) fn patch<T: Lane>(positions: &[T], patches: &[T], pick: Pick, values: &mut [T]) {
    let patches = positions.iter().map(|position| position.widen() as usize).zip(patches);
    if let Pick::Range(first, _) = pick {
        for (position, patch) in patches {
            if let Some(value) = values.get_mut(position.wrapping_sub(first)) {
                *value = *patch;
            }
        }
        return;
    }
    let mut index = 0;
    for (position, patch) in patches {
        while index < pick.len() && pick.get(index) < position {
            index += 1;
        }
        if index < pick.len() && pick.get(index) == position {
            values[index] = *patch;
        }
    }
}
