//! A flat map whose keys change while their streams stay as they are.
//!
//! What refers to keys by a number must follow: the order stream and the row index have their slots,
//! and key lists their positions in the directory.

use arrow_array::MapArray;
use arrow_buffer::bit_mask::set_bits;
use arrow_buffer::bit_util::set_bit;
use dally_format::bits::Bits;
use dally_format::checksum::Sealed;
use dally_format::error::{Error, Result, corrupt};
use dally_format::flatmap::RowIndex;
use dally_format::layout::{MapFields, Node, key_lists_shape, order_shape};
use dally_format::metadata::{FlatMap, key_numbers};
use dally_format::pick::are_below;
use dally_format::stream::{Effort, Encoded, Stream};
use dally_format::values::{Shape, Values, mismatch, span};
use dally_memory::Buf;
use foldhash::HashSet;

use super::StoredStripe;
use crate::flatmap::KEY_CHUNK_BYTES;
use crate::flush::{CHUNK_BYTES, checked_encode};
use crate::placement::Output;

/// A change to some keys of a map.
#[derive(Clone, Copy)]
pub enum KeyChange<'a> {
    /// The entries with these stored keys go.
    Drop(&'a HashSet<Vec<u8>>),
    /// Each of these ascending rows gets the entries of its map, in place of any with their keys.
    Set(&'a [u32], &'a MapArray),
}

/// A key that has a stream, or had one.
pub(super) struct Key {
    pub stored: Vec<u8>,
    /// Its entry in the old stripe, or just a slot if it is new.
    pub old: Stream,
    /// `None` once it is dropped.
    pub stream: Option<Encoded>,
    /// The rows that have it now, and did not.
    pub gained: Option<Bits>,
}

pub(super) struct StoredMap<'a> {
    pub stripe: &'a StoredStripe,
    pub node: &'a Node,
    pub fields: MapFields,
    pub old: FlatMap,
    pub old_presence: Stream,
    pub presence: Encoded,
    /// In the order of the old directory, and then the new ones.
    pub keys: Vec<Key>,
    pub buckets: Vec<Bucket>,
    /// If it stores each distinct row once: how many rows each stands for. Empty until it is needed.
    pub times: Vec<u32>,
}

pub(super) struct Bucket {
    pub old: Stream,
    pub stream: Encoded,
    /// Which of its old entries are gone, if it has changed.
    pub removed: Option<Bits>,
}

pub(super) fn impossible() -> Error {
    corrupt("a map's streams do not agree with each other")
}

/// New lists of numbers, each of which `edit` appends, given its row and the old list.
fn edit_lists(
    lists: &Values,
    limit: usize,
    mut edit: impl FnMut(usize, &[u32], &mut Buf),
) -> Result<Values> {
    let (present, Values::List { offsets, items }) = lists.present() else { mismatch() };
    let (numbers, mut ends, mut data) = (items.as_indices(), Buf::of(&[0u32]), Buf::new());
    if !are_below(numbers, limit) {
        return Err(impossible());
    }
    for (list, row) in present.clone().into_bits().ones().enumerate() {
        edit(row, &numbers[span(offsets, list..list + 1)], &mut data);
        ends.push((data.len() / 4) as u32);
    }
    let edited = Values::Fixed { width: 4, data }.lists(ends);
    Ok(if lists.optional_depth() > 0 { edited.optional(present) } else { edited })
}

impl<'a> StoredMap<'a> {
    pub fn new(
        stripe: &'a StoredStripe,
        node: &'a Node,
        (old_presence, old): (Stream, FlatMap),
    ) -> Result<Self> {
        let fields = node.map_fields().ok_or_else(impossible)?;
        let pages = (0..old.pages()).map(|page| old.page(&stripe.pages, page));
        let (pages, mut keys) = (pages.collect::<Result<Vec<_>>>()?, Vec::new());
        for (page, at) in pages.iter().flat_map(|page| (0..page.keys()).map(move |at| (page, at))) {
            let (stored, old) = (page.key(at)?.to_vec(), page.stream(at)?);
            keys.push(Key { stored, stream: Some(stripe.copy(&old)?), old, gained: None });
        }
        let mut slots = Vec::from_iter(keys.iter().map(|key| key.old.slot as usize));
        slots.sort_unstable();
        if !slots.into_iter().eq(0..old.keys) {
            return Err(impossible());
        }
        let bucket = |number: usize| {
            let old = pages[number % pages.len()].bucket(number)?;
            Ok(Bucket { stream: stripe.copy(&old)?, old, removed: None })
        };
        let buckets = (0..old.buckets).map(bucket).collect::<Result<_>>()?;
        let (presence, times) = (stripe.copy(&old_presence)?, Vec::new());
        Ok(Self { stripe, node, fields, old, old_presence, presence, keys, buckets, times })
    }

