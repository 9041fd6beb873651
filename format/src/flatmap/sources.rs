//! What goes into rebuilding a flat map, and what comes out.

use std::panic::RefUnwindSafe;
use std::sync::Arc;

use dally_memory::{Buf, Scratch};

use super::KeyLists;
use crate::bits::Presence;
use crate::error::{Result, corrupt, over_limit};
use crate::extents::Extents;
use crate::layout::MapFields;
use crate::limits::MAX_WEIGHT;
use crate::pick::Pick;
use crate::stream::StreamRows;
use crate::values::{Shape, SharedText, Values, last_offset, mismatch};

/// A tile has half of this or more. Smaller ones revisit each chunk too often.
const TILE_BYTES: f64 = (2 << 20) as f64;
/// Starting on a stream costs about as much as decoding this many bytes of it.
const BYTES_PER_VISIT: f64 = 256.0;
/// With one row in this many wanted, decoding all and skipping some beats picking them out.
pub(super) const WIDENED_SHARE: usize = 4;

/// Says whether a stored key is wanted.
pub type KeyChoice = Arc<dyn Fn(&[u8]) -> bool + Send + Sync + RefUnwindSafe>;

/// The loaded streams of the chosen keys of a flat map.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// The map's type.
    pub fields: &'a MapFields,
    /// The keys that have streams.
    pub keys: &'a Values,
    /// Their streams.
    pub streams: &'a [StreamRows],
    /// The buckets that may hold chosen keys.
    pub buckets: &'a [StreamRows],
    /// The keys to take from the buckets, unless all are wanted.
    pub chosen: Option<&'a KeyChoice>,
    /// How their entries are ordered.
    pub order: Order<'a>,
    /// The strings of the streams' dictionaries, if the values have strings.
    pub text: Option<&'a Arc<SharedText>>,
    /// The streams' bytes.
    pub extents: &'a Extents,
    /// About how many bytes a row takes when decoded.
    pub row_bytes: f64,
    /// How many of those are text that is not shared.
    pub own_text_bytes: f64,
}

/// What tells the order of a row's entries.
#[derive(Clone, Copy)]
pub enum Order<'a> {
    /// The slot of each key, ascending, and the order stream if it matters.
    Slots(&'a [u32], Option<&'a StreamRows>),
    /// The rows' key lists.
    Lists(KeyLists<'a>),
}

impl Sources<'_> {
    /// The entries of `rows`, which are rebuilt a tile at a time so that the work stays in cache.
    pub fn rebuild(&self, rows: Pick, scratch: &mut Scratch) -> Result<Entries> {
        let (keys, values) = (self.keys.empty_like(), self.empty(&Shape::of(&self.fields.value)));
        let mut out = Entries { offsets: Buf::of(&[0u32]), keys, values, rows: rows.len() };
        out.offsets.reserve(4 * rows.len());
        out.values.reserve_text(rows.len(), self.own_text_bytes);
        match self.order {
            Order::Slots(slots, order) => self.by_presence((slots, order), rows, &mut out, scratch),
            Order::Lists(lists) => self.by_lists(lists, rows, &mut out, scratch),
        }?;
        Ok(out)
    }

    /// No values yet, in the form in which the streams are decoded.
    pub(super) fn empty(&self, shape: &Shape) -> Values {
        self.text.map_or_else(|| Values::new(shape), |text| Values::coded(shape, text))
    }

    pub(super) fn count(&self) -> usize {
        self.streams.len() + self.buckets.len()
    }

    /// A tile has two to this power of rows.
    pub(super) fn tile_shift(&self, most_rows: usize) -> u8 {
        let bytes = TILE_BYTES.max(self.count() as f64 * BYTES_PER_VISIT);
        let rows = ((bytes / (self.row_bytes + 8.0)) as usize).min(most_rows);
        rows.clamp(64, 1 << 15).ilog2() as u8
    }

    /// Whether the text of rows that are only passed over is sure to fit beside that of `rows`.
    pub(super) fn has_room_to_widen(&self, rows: Pick) -> bool {
        self.row_bytes * (WIDENED_SHARE * rows.len()) as f64 <= (MAX_WEIGHT / 8) as f64
    }

    /// Adds the values of the buckets' `entries` to `pool`, and gives all keys, theirs last.
    pub(super) fn pool_bucket_entries(
        &self,
        entries: &Values,
        pool: &mut Values,
    ) -> Result<Values> {
        let Values::Struct(fields) = entries else { mismatch() };
        if pool.weight() + entries.weight() > MAX_WEIGHT / 2 * 3 {
            return Err(over_limit("a column of one batch passes 2 GiB"));
        }
        let mut keys = self.keys.clone();
        keys.append(&fields[0]);
        pool.append(&fields[1]);
        Ok(keys)
    }
}

/// Rows of entries.
pub struct Entries {
    offsets: Buf,
    pub(super) keys: Values,
    pub(super) values: Values,
    /// How many rows it is to have.
    rows: usize,
}

impl Entries {
    /// Appends rows that end at `ends`, and makes room for their entries, which come from pools.
    pub(super) fn start_tile(
        &mut self,
        ends: &[u32],
        (keys, pool): (&Values, &Values),
    ) -> Result<()> {
        let (base, entries) = (last_offset(&self.offsets), ends.last().copied().unwrap_or(0));
        if base as usize + entries as usize > MAX_WEIGHT {
            return Err(over_limit("a map has more than 2^31 entries in one batch"));
        }
        let to = self.offsets.grow::<u32>(ends.len());
        to.iter_mut().zip(ends).for_each(|(to, end)| *to = base + end);
        let done = self.offsets.len() / 4 - 1;
        if base == 0 && done < self.rows {
            let expected = 1.1 * f64::from(entries) * self.rows as f64 / done as f64;
            self.keys.reserve_like(keys, expected / keys.len().max(1) as f64);
            self.values.reserve_like(pool, expected / pool.len().max(1) as f64);
        }
        Ok(())
    }

    /// The lists of entries of the rows that are `present`. The others must have none.
    pub fn into_lists(mut self, present: &Presence) -> Result<Values> {
        if let Some(bits) = present.bits() {
            let (all, mut kept) = (self.offsets.items::<u32>(), Buf::of(&[0u32]));
            for row in bits.ones() {
                kept.push(last_offset(&kept) + (all[row + 1] - all[row]));
            }
            if last_offset(&kept) != last_offset(&self.offsets) {
                return Err(corrupt("a null map has entries"));
            }
            self.offsets = kept;
        }
        Ok(Values::Struct(vec![self.keys, self.values]).lists(self.offsets))
    }
}
