//! A file of which some parts are in memory.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use crate::io::Span;
use crate::source::Source;
use crate::table::Table;

/// The bytes of `range`, if one of the sorted `spans` has them all.
pub(super) fn slice(spans: &[Span], range: &Range<u64>) -> Option<Bytes> {
    let (start, span) = spans[..spans.partition_point(|span| span.0 <= range.start)].last()?;
    let (from, to) = (range.start - start, range.end - start);
    (to <= span.len() as u64).then(|| span.slice(from as usize..to as usize))
}

/// A table's file, which is asked only for what the sorted `spans` lack.
pub(crate) struct Held {
    pub spans: Vec<Span>,
    pub table: Table,
}

impl Source for Held {
    fn size(&self) -> io::Result<u64> {
        Ok(self.table.view.file.identity.size)
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let held: Option<_> = ranges.iter().map(|range| slice(&self.spans, range)).collect();
        held.map_or_else(|| self.table.source.read(ranges), Ok)
    }

    fn is_prompt(&self) -> bool {
        !self.spans.is_empty() || self.table.source.is_prompt()
    }

    fn name(&self) -> String {
        self.table.view.file.name.clone()
    }
}
