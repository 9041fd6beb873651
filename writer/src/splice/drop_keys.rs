//! Dropping keys of a flat map: their streams, and their entries in buckets.

use dally_format::bits::{Bits, Presence};
use dally_format::error::Result;
use dally_format::layout::order_shape;
use dally_format::stream::Encoded;
use dally_format::values::{Values, mismatch, span};
use dally_memory::Buf;
use foldhash::{HashMap, HashSet};

use super::map::StoredMap;
use crate::flatmap::KEY_CHUNK_BYTES;

/// Says after which slot a bucket's entry goes, once some slots are gone.
struct Anchors {
    slots: Vec<Option<u32>>,
    /// How many slots are kept below each.
    kept_below: Vec<u32>,
    /// The slots of each row that is not in slot order.
    listed: HashMap<usize, Vec<u32>>,
}

impl Anchors {
    fn new(map: &StoredMap) -> Result<Self> {
        let (slots, mut kept_below, mut listed) = (map.new_slots(), vec![0], HashMap::default());
        for (at, slot) in slots.iter().enumerate() {
            kept_below.push(kept_below[at] + u32::from(slot.is_some()));
        }
        if map.old.order.exists() {
            let order = map.stripe.decode(&map.old.order, &order_shape())?;
            let (present, Values::List { offsets, items }) = order.present() else { mismatch() };
            let own = |list: usize| items.as_indices()[span(offsets, list..list + 1)].to_vec();
            listed.extend(present.into_bits().ones().enumerate().map(|(at, row)| (row, own(at))));
        }
        Ok(Self { slots, kept_below, listed })
    }

    fn moved(&self, anchor: u32, row: usize) -> u32 {
        let listed = self.listed.get(&row).map_or(&[][..], Vec::as_slice);
        let Some(at) = listed.iter().position(|slot| slot.wrapping_add(1) == anchor) else {
            return self.kept_below[self.slots.len().min(anchor as usize)];
        };
        let kept = listed[..=at].iter().rev().find_map(|slot| *self.slots.get(*slot as usize)?);
        kept.map_or(0, |slot| slot + 1)
    }
}

impl StoredMap<'_> {
    pub fn drop_keys(&mut self, dropped: &HashSet<Vec<u8>>) -> Result<()> {
        let gone = self.keys.iter_mut().filter(|key| dropped.contains(&key.stored));
        let loses_slots = gone.map(|key| key.stream = None).count() > 0;
        let is_by_lists = self.old.key_lists.as_ref().is_some_and(|lists| !lists.in_slot_order);
        let moves_anchors = loses_slots && (!is_by_lists || self.old.has_duplicate_keys);
        let anchors = moves_anchors.then(|| Anchors::new(self)).transpose()?;
        let named = HashSet::from_iter(dropped.iter().filter_map(|key| self.old.bucket_of(key)));
        for bucket in 0..self.buckets.len() {
            if self.buckets[bucket].old.exists() && (moves_anchors || named.contains(&bucket)) {
                self.edit_bucket(bucket, dropped, anchors.as_ref())?;
            }
        }
        Ok(())
    }

    fn edit_bucket(
        &mut self,
        bucket: usize,
        dropped: &HashSet<Vec<u8>>,
        anchors: Option<&Anchors>,
    ) -> Result<()> {
        let shape = self.fields.bucket_stream();
        let old = self.stripe.decode(&self.buckets[bucket].old, &shape)?;
        let (present, Values::List { offsets, items }) = old.present() else { mismatch() };
        let Values::Struct(fields) = &**items else { mismatch() };
        let is_dropped = |entry| dropped.contains(fields[0].item(entry));
        let removed = Bits::from_iter((0..items.len()).map(is_dropped));
        let (mut rows, mut ends) = (Bits::filled(false, present.rows()), Buf::of(&[0u32]));
        let (mut kept, mut new_anchors, mut entries) = (Vec::new(), Vec::new(), 0);
        let times = self.times()?;
        for (list, row) in present.into_bits().ones().enumerate() {
            let before = kept.len();
            for entry in span(offsets, list..list + 1).filter(|entry| !removed.get(*entry)) {
                let anchor = fields[2].as_indices()[entry];
                new_anchors.push(anchors.map_or(anchor, |anchors| anchors.moved(anchor, row)));
                kept.push(entry as u32);
            }
            if kept.len() > before {
                rows.set(row);
                ends.push(kept.len() as u32);
                entries += (kept.len() - before) * times.map_or(1, |times| times[row] as usize);
            }
        }
        if new_anchors == fields[2].as_indices() {
            return Ok(());
        }
        let mut stream = Encoded::default();
        if !kept.is_empty() {
            let Values::Struct(mut fields) = items.picked(&kept)? else { mismatch() };
            fields[2] = Values::indices(&new_anchors);
            let lists = Values::Struct(fields).lists(ends).optional(Presence::Some(rows));
            stream = self.encode(&lists, &shape, KEY_CHUNK_BYTES)?;
            stream.stream.slot = entries as u32;
        }
        self.buckets[bucket].stream = stream;
        self.buckets[bucket].removed = (kept.len() < removed.len()).then_some(removed);
        Ok(())
    }
}
