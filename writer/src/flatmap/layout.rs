//! Choosing the keys that get streams in a stripe.

use std::cmp::Reverse;

use dally_format::flatmap::RowIndex;
use dally_format::layout::MapFields;
use dally_format::metadata::key_numbers;
use dally_format::values::Interner;
use foldhash::HashSet;

use super::order::slot_order;
use super::sorted::SortedMap;
use crate::options::{MapLayout, WriteOptions};

const MOST_FLAT_KEYS: usize = 1 << 16;
/// Past this many distinct keys, only those that are common within a segment are counted.
const MOST_COUNTED_KEYS: usize = 1 << 17;
/// Counting a key takes about an eighth of this, so a small budget allows fewer.
const BUDGET_FOR_A_COUNTED_KEY: usize = 1 << 10;
const LEAST_COUNTED_KEYS: usize = 1 << 12;
/// A key's stream costs about a fifth of this before it holds anything.
const LEAST_KEY_WEIGHT: usize = 512;
const LEAST_KEY_ROWS: usize = 16;
/// A map has a stream for each this many entries, so that their cost stays a small part of it.
/// Keys that are in one row of [`SURE_SHARE`], or weigh [`SURE_WEIGHT`], get one in any case.
const ENTRIES_A_STREAM: usize = 400;
const SURE_SHARE: usize = 16;
const SURE_WEIGHT: usize = 32 << 10;
const LEAST_INDEXED_KEYS: usize = 16;
const BUCKET_ENTRIES: usize = 4096;
/// Heavy entries get more buckets, so that neither a lookup nor the encoder takes in all of them.
const BUCKET_WEIGHT: usize = 256 << 10;
const MOST_BUCKETS: usize = 1024;
/// With no common key, a map of fewer entries is too small to gain from buckets.
const LEAST_BUCKETED_ENTRIES: usize = 1 << 16;

/// Finding a row's keys in bitmaps costs as much as following its key list where it has one stream
/// in this many.
const SPARSE_SHARE: usize = 24;
const LEAST_SPARSE_STREAMS: usize = 32;
/// With more than one entry in this many in buckets, key lists take less room than anchors.
const BUCKETED_SHARE: usize = 4;

/// How a map is laid out in one stripe.
pub(super) struct KeyLayout {
    /// The keys that have streams, numbered by slot.
    pub keys: Interner,
    /// A power of two. If there is one and no entry overflows, none is written.
    pub buckets: usize,
    pub order: RowOrder,
    /// If rows have key lists: the number that those have for each slot.
    pub numbers: Option<Vec<u32>>,
    /// If a row index could be worth its bytes: from what stored size of the map.
    pub indexed_from: Option<usize>,
}

/// What keeps the order of a row's entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowOrder {
    /// Slots, anchors and the order stream, whether or not there are key lists too.
    Slots,
    /// Key lists alone.
    Lists,
    /// Nothing: entries come back in slot order, and those of buckets last.
    Dropped,
}

/// The rows that a stripe stores of a map.
#[derive(Clone, Copy)]
pub(super) struct Census<'a> {
    pub segments: &'a [SortedMap],
    /// How many of the stripe's rows each stands for, unless that is one.
    pub times: Option<&'a [u32]>,
}

/// How often a key occurs.
#[derive(Clone, Copy, Default)]
struct Count {
    /// In the stripe's rows.
    rows: usize,
    /// In those that are stored.
    stored: usize,
}

impl<'a> Census<'a> {
    /// For a Variant: all keys that have the path of one of `keys`. A reader that finds a stream for
    /// a path can then do without its bucket.
    fn with_all_types(self, keys: &[&[u8]]) -> Vec<&'a [u8]> {
        let path = |key: &'_ [u8]| key.len() - 1;
        let paths = numbered(keys.iter().map(|key| &key[..path(key)]));
        let all =
            self.segments.iter().flat_map(|map| (0..map.distinct).map(|at| map.keys.item(at)));
        let found = all.filter(|key| paths.find(&key[..path(key)]).is_some());
        HashSet::from_iter(found).into_iter().collect()
    }

    fn total(self, of: fn(&SortedMap) -> usize) -> usize {
        self.segments.iter().map(of).sum()
    }

    /// Distinct keys, and their counts.
    fn keys(self, memory: usize) -> (Interner, Vec<Count>) {
        let most = (memory / BUDGET_FOR_A_COUNTED_KEY).clamp(LEAST_COUNTED_KEYS, MOST_COUNTED_KEYS);
        let (mut keys, mut counts, mut first_row) = (Interner::default(), Vec::new(), 0);
        for map in self.segments {
            for group in 0..map.distinct {
                let (key, own) = (
                    map.keys.item(group),
                    &map.groups.rows.items::<u16>()[map.groups.range(group)],
                );
                let rows = self.times.map_or(own.len(), |times| {
                    own.iter().map(|row| times[first_row + usize::from(*row)] as usize).sum()
                });
                let has_room = keys.len() < most || rows >= 8;
                if let Some(number) = if has_room { Some(keys.intern(key)) } else { keys.find(key) }
                {
                    counts.resize(keys.len(), Count::default());
                    let count = &mut counts[number as usize];
                    *count = Count { rows: count.rows + rows, stored: count.stored + own.len() };
                }
            }
            first_row += map.present.rows();
        }
        (keys, counts)
    }
}

