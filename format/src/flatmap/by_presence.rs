//! Rebuilding rows from the presence of each key, which suits maps whose rows have many of them.
//!
//! A bucket's entry carries an *anchor*, one more than the slot of the last flat entry before it in
//! its row, and an *ordinal*, its position among the row's bucket entries. The order stream lists
//! the slots of each row that departs from slot order. So any subset of keys can be put in its
//! written order without reading the others.

use dally_memory::Scratch;

use super::interleave::EntryIndices;
use super::merge::{BucketEntry, Orders, merge};
use super::sources::WIDENED_SHARE;
use super::{Entries, Sources};
use crate::bits::Bits;
use crate::error::Result;
use crate::layout::order_shape;
use crate::pick::Pick;
use crate::stream::StreamRows;
use crate::values::{Values, mismatch, span};

/// Bounds the bitmaps of a tile.
const MOST_TILE_BITS: usize = 1 << 26;

/// The slot of each key, and the order stream.
type Slots<'a> = (&'a [u32], Option<&'a StreamRows>);

/// Buffers that each tile reuses.
struct Tile {
    pool: Values,
    firsts: Vec<u32>,
    /// The position of each key.
    numbers: Vec<u32>,
    wanted: Bits,
    flat: EntryIndices,
    merged: EntryIndices,
    overflow: Values,
    orders: Values,
}

fn parts(pool: &mut Values) -> (&mut Bits, &mut Values) {
    let Values::Optional { present, values } = pool else { mismatch() };
    (present.bits_mut(), values)
}

