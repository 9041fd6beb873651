//! Turning wanted ranges into one batched read.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use dally_format::error::Result;
use dally_format::memory::Buf;

use super::stats::{Counters, Tally};
use crate::{Source, SourceProfile};

/// A range, and the column whose streams it is in, unless it is metadata.
pub(crate) type Wanted = (Range<u64>, Option<usize>);

/// Merges sorted ranges into spans that each hold their ranges whole, and counts them by column.
fn merge(wanted: &[Wanted], profile: &SourceProfile, tally: &mut Tally) -> Vec<Range<u64>> {
    let mut spans: Vec<Range<u64>> = Vec::new();
    for same in wanted.chunk_by(|a, b| a.1 == b.1) {
        let (mut bytes, mut requests) = (0, 0);
        for (range, _) in same {
            let joins = |last: &&mut Range<u64>| {
                let is_near = range.start.saturating_sub(last.end) <= profile.max_gap;
                range.start < last.end || is_near && range.end - last.start <= profile.max_request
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

/// Reads `wanted`, which count from `base` and are not empty. Returns each span with its start.
pub(crate) fn fetch(
    source: &dyn Source,
    profile: &SourceProfile,
    base: u64,
    wanted: &mut [Wanted],
    counters: &Counters,
) -> Result<Vec<(u64, Bytes)>> {
    wanted.sort_by_key(|(range, _)| range.start);
    let mut tally = Tally::default();
    let spans = merge(wanted, profile, &mut tally);
    let requests = spans.iter().flat_map(|span| split(span, profile.max_request));
    let requests: Vec<_> = requests.map(|range| base + range.start..base + range.end).collect();
    tally.total.bytes = spans.iter().map(|span| span.end - span.start).sum();
    (tally.total.requests, tally.total.loads) = (requests.len() as u64, 1);

    let parts = source.read(&requests)?;
    counters.record(&tally);
    let lengths = requests.iter().map(|range| range.end - range.start);
    if !parts.iter().map(|part| part.len() as u64).eq(lengths) {
        let (got, asked) = (parts.iter().map(Bytes::len).sum::<usize>(), tally.total.bytes);
        let cause = format!("a read gave {got} bytes, not the ranges of {asked} bytes asked for");
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause).into());
    }
    let mut parts = parts.into_iter();
    let join = |span: Range<u64>| {
        let count = split(&span, profile.max_request).len();
        if count == 1 {
            return (span.start, parts.next().unwrap_or_default());
        }
        let mut whole = Buf::new();
        whole.reserve((span.end - span.start) as usize);
        parts.by_ref().take(count).for_each(|part| whole.extend(&part));
        (span.start, whole.into_bytes())
    };
    Ok(spans.into_iter().map(join).collect())
}
