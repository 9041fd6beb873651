//! Decoding a stream whose chunks are in memory.

use std::ops::Range;

use dally_memory::Scratch;

use super::StreamIndex;
use super::section::{Coverage, Section};
use crate::bits::Bits;
use crate::encoding::{Decoder, Dictionaries, Plan};
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::pick::{Pick, are_below};
use crate::values::{Shape, Values};

/// A dictionary is decoded all at once if it has at most this many entries for each look-up.
const ENTRIES_A_LOOKUP: usize = 32;

/// A stream with the chunks of some [`Coverage`]. Decoding any other chunk is an error.
pub struct LoadedStream {
    pub(super) rows: Section,
    dictionaries: Vec<Dictionary>,
    pub(super) weight: usize,
    row_weight: f64,
    /// About how many dictionary codes will be looked up.
    lookups: usize,
}

struct Dictionary {
    pages: Section,
    shape: Shape,
    /// All entries, if enough are used to repay decoding them at once.
    entries: Option<Values>,
}

impl LoadedStream {
    /// A stream of which about `rows` rows will be decoded. `extents` holds the chunks that
    /// `coverage` names, and perhaps not yet the pages of its dictionaries.
    pub fn new(index: StreamIndex, coverage: Coverage, rows: usize, extents: &Extents) -> Self {
        let lookups = index.codes_in(rows);
        let dictionary = |(pages, shape)| Dictionary {
            pages: Section::new(pages, Coverage::Whole, extents),
            shape,
            entries: None,
        };
        Self {
            rows: Section::new(index.rows, coverage, extents),
            dictionaries: index.dictionaries.into_iter().map(dictionary).collect(),
            weight: index.weight,
            row_weight: index.row_weight,
            lookups,
        }
    }

    /// Where the dictionary pages are that `rows` use, unless all pages are loaded.
    pub fn pages(
        &self,
        extents: &Extents,
        (rows, shape): (Pick, &Shape),
        scratch: &mut Scratch,
    ) -> Result<Vec<Range<u64>>> {
        if rows.is_empty() || self.has_whole_dictionaries() {
            return Ok(Vec::new());
        }
        let none = |one: &Dictionary| Bits::filled(false, one.pages.index.chunks());
        let mut used = UsedPages(&self.dictionaries, self.dictionaries.iter().map(none).collect());
        self.decode_with(&mut used, extents, (rows, rows), &mut Values::new(shape), scratch)?;
        let each = self.dictionaries.iter().zip(&used.1);
        Ok(each
            .flat_map(|(one, used)| used.ones().map(|page| one.pages.index.chunk(page)))
            .collect())
    }

    /// Decodes the dictionaries that are used enough, once their pages are loaded.
    pub fn decode_dictionaries(&mut self, extents: &Extents, scratch: &mut Scratch) -> Result<()> {
        let (most_entries, weight) = (self.lookups.saturating_mul(ENTRIES_A_LOOKUP), self.weight);
        // Only where the dictionary is the whole stream do its entries weigh what the rows do.
        let is_whole = matches!(self.rows.index.plan.required(), Plan::Dictionary(_));
        let row_weight = if is_whole { self.row_weight } else { 0.0 };
        for Dictionary { pages, shape, entries } in &mut self.dictionaries {
            pages.attach(extents);
            if pages.index.rows <= most_entries && extents.contains(&pages.index.all()) {
                let (mut all, rows) = (Values::new(shape), Pick::all(pages.index.rows));
                if let Values::Fixed { width, data } = &mut all {
                    data.reserve(rows.len() * *width);
                } else {
                    all.reserve_for(rows.len(), row_weight);
                }
                let codes = &mut Codes;
                let mut decoder = Decoder::new(codes, weight);
                pages.decode(extents, (rows, rows), &mut decoder, &mut all, scratch)?;
                *entries = Some(all);
            }
        }
        Ok(())
    }

