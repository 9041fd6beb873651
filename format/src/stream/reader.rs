//! Saying which bytes of a stream some rows need, and decoding them once they are loaded.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::Stream;
use super::section::Section;
use super::settled::Settled;
use crate::bits::Bits;
use crate::checksum::verify;
use crate::cursor::Cursor;
use crate::encoding::{Decoder, Dictionaries, Plan};
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::kernels::wide;
use crate::limits::max_chunks;
use crate::memory::Scratch;
use crate::pick::Pick;
use crate::values::{Shape, Values};

/// A stream whose head has been read.
pub struct StreamReader {
    rows: Section,
    dictionaries: Vec<Dictionary>,
    weight: usize,
    settled: Option<Settled>,
}

struct Dictionary {
    pages: Section,
    shape: Shape,
    /// All entries, if enough are used to repay decoding them at once.
    entries: Option<Values>,
}

impl StreamReader {
    /// Reads the head.
    pub fn open(
        stream: &Stream,
        shape: &Shape,
        extents: &Extents,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let length = (stream.head.end - stream.head.start) as usize;
        let head = extents.padded(&stream.head)?;
        verify(&head[..length], stream.head_checksum, "a stream's head")?;
        let (mut from, mut shapes) = (Cursor::padded(head, length), Vec::new());
        let (own, allowed) =
            ((stream.rows as usize, shape), &mut max_chunks(stream.stored_bytes()));
        let mut rows = Section::read(&mut from, own, allowed, &mut shapes, scratch)?;
        let (weight, mut offset) = (stream.weight as usize, stream.body.start);
        let mut dictionaries = Vec::new();
        for shape in shapes {
            let least = if let Shape::Fixed(width, _) = shape { width } else { 4 };
            let (count, mut nested) = (from.count(weight / least)?, Vec::new());
            let mut pages =
                Section::read(&mut from, (count, &shape), allowed, &mut nested, scratch)?;
            if !nested.is_empty() {
                return Err(corrupt("a dictionary has a dictionary"));
            }
            pages.offset = offset;
            offset = pages.all().end;
            dictionaries.push(Dictionary { pages, shape, entries: None });
        }
        rows.offset = offset;
        if rows.all().end != stream.body.end {
            return Err(corrupt("a stream's chunks do not fill it"));
        }
        Ok(Self { rows, dictionaries, weight, settled: None })
    }

