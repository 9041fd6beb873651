//! The bounds of every stripe once more, beside the footer, so that pruning opens no stripe.
//!
//! They are stored by node, and a page holds those of one node or of a few neighbours.

use std::ops::Range;

use super::{Directory, StripeEntry};
use crate::checksum::{Blocks, unseal};
use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt};
use crate::extents::Extents;
use crate::statistics::Statistics;

/// Nodes share a page until it is about this long, so that the footer's list of pages stays short.
const PAGE_BYTES: usize = 1 << 10;
/// Bounds end with the stripe that takes them past this share of the file, and the first size, or
/// past the second. The writer holds them in memory.
const FILE_SHARE: u64 = 256;
const MOST_BYTES: (u64, u64) = (1 << 20, 64 << 20);

/// Where a file's bounds are.
#[derive(Clone, Debug, Default)]
pub struct StripeBounds {
    /// How many stripes have bounds, from the first on.
    pub stripes: usize,
    /// A page has two to this power of nodes.
    pub(super) shift: u8,
    pub(super) offset: u64,
    pub(super) page_ends: Vec<u32>,
    pub(super) salt: u32,
}

impl StripeBounds {
    /// Fails unless it suits a file with this many stripes, whose footer starts at `end`.
    pub(super) fn check(&self, stripes: usize, end: u64) -> Result<()> {
        let length = u64::from(self.page_ends.last().copied().unwrap_or(0));
        let fits = self.offset.checked_add(length).is_some_and(|own| own <= end);
        if fits && self.page_ends.is_sorted() && self.stripes <= stripes && self.shift < 32 {
            return Ok(());
        }
        Err(corrupt("the footer's entry for the bounds of stripes is impossible"))
    }

    /// Where all pages are in the file.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.page_ends.last().copied().unwrap_or(0))
    }

    /// Where the page of a node is in the file.
    pub fn page_of(&self, node: usize) -> Option<Range<u64>> {
        let number = node >> self.shift;
        let end = *self.page_ends.get(number)?;
        let start = number.checked_sub(1).map_or(0, |before| self.page_ends[before]);
        Some(self.offset + u64::from(start)..self.offset + u64::from(end))
    }

    /// What a node's page, which `extents` holds, says of it.
    pub fn read<'a>(&self, extents: &'a Extents, node: usize) -> Result<BoundsPage<'a>> {
        let range = self.page_of(node).ok_or_else(|| corrupt("a column has no page of bounds"))?;
        let page = unseal(extents.get(&range)?, self.salt, node >> self.shift, "page of bounds")?;
        let mut page = Cursor::new(page);
        (0..node % (1 << self.shift)).try_for_each(|_| page.bytes().map(drop))?;
        let mut from = Cursor::new(page.bytes()?);
        (0..self.stripes).map(|_| read_entry(&mut from)).collect::<Result<_>>().map(BoundsPage)
    }
}

/// Some nulls and bounds, unless the entry tells nothing.
pub(super) fn read_entry<'a>(from: &mut Cursor<'a>) -> Result<Option<Statistics<'a>>> {
    let Some(head) = from.count(usize::MAX)?.checked_sub(1) else { return Ok(None) };
    let bounds = if head % 2 == 1 { Some((from.bytes()?, from.bytes()?)) } else { None };
    let nulls = u32::try_from(head / 2).map_err(|_| corrupt("too many nulls"))?;
    Ok(Some(Statistics { nulls, bounds, ..Statistics::default() }))
}

type Bounds = Option<(Vec<u8>, Vec<u8>)>;

pub(super) fn write_entry(entry: Option<(u32, &Bounds)>, out: &mut Vec<u8>) {
    let Some((nulls, bounds)) = entry else { return out.varint(0) };
    out.varint(1 + 2 * u64::from(nulls) + u64::from(bounds.is_some()));
    bounds.iter().flat_map(|(min, max)| [min, max]).for_each(|bound| out.sized(bound));
}

/// For each stripe that has bounds: a node's nulls and bounds, unless it has no stream there.
pub struct BoundsPage<'a>(pub Vec<Option<Statistics<'a>>>);

/// Gathers the bounds of a file's stripes from their directories.
pub struct BoundsWriter {
    /// The entries of each node.
    nodes: Vec<Vec<u8>>,
    stripes: usize,
    bytes: u64,
    has_ended: bool,
}

impl BoundsWriter {
    /// For a schema with this many nodes.
    pub fn new(nodes: usize) -> Self {
        Self { nodes: vec![Vec::new(); nodes], stripes: 0, bytes: 0, has_ended: nodes == 0 }
    }

    /// Adds the next stripe, whose directory `extents` holds.
    pub fn add(
        &mut self,
        entry: &StripeEntry,
        header: &Directory,
        extents: &Extents,
    ) -> Result<()> {
        let most = ((entry.offset + entry.length) / FILE_SHARE).clamp(MOST_BYTES.0, MOST_BYTES.1);
        self.has_ended |= self.bytes > most;
        if self.has_ended {
            return Ok(());
        }
        for (number, nodes) in self.nodes.chunks_mut(super::NODES_PER_PAGE).enumerate() {
            let page = header.page(extents, number)?;
            for (node, out) in nodes.iter_mut().enumerate() {
                let (stream, before) = (page.dictionary(node)?, out.len());
                write_entry(stream.exists().then_some((stream.nulls, &stream.bounds)), out);
                self.bytes += (out.len() - before) as u64;
            }
        }
        self.stripes += 1;
        Ok(())
    }

    /// The pages, which are to lie at `offset`, and what the footer says of them.
    pub fn finish(&self, offset: u64) -> Option<(dally_memory::Buf, StripeBounds)> {
        let nodes_a_page = (PAGE_BYTES * self.nodes.len()).checked_div(self.bytes as usize)?;
        let (shift, mut blocks) = (nodes_a_page.max(1).ilog2() as u8, Blocks::default());
        for nodes in self.nodes.chunks(1 << shift) {
            let mut page = Vec::new();
            nodes.iter().for_each(|entries| page.sized(entries));
            blocks.push(&page);
        }
        let (sealed, stripes) = (blocks.seal(), self.stripes);
        let (page_ends, salt) = (sealed.ends, sealed.salt);
        Some((sealed.bytes, StripeBounds { stripes, shift, offset, page_ends, salt }))
    }
}
