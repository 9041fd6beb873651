//! A segment of a map, with its values sorted by key.

use std::ops::Range;

use dally_format::bits::{Bits, Presence};
use dally_format::error::Result;
use dally_format::layout::MapFields;
use dally_format::row_copy::is_pooled;
use dally_format::values::{Shape, Values, mismatch, span};
use dally_memory::Buf;

use super::numbering::number;
use crate::flush::BUDGETED_THREADS;

/// The most rows in a segment, so that a row's number takes 16 bits.
pub(crate) const SEGMENT_ROWS: usize = 1 << 16;

/// Changes values of this shape, which hold their node's pooled leaves from the one of this number on.
pub(crate) type Change<'a> = &'a dyn Fn(usize, Values, &Shape) -> Result<Values>;

/// Values in groups, each value with its row.
pub(super) struct Groups {
    pub values: Values,
    /// A `u16` for each value, ascending within a group.
    pub rows: Buf,
    /// Where each group starts, and the end.
    pub starts: Vec<u32>,
}

impl Groups {
    pub fn range(&self, group: usize) -> Range<usize> {
        self.starts[group] as usize..self.starts[group + 1] as usize
    }
}

/// Where each group starts if they have these sizes, and the end.
pub(super) fn starts_of(sizes: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut end = 0;
    let ends = sizes.into_iter().map(|size| {
        end += size;
        end
    });
    std::iter::once(0).chain(ends).collect()
}

/// Consecutive rows of a map. It has a group of values for each distinct key, and after those, a
/// group for the later entries of each key that some row repeats.
pub(crate) struct SortedMap {
    /// Which rows are not null.
    pub(super) present: Presence,
    /// Where the entries of those rows start.
    offsets: Buf,
    /// The group of each entry, as a `u32`.
    pub(super) entries: Buf,
    /// The key of each group.
    pub(super) keys: Values,
    /// How many groups do not hold repeats.
    pub(super) distinct: usize,
    pub(super) groups: Groups,
    /// That of the rows as they were.
    pub(super) weight: usize,
    /// The weights of the heaviest groups, which may all be encoded at once, ascending.
    pub heaviest_keys: [usize; BUDGETED_THREADS],
    /// The weight of the groups that have one entry, which are likely to be copied to buckets.
    pub rare_weight: usize,
}

/// The number of each row that is present, and its entries.
fn rows_of<'a>(
    present: &'a Presence,
    offsets: &'a Buf,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let rows = (0..present.rows()).filter(|row| present.bits().is_none_or(|bits| bits.get(*row)));
    rows.zip(offsets.items::<u32>().windows(2).map(|ends| ends[0] as usize..ends[1] as usize))
}

impl SortedMap {
    /// How many entries there are in rows of a map.
    pub fn entries_of(map: &Values) -> usize {
        match map {
            Values::Optional { values, .. } => Self::entries_of(values),
            Values::List { items, .. } => items.len(),
            _ => mismatch(),
        }
    }

    /// Sorts at most [`SEGMENT_ROWS`] rows.
    pub fn new(map: Values, fields: &MapFields) -> Result<Self> {
        let weight = map.weight();
        let (present, Values::List { offsets, items }) = map.into_present() else { mismatch() };
        let Values::Struct(pair) = *items else { mismatch() };
        let (mut entries, mut firsts) = number(&pair[0]);
        let distinct = firsts.len();
        let sizes = count(&present, &offsets, entries.items_mut(), &mut firsts);
        let starts = starts_of(sizes);

        let (mut next, mut positions, mut rows) = (starts.clone(), Buf::new(), Buf::new());
        let groups = entries.items::<u32>();
        let (to_positions, to_rows) =
            (positions.grow::<u32>(groups.len()), rows.grow::<u16>(groups.len()));
        for (row, span) in rows_of(&present, &offsets) {
            for (position, group) in span.clone().zip(&groups[span]) {
                let at = next[*group as usize];
                next[*group as usize] = at + 1;
                (to_positions[at as usize], to_rows[at as usize]) = (position as u32, row as u16);
            }
        }
        let mut keys = Values::new(&Shape::of(&fields.key));
        keys.extend_rows(&pair[0], &firsts)?;
        let mut values = Values::new(&Shape::of(&fields.value));
        values.extend_rows(&pair[1], positions.items())?;
        let (before, mut rare_weight) = (values.weights_before(&starts), 0);
        let mut heaviest_keys = [0; BUDGETED_THREADS];
        for (weights, entries) in before.windows(2).zip(starts.windows(2)) {
            let weight = weights[1] - weights[0];
            if weight > heaviest_keys[0] {
                heaviest_keys[0] = weight;
                heaviest_keys.sort_unstable();
            }
            rare_weight += if entries[1] - entries[0] == 1 { weight } else { 0 };
        }
        Ok(Self {
            weight,
            heaviest_keys,
            rare_weight,
            present,
            offsets,
            entries,
            keys,
            distinct,
            groups: Groups { values, rows, starts },
        })
    }

