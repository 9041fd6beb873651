//! A local source made to behave like remote storage.

use std::io;
use std::ops::{ControlFlow, Range};

use dally::{Bytes, Source, SourceProfile};

use crate::network::{Network, wait_for};

/// Holds back each read until a [`Network`] would have delivered it. The size is known for free, as
/// it is after a listing.
pub struct SlowSource<S> {
    source: S,
    network: Network,
}

impl<S> SlowSource<S> {
    /// Sources that are given the same network compete for its connections.
    pub fn new(source: S, network: &Network) -> Self {
        Self { source, network: network.clone() }
    }
}

impl<S: Source> Source for SlowSource<S> {
    fn size(&self) -> io::Result<u64> {
        self.source.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let arrivals = self.network.book(ranges);
        let bytes = self.source.read(ranges);
        wait_for(&arrivals);
        bytes
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let mut arrivals = self.network.book(ranges).into_iter();
        self.source.read_each(ranges, &mut |bytes| {
            wait_for(arrivals.next().as_slice());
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
