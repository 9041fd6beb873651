//! Finding the distinct values of a stream, where that is likely to pay.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use bytemuck::Pod;
use foldhash::{HashMap, HashMapExt};

use super::recipe::bit_length;
use crate::memory::Buf;
use crate::values::{Interner, Values};

const SAMPLE: usize = 1024;

/// Distinct values in order of first appearance, so that neighbouring rows share pages.
pub(super) struct Found {
    /// Where each distinct value first appears.
    pub firsts: Vec<u32>,
    pub codes: Vec<u32>,
}

/// What a dictionary must beat.
#[derive(Clone, Copy)]
pub(super) struct Rival {
    /// Bits for each value without a dictionary, less the margin that one must win by.
    pub bits: f64,
    /// Bits for each entry of a dictionary.
    pub entry_bits: f64,
}

impl Rival {
    fn loses_to(self, distinct: f64, count: usize) -> bool {
        let code_bits = bit_length(distinct as u64 - 1) as f64;
        code_bits + self.entry_bits * distinct / (count as f64) < self.bits
    }
}

/// A dictionary for `Fixed` or `Bytes` values, if it beats `rival`.
pub(super) fn find(values: &Values, rival: Rival) -> Option<Found> {
    let count = values.len();
    let expected = if count > 4 * SAMPLE { estimate_distinct(values) } else { 1.0 };
    if count < 4 || !rival.loses_to(expected, count) {
        return None;
    }
    match values {
        Values::Fixed { width: 4, data } => by_word::<u32>(data.items(), expected, rival),
        Values::Fixed { width: 8, data } => by_word::<u64>(data.items(), expected, rival),
        _ => {
            let mut interner = Interner::default();
            number(count, rival, |row, _| interner.intern(values.item(row)))
        }
    }
}

/// As [`find`], for a short stream. Numbers are sorted, so that they pack well as differences.
pub(super) fn find_briefly(values: &Values, rival: Rival) -> Option<Found> {
    // If a dictionary could pay, about eight of these would be repeats.
    let tried = values.len().min(4 * values.len().isqrt());
    match values {
        Values::Fixed { width: 4, data } => sorted_words::<i32>(data.items(), tried, rival),
        Values::Fixed { width: 8, data } => sorted_words::<i64>(data.items(), tried, rival),
        _ => {
            let mut seen = foldhash::HashSet::with_capacity_and_hasher(tried, Default::default());
            (0..tried).any(|row| !seen.insert(values.item(row))).then(|| find(values, rival))?
        }
    }
}

fn sorted_words<T: Pod + Into<i64>>(words: &[T], tried: usize, rival: Rival) -> Option<Found> {
    let mut seen = foldhash::HashSet::with_capacity_and_hasher(tried, Default::default());
    if words[..tried].iter().all(|word| seen.insert((*word).into())) {
        return None;
    }
    // Each slot is zero, or one more than a code. The loop branches only on a collision.
    let (mut slots, mut entries) = (Buf::new(), Buf::new());
    let slots = slots.grow::<u32>((words.len() + words.len() / 8 + 1).next_power_of_two());
    slots.fill(0);
    let entries = entries.grow::<i64>(words.len() + 2);
    let (mask, hasher) = (slots.len() - 1, foldhash::fast::RandomState::default());
    let place = |slots: &[u32], entries: &[i64], word: i64| {
        let mut at = hasher.hash_one(word) as usize & mask;
        while u64::from(slots[at]).min((entries[slots[at] as usize] ^ word) as u64) != 0 {
            at = (at + 1) & mask;
        }
        at
    };
    let mut found = number(words.len(), rival, |row, next| {
        let word = words[row].into();
        let at = place(slots, entries, word);
        let slot = std::hint::select_unpredictable(slots[at] == 0, next + 1, slots[at]);
        (slots[at], entries[next as usize + 1]) = (slot, word);
        slot - 1
    })?;
    let mut sorted = entries[1..=found.firsts.len()].to_vec();
    sorted.sort_unstable();
    let (mut ranks, mut firsts) = (vec![0; sorted.len()], Vec::with_capacity(sorted.len()));
    for (word, rank) in sorted.into_iter().zip(0..) {
        let code = slots[place(slots, entries, word)] as usize - 1;
        ranks[code] = rank;
        firsts.push(found.firsts[code]);
    }
    found.codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    Some(Found { firsts, ..found })
}

/// Chao's estimate from a sample. It tends to be low, which only costs an attempt.
fn estimate_distinct(values: &Values) -> f64 {
    let (mut interner, mut counts) = (Interner::default(), [0u16; SAMPLE]);
    let step = values.len() / SAMPLE;
    for index in 0..SAMPLE {
        let jitter = (index.wrapping_mul(0x9E37_79B9) >> 8) % step;
        counts[interner.intern(values.item(index * step + jitter)) as usize] += 1;
    }
    let seen = |times| counts.iter().filter(|count| **count == times).count() as f64;
    let unseen = seen(1) * (seen(1) - 1.0) / (2.0 * (seen(2) + 1.0));
    // A spread-out sample misses values that repeat only in neighbouring rows.
    let same = |index: &usize| values.item(index * step) == values.item(index * step + 1);
    let changes = 1.0 - (0..SAMPLE).filter(same).count() as f64 / SAMPLE as f64;
    (interner.len() as f64 + unseen).min(values.len() as f64 * changes).max(1.0)
}

fn by_word<T: Pod + Eq + std::hash::Hash>(
    words: &[T],
    expected: f64,
    rival: Rival,
) -> Option<Found> {
    let mut codes = HashMap::with_capacity(2 * expected as usize);
    number(words.len(), rival, |row, next| match codes.entry(words[row]) {
        Entry::Occupied(entry) => *entry.get(),
        Entry::Vacant(entry) => *entry.insert(next),
    })
}

/// Numbers the rows with `code`, which is told the next free one. Gives up once it cannot win.
#[inline(always)]
fn number(count: usize, rival: Rival, mut code: impl FnMut(usize, u32) -> u32) -> Option<Found> {
    let (mut firsts, mut codes) = (Vec::new(), Vec::with_capacity(count));
    let step = count.div_ceil(16).max(SAMPLE);
    for start in (0..count).step_by(step) {
        let (known, end) = (firsts.len(), count.min(start + step));
        let mut next = known;
        firsts.resize(known + end - start + 1, 0);
        codes.extend((start..end).map(|row| {
            let code = code(row, next as u32);
            firsts[next] = row as u32;
            next += usize::from(code as usize == next);
            code
        }));
        firsts.truncate(next);
        // New values become rarer as the dictionary fills.
        let rate = (firsts.len() - known) as f64 / (end - start) as f64;
        let to_come = if start == 0 { 0.0 } else { 0.6 * rate * (count - end) as f64 };
        if !rival.loses_to(firsts.len() as f64 + to_come, count) {
            return None;
        }
    }
    Some(Found { firsts, codes })
}
