//! The cost model, which makes every choice of what to load, and when.
//!
//! Its one unit is the byte. A request costs as many bytes as could be read while it starts, which
//! is the [profile](SourceProfile)'s `max_gap`: 2 KiB on a disk, and 1 MiB on an object store.
//!
//! Take 20 scattered rows of a column that has 8 MiB in 2,048 chunks. On a disk, their chunks cost
//! 20 × (4 KiB + 2 KiB), so only those are read. On a store they would cost 20 MiB, so the column is
//! read whole. [`LoadEstimator`] makes that choice. [`CopyEstimator`] prices the same rows in a row
//! copy, and [`CostModel`] makes all the simpler choices.

mod load;
mod row_copy;

use std::ops::Range;

use arrow_schema::Schema;
use dally_format::metadata::StripeEntry;
use dally_format::stream::DictionaryPages;
use dally_format::values::array_count;

pub(crate) use self::load::{LoadEstimator, Method, Reuse, is_scanned};
pub(crate) use self::row_copy::{CopyEstimator, is_surely_copied};
use crate::profile::SourceProfile;
use crate::stream_set::StreamSet;

/// One page of a disk, which holds the footer of most files.
const LOCAL_TAIL_BYTES: u64 = 4 << 10;
/// Adds little to a request's time, and often brings the last stripe's directory too.
pub(crate) const REMOTE_TAIL_BYTES: u64 = 256 << 10;
/// Joining a range to the tail takes a copy, which past this many tails costs more than it spares.
const MOST_JOINED_TAILS: u64 = 8;

/// A directory up to this size costs less than the two further rounds that its pages would take.
const LOCAL_WHOLE_DIRECTORY_BYTES: u32 = 16 << 10;
const REMOTE_WHOLE_DIRECTORY_BYTES: u32 = 1 << 20;

/// A lookup needs few pages of keys or none, so of a directory past the first size it reads only the
/// second, which holds the header and the pages of a few hundred nodes.
const REMOTE_LOOKUP_DIRECTORY_BYTES: (u32, u32) = (64 << 10, 32 << 10);

/// About what opening a stripe reads, which its bounds may spare.
const STRIPE_OPENING_BYTES: u64 = 2 << 10;

/// A remote operand that is worth at most this many requests is read before it is known to be
/// needed, since reading it later would take a round trip of its own.
const PRELOADED_REQUESTS: u64 = 4;

/// A scalar column that stores no more than this for each row is not worth a read of its own.
const SMALL_COLUMN_ROW_BYTES: u64 = 16;
/// Past this for each row, further small columns are deferred like the rest.
const ALL_SMALL_COLUMNS_ROW_BYTES: u64 = 64;

/// With fewer keys, reading a row index costs more than the chunks that it rules out.
const LEAST_INDEXED_KEYS: usize = 4;
/// With more look-ups than this for each page, nearly every page of a dictionary is used.
const LOOKUPS_A_PAGE: usize = 4;

/// At 100 MB/s this adds a hundredth to a request of 30 ms, so it is always read through.
pub(crate) const CHEAP_GAP_BYTES: u64 = 32 << 10;

/// Stays in a core's own cache between being read and being decoded.
pub(crate) const SWEPT_SPAN_BYTES: u64 = 256 << 10;

/// Large enough to repay a batch's bookkeeping, and small enough to stay in a shared cache.
const BATCH_BYTES: usize = 4 << 20;
/// Making an array and handing it to another library costs about as much as decoding this much.
const ARRAY_BYTES: usize = 16 << 10;

/// Decoding this much takes about as long as waking another thread.
const SHARE_BYTES: f64 = 131_072.0;

/// The choices that depend on what a request costs.
#[derive(Clone, Copy)]
pub(crate) struct CostModel<'a>(pub &'a SourceProfile);

