//! The streams of rare keys, decoded once for a stripe.
//!
//! A batch has only a few values of such a key, and to find those in a chunk costs far more than
//! to copy them. So the values of all rare streams are decoded end to end, without their presence.
//! One pass over the key lists then notes how far each stream has come at every 1,024th row.

use std::ops::Range;

use dally_memory::Scratch;

use super::key_lists::parts_of;
use super::{KeyLists, MapSize, Sources};
use crate::error::{Result, corrupt};
use crate::layout::key_lists_shape;
use crate::pick::Pick;
use crate::stream::{Stream, StreamRows};
use crate::values::{Shape, Values, mismatch};

/// A stream is rare if at most one row in this many has a value.
const RARE_SHARE: u32 = 8;
/// With fewer rare streams, the pass over the key lists costs more than it saves.
const LEAST_STREAMS: usize = 32;
/// Bounds what a stripe holds beside its bytes. The lightest streams come first.
const MOST_BYTES: usize = 16 << 20;
/// Batches start at multiples of this power of two, unless they are small or follow a filter.
const LEAST_SHIFT: u32 = 10;
/// A batch goes through the lists of up to two to this power of rows before its own.
const MOST_SHIFT: u32 = 16;

/// All values of some streams of a map.
pub struct RareStreams {
    /// Whether each source is one of them.
    is_rare: Vec<bool>,
    /// The values of keys.
    values: Values,
    /// The entries of buckets.
    entries: Values,
    /// For every `1 << shift` rows: where each source's next value or entry is.
    marks: Vec<u32>,
    shift: u8,
}

impl RareStreams {
    /// For whole `sources`, whose directory entries are `streams`. `None` if too few are rare.
    pub fn new<'a>(
        sources: &Sources,
        lists: KeyLists,
        streams: impl Iterator<Item = &'a Stream> + Clone,
        scratch: &mut Scratch,
    ) -> Result<Option<Self>> {
        let Some(is_rare) = choose(sources, streams.clone()) else { return Ok(None) };
        let bucket = sources.empty(&sources.fields.bucket_stream()).into_parts().1;
        let mut pools = [sources.empty(&Shape::of(&sources.fields.value)), bucket];
        let keys =
            streams.clone().zip(sources.streams).zip(&is_rare).filter(|(_, is_rare)| **is_rare);
        let size = |coded: &[bool]| {
            let own = keys.clone().filter(|((_, stream), _)| coded.contains(&stream.has_entries()));
            own.map(|((entry, _), _)| MapSize::of_key(&[], entry)).sum::<MapSize>()
        };
        let [all, plain] = [size(&[true, false]), size(&[false])];
        pools[0].reserve_for(all.entries as usize, all.weight as f64 / all.entries as f64);
        pools[0].reserve_text(plain.entries as usize, plain.weight as f64 / plain.entries as f64);
        let (mut next, mut ends) = (vec![0; sources.count()], vec![0; sources.count()]);
        let all = streams.clone().zip(sources.streams.iter().chain(sources.buckets)).enumerate();
        let mut entries = 1;
        for (source, (entry, stream)) in all.filter(|(source, _)| is_rare[*source]) {
            let is_bucket = source >= sources.streams.len();
            let pool = &mut pools[usize::from(is_bucket)];
            let count = |pool: &Values| match pool {
                Values::List { items, .. } if is_bucket => items.len() as u32,
                values => values.len() as u32,
            };
            next[source] = count(pool);
            stream.decode_present(sources.extents, pool, scratch)?;
            ends[source] = count(pool);
            // The entries chose the streams, and so bound what all of them may hold.
            let promised = if is_bucket { entry.slot } else { entry.present };
            if ends[source].wrapping_sub(next[source]) > promised {
                return Err(corrupt("a key has more values than its entry says"));
            }
            entries += (ends[source] - next[source]) as usize;
        }

        let rows = streams.clone().next().map_or(0, Stream::stored_rows);
        // The marks should take less room than the values that they point at.
        let shift =
            (4 * sources.count() * rows / entries).max(1).ilog2().clamp(LEAST_SHIFT, MOST_SHIFT)
                as u8;
        let (mut marks, mut own) = (Vec::new(), Values::new(&key_lists_shape()));
        for start in (0..rows).step_by(1 << LEAST_SHIFT) {
            if start.is_multiple_of(1 << shift) {
                marks.extend_from_slice(&next);
            }
            let rows = Pick::Range(start, rows.min(start + (1 << LEAST_SHIFT)));
            pass(sources, lists, rows, (&mut next, &mut own), scratch)?;
        }
        if (0..next.len()).any(|source| is_rare[source] && next[source] != ends[source]) {
            return Err(corrupt("a map's key lists disagree with its streams"));
        }
        let [values, Values::List { items, .. }] = pools else { mismatch() };
        Ok(Some(Self { is_rare, values, entries: *items, marks, shift }))
    }

    /// Bytes held.
    pub fn held_bytes(&self) -> usize {
        self.values.capacity() + self.entries.capacity() + 4 * self.marks.len()
    }

    /// Where each source's first value from `row` on is.
    pub(super) fn seek(
        &self,
        (sources, lists): (&Sources, KeyLists),
        row: usize,
        scratch: &mut Scratch,
    ) -> Result<Vec<u32>> {
        let (mark, count) = (row >> self.shift, sources.count());
        let (mut next, mut own) =
            (self.marks[mark * count..][..count].to_vec(), Values::new(&key_lists_shape()));
        pass(sources, lists, Pick::Range(mark << self.shift, row), (&mut next, &mut own), scratch)?;
        Ok(next)
    }

    /// All that it has decoded, so that the strings can be shared.
    pub fn values_mut(&mut self) -> [&mut Values; 2] {
        [&mut self.values, &mut self.entries]
    }

    /// Whether it has the source at this position.
    #[inline]
    pub fn has(&self, source: usize) -> bool {
        self.is_rare[source]
    }

    /// Appends `spans` of the keys' values, or of the buckets' entries.
    pub(super) fn copy(
        &self,
        is_bucket: bool,
        spans: &[Range<usize>],
        out: &mut Values,
    ) -> Result<()> {
        let all = if is_bucket { &self.entries } else { &self.values };
        let total = spans.iter().map(Range::len).sum();
        out.extend_spans(all, spans.iter().cloned(), (spans.len(), total))
    }
}