impl Sources<'_> {
    pub(super) fn by_presence(
        &self,
        slots: Slots,
        rows: Pick,
        out: &mut Entries,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut tile = Tile {
            pool: self.empty(&self.fields.key_stream()),
            firsts: Vec::new(),
            numbers: (0..self.streams.len() as u32).collect(),
            wanted: Bits::default(),
            flat: EntryIndices::default(),
            merged: EntryIndices::default(),
            overflow: self.empty(&self.fields.bucket_stream()),
            orders: Values::new(&order_shape()),
        };
        let shift = self.tile_shift(MOST_TILE_BITS / self.count().max(1));
        let mut readers = self.streams.iter().chain(self.buckets).chain(slots.1);
        let may_widen = self.has_room_to_widen(rows) && readers.all(StreamRows::can_widen);
        tile.pool
            .reserve_for(rows.span().len().min(2 * rows.len()).min(1 << shift), self.row_bytes);
        let mut done = 0;
        while done < rows.len() {
            let rest = rows.slice(done..rows.len());
            let near = rest.blocks(shift).next().map_or(1, |(_, near)| near.len());
            let (some, span) = (rest.slice(0..near), rest.slice(0..near).span());
            tile.wanted.truncate(0);
            let (count, pick) = if may_widen
                && WIDENED_SHARE * near >= span.len()
                && 8 * near >= rest.len().min(1 << shift)
            {
                // From the start of a word, presence bits are copied without shifting.
                let span = if near < span.len() { span.start / 64 * 64..span.end } else { span };
                tile.wanted.push_many(near == span.len(), span.len());
                if near < span.len() {
                    some.iter().for_each(|row| tile.wanted.set(row - span.start));
                }
                (near, Pick::Range(span.start, span.end))
            } else {
                // Picking a whole tile would leave the next as far out of step as this one.
                let ahead = rest.slice(0..rest.len().min(1 << shift));
                let is_worth_widening = may_widen
                    && (ahead.len() + 1..=WIDENED_SHARE * ahead.len())
                        .contains(&ahead.span().len());
                let count = if is_worth_widening { near } else { ahead.len() };
                tile.wanted.push_many(true, count);
                (count, rest.slice(0..count))
            };
            self.tile(slots, (pick, rest.slice(0..count)), &mut tile, out, scratch)?;
            done += count;
        }
        Ok(())
    }

    /// Decodes `rows`, and appends the entries of the `needed` ones, which `tile` marks as wanted.
    fn tile(
        &self,
        (slots, order): Slots,
        (rows, needed): (Pick, Pick),
        tile: &mut Tile,
        out: &mut Entries,
        scratch: &mut Scratch,
    ) -> Result<()> {
        tile.pool.clear();
        tile.pool.swap_text(&mut out.values);
        tile.firsts.clear();
        for (position, stream) in self.streams.iter().enumerate() {
            StreamRows::prefetch(&self.streams[position + 1..], rows.span().start);
            tile.firsts.push(parts(&mut tile.pool).1.len() as u32);
            stream.decode_around(self.extents, (rows, needed), &mut tile.pool, scratch)?;
            parts(&mut tile.pool).0.pad();
        }
        let (present, pool) = parts(&mut tile.pool);
        let flat = (present.words(), &tile.firsts[..], pool.len());

        let (bucketed, keys) =
            self.bucket_entries((rows, needed), &mut tile.overflow, &tile.wanted, pool, scratch)?;
        tile.orders.clear();
        if let Some(order) = order {
            order.decode_around(self.extents, (rows, needed), &mut tile.orders, scratch)?;
        }
        let (departing, Values::List { offsets, items }) = parts(&mut tile.orders) else {
            mismatch()
        };
        let Values::Fixed { data, .. } = &**items else { mismatch() };
        let orders =
            (offsets.len() > 4).then(|| Orders { rows: departing, offsets, slots: data.items() });
        let is_in_order = bucketed.is_empty() && orders.is_none();
        // Keys as wide as their numbers can stand in for them, which saves looking each one up.
        let own_labels = match self.keys {
            Values::Fixed { width: 4, data } if is_in_order => Some(data.items()),
            _ => None,
        };
        tile.flat.interleave(flat, own_labels.unwrap_or(&tile.numbers), &tile.wanted);
        let positions = if is_in_order {
            &tile.flat
        } else {
            merge(&tile.flat, slots, &tile.wanted, &bucketed, orders, &mut tile.merged)?;
            &tile.merged
        };

        let keys = keys.as_ref().unwrap_or(self.keys);
        out.start_tile(positions.ends.items(), (keys, pool))?;
        match (&mut out.keys, own_labels) {
            (Values::Fixed { data, .. }, Some(_)) => data.extend(positions.keys.items::<u8>()),
            (all, _) => all.extend_rows(keys, positions.keys.items())?,
        }
        pool.swap_text(&mut out.values);
        out.values.extend_rows(pool, positions.values.items())
    }

    /// The wanted entries of the buckets, whose values join `pool`, and the pool of all keys.
    fn bucket_entries(
        &self,
        (rows, needed): (Pick, Pick),
        overflow: &mut Values,
        wanted: &Bits,
        pool: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<(Vec<BucketEntry>, Option<Values>)> {
        overflow.clear();
        for bucket in self.buckets {
            bucket.decode_around(self.extents, (rows, needed), overflow, scratch)?;
            parts(overflow).0.pad();
        }
        let (present, Values::List { offsets, items }) = parts(overflow) else { mismatch() };
        let Values::Struct(fields) = &**items else { mismatch() };
        let [keys, _, Values::Fixed { data: anchors, .. }, Values::Fixed { data: ordinals, .. }] =
            &fields[..]
        else {
            mismatch()
        };
        let (mut bucketed, stride) = (Vec::new(), 64 * wanted.words().len());
        let (first_key, first_value) = (self.keys.len(), pool.len());
        for (list, row) in present.ones().map(|bit| bit % stride).enumerate() {
            for entry in span(offsets, list..list + 1).filter(|_| wanted.get(row)) {
                if self.chosen.is_none_or(|chosen| chosen(keys.item(entry))) {
                    bucketed.push(BucketEntry {
                        row: row as u32,
                        ordinal: ordinals.items()[entry],
                        anchor: anchors.items()[entry],
                        key: (first_key + entry) as u32,
                        value: (first_value + entry) as u32,
                    });
                }
            }
        }
        if bucketed.is_empty() {
            return Ok((bucketed, None));
        }
        // Where ordinals are not kept, the repeats of a key must stay in their order.
        bucketed.sort_by_key(|entry| u64::from(entry.row) << 32 | u64::from(entry.ordinal));
        Ok((bucketed, Some(self.pool_bucket_entries(items, pool)?)))
    }
}
