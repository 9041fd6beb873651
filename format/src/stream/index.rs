//! A stream's head: how its values are encoded, and where each chunk lies.

use std::collections::BTreeSet;
use std::ops::Range;

use dally_memory::Scratch;

use super::Stream;
use super::section::SectionIndex;
use crate::checksum::verify;
use crate::cursor::Cursor;
use crate::encoding::Plan;
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::limits::max_chunks;
use crate::pick::Pick;
use crate::values::Shape;

/// A stream whose head has been read. It says which bytes some rows need, and decodes nothing.
pub struct StreamIndex {
    pub(super) rows: SectionIndex,
    /// The pages of each dictionary, and the shape of its entries.
    pub(super) dictionaries: Vec<(SectionIndex, Shape)>,
    pub(super) weight: usize,
    /// The weight of an average row of the stripe.
    pub(super) row_weight: f64,
}

/// The size of one of a stream's dictionaries.
pub struct DictionaryPages {
    /// Where all its pages are.
    pub range: Range<u64>,
    /// How many there are.
    pub count: usize,
}

impl StreamIndex {
    /// Reads the head, which `extents` holds.
    pub fn read(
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
            ((stream.stored_rows(), shape), &mut max_chunks(stream.stored_bytes()));
        let mut rows = SectionIndex::read(&mut from, own, allowed, &mut shapes, scratch)?;
        let (weight, mut offset) = (stream.weight as usize, stream.body.start);
        let mut dictionaries = Vec::new();
        for shape in shapes {
            let least = if let Shape::Fixed(width, _) = shape { width } else { 4 };
            let (count, mut nested) = (from.count(weight / least)?, Vec::new());
            let mut pages =
                SectionIndex::read(&mut from, (count, &shape), allowed, &mut nested, scratch)?;
            if !nested.is_empty() {
                return Err(corrupt("a dictionary has a dictionary"));
            }
            pages.offset = offset;
            offset = pages.all().end;
            dictionaries.push((pages, shape));
        }
        rows.offset = offset;
        if rows.all().end != stream.body.end {
            return Err(corrupt("a stream's chunks do not fill it"));
        }
        Ok(Self {
            rows,
            dictionaries,
            weight,
            row_weight: weight as f64 / f64::from(stream.rows.max(1)),
        })
    }

    /// The names of the encodings in use.
    pub fn encodings(&self) -> BTreeSet<&'static str> {
        let mut names = BTreeSet::new();
        for section in self.dictionaries.iter().map(|(pages, _)| pages).chain([&self.rows]) {
            section.plan.name(&mut names);
            names.extend(section.is_compressed.then_some("zstd"));
        }
        names
    }

    /// Where the chunks that hold `rows` are.
    pub fn chunks(&self, rows: Pick) -> impl Iterator<Item = Range<u64>> {
        rows.blocks(self.rows.shift).map(|(number, _)| self.rows.chunk(number))
    }

    /// Each chunk that holds some of `rows`: where it is, and how many of them it holds.
    pub fn blocks(&self, rows: Pick) -> impl Iterator<Item = (Range<u64>, usize)> {
        rows.blocks(self.rows.shift).map(|(number, own)| (self.rows.chunk(number), own.len()))
    }

    /// Its dictionaries.
    pub fn dictionaries(&self) -> impl Iterator<Item = DictionaryPages> {
        let pages = self.dictionaries.iter().map(|(pages, _)| pages);
        pages.map(|pages| DictionaryPages { range: pages.all(), count: pages.chunks() })
    }

    /// About how many dictionary codes there are in `rows` rows.
    pub fn codes_in(&self, rows: usize) -> usize {
        let entry = match self.dictionaries.first() {
            Some((_, Shape::Fixed(width, _))) => *width,
            Some((_, Shape::List(_)))
                if matches!(self.rows.plan.required(), Plan::Dictionary(_)) =>
            {
                return rows;
            }
            _ => 16,
        };
        (self.row_weight / entry as f64 * rows as f64) as usize
    }
}
