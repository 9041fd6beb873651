//! Finding the distinct values of a stream, where that is likely to pay.

use std::ops::Range;

use super::recipe::bit_length;
use super::word_table::WordTable;
use crate::values::{Content, Interner, RowInterner, Values, mismatch, span};

const SAMPLE: usize = 1024;
/// Shorter lists take no more room than their codes would.
const LEAST_LIST_BYTES: usize = 12;

/// Distinct values in order of first appearance, so that neighbouring rows share pages.
#[derive(Default)]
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
    let distinct = if count > 4 * SAMPLE { estimate_distinct(values) } else { 1.0 };
    if count < 4 || !rival.loses_to(distinct, count) {
        return None;
    }
    let table = || WordTable::with_capacity(distinct as usize + count.min(SAMPLE));
    match values {
        Values::Fixed { width: 4, data } => by_word::<i32>(data.items(), &mut table(), rival),
        Values::Fixed { width: 8, data } => by_word::<i64>(data.items(), &mut table(), rival),
        _ => {
            let expected = distinct as usize + count.min(SAMPLE) / 16;
            let mut interner =
                Interner::with_capacity(expected, expected * (values.weight() / count));
            number(count, rival, |rows, codes| {
                rows.zip(codes).for_each(|(row, code)| *code = interner.intern(values.item(row)));
                interner.len()
            })
        }
    }
}

/// A dictionary for lists, if the distinct ones have at most `most` items.
pub(super) fn find_lists(lists: &Values, most: usize) -> Option<Found> {
    let Values::List { offsets, items } = lists else { mismatch() };
    let (count, length) = (lists.len(), |row: usize| span(offsets, row..row + 1).len());
    if count < 16 || items.weight() < LEAST_LIST_BYTES * count {
        return None;
    }
    // If a dictionary could pay, several of these would be repeats. Short ones say little.
    let (content, mut seen) = (Content::of(lists), RowInterner::default());
    let long =
        scattered(count, 6 * count.isqrt()).filter(|row| length(*row) * count >= items.len());
    long.filter(|row| !seen.intern(&content, *row).1).nth(2)?;

    let (mut seen, mut found) = (RowInterner::default(), Found::default());
    let (step, mut kept) = (count.div_ceil(16), 0);
    for start in (0..count).step_by(step) {
        let (known, end) = (kept, count.min(start + step));
        for row in start..end {
            let (code, is_new) = seen.intern(&content, row);
            found.codes.push(code);
            found.firsts.extend(is_new.then_some(row as u32));
            kept += if is_new { length(row) } else { 0 };
        }
        if expected(known..kept, start..end, count) > most as f64 {
            return None;
        }
    }
    Some(found)
}

/// About `wanted` rows of `count`, spread evenly but out of step with any pattern.
fn scattered(count: usize, wanted: usize) -> impl Iterator<Item = usize> {
    let step = (count / wanted.max(1)).max(1);
    let jitter = move |index: usize| (index.wrapping_mul(0x9E37_79B9) >> 8) % step;
    (0..wanted.min(count)).map(move |index| index * step + jitter(index))
}

/// What a dictionary will have grown to after `count` rows, if it just `grew` over `rows`.
fn expected(grew: Range<usize>, rows: Range<usize>, count: usize) -> f64 {
    // New values become rarer as the dictionary fills.
    let rate = if rows.start == 0 { 0.0 } else { 0.6 * grew.len() as f64 / rows.len() as f64 };
    grew.end as f64 + rate * (count - rows.end) as f64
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

fn sorted_words<T: Copy + Into<i64>>(words: &[T], tried: usize, rival: Rival) -> Option<Found> {
    let mut seen = foldhash::HashSet::with_capacity_and_hasher(tried, Default::default());
    if words[..tried].iter().all(|word| seen.insert((*word).into())) {
        return None;
    }
    let mut table = WordTable::with_capacity(words.len().min(4 * SAMPLE));
    let mut found = by_word(words, &mut table, rival)?;
    let mut sorted = table.words().to_vec();
    sorted.sort_unstable();
    let (mut ranks, mut firsts) = (vec![0; sorted.len()], Vec::with_capacity(sorted.len()));
    for (word, rank) in sorted.into_iter().zip(0..) {
        let code = table.code(word) as usize;
        ranks[code] = rank;
        firsts.push(found.firsts[code]);
    }
    found.codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    Some(Found { firsts, ..found })
}

/// Chao's estimate from a sample. It tends to be low, which only costs an attempt.
fn estimate_distinct(values: &Values) -> f64 {
    let bytes = SAMPLE * (values.weight() / values.len()).min(64);
    let (mut interner, mut counts) = (Interner::with_capacity(SAMPLE, bytes), [0u16; SAMPLE]);
    let step = values.len() / SAMPLE;
    for row in scattered(values.len(), SAMPLE) {
        counts[interner.intern(values.item(row)) as usize] += 1;
    }
    let seen = |times| counts.iter().filter(|count| **count == times).count() as f64;
    let unseen = seen(1) * (seen(1) - 1.0) / (2.0 * (seen(2) + 1.0));
    // A spread-out sample misses values that repeat only in neighbouring rows.
    let same = |index: &usize| values.item(index * step) == values.item(index * step + 1);
    let changes = 1.0 - (0..SAMPLE).filter(same).count() as f64 / SAMPLE as f64;
    (interner.len() as f64 + unseen).min(values.len() as f64 * changes).max(1.0)
}

fn by_word<T: Copy + Into<i64>>(words: &[T], table: &mut WordTable, rival: Rival) -> Option<Found> {
    number(words.len(), rival, |rows, codes| {
        for (words, codes) in words[rows].chunks(SAMPLE).zip(codes.chunks_mut(SAMPLE)) {
            table.number(words, codes);
        }
        table.words().len()
    })
}

/// Numbers the rows with `fill`, which says how many are distinct so far. Gives up once a
/// dictionary cannot win.
fn number(
    count: usize,
    rival: Rival,
    mut fill: impl FnMut(Range<usize>, &mut [u32]) -> usize,
) -> Option<Found> {
    let (mut codes, mut distinct) = (Vec::with_capacity(count), 0);
    let step = count.div_ceil(16).max(SAMPLE.min(count.div_ceil(4)));
    for start in (0..count).step_by(step) {
        let (known, end) = (distinct, count.min(start + step));
        codes.resize(end, 0);
        distinct = fill(start..end, &mut codes[start..]);
        if !rival.loses_to(expected(known..distinct, start..end, count), count) {
            return None;
        }
    }
    let mut firsts = vec![0; distinct];
    codes.iter().enumerate().rev().for_each(|(row, code)| firsts[*code as usize] = row as u32);
    Some(Found { firsts, codes })
}
