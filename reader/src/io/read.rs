//! Turning wanted ranges into one batched read.
//!
//! With a gap of 10 and requests of at most 100 bytes, the ranges 0..20, 25..30 and 500..650 make the
//! *spans* 0..30 and 500..650, and the *requests* 0..30, 500..575 and 575..650. The answers to the
//! last two are joined again, so that each range lies whole in one span.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use dally_format::error::{Error, Result};
use dally_memory::Buf;

use super::Span;
use super::merging::Merging;
use super::stats::{Counters, Tally};
use crate::profile::SourceProfile;

/// What a range holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A footer or a part of a directory.
    Metadata,
    /// Streams of the top-level column with this index.
    Column(usize),
    /// Parts of a row copy.
    RowCopy,
    /// Pages of indexes.
    Index,
    /// Bytes that are passed on without being parsed.
    Raw,
}

/// A range that is not empty.
pub(crate) type Wanted = (Range<u64>, Purpose);

/// One batched read.
pub(crate) struct Read {
    /// Offsets in the file, ascending.
    pub requests: Vec<Range<u64>>,
    /// Whether each span is dropped once it is received, so that it pays to read one at a time.
    pub is_passing: bool,
    /// Whether each request counts as one in flight, since they are made at the same time.
    pub is_remote: bool,
    /// The most requests that its scan may have in flight, if it is remote.
    pub concurrency: usize,
    spans: Vec<Range<u64>>,
    has_metadata: bool,
    max_request: u64,
    tally: Tally,
}

impl Read {
    /// For ranges that count from the offset `base`.
    pub fn new(wanted: Vec<Wanted>, base: u64, profile: &SourceProfile) -> Self {
        Self::plan(wanted, base, profile, false)
    }

    /// As [`Self::new`], for spans that are taken one at a time. From a disk, they stay in cache.
    pub fn passing(wanted: Vec<Wanted>, base: u64, profile: &SourceProfile) -> Self {
        Self::plan(wanted, base, profile, true)
    }

    fn plan(mut wanted: Vec<Wanted>, base: u64, profile: &SourceProfile, is_passing: bool) -> Self {
        wanted.sort_by_key(|(range, _)| range.start);
        let (mut tally, &SourceProfile { is_remote, concurrency, .. }) =
            (Tally::default(), profile);
        let merging = Merging::new(&wanted, profile, is_passing);
        let (spans, max_request) = (merge(&wanted, &merging, &mut tally), merging.max_request);
        let requests = spans.iter().flat_map(|span| split(span, max_request));
        let requests: Vec<_> = requests.map(|range| base + range.start..base + range.end).collect();
        tally.total.bytes = spans.iter().map(|span| span.end - span.start).sum();
        (tally.total.requests, tally.total.loads) = (requests.len() as u64, 1);
        let has_metadata = wanted.iter().any(|(_, purpose)| *purpose == Purpose::Metadata);
        Self {
            requests,
            is_passing,
            is_remote,
            concurrency,
            spans,
            has_metadata,
            max_request,
            tally,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.tally.total.bytes
    }

    /// Starts to take the answers to the requests.
    pub fn assembler(&self) -> Assembler<'_> {
        Assembler {
            read: self,
            requests_done: 0,
            requests_expected: 0,
            spans_done: 0,
            joined: Buf::new(),
        }
    }
}

/// Merges sorted ranges into spans that each hold their ranges whole, and counts them by column.
fn merge(wanted: &[Wanted], merging: &Merging, tally: &mut Tally) -> Vec<Range<u64>> {
    let mut spans: Vec<Range<u64>> = Vec::new();
    for same in wanted.chunk_by(|a, b| a.1 == b.1) {
        let (mut bytes, mut requests) = (0, 0);
        for (range, _) in same {
            let fresh = match spans.last_mut().filter(|last| merging.joins(last, range)) {
                Some(last) => {
                    let fresh = range.end.saturating_sub(last.end.max(range.start));
                    (last.end, requests) = (last.end.max(range.end), requests.max(1));
                    fresh
                }
                None => {
                    spans.push(range.clone());
                    requests += (range.end - range.start).div_ceil(merging.max_request);
                    range.end - range.start
                }
            };
            bytes += fresh;
        }
        let counts = match same[0].1 {
            Purpose::Column(column) => tally.columns.entry(column).or_default(),
            Purpose::RowCopy => &mut tally.row_copy,
            Purpose::Index => &mut tally.indexes,
            Purpose::Metadata | Purpose::Raw => continue,
        };
        (counts.bytes, counts.requests) = (counts.bytes + bytes, counts.requests + requests);
        counts.loads = 1;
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

/// Checks the answers to a read's requests, and makes its spans of them.
pub(crate) struct Assembler<'a> {
    read: &'a Read,
    requests_done: usize,
    requests_expected: usize,
    spans_done: usize,
    joined: Buf,
}

impl Assembler<'_> {
    /// Takes the answer to the next request, and gives the span that it completes.
    pub fn accept(&mut self, mut answer: Bytes) -> Result<Option<Span>> {
        let request = self.read.requests.get(self.requests_done);
        if request.is_none_or(|request| request.end - request.start != answer.len() as u64) {
            return Err(self.wrong_bytes());
        }
        self.requests_done += 1;
        let span = &self.read.spans[self.spans_done];
        let length = (span.end - span.start) as usize;
        if length as u64 > self.read.max_request {
            self.joined.reserve(length - self.joined.len());
            self.joined.extend(&answer);
            if self.joined.len() < length {
                return Ok(None);
            }
            answer = std::mem::take(&mut self.joined).into_bytes();
        } else if self.read.has_metadata {
            // Metadata is verified once and then read unchecked, so it must not stay in a mapping,
            // where another program could change it in between.
            answer = Bytes::copy_from_slice(&answer);
        }
        self.spans_done += 1;
        Ok(Some((span.start, answer)))
    }

    /// Fails unless just this many requests have been answered since the last call.
    pub fn expect_done(&mut self, requests: usize) -> Result<()> {
        self.requests_expected += requests;
        if self.requests_done == self.requests_expected { Ok(()) } else { Err(self.wrong_bytes()) }
    }

    /// Counts the read, and fails unless every request was answered.
    pub fn finish(self, counters: &Counters) -> Result<()> {
        counters.record(&self.read.tally);
        if self.requests_done == self.read.requests.len() {
            Ok(())
        } else {
            Err(self.wrong_bytes())
        }
    }

    fn wrong_bytes(&self) -> Error {
        let asked = self.read.bytes();
        let cause = format!("a read gave other bytes than the ranges of {asked} bytes asked for");
        io::Error::new(io::ErrorKind::UnexpectedEof, cause).into()
    }
}
