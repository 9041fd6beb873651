//! Sources that take their time, and count the requests that they have in flight.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use dally::{AsyncSource, Bytes, Source, SourceProfile};

/// A file that is both a blocking and an async source. The async one needs tokio's timer.
pub struct Delayed {
    file: Bytes,
    profile: SourceProfile,
    /// In microseconds.
    delay: AtomicUsize,
    in_flight: AtomicUsize,
    peak: AtomicUsize,
    bytes_in_flight: AtomicUsize,
    peak_bytes: AtomicUsize,
}

/// Counts some requests and their bytes for as long as it lives.
struct InFlight<'a>(&'a Delayed, usize, usize);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(self.1, SeqCst);
        self.0.bytes_in_flight.fetch_sub(self.2, SeqCst);
    }
}

impl Delayed {
    /// It has no delay yet.
    pub fn new(file: &Bytes, profile: SourceProfile) -> Arc<Self> {
        let (delay, in_flight, peak, bytes_in_flight, peak_bytes) = Default::default();
        Arc::new(Self {
            file: file.clone(),
            profile,
            delay,
            in_flight,
            peak,
            bytes_in_flight,
            peak_bytes,
        })
    }

    pub fn delay(&self, delay: Duration) {
        self.delay.store(delay.as_micros() as usize, SeqCst);
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(SeqCst)
    }

    /// The most requests that were in flight at once.
    pub fn peak(&self) -> usize {
        self.peak.load(SeqCst)
    }

    /// The most bytes that were asked for at once.
    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes.load(SeqCst)
    }

    fn start(&self, ranges: &[Range<u64>]) -> (InFlight<'_>, Duration) {
        let requests = ranges.len();
        self.peak.fetch_max(self.in_flight.fetch_add(requests, SeqCst) + requests, SeqCst);
        let bytes = ranges.iter().map(|range| (range.end - range.start) as usize).sum();
        self.peak_bytes.fetch_max(self.bytes_in_flight.fetch_add(bytes, SeqCst) + bytes, SeqCst);
        (InFlight(self, requests, bytes), Duration::from_micros(self.delay.load(SeqCst) as u64))
    }
}

impl Source for Delayed {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let (_counted, delay) = self.start(ranges);
        std::thread::sleep(delay);
        self.file.read(ranges)
    }

    fn profile(&self) -> SourceProfile {
        self.profile.clone()
    }
}

impl AsyncSource for Delayed {
    async fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    async fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let (_counted, delay) = self.start(ranges);
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        self.file.read(ranges)
    }

    fn profile(&self) -> SourceProfile {
        self.profile.clone()
    }
}

/// Runs `work` on a runtime that has only this thread.
pub fn on_this_thread<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
}
