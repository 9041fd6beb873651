//! Choosing which gaps a read goes through, and how long its requests are.
//!
//! A request to a store holds a connection for as long as megabytes take. That matters only when
//! connections are short, whereas the bytes of a gap always cost. Take a read with a share of 48
//! requests:
//!
//! - 13 blocks scattered over 90 MB stay 13 requests, though some lie within 1 MiB of each other.
//! - 100 streams become 48 requests, by reading through the 52 smallest gaps.
//! - 37 MB in one piece, read beside three other stripes, become 16 requests of 2.3 MB.

use std::ops::Range;

use super::Wanted;
use crate::cost::{CHEAP_GAP_BYTES, SWEPT_SPAN_BYTES, scattered_share};
use crate::profile::SourceProfile;

/// A request of this size already spends longer starting than transferring.
const LEAST_SPLIT_BYTES: u64 = 2 << 20;

/// A gap's length, and then its end, so that only as many equal gaps are closed as must be.
type Gap = (u64, u64);

/// The limits of one read.
#[derive(Clone, Copy)]
pub(super) struct Merging {
    widest_gap: Gap,
    max_span: u64,
    pub max_request: u64,
}

impl Merging {
    /// For ranges that are sorted by their starts.
    pub fn new(wanted: &[Wanted], profile: &SourceProfile, is_passing: bool) -> Self {
        let max_request = profile.max_request;
        let stays_in_cache = is_passing && !profile.is_remote;
        let max_span = if stays_in_cache { max_request.min(SWEPT_SPAN_BYTES) } else { max_request };
        let fixed = Self { widest_gap: (profile.max_gap, u64::MAX), max_span, max_request };
        if !profile.weighs_bytes {
            return fixed;
        }
        let needed = widest_gap_to_close(wanted, scattered_share(profile));
        let merging = Self { widest_gap: needed.min(fixed.widest_gap), ..fixed };
        bulk_share(profile).map_or(merging, |share| merging.split_into(share, wanted))
    }

    /// Whether the `next` range becomes part of `span`.
    pub fn joins(&self, span: &Range<u64>, next: &Range<u64>) -> bool {
        next.start < span.end
            || (next.start - span.end, next.start) <= self.widest_gap
                && next.end - span.start <= self.max_span
    }

    /// With the shortest requests of which there are at most `share`, or no more than before.
    fn split_into(self, share: usize, wanted: &[Wanted]) -> Self {
        let up_to = |bytes| Self { max_span: bytes, max_request: bytes, ..self };
        let most = self.requests(wanted).max(share as u64);
        let (mut low, mut high) = (LEAST_SPLIT_BYTES, self.max_request);
        while low < high {
            let middle = low.midpoint(high);
            if up_to(middle).requests(wanted) <= most { high = middle } else { low = middle + 1 }
        }
        up_to(high)
    }

    fn requests(&self, wanted: &[Wanted]) -> u64 {
        let mut ranges = wanted.iter().map(|(range, _)| range).peekable();
        let mut requests = 0;
        while let Some(mut span) = ranges.next().cloned() {
            while let Some(next) = ranges.next_if(|next| self.joins(&span, next)) {
                span.end = span.end.max(next.end);
            }
            requests += (span.end - span.start).div_ceil(self.max_request);
        }
        requests
    }
}

/// The requests that a read may make to spare time. Together, a scan's stripes take half of its
/// requests, since more than keep the connections busy only add round trips.
fn bulk_share(profile: &SourceProfile) -> Option<usize> {
    profile.stripes_at_once.map(|stripes| profile.concurrency / 2 / stripes.max(1))
}

