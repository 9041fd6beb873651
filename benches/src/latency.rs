//! A local source made to behave like remote storage.

use std::io;
use std::ops::Range;
use std::time::Instant;

use dally::{Bytes, Source, SourceProfile};

pub use crate::link::Link;

/// Holds back each read until a [`Link`] would have delivered it. The size is known for free, as
/// it is after a listing.
pub struct SlowSource<S> {
    source: S,
    link: Link,
}

impl<S> SlowSource<S> {
    /// Sources that are given the same link compete for its connections.
    pub fn new(source: S, link: &Link) -> Self {
        Self { source, link: link.clone() }
    }
}

impl<S: Source> Source for SlowSource<S> {
    fn size(&self) -> io::Result<u64> {
        self.source.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let arrival = self.link.book(ranges);
        let bytes = self.source.read(ranges);
        std::thread::sleep(arrival.saturating_duration_since(Instant::now()));
        bytes
    }

    fn profile(&self) -> SourceProfile {
        SourceProfile::remote()
    }

    fn name(&self) -> String {
        self.source.name()
    }
}