impl CostModel<'_> {
    /// How much of a file's end to read in the hope that it holds the footer.
    pub fn tail_bytes(self) -> u64 {
        if self.0.is_remote { REMOTE_TAIL_BYTES } else { LOCAL_TAIL_BYTES }
    }

    /// Whether tails, directories and the guides to row copies are worth keeping for the next scan.
    pub fn keeps_metadata(self) -> bool {
        self.0.is_remote
    }

    /// Whether to read only the `unknown` start of a range, and join it to a tail that is held.
    pub fn joins_tail(self, unknown: &Range<u64>, tail_bytes: u64) -> bool {
        self.0.is_remote && unknown.end - unknown.start <= MOST_JOINED_TAILS * tail_bytes
    }

    /// How much of a stripe's end to read first: its header, and any pages that it hopes to need.
    pub fn directory_bytes(self, stripe: &StripeEntry, is_lookup: bool) -> u32 {
        let (most_whole, otherwise) = match (self.0.is_remote, is_lookup) {
            (true, true) => REMOTE_LOOKUP_DIRECTORY_BYTES,
            (true, false) => (REMOTE_WHOLE_DIRECTORY_BYTES, 0),
            (false, _) => (LOCAL_WHOLE_DIRECTORY_BYTES, 0),
        };
        match stripe.directory_length {
            whole if whole <= most_whole => whole,
            _ => stripe.header_length.max(otherwise),
        }
    }

    /// Whether to read a filter's operand before any test has run.
    pub fn preloads(self, operand: &StreamSet) -> bool {
        self.0.is_remote && operand.stored_bytes() <= PRELOADED_REQUESTS * self.0.max_gap
    }

    /// Whether to read a stream's dictionary with its chunks, and not only the pages that those use.
    pub fn reads_whole_dictionary(self, pages: &DictionaryPages, lookups: usize) -> bool {
        let bytes = pages.range.end - pages.range.start;
        lookups > LOOKUPS_A_PAGE * pages.count || bytes <= self.0.max_gap
    }
}

/// The requests that a read may make to spare bytes: 48 by default, so that two such reads and the
/// metadata of other stripes are in flight together.
pub(crate) fn scattered_share(profile: &SourceProfile) -> usize {
    profile.concurrency.saturating_mul(3).div_ceil(8)
}

/// Whether to read pages of bounds with this many bytes, for a scan of only this many stripes.
pub(crate) fn repays_bounds(bytes: u64, stripes: usize) -> bool {
    bytes <= LOCAL_TAIL_BYTES + STRIPE_OPENING_BYTES * stripes as u64
}

/// Whether a row index is of use for this many keys of its map.
pub(crate) fn repays_row_index(keys: usize) -> bool {
    keys >= LEAST_INDEXED_KEYS
}

/// Of some scalar columns, each with its stored bytes, those to load before a lazy batch asks.
pub(crate) fn small_columns(
    scalars: impl Iterator<Item = (usize, u64)>,
    stripe_rows: usize,
) -> impl Iterator<Item = usize> {
    let most = SMALL_COLUMN_ROW_BYTES * stripe_rows as u64;
    let mut left = ALL_SMALL_COLUMNS_ROW_BYTES * stripe_rows as u64;
    scalars.filter_map(move |(column, bytes)| {
        left = left.checked_sub(bytes).filter(|_| bytes <= most)?;
        Some(column)
    })
}

/// The size of a batch of this schema, for a scan that may hold `memory` and names no size.
pub(crate) fn batch_bytes(schema: &Schema, memory: usize) -> usize {
    let arrays: usize = schema.fields().iter().map(|field| array_count(field.data_type())).sum();
    (arrays * ARRAY_BYTES).min(memory / 4).max(BATCH_BYTES)
}

/// Cuts columns with these decoded bytes into runs that are each worth a thread. The last run also
/// takes what is left over.
pub(crate) fn shares(columns: impl ExactSizeIterator<Item = f64>) -> Vec<Range<usize>> {
    let (count, mut shares, mut bytes) = (columns.len(), Vec::<Range<usize>>::new(), 0.0);
    for (column, own) in columns.enumerate() {
        bytes += own;
        if bytes >= SHARE_BYTES {
            shares.push(shares.last().map_or(0, |last| last.end)..column + 1);
            bytes = 0.0;
        }
    }
    shares.last_mut().into_iter().for_each(|last| last.end = count);
    shares
}

/// The rows of a batch: a power of two if bytes decide, so that batches end where chunks do.
pub(crate) fn batch_rows(batch_bytes: usize, most_rows: usize, row_bytes: f64) -> usize {
    if row_bytes == 0.0 {
        return most_rows;
    }
    let fitting = ((batch_bytes as f64 / row_bytes) as usize).max(1);
    if fitting >= most_rows { most_rows } else { 1 << fitting.ilog2() }
}