    /// The names of the encodings in use.
    pub fn encodings(&self) -> BTreeSet<&'static str> {
        let mut names = BTreeSet::new();
        for section in self.dictionaries.iter().map(|one| &one.pages).chain([&self.rows]) {
            section.plan.name(&mut names);
            names.extend(section.is_compressed().then_some("zstd"));
        }
        names
    }

    /// Asks for the chunks that hold `rows`, and for each dictionary that they would use much of.
    /// A dictionary is also taken whole if that costs at most `spare` bytes more.
    pub fn want_chunks(&mut self, rows: Pick, spare: u64, want: &mut dyn FnMut(Range<u64>)) {
        self.rows.want(rows, want);
        let uses = self.uses(rows.len());
        for Dictionary { pages, .. } in self.dictionaries.iter().filter(|_| !rows.is_empty()) {
            if uses > 4 * pages.chunks() || pages.all().end - pages.offset <= spare {
                want(pages.all());
            }
        }
    }

    /// About how many dictionary codes there are in `rows` rows.
    fn uses(&self, rows: usize) -> usize {
        let entry = match self.dictionaries.first().map(|first| &first.shape) {
            Some(Shape::Fixed(width, _)) => *width,
            _ => 16,
        };
        (self.weight as f64 / entry as f64 * rows as f64 / self.rows.rows.max(1) as f64) as usize
    }

    /// Once the chunks are loaded, asks for the dictionary pages that `rows` use.
    pub fn want_pages(
        &self,
        extents: &Extents,
        (rows, shape): (Pick, &Shape),
        scratch: &mut Scratch,
        want: &mut dyn FnMut(Range<u64>),
    ) -> Result<()> {
        if rows.is_empty() || self.dictionaries.iter().all(|one| extents.contains(&one.pages.all()))
        {
            return Ok(());
        }
        let none = |one: &Dictionary| Bits::filled(false, one.pages.chunks());
        let mut trial = Trial(&self.dictionaries, self.dictionaries.iter().map(none).collect());
        self.decode_with(&mut trial, extents, rows, &mut Values::new(shape), scratch)?;
        for (dictionary, pages) in self.dictionaries.iter().zip(trial.1) {
            pages.ones().for_each(|page| want(dictionary.pages.chunk(page)));
        }
        Ok(())
    }

    /// Gets ready to decode about `rows` rows, once all that was asked for is loaded.
    pub fn prepare(&mut self, extents: &Extents, rows: usize, scratch: &mut Scratch) -> Result<()> {
        self.rows.attach(extents);
        let (uses, weight) = (self.uses(rows), self.weight);
        for Dictionary { pages, shape, entries } in &mut self.dictionaries {
            pages.attach(extents);
            if uses.saturating_mul(32) >= pages.rows && extents.contains(&pages.all()) {
                let mut all = Values::new(shape);
                if let Values::Fixed { width, data } = &mut all {
                    data.reserve(pages.rows * *width);
                }
                let mut decoder = Decoder { dictionaries: &mut Codes, weight, allowance: weight };
                pages.decode(extents, Pick::all(pages.rows), &mut decoder, &mut all, scratch)?;
                *entries = Some(all);
            }
        }
        Ok(())
    }

    /// In place of [`Self::prepare`], decodes `rows` now and keeps nothing of `extents`. A row
    /// index may have told the places among them that are `present`.
    pub fn settle(
        &mut self,
        extents: &Extents,
        (rows, present): (&Arc<[u32]>, Option<&[u32]>),
        shape: &Shape,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut values = Values::new(shape);
        values.reserve_for(rows.len(), self.weight as f64 / self.rows.rows as f64);
        self.rows.is_cached = true;
        self.prepare(extents, rows.len(), scratch)?;
        let (own, scratch) = scratch.split();
        let chosen = present.map_or(Pick::rows(rows), |places| Pick::rows(rows).at(places, own));
        self.decode(extents, chosen, &mut values, scratch)?;
        self.rows.detach();
        self.dictionaries.clear();
        self.settled = Some(match present {
            Some(present) => Settled::spread(rows.clone(), present, values)?,
            None => Settled { rows: rows.clone(), values },
        });
        Ok(())
    }

    /// Whether the rows beside those that were asked for can be decoded too, if only as missing.
    pub fn can_widen(&self) -> bool {
        self.settled.is_none() && self.dictionaries.iter().all(|one| one.pages.is_attached())
    }

    /// Bytes held beside the loaded ones.
    pub fn held_bytes(&self) -> usize {
        let entries = self.dictionaries.iter().flat_map(|one| &one.entries);
        entries.chain(self.settled.iter().map(|rows| &rows.values)).map(Values::capacity).sum()
    }

    /// Appends `rows`. Where `out` ends in `Unit`, only presence is decoded.
    pub fn decode(
        &self,
        extents: &Extents,
        rows: Pick,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        match &self.settled {
            Some(settled) => settled.copy(rows, out),
            None => self.decode_with(&mut Lookup(self, extents), extents, rows, out, scratch),
        }
    }

    /// Readies the cache for the streams that are `coming`, each to be decoded from `row`. Among
    /// hundreds of streams, each would otherwise start with several waits for memory.
    pub fn prefetch(coming: &[Self], row: usize) {
        if let [next, later, ..] = coming {
            later.rows.prefetch_entry(row);
            next.rows.prefetch_chunk(row);
        }
    }

    /// The entries of the dictionary that holds all the stream's values, if they are decoded.
    pub fn entries(&self) -> Option<&Values> {
        let Plan::Dictionary(number) = self.rows.plan.required() else { return None };
        self.dictionaries.get(*number)?.entries.as_ref()
    }

    /// As [`Self::decode`] for a stream that has [`Self::entries`], but gives unchecked codes
    /// into them, of [`Shape::INDEX`].
    pub fn decode_codes(
        &self,
        extents: &Extents,
        rows: Pick,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.decode_with(&mut Codes, extents, rows, out, scratch)
    }

    fn decode_with(
        &self,
        dictionaries: &mut dyn Dictionaries,
        extents: &Extents,
        rows: Pick,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        // Codes can be wider than the values that they stand for.
        let (weight, allowance) = (self.weight, self.weight + 4 * rows.len());
        let mut decoder = Decoder { dictionaries, weight, allowance };
        self.rows.decode(extents, rows, &mut decoder, out, scratch)
    }
}

fn check(codes: &[u32], entries: usize) -> Result<()> {
    let is_known = wide!(codes.iter().fold(0, |most, code| most.max(*code))) < entries as u32;
    if is_known || codes.is_empty() {
        Ok(())
    } else {
        Err(corrupt("a code is not in its dictionary"))
    }
}

/// Gives the values.
struct Lookup<'a>(&'a StreamReader, &'a Extents);

impl Dictionaries for Lookup<'_> {
    fn look_up(
        &mut self,
        number: usize,
        codes: &[u32],
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (Dictionary { pages, entries, .. }, weight) =
            (&self.0.dictionaries[number], self.0.weight);
        check(codes, pages.rows)?;
        if let Some(entries) = entries {
            return out.extend_rows(entries, codes);
        }
        let mut decoder = Decoder { dictionaries: &mut Codes, weight, allowance: weight };
        for code in codes.iter().map(|code| *code as usize) {
            pages.decode(self.1, Pick::Range(code, code + 1), &mut decoder, out, scratch)?;
        }
        Ok(())
    }
}

/// Gives the codes themselves.
struct Codes;

impl Dictionaries for Codes {
    fn look_up(
        &mut self,
        _: usize,
        codes: &[u32],
        out: &mut Values,
        _: &mut Scratch,
    ) -> Result<()> {
        if let Values::Fixed { data, .. } = out {
            data.extend(codes);
        }
        Ok(())
    }
}

/// Gives nothing, and notes the pages that would be read.
struct Trial<'a>(&'a [Dictionary], Vec<Bits>);

impl Dictionaries for Trial<'_> {
    fn look_up(
        &mut self,
        number: usize,
        codes: &[u32],
        _: &mut Values,
        _: &mut Scratch,
    ) -> Result<()> {
        let pages = &self.0[number].pages;
        check(codes, pages.rows)?;
        codes.iter().for_each(|code| self.1[number].set(*code as usize >> pages.shift));
        Ok(())
    }
}
