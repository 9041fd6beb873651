//! Joining each stream of a flat map from its runs in all segments, and encoding it.

use std::sync::Arc;

use arrow_schema::DataType;
use dally_format::bits::{Bits, Presence};
use dally_format::error::Result;
use dally_format::flatmap::RowIndex;
use dally_format::layout::{MapFields, bounds_order, key_lists_shape, order_shape, presence_shape};
use dally_format::metadata::field_statistics;
use dally_format::statistics::Order;
use dally_format::stream::{Effort, Encoded};
use dally_format::values::{Shape, Values};
use dally_memory::Buf;

use super::layout::{KeyLayout, RowOrder};
use super::remainder::{NO_SLOT, Remainder};
use super::repeats::Repeats;
use super::sorted::SortedMap;
use crate::description::Description;
use crate::flush::{self, Job, checked_encode, encode_presence};
use crate::placement::Output;

/// A row's entries lie in many streams, so fetching a row pays for this many times over.
pub(crate) const KEY_CHUNK_BYTES: usize = 768;

pub(super) struct Streams {
    segments: Vec<(SortedMap, Remainder)>,
    /// If the segments hold only the distinct rows.
    repeats: Option<Repeats>,
    /// The first row of each segment, and the end.
    first_rows: Vec<usize>,
    /// For each slot, the segment and the group of each of its runs.
    runs: Vec<Vec<(u32, u32)>>,
    layout: Arc<KeyLayout>,
    fields: MapFields,
    effort: Effort,
}

impl Streams {
    pub fn new(
        segments: Vec<(SortedMap, Remainder)>,
        repeats: Option<Repeats>,
        layout: Arc<KeyLayout>,
        fields: MapFields,
        effort: Effort,
    ) -> Self {
        let (mut first_rows, mut runs) = (vec![0], vec![Vec::new(); layout.keys.len()]);
        for (segment, (map, rest)) in segments.iter().enumerate() {
            first_rows.push(first_rows[segment] + map.present.rows());
            for (group, slot) in rest.slots.iter().enumerate().filter(|(_, s)| **s != NO_SLOT) {
                runs[*slot as usize].push((segment as u32, group as u32));
            }
        }
        Self { segments, repeats, first_rows, runs, layout, fields, effort }
    }

    /// In the order of their bytes in the file.
    pub fn jobs(self, description: &Description) -> Vec<Job> {
        let (streams, node) = (Arc::new(self), description.node.number);
        let job = |make: fn(&Self, usize) -> Result<Output>, number: usize| -> Job {
            let streams = streams.clone();
            Box::new(move || make(&streams, number))
        };
        let grouped =
            description.grouped_keys.iter().filter_map(|key| streams.layout.keys.find(key));
        let mut is_placed = vec![false; streams.runs.len()];
        let slots = grouped.map(|slot| slot as usize).chain(0..streams.runs.len());
        let slots = slots.filter(|slot| !std::mem::replace(&mut is_placed[*slot], true));
        let has_overflow = streams.segments.iter().any(|(_, rest)| rest.overflow.is_some());
        let buckets =
            0..if has_overflow || streams.layout.buckets > 1 { streams.layout.buckets } else { 0 };

        let mut jobs = vec![job(Self::presence, node)];
        jobs.extend(streams.repeats.is_some().then(|| job(Self::codes, node)));
        jobs.extend(streams.layout.numbers.is_some().then(|| job(Self::key_lists, node)));
        jobs.extend(slots.map(|slot| job(Self::key, slot)));
        jobs.extend(buckets.map(|bucket| job(Self::bucket, bucket)));
        jobs.extend([job(Self::order, node), job(Self::end, node)]);
        jobs
    }

    fn no_rows(&self) -> Bits {
        Bits::filled(false, self.first_rows[self.segments.len()])
    }

    fn encode(
        &self,
        values: &Values,
        shape: &Shape,
        order: Option<Order>,
        slot: usize,
    ) -> Result<Encoded> {
        let mut encoded = checked_encode(values, shape, self.effort, KEY_CHUNK_BYTES, order)?;
        encoded.stream.slot = slot as u32;
        if let Some(repeats) = &self.repeats {
            encoded.repeat(values, &repeats.times, order);
        }
        Ok(encoded)
    }

    fn presence(&self, node: usize) -> Result<Output> {
        let mut all = Values::new(&presence_shape());
        for (SortedMap { present, .. }, _) in &self.segments {
            let count = present.bits().map_or(present.rows(), Bits::count);
            all.append(&Values::Unit(count).optional(present.clone()));
        }
        if let Some(repeats) = &self.repeats {
            let distinct = std::mem::replace(&mut all, Values::new(&presence_shape()));
            all.extend_rows(&distinct, &repeats.codes)?;
        }
        Ok(Output::Node(node, encode_presence(&all, self.effort)?))
    }

    fn codes(&self, _: usize) -> Result<Output> {
        let codes = Values::indices(self.repeats.as_ref().map_or(&[], |repeats| &repeats.codes));
        let encoded = checked_encode(&codes, &Shape::INDEX, self.effort, flush::CHUNK_BYTES, None)?;
        Ok(Output::Codes(encoded, self.first_rows[self.segments.len()] as u32))
    }