/// The last gap to close, going from the smallest, so that at most `share` runs are left.
fn widest_gap_to_close(wanted: &[Wanted], share: usize) -> Gap {
    let mut reached = wanted.first().map_or(0, |(range, _)| range.start);
    let gaps = wanted.iter().map(|(range, _)| {
        let gap = (range.start.saturating_sub(reached), range.start);
        reached = reached.max(range.end);
        gap
    });
    let mut dear = Vec::from_iter(gaps.filter(|(bytes, _)| *bytes > CHEAP_GAP_BYTES));
    match dear.len().checked_sub(share) {
        Some(last) => *dear.select_nth_unstable(last).1,
        None => (CHEAP_GAP_BYTES, u64::MAX),
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::io::{Purpose, Read};

    const KIB: u64 = 1 << 10;
    const MIB: u64 = 1 << 20;

    /// Ranges of one length, each after a gap.
    fn after(gaps: impl IntoIterator<Item = u64>, length: u64) -> Vec<Wanted> {
        let ranges = gaps.into_iter().scan(0, |end, gap| {
            *end += gap + length;
            Some((*end - length..*end, Purpose::Raw))
        });
        ranges.collect()
    }

    fn cost(wanted: &[Wanted], profile: &SourceProfile) -> (usize, u64) {
        let read = Read::new(wanted.to_vec(), 0, profile);
        (read.requests.len(), read.bytes())
    }

    fn among(stripes: usize) -> SourceProfile {
        SourceProfile { stripes_at_once: Some(stripes), ..SourceProfile::remote() }
    }

    #[test]
    fn a_few_dozen_ranges_are_joined_only_over_cheap_gaps() {
        assert_eq!(cost(&after([33 * KIB; 48], 16 * KIB), &among(8)), (48, 48 * 16 * KIB));
        assert_eq!(cost(&after([32 * KIB; 3], 16 * KIB), &among(8)), (1, 112 * KIB));
    }

    #[test]
    fn the_smallest_gaps_are_closed_until_the_read_has_its_share() {
        let wanted = after((0..50).map(|number| (900 - 10 * number) * KIB), KIB);
        assert_eq!(cost(&wanted, &among(8)), (48, (50 + 410 + 420) * KIB));
        assert_eq!(cost(&after([50 * KIB; 60], KIB), &among(8)), (48, (60 + 12 * 50) * KIB));
        assert_eq!(cost(&after([50 * KIB; 60], KIB), &among(8).concurrency(16)).0, 6);
    }

    #[test]
    fn no_gap_past_the_widest_is_closed() {
        assert_eq!(cost(&after([MIB + 1; 200], KIB), &among(8)), (200, 200 * KIB));
    }

    #[test]
    fn a_given_gap_always_joins_and_never_splits() {
        let profile = among(1).max_gap(MIB);
        assert_eq!(cost(&after([MIB; 7], KIB), &profile).0, 1);
        assert_eq!(cost(&after([1; 7], KIB), &profile.max_gap(0)).0, 7);
    }

    #[test]
    fn long_runs_are_split_by_the_connections_that_a_stripe_has() {
        for wanted in [after([0; 640], 64 * KIB), after([0], 40 * MIB)] {
            for (stripes, requests) in [(1, 20), (4, 16), (8, 8), (64, 5)] {
                assert_eq!(cost(&wanted, &among(stripes)), (requests, 40 * MIB));
            }
            assert_eq!(cost(&wanted, &SourceProfile::remote()).0, 5);
        }
    }

    #[test]
    fn only_a_disk_passes_in_short_spans() {
        let requests = |profile| Read::passing(after([0; 64], 16 * KIB), 0, &profile).requests;
        assert_eq!((requests(among(1)).len(), requests(SourceProfile::local()).len()), (1, 4));
    }

    #[test]
    fn every_range_lies_whole_in_a_span_and_no_byte_is_read_twice() {
        let zeros = bytes::Bytes::from(vec![0; 8 << 20]);
        for seed in 0..40 {
            let rng = &mut SmallRng::seed_from_u64(seed);
            let profile = among(rng.random_range(1..20)).concurrency(rng.random_range(1..200));
            let wanted = Vec::from_iter((0..rng.random_range(1..200)).map(|_| {
                let (start, bits) = (rng.random_range(0..40 * MIB), rng.random_range(1..23));
                (start..start + rng.random_range(1..1 << bits), Purpose::Raw)
            }));
            let read = Read::new(wanted.clone(), 0, &profile);
            assert!(read.requests.is_sorted_by(|a, b| a.end <= b.start), "seed {seed}");
            let (mut assembler, mut spans) = (read.assembler(), Vec::new());
            for request in &read.requests {
                let answer = zeros.slice(..(request.end - request.start) as usize);
                let span = assembler.accept(answer).unwrap();
                spans.extend(span.map(|(start, bytes)| start..start + bytes.len() as u64));
            }
            for (range, _) in wanted {
                let holds = |span: &Range<u64>| span.start <= range.start && range.end <= span.end;
                assert!(spans.iter().any(holds), "seed {seed}: {range:?}");
            }
        }
    }
}
