//! Numbering the distinct keys of a segment.

use dally_format::accelerated;
use dally_format::values::{Interner, Values};
use dally_memory::Buf;

/// Integer keys that lie closer together than this are numbered without hashing.
const MOST_DIRECT_SPAN: u64 = 1 << 16;
/// A guess that spares a sparse map's table of keys most of its growing.
const ENTRIES_A_KEY: usize = 32;

/// A `u32` number for each of `keys`, and the position of the first key with each number.
pub(super) fn number(keys: &Values) -> (Buf, Vec<u32>) {
    let (mut numbers, mut firsts) = (Buf::new(), Vec::new());
    let out = numbers.grow::<u32>(keys.len());
    let is_done = match keys {
        Values::Fixed { width: 1, data } => direct(data.items::<u8>(), out, &mut firsts),
        Values::Fixed { width: 2, data } => direct(data.items::<i16>(), out, &mut firsts),
        Values::Fixed { width: 4, data } => direct(data.items::<i32>(), out, &mut firsts),
        Values::Fixed { width: 8, data } => direct(data.items::<i64>(), out, &mut firsts),
        _ => false,
    };
    if !is_done {
        let expected = keys.len() / ENTRIES_A_KEY;
        let mut interner = Interner::with_capacity(expected, keys.weight() / ENTRIES_A_KEY);
        for (position, number) in out.iter_mut().enumerate() {
            *number = interner.intern(keys.item(position));
            if *number as usize == firsts.len() {
                firsts.push(position as u32);
            }
        }
    }
    (numbers, firsts)
}

/// Returns false if the keys are too far apart.
fn direct<T: Copy + Ord + Into<i64>>(keys: &[T], out: &mut [u32], firsts: &mut Vec<u32>) -> bool {
    let Some(&first) = keys.first() else { return true };
    let (min, max) = accelerated(
        #[inline(always)]
        || keys.iter().fold((first, first), |(min, max), key| (min.min(*key), max.max(*key))),
    );
    let (min, span) = (min.into(), max.into().abs_diff(min.into()));
    if span >= MOST_DIRECT_SPAN.min(8 * keys.len() as u64) {
        return false;
    }
    let mut table = vec![u32::MAX; span as usize + 1];
    for (position, (key, number)) in keys.iter().zip(out).enumerate() {
        let known = &mut table[((*key).into() - min) as usize];
        if *known == u32::MAX {
            *known = firsts.len() as u32;
            firsts.push(position as u32);
        }
        *number = *known;
    }
    true
}
