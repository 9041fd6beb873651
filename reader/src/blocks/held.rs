//! A file of which some parts are in memory.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::Source;

/// Bytes, and where in their file they start.
pub(super) type Span = (u64, Bytes);

/// The bytes of `range`, if one of the sorted `spans` has them all.
pub(super) fn slice(spans: &[Span], range: &Range<u64>) -> Option<Bytes> {
    let (start, span) = spans[..spans.partition_point(|span| span.0 <= range.start)].last()?;
    let (from, to) = (range.start - start, range.end - start);
    (to <= span.len() as u64).then(|| span.slice(from as usize..to as usize))
}

/// Asks `file` only for what the sorted `spans` lack.
pub(super) struct Held {
    pub spans: Vec<Span>,
    pub file: Arc<dyn Source>,
}

impl Source for Held {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let held: Option<_> = ranges.iter().map(|range| slice(&self.spans, range)).collect();
        held.map_or_else(|| self.file.read(ranges), Ok)
    }

    fn name(&self) -> String {
        self.file.name()
    }
}
