//! Choosing the keys that get streams in a stripe.

use std::cmp::Reverse;

use dally_format::flatmap::RowIndex;
use dally_format::layout::MapFields;
use dally_format::values::Interner;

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
const LEAST_INDEXED_KEYS: usize = 16;
const BUCKET_ENTRIES: usize = 512;
/// Heavy entries get more buckets, so that neither a lookup nor the encoder takes in all of them.
const BUCKET_WEIGHT: usize = 256 << 10;
const MOST_BUCKETS: usize = 1024;
/// With no common key, a map of fewer entries is too small to gain from buckets.
const LEAST_BUCKETED_ENTRIES: usize = 1 << 16;

/// How a map is laid out in one stripe.
pub(super) struct KeyLayout {
    /// The keys that have streams, numbered by slot.
    pub keys: Interner,
    /// A power of two. If no entry overflows, none is written.
    pub buckets: usize,
    /// If a row index could be worth its bytes: from what stored size of the map.
    pub indexed_from: Option<usize>,
}

/// Distinct keys, and how many rows have each.
fn census(segments: &[SortedMap], memory: usize) -> (Interner, Vec<usize>) {
    let most = (memory / BUDGET_FOR_A_COUNTED_KEY).clamp(LEAST_COUNTED_KEYS, MOST_COUNTED_KEYS);
    let (mut keys, mut counts) = (Interner::default(), Vec::new());
    for map in segments {
        for group in 0..map.distinct {
            let (key, rows) = (map.keys.item(group), map.groups.range(group).len());
            let has_room = keys.len() < most || rows >= 8;
            if let Some(number) = if has_room { Some(keys.intern(key)) } else { keys.find(key) } {
                counts.resize(keys.len(), 0);
                counts[number as usize] += rows;
            }
        }
    }
    (keys, counts)
}

impl KeyLayout {
    /// `None` if the map is better left plain.
    pub fn new(segments: &[SortedMap], fields: &MapFields, options: &WriteOptions) -> Option<Self> {
        let total = |of: fn(&SortedMap) -> usize| segments.iter().map(of).sum::<usize>();
        let (rows, entries) =
            (total(|map| map.present.rows()), total(|map| map.groups.values.len()));
        let weight = total(|map| map.groups.values.weight());
        let ((all, counts), layout) = (census(segments, options.budget()), options.maps);
        let is_common = |number: &usize| {
            let key_weight = counts[*number] * (weight / entries.max(1) + all.get(*number).len());
            let pays = counts[*number] >= LEAST_KEY_ROWS && key_weight >= LEAST_KEY_WEIGHT;
            counts[*number] >= rows / 2048 && (pays || layout == MapLayout::Flat)
        };
        let mut common: Vec<usize> = (0..all.len()).filter(is_common).collect();
        if common.is_empty() && layout == MapLayout::Auto && entries < LEAST_BUCKETED_ENTRIES {
            return None;
        }
        common.sort_by_key(|number| Reverse(counts[*number]));
        common.truncate(MOST_FLAT_KEYS);
        common.sort_by_cached_key(|number| fields.key_type.decode(all.get(*number)));
        let flat_entries: usize = common.iter().map(|number| counts[*number]).sum();
        let ascending = numbered(common.iter().map(|number| all.get(*number)));
        let keys = match slot_order(segments, &ascending) {
            Some(order) => numbered(order.iter().map(|number| ascending.get(*number as usize))),
            None => ascending,
        };
        let bucket_entries = (BUCKET_WEIGHT * entries / weight.max(1)).clamp(1, BUCKET_ENTRIES);
        let buckets = (entries - flat_entries).div_ceil(bucket_entries).next_power_of_two();
        let indexed_from =
            size_that_repays_index(keys.len(), rows, flat_entries).filter(|size| *size <= weight);
        Some(Self { keys, buckets: buckets.min(MOST_BUCKETS), indexed_from })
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