impl KeyLayout {
    /// `None` if the map is better left plain.
    pub fn new(
        map: Census,
        fields: &MapFields,
        keeps_order: bool,
        options: &WriteOptions,
    ) -> Option<Self> {
        let (stored_rows, entries) =
            (map.total(|map| map.present.rows()), map.total(|map| map.groups.values.len()));
        let rows = map.times.map_or(stored_rows, |times| times.iter().sum::<u32>() as usize);
        let weight = map.total(|map| map.groups.values.weight());
        let ((all, counts), layout) = (map.keys(options.budget()), options.maps);
        let key_weight =
            |number: usize| counts[number].rows * (weight / entries.max(1) + all.get(number).len());
        let is_common = |number: &usize| {
            let count = counts[*number].rows;
            let pays = count >= LEAST_KEY_ROWS && key_weight(*number) >= LEAST_KEY_WEIGHT;
            count >= rows / 2048 && (pays || layout == MapLayout::Flat)
        };
        let mut common: Vec<usize> = (0..all.len()).filter(is_common).collect();
        let is_small = entries < LEAST_BUCKETED_ENTRIES && map.times.is_none();
        if common.is_empty() && layout == MapLayout::Auto && is_small {
            return None;
        }
        common.sort_by_key(|number| Reverse(counts[*number].rows));
        if layout == MapLayout::Auto {
            let afforded = entries / ENTRIES_A_STREAM;
            let is_sure = |key: usize| {
                SURE_SHARE * counts[key].rows >= rows || key_weight(key) >= SURE_WEIGHT
            };
            let ranked = common.into_iter().enumerate();
            common = ranked
                .filter(|(rank, key)| *rank < afforded || is_sure(*key))
                .map(|(_, key)| key)
                .collect();
        }
        common.truncate(MOST_FLAT_KEYS);
        let flat_entries: usize = common.iter().map(|number| counts[*number].stored).sum();
        let bucket_entries = (BUCKET_WEIGHT * entries / weight.max(1)).clamp(1, BUCKET_ENTRIES);
        let buckets = (entries - flat_entries).div_ceil(bucket_entries).next_power_of_two();
        let buckets = buckets.min(MOST_BUCKETS);

        let mut common = Vec::from_iter(common.iter().map(|number| all.get(*number)));
        if fields.is_variant {
            common = map.with_all_types(&common);
        }
        common.sort_by_cached_key(|key| fields.key_type.decode(key));
        let mut keys = numbered(common.into_iter());
        let is_bucketed = BUCKETED_SHARE * (entries - flat_entries) > entries;
        let slots =
            (keeps_order && !is_bucketed).then(|| slot_order(map.segments, &keys)).flatten();
        let order = match slots {
            Some(_) => RowOrder::Slots,
            None if keeps_order => RowOrder::Lists,
            None => RowOrder::Dropped,
        };
        if let Some(slots) = slots {
            keys = numbered(slots.iter().map(|number| keys.get(*number as usize)));
        }
        let streams = keys.len() + buckets;
        let is_sparse =
            streams >= LEAST_SPARSE_STREAMS && streams * stored_rows >= SPARSE_SHARE * entries;
        let numbers = (order == RowOrder::Lists || is_sparse).then(|| {
            let keys = Vec::from_iter((0..keys.len()).map(|slot| keys.get(slot)));
            key_numbers(&keys, buckets, fields.is_variant)
        });
        let indexed_from = size_that_repays_index(keys.len(), rows, flat_entries)
            .filter(|size| *size <= weight && numbers.is_none() && map.times.is_none());
        Some(Self { keys, buckets, order, numbers, indexed_from })
    }
}

/// A row index spares a lookup the keys that its row lacks. So it may take a third of the map's
/// size times the share of keys that are absent, and never more than a sixth.
fn size_that_repays_index(keys: usize, rows: usize, entries: usize) -> Option<usize> {
    let absent_a_row = keys as f64 - entries as f64 / rows as f64;
    let share = (absent_a_row / keys as f64 / 3.0).min(1.0 / 6.0);
    (keys >= LEAST_INDEXED_KEYS && absent_a_row >= LEAST_INDEXED_KEYS as f64 / 2.0)
        .then(|| (RowIndex::length(keys, rows) as f64 / share) as usize)
}

fn numbered<'a>(keys: impl Iterator<Item = &'a [u8]>) -> Interner {
    let mut numbers = Interner::default();
    keys.for_each(|key| _ = numbers.intern(key));
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fuller_a_map_the_larger_it_must_be_to_get_an_index() {
        let (keys, rows) = (200, 1000);
        let times_the_index = |percent_present: usize| {
            let size = size_that_repays_index(keys, rows, keys * rows * percent_present / 100)?;
            Some((size as f64 / RowIndex::length(keys, rows) as f64).round())
        };
        let expected = [Some(6.0), Some(6.0), Some(6.0), Some(12.0), Some(30.0), None, None];
        assert_eq!([5, 49, 51, 75, 90, 97, 100].map(times_the_index), expected);
        assert_eq!(size_that_repays_index(15, rows, rows), None);
    }
}
