//! Lookup indexes, from which one small read tells which rows of a stripe may hold a value.
//!
//! A value's hash names one page, and gives a *fingerprint* within it. For each fingerprint that
//! occurs, the page lists the *zones* of rows that have such a value, or says that they lie anywhere.
//! With zones of 64 rows, the page
//!
//! ```text
//! fingerprint  17    4052      90210
//! zones        3     0, 1900   anywhere
//! ```
//!
//! sends a search for fingerprint 17 to the rows 192 to 255, and one for 18 nowhere. All pages of an
//! index have one length, so no table is needed to find one.

mod writer;

use std::ops::Range;

use dally_memory::{Buf, Scratch};

pub use self::writer::write;
use crate::checksum::{SEAL_BYTES, key_hash, unseal};
use crate::cursor::Cursor;
use crate::encoding::integers;
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::pick::Pick;
use crate::statistics::Order;
use crate::stream::canonical;

/// In the index of a map's key, the hash under which the rows that have the key are listed.
pub const HAS_KEY: u32 = 0;

/// A page lists at most this many fingerprints, and as many zones.
const MOST_PAGE_ITEMS: usize = 1 << 16;
const MOST_ZONE_SHIFT: u8 = 24;

/// The hash of a stored value or key. Values that a filter takes for equal have the same.
pub fn hash(value: &[u8], order: Order) -> u32 {
    key_hash(canonical(value, order, &mut [0; 8]))
}

/// What an index is of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    /// A node of single values, or a map. Of a map, the keys are indexed unless there is a `key`.
    pub node: usize,
    /// The stored key whose first value in each row is indexed.
    pub key: Option<Vec<u8>>,
}

/// One index of one stripe.
#[derive(Clone, Debug)]
pub struct Index {
    /// What it is of.
    pub subject: Subject,
    /// Where its pages are.
    pub range: Range<u64>,
    /// How many there are, at least one.
    pub pages: u32,
    /// Needed to check them.
    pub salt: u32,
}

/// The page of a hash, and the bits from whose top its fingerprint is taken.
fn place(hash: u32, pages: u32) -> (usize, u32) {
    let scaled = u64::from(hash) * u64::from(pages);
    ((scaled >> 32) as usize, scaled as u32)
}

fn fingerprint(fraction: u32, bits: u8) -> u32 {
    (u64::from(fraction) << bits >> 32) as u32
}

impl Index {
    /// The bytes of each page, with its seal.
    pub fn page_length(&self) -> u64 {
        (self.range.end - self.range.start) / u64::from(self.pages)
    }

    /// Where the page is that answers for a hash.
    pub fn page_of(&self, hash: u32) -> Range<u64> {
        self.page(place(hash, self.pages).0)
    }

    fn page(&self, number: usize) -> Range<u64> {
        let start = self.range.start + number as u64 * self.page_length();
        start..start + self.page_length()
    }

    /// The runs of a stripe's `rows` that may hold a value with one of `hashes`, ascending and apart.
    pub fn look_up(
        &self,
        extents: &Extents,
        (hashes, rows): (&[u32], usize),
        scratch: &mut Scratch,
    ) -> Result<Vec<Range<usize>>> {
        let mut places = Vec::from_iter(hashes.iter().map(|hash| place(*hash, self.pages)));
        places.sort_unstable();
        let mut runs = Vec::new();
        for same in places.chunk_by(|a, b| a.0 == b.0) {
            let page = self.read(extents, same[0].0, scratch)?;
            let mut wanted = Vec::from_iter(same.iter().map(|(_, at)| fingerprint(*at, page.bits)));
            wanted.dedup();
            page.find(&wanted, rows, |_, run| runs.push(run))?;
        }
        runs.sort_unstable_by_key(|run| run.start);
        runs.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        Ok(runs)
    }

