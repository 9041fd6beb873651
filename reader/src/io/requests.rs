//! Turning wanted ranges into one batched read.

use std::io;
use std::ops::{ControlFlow, Range};

use bytes::Bytes;
use dally_format::error::{Error, Result};
use dally_format::memory::Buf;

use super::stats::{Counters, Tally};
use crate::{Source, SourceProfile};

/// Stays in a core's own cache between being read and being decoded.
const CACHED_BYTES: u64 = 256 << 10;

/// A range, and the column whose streams it is in, unless it is metadata.
pub(crate) type Wanted = (Range<u64>, Option<usize>);

/// Merges sorted ranges into spans that each hold their ranges whole, and counts them by column.
fn merge(
    wanted: &[Wanted],
    profile: &SourceProfile,
    max_span: u64,
    tally: &mut Tally,
) -> Vec<Range<u64>> {
    let mut spans: Vec<Range<u64>> = Vec::new();
    for same in wanted.chunk_by(|a, b| a.1 == b.1) {
        let (mut bytes, mut requests) = (0, 0);
        for (range, _) in same {
            let joins = |last: &&mut Range<u64>| {
                let is_near = range.start.saturating_sub(last.end) <= profile.max_gap;
                range.start < last.end || is_near && range.end - last.start <= max_span
            };
            let fresh = match spans.last_mut().filter(joins) {
                Some(last) => {
                    let fresh = range.end.saturating_sub(last.end.max(range.start));
                    (last.end, requests) = (last.end.max(range.end), requests.max(1));
                    fresh
                }
                None => {
                    spans.push(range.clone());
                    requests += (range.end - range.start).div_ceil(profile.max_request);
                    range.end - range.start
                }
            };
            bytes += fresh;
        }
        if let Some(column) = same[0].1 {
            let counts = tally.columns.entry(column).or_default();
            (counts.bytes, counts.requests) = (counts.bytes + bytes, counts.requests + requests);
            counts.loads = 1;
        }
    }
    spans
}

/// Cuts a span into even requests of at most `most` bytes.
fn split(span: &Range<u64>, most: u64) -> impl ExactSizeIterator<Item = Range<u64>> + use<> {
    let (start, length) = (span.start, span.end - span.start);
    let size = length.div_ceil(length.div_ceil(most));
    let request =
        move |number| start + number as u64 * size..start + length.min((number as u64 + 1) * size);
    (0..length.div_ceil(size) as usize).map(request)
}

/// The requests of one batched read, and the spans that they make up.
struct Batch {
    spans: Vec<Range<u64>>,
    requests: Vec<Range<u64>>,
    tally: Tally,
    max_request: u64,
}

impl Batch {
    /// For sorted ranges that count from `base`, merged into spans of up to `max_span` bytes.
    fn plan(wanted: &[Wanted], base: u64, profile: &SourceProfile, max_span: u64) -> Self {
        let (mut tally, max_request) = (Tally::default(), profile.max_request);
        let spans = merge(wanted, profile, max_span.min(max_request), &mut tally);
        let requests = spans.iter().flat_map(|span| split(span, max_request));
        let requests: Vec<_> = requests.map(|range| base + range.start..base + range.end).collect();
        tally.total.bytes = spans.iter().map(|span| span.end - span.start).sum();
        (tally.total.requests, tally.total.loads) = (requests.len() as u64, 1);
        Self { spans, requests, tally, max_request }
    }

    /// Gives each span to `take`, with its start. `read` makes the requests and hands over the bytes.
    fn receive(
        &self,
        counters: &Counters,
        take: &mut dyn FnMut((u64, Bytes)) -> Result<()>,
        read: impl FnOnce(&mut dyn FnMut(Bytes) -> ControlFlow<()>) -> io::Result<()>,
    ) -> Result<()> {
        let (mut requests, mut spans) = (self.requests.iter(), self.spans.iter().peekable());
        let (mut joined, mut outcome) = (Buf::new(), Ok(()));
        let mut accept = |mut part: Bytes| {
            let is_right = |request: &Range<u64>| request.end - request.start == part.len() as u64;
            let (true, Some(span)) = (requests.next().is_some_and(is_right), spans.peek()) else {
                return Err(self.wrong_bytes());
            };
            let (start, length) = (span.start, span.end - span.start);
            if length > self.max_request {
                joined.reserve(length as usize - joined.len());
                joined.extend(&part);
                if (joined.len() as u64) < length {
                    return Ok(());
                }
                part = std::mem::take(&mut joined).into_bytes();
            }
            spans.next();
            take((start, part))
        };
        read(&mut |part| {
            outcome = accept(part);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        counters.record(&self.tally);
        outcome.and_then(|()| if spans.len() == 0 { Ok(()) } else { Err(self.wrong_bytes()) })
    }

    fn wrong_bytes(&self) -> Error {
        let asked = self.tally.total.bytes;
        let cause = format!("a read gave other bytes than the ranges of {asked} bytes asked for");
        io::Error::new(io::ErrorKind::UnexpectedEof, cause).into()
    }
}

/// Reads `wanted`, which count from `base` and are not empty. Returns each span with its start.
pub(crate) fn fetch(
    source: &dyn Source,
    profile: &SourceProfile,
    base: u64,
    wanted: &mut [Wanted],
    counters: &Counters,
) -> Result<Vec<(u64, Bytes)>> {
    wanted.sort_by_key(|(range, _)| range.start);
    let batch = Batch::plan(wanted, base, profile, u64::MAX);
    let mut spans = Vec::with_capacity(batch.spans.len());
    let mut keep = |span| {
        spans.push(span);
        Ok(())
    };
    batch.receive(counters, &mut keep, |take| {
        source.read(&batch.requests).map(|parts| _ = parts.into_iter().try_for_each(take))
    })?;
    Ok(spans)
}

/// As [`fetch`] for sorted ranges, in spans that fit in cache. Each goes to `take` as it arrives.
pub(super) fn fetch_each(
    source: &dyn Source,
    profile: &SourceProfile,
    base: u64,
    wanted: &[Wanted],
    counters: &Counters,
    take: &mut dyn FnMut((u64, Bytes)) -> Result<()>,
) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    let batch = Batch::plan(wanted, base, profile, CACHED_BYTES);
    batch.receive(counters, take, |take| source.read_each(&batch.requests, take))
}
