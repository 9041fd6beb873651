//! A table's stripes as bytes.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use dally_format::blocks::PartitionIndex;
use dally_format::checksum::verify;
use dally_format::error::Result;
use dally_format::metadata::{Footer, StripeEntry};

use super::held::{Held, slice};
use crate::catalog::OpenFile;
use crate::file::FileView;
use crate::io::{Purpose, Read};
use crate::source::{AnySource, Source};
use crate::table::Table;

/// Reads the stripes of a table without decoding them.
#[derive(Clone, Debug)]
pub struct RawStripes(pub Table);

impl RawStripes {
    /// The name that errors give the file.
    pub fn name(&self) -> String {
        self.0.view.file.name.clone()
    }

    /// Whether reads are slow to start.
    pub fn is_remote(&self) -> bool {
        self.0.view.file.profile.is_remote
    }

    /// The whole file's footer.
    pub fn footer(&self) -> &Footer {
        &self.0.view.file.footer
    }

    /// The entry of one of the table's stripes.
    pub fn entry(&self, stripe: usize) -> &StripeEntry {
        &self.footer().stripes[self.0.view.stripes[stripe]]
    }

    /// The entries of all the table's stripes.
    pub fn entries(&self) -> impl Iterator<Item = &StripeEntry> {
        (0..self.0.num_stripes()).map(|stripe| self.entry(stripe))
    }

    /// The partition of each of the table's stripes, if the file has an index.
    pub fn partition_index(&self) -> Result<Option<PartitionIndex>> {
        let narrow = |index: PartitionIndex| {
            let owners = self.0.view.stripes.iter().map(|stripe| index.owners[*stripe]).collect();
            PartitionIndex { owners, ..index }
        };
        Ok(self.0.view.partition_index()?.map(narrow))
    }

    /// The bytes of some of the table's stripes, from one batched read, with checksums verified.
    pub fn read(&self, stripes: Range<usize>) -> Result<Vec<Bytes>> {
        let range = |stripe| self.entry(stripe).range();
        let parts = self.read_ranges(&stripes.clone().map(range).collect::<Vec<_>>())?;
        for (stripe, bytes) in stripes.zip(&parts) {
            let verified = verify(bytes, self.entry(stripe).checksum, "the stripe");
            verified
                .map_err(|error| self.0.view.file.locate(self.0.view.stripes[stripe], error))?;
        }
        Ok(parts)
    }

    /// One range of the file, unchecked.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(&[range])?.remove(0))
    }

    /// These ranges of the file, from at most one batched read, unchecked.
    pub fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let file = &self.0.view.file;
        let divided: Vec<_> = ranges.iter().map(|range| file.unknown_and_known(range)).collect();
        let unknown = divided.iter().filter(|(range, _)| !range.is_empty());
        let wanted: Vec<_> = unknown.map(|(range, _)| (range.clone(), Purpose::Raw)).collect();
        let mut spans = Vec::new();
        if !wanted.is_empty() {
            spans = self
                .0
                .fetcher()
                .read(Read::new(wanted, 0, &file.profile))
                .map_err(|error| error.context(self.name()))?;
        }
        let join = |(range, known): (Range<u64>, Bytes)| {
            if range.is_empty() {
                return known;
            }
            let read = slice(&spans, &range).expect("a span holds each range whole");
            if known.is_empty() { read } else { [read, known].concat().into() }
        };
        Ok(divided.into_iter().map(join).collect())
    }

    /// The same table, with all its stripes in memory after one batched read.
    pub fn preload(&self) -> Result<Table> {
        let mut ranges: Vec<_> = self.entries().map(StripeEntry::range).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let spans = ranges.iter().map(|range| range.start).zip(self.read_ranges(&ranges)?);
        let held = Held { spans: spans.collect(), table: self.0.clone() };
        let mut file = Arc::unwrap_or_clone(self.0.view.file.clone());
        file.profile = held.profile();
        let view = FileView { file: Arc::new(file), ..self.0.view.clone() };
        Ok(Table::of(OpenFile { view, source: AnySource::Blocking(Arc::new(held)) }))
    }
}