    /// Encodes a stream that has a value for each row that the map stores.
    pub fn encode(
        &mut self,
        values: &Values,
        shape: &Shape,
        chunk_bytes: usize,
    ) -> Result<Encoded> {
        let mut encoded = checked_encode(values, shape, Effort::Fast, chunk_bytes, None)?;
        if let Some(times) = self.times()? {
            encoded.repeat(values, times, None);
        }
        Ok(encoded)
    }

    pub fn times(&mut self) -> Result<Option<&[u32]>> {
        let Some(distinct_rows) = self.old.distinct_rows() else { return Ok(None) };
        if self.times.is_empty() {
            self.times = vec![0; distinct_rows];
            for code in self.stripe.decode(&self.old.codes, &Shape::INDEX)?.as_indices() {
                *self.times.get_mut(*code as usize).ok_or_else(impossible)? += 1;
            }
        }
        if self.times.contains(&0) { Err(impossible()) } else { Ok(Some(&self.times)) }
    }

    /// For each slot so far, the one that it has once the dropped ones are closed up.
    pub fn new_slots(&self) -> Vec<Option<u32>> {
        let mut slots = vec![None; self.keys.len()];
        self.keys
            .iter()
            .for_each(|key| slots[key.old.slot as usize] = key.stream.as_ref().map(|_| 0));
        slots.iter_mut().flatten().zip(0..).for_each(|(slot, own)| *slot = own);
        slots
    }

    /// The keys that some rows have gained, by their positions, in the order of their slots.
    fn gains(&self) -> Vec<(usize, &Bits)> {
        let keys = self.keys.iter().enumerate();
        let mut gains =
            Vec::from_iter(keys.filter_map(|(at, key)| Some((at, key.gained.as_ref()?))));
        gains.sort_by_key(|(at, _)| self.keys[*at].old.slot);
        gains
    }

    fn order(&mut self, slots: &[Option<u32>]) -> Result<Encoded> {
        let gains = self.gains();
        if !self.old.order.exists() || gains.is_empty() && !slots.contains(&None) {
            return self.stripe.copy(&self.old.order);
        }
        let old = self.stripe.decode(&self.old.order, &order_shape())?;
        let order = edit_lists(&old, self.old.keys, |row, listed, out| {
            let gained = gains.iter().filter(|(_, rows)| rows.get(row));
            let all = listed.iter().copied().chain(gained.map(|(at, _)| self.keys[*at].old.slot));
            all.filter_map(|slot| slots[slot as usize]).for_each(|slot| out.push(slot));
        })?;
        self.encode(&order, &order_shape(), KEY_CHUNK_BYTES)
    }

