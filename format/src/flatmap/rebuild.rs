//! Rebuilding rows of a flat map, a tile at a time so that the work stays in cache.

use dally_memory::{Buf, Scratch};
use foldhash::HashSet;

use super::interleave::EntryIndices;
use super::merge::{BucketEntry, Orders, merge};
use crate::bits::{Bits, Presence};
use crate::error::{Result, corrupt, over_limit};
use crate::extents::Extents;
use crate::layout::{MapFields, order_shape};
use crate::limits::MAX_WEIGHT;
use crate::pick::Pick;
use crate::stream::StreamRows;
use crate::values::{Shape, Values, last_offset, mismatch, span};

/// A tile has half of this or more. Smaller ones revisit each chunk too often.
const TILE_BYTES: f64 = (2 << 20) as f64;
/// Starting on a stream costs about as much as decoding this many bytes of it.
const BYTES_PER_VISIT: f64 = 256.0;
/// Bounds the bitmaps of a tile.
const MOST_TILE_BITS: usize = 1 << 26;

/// The loaded streams of the chosen keys of a flat map.
pub struct Sources<'a> {
    /// The map's type.
    pub fields: &'a MapFields,
    /// The keys that have streams, in slot order.
    pub keys: &'a Values,
    /// Their slots.
    pub slots: &'a [u32],
    /// Their streams.
    pub streams: &'a [StreamRows],
    /// The buckets that may hold chosen keys.
    pub buckets: &'a [StreamRows],
    /// The stored keys to take from the buckets, unless all are wanted.
    pub chosen: Option<&'a HashSet<Vec<u8>>>,
    /// The order stream, if it matters.
    pub order: Option<&'a StreamRows>,
    /// Their bytes.
    pub extents: &'a Extents,
    /// About how many bytes a row takes when decoded.
    pub row_bytes: f64,
}

/// Rows of entries.
pub struct Entries {
    offsets: Buf,
    keys: Values,
    values: Values,
}

impl Entries {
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
    /// The entries of `rows`.
    pub fn rebuild(&self, rows: Pick, scratch: &mut Scratch) -> Result<Entries> {
        let keys = Values::new(&Shape::of(&self.fields.key));
        let values = Values::new(&Shape::of(&self.fields.value));
        let mut out = Entries { offsets: Buf::of(&[0u32]), keys, values };
        out.offsets.reserve(4 * rows.len());
        let mut tile = Tile {
            pool: Values::new(&self.fields.key_stream()),
            firsts: Vec::new(),
            numbers: (0..self.streams.len() as u32).collect(),
            wanted: Bits::default(),
            flat: EntryIndices::default(),
            merged: EntryIndices::default(),
            overflow: Values::new(&self.fields.bucket_stream()),
            orders: Values::new(&order_shape()),
        };
        let streams = self.streams.len() + self.buckets.len();
        let bytes = TILE_BYTES.max(streams as f64 * BYTES_PER_VISIT);
        let size = ((bytes / (self.row_bytes + 8.0)) as usize).min(MOST_TILE_BITS / streams.max(1));
        let shift = size.clamp(64, 1 << 15).ilog2() as u8;
        let mut readers = self.streams.iter().chain(self.buckets).chain(self.order);
        let may_widen = readers.all(StreamRows::can_widen);
        tile.pool
            .reserve_for(rows.span().len().min(2 * rows.len()).min(1 << shift), self.row_bytes);
        let mut done = 0;
        while done < rows.len() {
            // Where many rows are wanted, decoding all and skipping some beats picking them out.
            let rest = rows.slice(done..rows.len());
            let near = rest.blocks(shift).next().map_or(1, |(_, near)| near.len());
            let (some, span) = (rest.slice(0..near), rest.slice(0..near).span());
            tile.wanted.truncate(0);
            let (count, pick) =
                if may_widen && 4 * near >= span.len() && 8 * near >= rest.len().min(1 << shift) {
                    // From the start of a word, presence bits are copied without shifting.
                    let span =
                        if near < span.len() { span.start / 64 * 64..span.end } else { span };
                    tile.wanted.push_many(near == span.len(), span.len());
                    if near < span.len() {
                        some.iter().for_each(|row| tile.wanted.set(row - span.start));
                    }
                    (near, Pick::Range(span.start, span.end))
                } else {
                    // Picking a whole tile would leave the next as far out of step as this one.
                    let ahead = rest.slice(0..rest.len().min(1 << shift));
                    let is_worth_widening = may_widen
                        && (ahead.len() + 1..=4 * ahead.len()).contains(&ahead.span().len());
                    let count = if is_worth_widening { near } else { ahead.len() };
                    tile.wanted.push_many(true, count);
                    (count, rest.slice(0..count))
                };
            self.tile(
                (pick, rest.slice(0..count)),
                &mut tile,
                (done + count, rows.len()),
                &mut out,
                scratch,
            )?;
            done += count;
        }
        Ok(out)
    }

    /// Decodes `rows`, and appends the entries of the `needed` ones, which `tile` marks as wanted.
    fn tile(
        &self,
        (rows, needed): (Pick, Pick),
        tile: &mut Tile,
        (done, total): (usize, usize),
        out: &mut Entries,
        scratch: &mut Scratch,
    ) -> Result<()> {
        tile.pool.clear();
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
        if let Some(order) = self.order {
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
            merge(&tile.flat, self.slots, &tile.wanted, &bucketed, orders, &mut tile.merged)?;
            &tile.merged
        };

        let (keys, base) = (keys.as_ref().unwrap_or(self.keys), last_offset(&out.offsets));
        let entries = positions.keys.len() / 4;
        if base as usize + entries > MAX_WEIGHT {
            return Err(over_limit("a map has more than 2^31 entries in one batch"));
        }
        if base == 0 && done < total {
            let expected = 1.1 * entries as f64 * total as f64 / done as f64;
            out.keys.reserve_like(keys, expected / keys.len().max(1) as f64);
            out.values.reserve_like(pool, expected / pool.len().max(1) as f64);
        }
        let ends = positions.ends.items::<u32>();
        out.offsets
            .grow::<u32>(ends.len())
            .iter_mut()
            .zip(ends)
            .for_each(|(to, end)| *to = base + end);
        match (&mut out.keys, own_labels) {
            (Values::Fixed { data, .. }, Some(_)) => data.extend(positions.keys.items::<u8>()),
            (all, _) => all.extend_rows(keys, positions.keys.items())?,
        }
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
        let [
            keys,
            values,
            Values::Fixed { data: anchors, .. },
            Values::Fixed { data: ordinals, .. },
        ] = &fields[..]
        else {
            mismatch()
        };
        let (mut bucketed, stride) = (Vec::new(), 64 * wanted.words().len());
        let (first_key, first_value) = (self.keys.len(), pool.len());
        for (list, row) in present.ones().map(|bit| bit % stride).enumerate() {
            for entry in span(offsets, list..list + 1).filter(|_| wanted.get(row)) {
                if self.chosen.is_none_or(|chosen| chosen.contains(keys.item(entry))) {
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
        if pool.weight() + items.weight() > MAX_WEIGHT / 2 * 3 {
            return Err(over_limit("a column of one batch passes 2 GiB"));
        }
        bucketed
            .sort_unstable_by_key(|entry| u64::from(entry.row) << 32 | u64::from(entry.ordinal));
        let mut all_keys = self.keys.clone();
        all_keys.append(keys);
        pool.append(values);
        Ok((bucketed, Some(all_keys)))
    }
}
