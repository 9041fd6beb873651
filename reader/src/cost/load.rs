//! Choosing how to load some rows of a column.

use dally_format::limits::MAX_CHUNK_SHIFT;
use dally_format::metadata::{FlatMap, KeyListsEntry};
use dally_format::pick::Pick;
use dally_format::stream::Stream;

use crate::profile::SourceProfile;
use crate::stream_set::StreamSet;

/// A row index is read for at most one row in this many. With more, it rules out few chunks.
const INDEXED_SHARE: usize = 32;
/// Planning chunks takes time too, so they must cost less than this share of whole streams.
pub(super) const CHUNKED_SHARE: f64 = 0.6;
/// Chunks take up to two more rounds than whole streams, and must save at least as much.
const CHUNKED_EXTRA_REQUESTS: f64 = 2.0;
/// A swept column must be worth this many requests. From a disk that is 1 MiB, and less stays in
/// cache anyway.
const LEAST_SWEPT_REQUESTS: u64 = 512;
/// Swept rows must decode to at most this share of the bytes that they replace.
const SWEPT_SHARE: f64 = 0.25;

/// About what one row of a map reads of each stream in which it has an entry.
pub(super) const KEY_CHUNK_BYTES: f64 = 768.0;
/// Rows within two to this power of each other are taken to share a request to such a stream.
pub(super) const KEY_CHUNK_SHIFT: u8 = 9;
/// With one row in this many wanted, a map's rare keys are best decoded once for all of them.
const SCANNED_SHARE: usize = 4;

/// How to load a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// All of each stream, in one read.
    Whole,
    /// The heads, then the chunks that hold the rows, then the dictionary pages that those use.
    Chunks,
    /// The heads, and then each stream in turn, which is decoded as it arrives and dropped.
    Sweep,
}

/// Whether the bytes of a load may be wanted again, for other rows or another reader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    Likely,
    Never,
}

/// Whether so many of a stripe's rows are wanted that it pays to ready a map for a scan of all.
pub(crate) fn is_scanned(rows: usize, stripe_rows: usize) -> bool {
    SCANNED_SHARE * rows >= stripe_rows
}

/// Estimates the loads of any number of columns for the same rows.
pub(crate) struct LoadEstimator<'a> {
    profile: &'a SourceProfile,
    rows: Pick<'a>,
    /// For each size of chunk: how many hold some of the rows, and in how many runs they lie.
    touched: [Option<(usize, usize)>; MAX_CHUNK_SHIFT as usize + 1],
}

impl<'a> LoadEstimator<'a> {
    pub fn new(profile: &'a SourceProfile, rows: Pick<'a>) -> Self {
        Self { profile, rows, touched: Default::default() }
    }

    /// For a column of which a row takes `row_bytes` in Arrow.
    pub fn method(&mut self, streams: &StreamSet, row_bytes: f64, reuse: Reuse) -> Method {
        if self.chunk_cost(streams).is_some() {
            return Method::Chunks;
        }
        let stored = streams.stored_bytes();
        let is_swept = reuse == Reuse::Never
            && !self.profile.is_remote
            && streams.dictionaries.is_empty()
            && !streams.is_guided()
            && stored / LEAST_SWEPT_REQUESTS >= self.profile.max_gap
            && row_bytes * self.rows.len() as f64 <= SWEPT_SHARE * stored as f64;
        if is_swept { Method::Sweep } else { Method::Whole }
    }

    /// About how many bytes the load reads.
    pub fn bytes(&mut self, streams: &StreamSet) -> usize {
        self.chunk_cost(streams).unwrap_or(streams.stored_bytes() as f64) as usize
    }

    /// Whether a load that is not of whole streams first asks the column's row indexes.
    pub fn uses_row_index(&self, streams: &StreamSet) -> bool {
        let first_key = streams.row_indexes.first().map(|(_, keys)| streams.entry(keys.start));
        first_key.is_some_and(|key| INDEXED_SHARE * self.rows.len() <= key.rows as usize)
    }

    /// Whether the rows are so few that key lists should choose the streams to open, even where
    /// all have been read.
    pub fn follows_key_lists(&self, streams: &StreamSet) -> bool {
        let mut maps = streams.unresolved_maps();
        maps.any(|(_, lists)| INDEXED_SHARE * self.rows.len() <= lists.stream.rows as usize)
    }

    /// `None` if the streams are better read whole.
    fn chunk_cost(&mut self, streams: &StreamSet) -> Option<f64> {
        let (whole, uses_index, mut cost) =
            (streams.stored_bytes() as f64, self.uses_row_index(streams), 0.0);
        for (index, (stream, _)) in streams.all.iter().enumerate() {
            if streams.is_dictionary(index) {
                cost += stream.stored_bytes() as f64;
            } else if self.rows.len() == stream.rows as usize {
                return None;
            } else if stream.distinct_rows.is_some() {
                let each = KEY_CHUNK_BYTES + self.profile.max_gap as f64;
                cost += (stream.stored_bytes() as f64).min(each * self.rows.len() as f64);
            } else {
                let is_key = || streams.row_indexes.iter().any(|(_, keys)| keys.contains(&index));
                cost += self.stream_cost(stream, uses_index && is_key());
            }
        }
        cost +=
            streams.unresolved_maps().map(|(map, lists)| self.map_cost(map, lists)).sum::<f64>();
        let extra = CHUNKED_EXTRA_REQUESTS * self.profile.max_gap as f64;
        (cost < CHUNKED_SHARE * whole && whole - cost > extra).then_some(cost)
    }

    /// The chunks, the heads and the dictionaries of the keys that the rows are likely to have.
    fn map_cost(&mut self, map: &FlatMap, lists: &KeyListsEntry) -> f64 {
        let (gap, streams) = (self.profile.max_gap as f64, (map.keys + map.buckets) as f64);
        let share = self.rows.len() as f64 / f64::from(lists.stream.rows);
        let (entries, runs) = (share * lists.size.entries as f64, self.touched(KEY_CHUNK_SHIFT).1);
        let whole = (lists.streams.end - lists.streams.start) as f64;
        let chunks = entries.min(runs as f64 * streams) * (KEY_CHUNK_BYTES + gap);
        whole.min(share * whole + chunks + entries.min(streams) * 2.0 * gap)
    }

    fn stream_cost(&mut self, stream: &Stream, is_indexed: bool) -> f64 {
        let (chunks, runs) = self.touched(stream.chunk_shift);
        let absent = 1.0 - f64::from(stream.present) / f64::from(stream.rows.max(1));
        let rows_a_chunk = self.rows.len() as f64 / chunks.max(1) as f64;
        let needed = if is_indexed { 1.0 - absent.powf(rows_a_chunk) } else { 1.0 };
        let body = (stream.body.end - stream.body.start) as f64;
        let share = chunks as f64 / f64::from(stream.rows.div_ceil(1 << stream.chunk_shift).max(1));
        body.min(needed * (share * body + runs as f64 * self.profile.max_gap as f64))
            + (stream.head.end - stream.head.start) as f64
    }

    fn touched(&mut self, shift: u8) -> (usize, usize) {
        *self.touched[usize::from(shift)].get_or_insert_with(|| {
            let (mut chunks, mut runs, mut next) = (0, 0, usize::MAX);
            for (number, _) in self.rows.blocks(shift) {
                (chunks, runs, next) = (chunks + 1, runs + usize::from(number != next), number + 1);
            }
            (chunks, runs)
        })
    }
}