/// Moves each source's `next` value past those of `rows`.
fn pass(
    sources: &Sources,
    lists: KeyLists,
    rows: Pick,
    (next, own): (&mut [u32], &mut Values),
    scratch: &mut Scratch,
) -> Result<()> {
    lists.decode((sources.extents, rows), (next.len(), sources.chosen.is_some()), own, scratch)?;
    for source in parts_of(own).1 {
        next[*source as usize] = next[*source as usize].saturating_add(1);
    }
    Ok(())
}

fn choose<'a>(sources: &Sources, streams: impl Iterator<Item = &'a Stream>) -> Option<Vec<bool>> {
    let all = streams.zip(sources.streams.iter().chain(sources.buckets)).enumerate();
    let rare = all.filter(|(_, (entry, _))| entry.present <= entry.rows / RARE_SHARE);
    let size = |(source, (entry, stream)): (usize, (&Stream, &StreamRows))| {
        let MapSize { entries, weight, .. } = MapSize::of_key(&[], entry);
        let is_coded =
            matches!(stream.loaded().and_then(|own| own.entries()), Some(Values::Coded(_)));
        let entries = if source < sources.streams.len() { entries } else { entry.slot.into() };
        let bytes = if is_coded { 4 * entries } else { weight.max(entries) };
        stream.is_loaded().then_some((bytes as usize, source))
    };
    let mut sizes = Vec::from_iter(rare.filter_map(size));
    sizes.sort_unstable();
    let (mut is_rare, mut total) = (vec![false; sources.count()], 0);
    sizes.retain(|(bytes, _)| {
        total += bytes;
        total <= MOST_BYTES
    });
    sizes.iter().for_each(|(_, source)| is_rare[*source] = true);
    (sizes.len() >= LEAST_STREAMS).then_some(is_rare)
}