    /// The entries of the dictionaries that are decoded, so that their strings can be shared. From
    /// then on, the stream decodes only to [coded](Values::coded) values.
    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Values> {
        self.dictionaries.iter_mut().flat_map(|one| &mut one.entries)
    }

    pub(super) fn has_whole_dictionaries(&self) -> bool {
        self.dictionaries.iter().all(|one| one.pages.is_attached())
    }

    /// Bytes held beside the loaded ones.
    pub(super) fn held_bytes(&self) -> usize {
        self.dictionaries.iter().flat_map(|one| &one.entries).map(Values::capacity).sum()
    }

    /// Appends `rows`. Where `out` ends in `Unit`, only presence is decoded.
    pub fn decode(
        &self,
        extents: &Extents,
        rows: Pick,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.decode_around(extents, (rows, rows), out, scratch)
    }

    /// Appends `rows`, of which only the `needed` ones must be right. The others may read as missing.
    pub(super) fn decode_around(
        &self,
        extents: &Extents,
        (rows, needed): (Pick, Pick),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.decode_with(&mut Lookup(self, extents), extents, (rows, needed), out, scratch)
    }

    /// As [`Self::decode`] for a stream of structs, without the fields that are `skipped`.
    pub fn decode_fields(
        &self,
        extents: &Extents,
        (rows, skipped): (Pick, &[bool]),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let dictionaries = &mut Lookup(self, extents);
        let mut decoder = Decoder { skipped, ..Decoder::new(dictionaries, self.weight) };
        self.rows.decode(extents, (rows, rows), &mut decoder, out, scratch)
    }

    /// Appends the values of all rows that have one, of a stream of an `Optional`.
    pub(crate) fn decode_present(
        &self,
        extents: &Extents,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (dictionaries, weight) = (&mut Lookup(self, extents), self.weight);
        let mut decoder = Decoder::new(dictionaries, weight);
        self.rows.decode_present(extents, &mut decoder, out, scratch)
    }

    /// The entries of the dictionary that holds all the stream's values, if they are decoded.
    pub fn entries(&self) -> Option<&Values> {
        let Plan::Dictionary(number) = self.rows.index.plan.required() else { return None };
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
        self.decode_with(&mut Codes, extents, (rows, rows), out, scratch)
    }

    fn decode_with(
        &self,
        dictionaries: &mut dyn Dictionaries,
        extents: &Extents,
        (rows, needed): (Pick, Pick),
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        // Codes can be wider than the values that they stand for.
        let (weight, allowance) = (self.weight, self.weight + 4 * rows.len());
        let mut decoder = Decoder { allowance, ..Decoder::new(dictionaries, weight) };
        self.rows.decode(extents, (rows, needed), &mut decoder, out, scratch)
    }
}

fn check(codes: &[u32], entries: usize) -> Result<()> {
    if are_below(codes, entries) { Ok(()) } else { Err(corrupt("a code is not in its dictionary")) }
}

/// Gives the values.
struct Lookup<'a>(&'a LoadedStream, &'a Extents);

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
        check(codes, pages.index.rows)?;
        if let Some(entries) = entries {
            return out.extend_rows(entries, codes);
        }
        let nested = &mut Codes;
        let mut decoder = Decoder::new(nested, weight);
        for entry in codes.iter().map(|code| Pick::Range(*code as usize, *code as usize + 1)) {
            pages.decode(self.1, (entry, entry), &mut decoder, out, scratch)?;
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
struct UsedPages<'a>(&'a [Dictionary], Vec<Bits>);

impl Dictionaries for UsedPages<'_> {
    fn look_up(
        &mut self,
        number: usize,
        codes: &[u32],
        _: &mut Values,
        _: &mut Scratch,
    ) -> Result<()> {
        let pages = &self.0[number].pages.index;
        check(codes, pages.rows)?;
        codes.iter().for_each(|code| self.1[number].set(*code as usize >> pages.shift));
        Ok(())
    }

    fn is_dry(&self) -> bool {
        true
    }
}
