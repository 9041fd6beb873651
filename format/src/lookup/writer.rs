//! Fitting each page of an index into its bytes, with zones as fine as those allow.

use std::collections::BTreeMap;
use std::mem::replace;

use super::{MOST_PAGE_ITEMS, fingerprint, place};
use crate::checksum::{Blocks, SEAL_BYTES, Sealed};
use crate::cursor::Put;
use crate::encoding::recipe::{Recipe, bit_length};

/// What an index takes for each distinct value.
const VALUE_BYTES: usize = 3;
/// A lookup reads one page of about this length, up to twice as long in a small index.
const PAGE_BYTES: usize = 2 << 10;
const LEAST_PAGE_BYTES: usize = 32;
/// What is left of those for the index's entries in the header and the footer.
const ENTRY_BYTES: usize = 128;
/// A page has about two to this power of fingerprints for each that occurs, which is how seldom an
/// absent value seems present.
const SPARSENESS_BITS: usize = 8;
/// What the gap before a fingerprint takes.
const GAP_BITS: f64 = SPARSENESS_BITS as f64 + 2.5;

/// The pages of an index over a stripe of `rows`. Each entry is a hash, and a row in its low half.
pub fn write(mut entries: Vec<u64>, rows: usize) -> Sealed {
    entries.sort_unstable();
    let distinct = entries.chunk_by(|a, b| a >> 32 == b >> 32).count();
    let bytes = (VALUE_BYTES * distinct - ENTRY_BYTES.min(distinct / 8)).max(LEAST_PAGE_BYTES);
    let pages = (bytes / PAGE_BYTES).max(1);
    let (length, mut rest) = (bytes / pages - SEAL_BYTES, &entries[..]);
    let (mut blocks, mut out) = (Blocks::with_capacity(bytes), Vec::new());
    let place = |entry: &u64| place((entry >> 32) as u32, pages as u32);
    for number in 0..pages {
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|entry| place(entry).0 == number));
        // The last resort is one fingerprint that is anywhere, which fits any page.
        for bits in (0..=(distinct / pages).max(1).ilog2() as u8 + 1 + SPARSENESS_BITS as u8).rev()
        {
            let entry = |entry: &u64| (fingerprint(place(entry).1, bits), *entry as u32);
            if Page::new(own.iter().map(entry).collect(), bits, rows).fit(length, &mut out) {
                break;
            }
        }
        out.resize(length, 0);
        blocks.push(&out);
    }
    blocks.seal()
}

struct Page {
    /// Fingerprints and rows, ascending.
    entries: Vec<(u32, u32)>,
    bits: u8,
    rows: usize,
    /// For each shift, the zones of each fingerprint.
    zones: Vec<Vec<u32>>,
}

impl Page {
    fn new(mut entries: Vec<(u32, u32)>, bits: u8, rows: usize) -> Self {
        entries.sort_unstable();
        let mut zones = vec![Vec::new(); bit_length(rows as u64 - 1).max(1)];
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            // Two rows lie in different zones under any shift below the length of their difference.
            let (mut parted, mut count) = ([0; 33], 1);
            same.windows(2)
                .for_each(|pair| parted[bit_length((pair[0].1 ^ pair[1].1).into())] += 1);
            for (shift, zones) in zones.iter_mut().enumerate().rev() {
                count += parted[shift + 1];
                zones.push(count);
            }
        }
        Self { entries, bits, rows, zones }
    }

    /// Replaces `out` with the most telling form of at most `length` bytes, if there is one.
    fn fit(&self, length: usize, out: &mut Vec<u8>) -> bool {
        let mut room = 8.0 * length as f64 - GAP_BITS * self.zones[0].len() as f64;
        loop {
            let (shift, listed) = self.choose(room);
            self.encode(shift, &listed, out);
            if out.len() <= length || !listed.contains(&true) {
                return out.len() <= length;
            }
            room -= (8 * (out.len() - length) + length / 8 + 8) as f64;
        }
    }

    /// The shift, and which fingerprints list their zones, that leave the fewest rows to read if the
    /// zones may take `room` bits.
    fn choose(&self, room: f64) -> (usize, Vec<bool>) {
        let plan = |(shift, zones): (usize, &Vec<u32>)| {
            let bits = |count: u32| {
                let apart = (self.rows >> shift).max(1) as f64 / f64::from(count);
                f64::from(count) * (apart.log2().max(0.0) + if count > 1 { 1.5 } else { 0.5 })
            };
            let mut counts = zones.clone();
            counts.sort_unstable();
            // How many fingerprints with each count of zones are listed.
            let (mut listed, mut left, mut items) = (BTreeMap::new(), room, 0);
            let mut read = self.rows * zones.len();
            for same in counts.chunk_by(|a, b| a == b) {
                let (count, each) = (same[0] as usize, bits(same[0]));
                let fitting = ((left / each) as usize).min((MOST_PAGE_ITEMS - items) / count);
                let taken = if count << shift < self.rows { fitting.min(same.len()) } else { 0 };
                listed.extend((taken > 0).then_some((same[0], taken)));
                (left, items) = (left - each * taken as f64, items + count * taken);
                read -= taken * self.rows.saturating_sub(count << shift);
            }
            (read, shift, listed)
        };
        let best = self.zones.iter().enumerate().map(plan).min_by_key(|(read, ..)| *read);
        let (_, shift, mut listed) = best.unwrap_or_default();
        let is_listed = |count| {
            listed.get_mut(count).is_some_and(|left| replace(left, left.saturating_sub(1)) > 0)
        };
        (shift, self.zones[shift].iter().map(is_listed).collect())
    }

    fn encode(&self, shift: usize, listed: &[bool], out: &mut Vec<u8>) {
        let [mut gaps, mut counts, mut firsts, mut steps] = [const { Vec::new() }; 4];
        let mut next = 0;
        for (same, is_listed) in self.entries.chunk_by(|a, b| a.0 == b.0).zip(listed) {
            let own = i64::from(same[0].0);
            gaps.push(own - replace(&mut next, own + 1));
            let zones = same.iter().take_while(|_| *is_listed).map(|(_, row)| row >> shift);
            let mut zones = Vec::from_iter(zones.map(i64::from));
            zones.dedup();
            counts.push(zones.len() as i64);
            firsts.extend(zones.first());
            steps.extend(zones.windows(2).map(|pair| pair[1] - pair[0] - 1));
        }
        out.clear();
        out.extend([self.bits, shift as u8]);
        out.varint(gaps.len() as u64);
        for numbers in [gaps, counts, firsts, steps] {
            let sample = [numbers[..numbers.len().min(256)].to_vec()];
            Recipe::choose(&sample, 1.0, true).0.encode(&numbers, out);
        }
    }
}
