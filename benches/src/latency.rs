//! A local source made to behave like remote storage.

use std::io;
use std::ops::{ControlFlow, Range};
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

fn sleep_until(moment: Instant) {
    std::thread::sleep(moment.saturating_duration_since(Instant::now()));
}

impl<S: Source> Source for SlowSource<S> {
    fn size(&self) -> io::Result<u64> {
        self.source.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let arrival = self.link.book(ranges);
        let bytes = self.source.read(ranges);
        sleep_until(arrival);
        bytes
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let mut arrivals = self.link.book_each(ranges).into_iter();
        self.source.read_each(ranges, &mut |bytes| {
            arrivals.next().into_iter().for_each(sleep_until);
            take(bytes)
        })
    }

    fn profile(&self) -> SourceProfile {
        SourceProfile::remote()
    }

    fn name(&self) -> String {
        self.source.name()
    }
}