    /// A row that it leaves out, among `entries`. Each is a hash, and one of a stripe's `rows` that has it.
    pub fn missing_row(
        &self,
        extents: &Extents,
        (entries, rows): (&mut [(u32, u32)], usize),
        scratch: &mut Scratch,
    ) -> Result<Option<usize>> {
        entries.sort_unstable();
        let place = |entry: &(u32, u32)| place(entry.0, self.pages);
        for same in entries.chunk_by(|a, b| place(a).0 == place(b).0) {
            let page = self.read(extents, place(&same[0]).0, scratch)?;
            let own = Vec::from_iter(same.iter().map(|one| fingerprint(place(one).1, page.bits)));
            let mut runs = Vec::new();
            page.find(&own, rows, |fingerprint, run| runs.push((fingerprint, run)))?;
            for (fingerprint, row) in own.into_iter().zip(same.iter().map(|one| one.1 as usize)) {
                let next = runs.partition_point(|(own, run)| (*own, run.end) <= (fingerprint, row));
                if !runs.get(next).is_some_and(|(own, run)| *own == fingerprint && run.start <= row)
                {
                    return Ok(Some(row));
                }
            }
        }
        Ok(None)
    }

    /// Checks and decodes every page.
    pub fn check(&self, extents: &Extents, scratch: &mut Scratch) -> Result<()> {
        (0..self.pages as usize).try_for_each(|page| self.read(extents, page, scratch).map(drop))
    }

    fn read(&self, extents: &Extents, number: usize, scratch: &mut Scratch) -> Result<Page> {
        let (bytes, length) = (extents.padded(&self.page(number))?, self.page_length() as usize);
        unseal(&bytes[..length], self.salt, number, "page")?;
        let mut from = Cursor::padded(bytes, length - SEAL_BYTES);
        let (bits, shift) = (from.count(32)? as u8, from.count(MOST_ZONE_SHIFT.into())? as u8);
        let count = from.count(MOST_PAGE_ITEMS)?;
        let mut block = |count: usize| {
            let mut numbers = Buf::new();
            integers::decode::<u32>(&mut from, count, Pick::all(count), &mut numbers, scratch)
                .map(|()| numbers)
        };
        let (gaps, counts) = (block(count)?, block(count)?);
        let zones: usize = counts.items::<u32>().iter().map(|count| *count as usize).sum();
        if zones > MOST_PAGE_ITEMS {
            return Err(corrupt("a page lists too many zones"));
        }
        let listed = counts.items::<u32>().iter().filter(|count| **count > 0).count();
        Ok(Page {
            bits,
            shift,
            gaps,
            counts,
            firsts: block(listed)?,
            steps: block(zones - listed)?,
        })
    }
}

/// Its buffers hold `u32`s.
struct Page {
    bits: u8,
    shift: u8,
    /// How many fingerprints are skipped before each that occurs.
    gaps: Buf,
    /// The zones of each, or 0 if it is anywhere.
    counts: Buf,
    firsts: Buf,
    /// How many zones are skipped before each later one.
    steps: Buf,
}

impl Page {
    /// Visits the runs of rows of the ascending fingerprints that are `wanted`, in order.
    fn find(
        &self,
        mut wanted: &[u32],
        rows: usize,
        mut visit: impl FnMut(u32, Range<usize>),
    ) -> Result<()> {
        let (firsts, steps) = (self.firsts.items::<u32>(), self.steps.items::<u32>());
        let (mut next, mut first, mut step) = (0, 0, 0);
        for (gap, count) in self.gaps.items::<u32>().iter().zip(self.counts.items::<u32>()) {
            let (own, later) = (next + u64::from(*gap), count.saturating_sub(1) as usize);
            while wanted.first().is_some_and(|one| u64::from(*one) < own) {
                wanted = &wanted[1..];
            }
            match wanted.first() {
                None => break,
                Some(one) if u64::from(*one) > own => {}
                Some(one) if *count == 0 => visit(*one, 0..rows),
                Some(one) => {
                    let mut zone = 0;
                    for skipped in [&firsts[first]].into_iter().chain(&steps[step..step + later]) {
                        zone += *skipped as usize + 1;
                        if (zone - 1) << self.shift >= rows {
                            return Err(corrupt("a zone lies outside its stripe"));
                        }
                        visit(*one, (zone - 1) << self.shift..rows.min(zone << self.shift));
                    }
                }
            }
            (next, first, step) = (own + 1, first + usize::from(*count > 0), step + later);
        }
        Ok(())
    }
}