    fn key_lists(&self, _: usize) -> Result<Output> {
        let (shape, mut lists) = (key_lists_shape(), Values::new(&key_lists_shape()));
        let weight: usize = self.segments.iter().map(|(_, rest)| rest.lists.weight()).sum();
        let rows = self.first_rows[self.segments.len()];
        lists.reserve_for(rows, weight as f64 / rows as f64);
        self.segments.iter().for_each(|(_, rest)| lists.append(&rest.lists));
        let mut encoded = checked_encode(&lists, &shape, self.effort, flush::CHUNK_BYTES, None)?;
        if let Some(repeats) = &self.repeats {
            encoded.repeat(&lists, &repeats.times, None);
        }
        Ok(Output::KeyLists(encoded, self.layout.order != RowOrder::Lists))
    }

    fn key(&self, slot: usize) -> Result<Output> {
        let runs = self.runs[slot].iter().map(|&(segment, group)| {
            let groups = &self.segments[segment as usize].0.groups;
            (self.first_rows[segment as usize], groups, groups.range(group as usize))
        });
        let (mut present, mut values) =
            (self.no_rows(), Values::new(&Shape::of(&self.fields.value)));
        let count: usize = runs.clone().map(|(.., range)| range.len()).sum();
        if let Some((_, like, _)) = runs.clone().next() {
            values.reserve_like(&like.values, count as f64 / like.values.len() as f64);
        }
        let mut coming = runs.clone().skip(2);
        for (first_row, groups, range) in runs {
            // Runs are short and far apart, so each would start with a wait for memory.
            if let Some((_, groups, range)) = coming.next() {
                groups.rows.prefetch(2 * range.start..2 * range.end);
                groups.values.prefetch(range);
            }
            present.set_ascending(first_row, &groups.rows.items()[range.clone()]);
            values.extend_range(&groups.values, range);
        }
        let present =
            if count == present.len() { Presence::All(count) } else { Presence::Some(present) };
        let (key, mut data_type) =
            (self.layout.keys.get(slot), self.fields.value.data_type().clone());
        if let Some(own) = self.fields.type_of_stream(key)? {
            values = own.to_stream((0..count).map(|entry| values.item(entry)))?;
            data_type = own.data_type();
        }
        let (values, shape) = (values.optional(present), self.fields.stream_of(key)?);
        let mut encoded = self.encode(&values, &shape, bounds_order(&data_type), slot)?;
        if let DataType::Struct(fields) = self.fields.value.data_type() {
            let times = self.repeats.as_ref().map(|repeats| &repeats.times[..]);
            encoded.stream.fields = field_statistics(&values, fields, times);
        }
        Ok(Output::Key(key.to_vec(), encoded))
    }

    fn bucket(&self, bucket: usize) -> Result<Output> {
        let (mut present, mut offsets, mut entries) = (self.no_rows(), Buf::of(&[0u32]), None);
        let (mut count, mut all_rows_count) = (0, 0);
        for ((_, rest), first_row) in self.segments.iter().zip(&self.first_rows) {
            let Some(overflow) = &rest.overflow else { continue };
            let range = overflow.range(bucket);
            for same in overflow.rows.items::<u16>()[range.clone()].chunk_by(|a, b| a == b) {
                let row = first_row + usize::from(same[0]);
                present.set(row);
                count += same.len();
                all_rows_count +=
                    same.len() * self.repeats.as_ref().map_or(1, |all| all.times[row] as usize);
                offsets.push(count as u32);
            }
            let entries = entries.get_or_insert_with(|| overflow.values.empty_like());
            entries.extend_range(&overflow.values, range);
        }
        let Some(entries) = entries.filter(|_| count > 0) else {
            return Ok(Output::Bucket(Encoded::default()));
        };
        let lists = entries.lists(offsets).optional(Presence::Some(present));
        self.encode(&lists, &self.fields.bucket_stream(), None, all_rows_count).map(Output::Bucket)
    }

    fn order(&self, _: usize) -> Result<Output> {
        let mut order = Values::new(&order_shape());
        self.segments.iter().for_each(|(_, rest)| order.append(&rest.order));
        if order.present().1.is_empty() {
            return Ok(Output::Order(Encoded::default()));
        }
        self.encode(&order, &order_shape(), None, 0).map(Output::Order)
    }

    fn end(&self, node: usize) -> Result<Output> {
        let row_index = self.layout.indexed_from.map(|least| {
            let mut bitmaps = Buf::new();
            bitmaps.reserve(self.segments.iter().map(|(_, rest)| rest.bitmaps.len()).sum());
            self.segments.iter().for_each(|(_, rest)| bitmaps.extend(rest.bitmaps.items::<u8>()));
            (RowIndex::write(bitmaps.items(), self.runs.len()), least)
        });
        let has_duplicate_keys = self.segments.iter().any(|(_, rest)| rest.has_duplicate_keys);
        let types = self.segments.iter().fold(0, |all, (_, rest)| all | rest.bucket_types);
        let bucket_types = self.fields.is_variant.then_some(types);
        Ok(Output::EndOfMap { node, has_duplicate_keys, bucket_types, row_index })
    }
}