    /// The number of each row that is not null, and the group of each of its entries.
    pub(super) fn rows(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let entries = self.entries.items::<u32>();
        rows_of(&self.present, &self.offsets).map(|(row, span)| (row, &entries[span]))
    }

    /// Frees what only [`Self::rows`] and [`Self::into_plain`] need.
    pub(super) fn forget_rows(&mut self) {
        (self.offsets, self.entries) = (Buf::of(&[0u32]), Buf::new());
    }

    /// Bytes held.
    pub fn capacity(&self) -> usize {
        let buffers = [&self.offsets, &self.entries, &self.groups.rows];
        // Each group has a start now, and later a slot and a position in its key's list of runs, or
        // in the overflow.
        let by_group = 24 * self.keys.len() + self.keys.capacity();
        buffers.map(Buf::capacity).iter().sum::<usize>() + by_group + self.groups.values.capacity()
    }

    /// The rows as they were, in an `Optional`.
    pub(super) fn into_plain(self) -> Result<Values> {
        let (groups, positions) = self.entries_in(0..self.entries.len() / 4);
        let pair = vec![self.keys.picked(groups)?, self.groups.values.picked(&positions)?];
        Ok(Values::Struct(pair).lists(self.offsets).optional(self.present))
    }

    /// The group of each of some entries, and where its value is.
    fn entries_in(&self, entries: Range<usize>) -> (&[u32], Vec<u32>) {
        let (mut next, groups) = (self.groups.starts.clone(), self.entries.items::<u32>());
        groups[..entries.start].iter().for_each(|group| next[*group as usize] += 1);
        let position = |group: &u32| {
            next[*group as usize] += 1;
            next[*group as usize] - 1
        };
        (&groups[entries.clone()], groups[entries].iter().map(position).collect())
    }

    /// Some rows as they were, in an `Optional`, after a `change` to their keys and their values.
    pub(super) fn slice(
        &self,
        rows: Range<usize>,
        fields: &MapFields,
        change: Change,
    ) -> Result<Values> {
        let rank = |row: usize| self.present.bits().map_or(row, |bits| bits.count_in(0..row));
        let lists = rank(rows.start)..rank(rows.end);
        let present = Values::Unit(rank(self.present.rows())).optional(self.present.clone());
        let ends = &self.offsets.items::<u32>()[lists.start..=lists.end];
        let offsets = Buf::of(&Vec::from_iter(ends.iter().map(|end| end - ends[0])));
        let (groups, positions) = self.entries_in(span(&self.offsets, lists));
        let (key, value) = (Shape::of(&fields.key), Shape::of(&fields.value));
        let pair = vec![
            change(0, self.keys.clone(), &key)?.picked(groups)?,
            change(is_pooled(&key).into(), self.groups.values.picked(&positions)?, &value)?,
        ];
        Ok(Values::Struct(pair).lists(offsets).optional(present.sliced(rows).into_parts().0))
    }

    /// The first value of a stored key in each row, in an `Optional`.
    pub(super) fn values_of(&self, key: &[u8]) -> Values {
        let group = (0..self.distinct).find(|group| self.keys.item(*group) == key);
        let own = group.map_or(0..0, |group| self.groups.range(group));
        let mut found = Bits::filled(false, self.present.rows());
        found.set_ascending(0, &self.groups.rows.items()[own.clone()]);
        self.groups.values.sliced(own).optional(Presence::Some(found))
    }
}

/// The size of each group. Moves the entries that repeat a key in their row to new groups.
fn count(
    present: &Presence,
    offsets: &Buf,
    entries: &mut [u32],
    firsts: &mut Vec<u32>,
) -> Vec<u32> {
    const NONE: u32 = u32::MAX;
    let (mut seen, mut twins) = (vec![(NONE, 0); firsts.len()], vec![NONE; firsts.len()]);
    let mut twin_sizes = Vec::new();
    for (row, span) in rows_of(present, offsets) {
        for group in &mut entries[span] {
            let (last_row, size) = &mut seen[*group as usize];
            if *last_row != row as u32 {
                (*last_row, *size) = (row as u32, *size + 1);
                continue;
            }
            let twin = &mut twins[*group as usize];
            if *twin == NONE {
                *twin = firsts.len() as u32;
                firsts.push(firsts[*group as usize]);
                twin_sizes.push(0);
            }
            *group = *twin;
            twin_sizes[*group as usize - seen.len()] += 1;
        }
    }
    seen.into_iter().map(|(_, size)| size).chain(twin_sizes).collect()
}