    /// The key lists, and whether the slots still give their order.
    fn key_lists(&mut self) -> Result<Option<(Encoded, bool)>> {
        let Some(lists) = &self.old.key_lists else { return Ok(None) };
        let kept = self.keys.iter().filter(|key| key.stream.is_some());
        let kept = Vec::from_iter(kept.map(|key| &key.stored[..]));
        let mut new = key_numbers(&kept, self.buckets.len(), self.fields.is_variant).into_iter();
        let number = |key: &Key| key.stream.as_ref().and_then(|_| new.next());
        let (numbers, gains) = (Vec::from_iter(self.keys.iter().map(number)), self.gains());
        let is_same = numbers.iter().copied().eq((0..self.old.keys as u32).map(Some))
            && self.buckets.iter().all(|bucket| bucket.removed.is_none());
        if is_same && gains.is_empty() {
            return Ok(Some((self.stripe.copy(&lists.stream)?, lists.in_slot_order)));
        }
        // A gained entry goes last in its list, which only a new key does by its slot.
        let in_slot_order = lists.in_slot_order && gains.iter().all(|(at, _)| *at >= self.old.keys);
        let old = self.stripe.decode(&lists.stream, &key_lists_shape())?;
        let (old_keys, mut passed) = (self.old.keys, vec![0; self.buckets.len()]);
        let edited = edit_lists(&old, old_keys + self.buckets.len(), |row, listed, out| {
            for number in listed.iter().map(|number| *number as usize) {
                let Some(bucket) = number.checked_sub(old_keys) else {
                    numbers[number].into_iter().for_each(|number| out.push(number));
                    continue;
                };
                let (removed, entry) = (self.buckets[bucket].removed.as_ref(), passed[bucket]);
                if !removed.is_some_and(|removed| entry < removed.len() && removed.get(entry)) {
                    out.push((kept.len() + bucket) as u32);
                }
                passed[bucket] += 1;
            }
            let gained = gains.iter().filter(|(_, rows)| rows.get(row));
            gained.filter_map(|(at, _)| numbers[*at]).for_each(|number| out.push(number));
        })?;
        Ok(Some((self.encode(&edited, &key_lists_shape(), CHUNK_BYTES)?, in_slot_order)))
    }

    fn row_index(&self, slots: &[Option<u32>]) -> Result<Option<Sealed>> {
        let keys = slots.iter().flatten().count();
        let Some(index) = self.old.row_index.as_ref().filter(|_| keys > 0) else { return Ok(None) };
        let (old, gains) = (index.bitmaps(&self.stripe.extents)?, self.gains());
        if keys == self.old.keys && gains.is_empty() {
            return Ok(Some(RowIndex::write(&old, keys)));
        }
        let (mut runs, mut start) = (Vec::new(), 0);
        for run in slots[..self.old.keys].split(Option::is_none) {
            runs.extend(run.first().copied().flatten().map(|to| (start, to as usize, run.len())));
            start += run.len() + 1;
        }
        let (old_bits, bits) = (self.old.keys.next_multiple_of(8), keys.next_multiple_of(8));
        let mut new = vec![0; self.stripe.rows * bits / 8];
        for row in 0..self.stripe.rows {
            for (from, to, length) in &runs {
                set_bits(&mut new, &old, row * bits + to, row * old_bits + from, *length);
            }
        }
        for (at, rows) in gains {
            let slot = slots[self.keys[at].old.slot as usize].ok_or_else(impossible)? as usize;
            rows.ones().for_each(|row| set_bit(&mut new, row * bits + slot));
        }
        Ok(Some(RowIndex::write(&new, keys)))
    }

    /// Appends its parts. The keys stay in the order of their bytes, so that groups stay together.
    pub fn add_to(mut self, parts: &mut Vec<Output>) -> Result<()> {
        let (slots, node) = (self.new_slots(), self.node.number);
        let (order, lists) = (self.order(&slots)?, self.key_lists()?);
        let row_index = self.row_index(&slots)?.map(|index| (index, 0));
        parts.push(Output::Node(node, self.presence));
        if let Some(rows) = self.old.distinct_rows() {
            parts.push(Output::Codes(self.stripe.copy(&self.old.codes)?, rows as u32));
        }
        parts.extend(lists.map(|(lists, in_slot_order)| Output::KeyLists(lists, in_slot_order)));
        self.keys.sort_by_key(|key| (!key.old.exists(), key.old.body.start));
        for Key { stored, old, stream, .. } in self.keys {
            let Some((mut encoded, slot)) = stream.zip(slots[old.slot as usize]) else { continue };
            encoded.stream.slot = slot;
            parts.push(Output::Key(stored, encoded));
        }
        parts.extend(self.buckets.into_iter().map(|bucket| Output::Bucket(bucket.stream)));
        let (has_duplicate_keys, bucket_types) =
            (self.old.has_duplicate_keys, self.old.is_variant.then_some(self.old.bucket_types));
        parts.push(Output::Order(order));
        parts.push(Output::EndOfMap { node, has_duplicate_keys, bucket_types, row_index });
        Ok(())
    }
}
