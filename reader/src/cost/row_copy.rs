//! Choosing between a stripe's columns and its row copy.

use dally_format::metadata::{RowCopy, StripeEntry};
use dally_format::pick::Pick;

use super::load::{CHUNKED_SHARE, KEY_CHUNK_BYTES, KEY_CHUNK_SHIFT};
use super::{CHEAP_GAP_BYTES, scattered_share};
use crate::profile::SourceProfile;

/// Rows from the copy are all decoded before their first batch, so they are at most one in this many.
const COPIED_SHARE: usize = 4;
/// Where decoding takes longer than reading, a byte of a block costs this many of a column: all its
/// fields are passed over, and its values are looked up in the pool.
const LOCAL_BLOCK_WEIGHT: f64 = 2.0;
/// About what one row reads of the pool and of the heads, from a disk.
const LOCAL_GUIDE_ROW_BYTES: f64 = (24 << 10) as f64;
/// From a store the guide is kept, so later loads repay most of the request that brings it.
const GUIDE_REQUEST_SHARE: f64 = 0.25;
/// A guide is fetched before the filter has run if at most one row in this many can pass, and the scan
/// has so few stripes that each may make this many requests.
const PRELOADING_SHARE: usize = 256;
const IDLE_REQUESTS_A_STRIPE: usize = 8;
/// So it is if an index leaves at most one row in this many, of which few will pass.
const LOOKED_UP_SHARE: usize = 8;
/// A directory takes no more than about this for each stream.
const STREAM_ENTRY_BYTES: u32 = 128;
/// A lookup that reads at most one row in this many nearly always takes the copy.
const SURELY_COPIED_SHARE: usize = 1024;

/// A load of some rows from a stripe's row copy.
#[derive(Clone, Copy)]
pub(crate) struct CopyEstimator<'a> {
    pub profile: &'a SourceProfile,
    pub copy: &'a RowCopy,
    pub stripe: &'a StripeEntry,
    /// Whether the pool and the heads are in memory.
    pub has_guide: bool,
}

/// Whether so few rows are wanted that a row copy will be chosen for all their columns.
pub(crate) fn is_surely_copied(rows: usize, stripe_rows: usize) -> bool {
    rows <= stripe_rows.div_ceil(SURELY_COPIED_SHARE)
}

impl CopyEstimator<'_> {
    /// In the unit of [`LoadEstimator::bytes`](super::LoadEstimator::bytes). It is infinite for more
    /// rows than the copy may give.
    pub fn cost(self, rows: Pick) -> f64 {
        if rows.len() > (self.stripe.rows as usize).div_ceil(COPIED_SHARE) {
            return f64::INFINITY;
        }
        let (blocks, guide) = (self.cost_of_blocks(rows), self.copy.guide());
        let (guide, gap) = ((guide.end - guide.start) as f64, self.profile.max_gap as f64);
        match (self.profile.is_remote, self.has_guide) {
            (true, true) => blocks,
            (true, false) => blocks + guide + GUIDE_REQUEST_SHARE * gap,
            (false, _) => {
                LOCAL_BLOCK_WEIGHT * blocks + guide.min(LOCAL_GUIDE_ROW_BYTES * rows.len() as f64)
            }
        }
    }

    /// Each row after the first extends the last request, or makes one of its own. As when a read is
    /// planned, its share of the requests is nearly free.
    fn cost_of_blocks(self, rows: Pick) -> f64 {
        let bytes = (self.copy.blocks.end - self.copy.blocks.start) as f64;
        let [row, block] = [self.stripe.rows, self.copy.block_count].map(|n| bytes / f64::from(n));
        let dear = self.profile.max_gap as f64;
        let cheap = dear.min(CHEAP_GAP_BYTES as f64);
        let mut free =
            if self.profile.weighs_bytes { scattered_share(self.profile) - 1 } else { 0 };
        let later = rows.iter().skip(1).zip(rows.iter()).map(|(next, last)| {
            let through = (next - last) as f64 * row;
            let is_free = free > 0 && through > block + cheap;
            free -= usize::from(is_free);
            through.min(block + if is_free { cheap } else { dear })
        });
        block + later.sum::<f64>()
    }

    /// A guess at what `rows` of all columns cost, for which no page of the directory is needed.
    pub fn cost_of_all_columns(self, rows: Pick) -> f64 {
        let (stripe, copy) = (self.stripe, self.copy.range());
        let bytes = stripe.length.saturating_sub(copy.end - copy.start) as f64;
        let streams = f64::from(stripe.directory_length / STREAM_ENTRY_BYTES);
        let chunks = streams * rows.blocks(KEY_CHUNK_SHIFT).count() as f64;
        let own = bytes * rows.len() as f64 / f64::from(stripe.rows);
        (own + chunks * (KEY_CHUNK_BYTES + self.profile.max_gap as f64)).min(CHUNKED_SHARE * bytes)
    }

    /// Whether to fetch the guide beside a filter's operands, if at most this many whole rows will pass.
    /// That spares a round trip, and wastes a request if none does.
    pub fn preloads_guide(self, most_rows: usize, was_looked_up: bool) -> bool {
        let (profile, rows) = (self.profile, self.stripe.rows as usize);
        let is_idle = |stripes| IDLE_REQUESTS_A_STRIPE * stripes <= profile.concurrency;
        let is_few = most_rows <= rows / PRELOADING_SHARE
            && profile.stripes_at_once.is_some_and(is_idle)
            || was_looked_up && most_rows <= rows / LOOKED_UP_SHARE;
        profile.is_remote && !self.has_guide && is_few && self.beats_all_columns(Pick::all(1))
    }

    /// Whether whole `rows` are so much cheaper from the copy that their streams need not be found.
    pub fn beats_all_columns(self, rows: Pick) -> bool {
        self.cost(rows) < self.cost_of_all_columns(rows)
    }
}
