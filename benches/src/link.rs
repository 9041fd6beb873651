//! A model of the network to an object store. `peers/native` compiles this file too.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const CONNECTIONS: usize = 16;
const BYTES_PER_SECOND: f64 = 100e6;

/// Sixteen connections of 100 MB/s each, which clones share.
///
/// A request takes the first connection to come free, and holds it for a round trip and its transfer.
#[derive(Clone, Debug)]
pub struct Link {
    round_trip: Duration,
    free_at: Arc<Mutex<[Instant; CONNECTIONS]>>,
}

impl Link {
    /// An idle link.
    pub fn new(round_trip: Duration) -> Self {
        Self { round_trip, free_at: Arc::new(Mutex::new([Instant::now(); CONNECTIONS])) }
    }

    /// Books a request for each range, and says when the last of them will have arrived.
    pub fn book(&self, ranges: &[Range<u64>]) -> Instant {
        let mut free_at = self.free_at.lock().expect("booking does not panic");
        let now = Instant::now();
        let arrivals = ranges.iter().map(|range| {
            let transfer = (range.end - range.start) as f64 / BYTES_PER_SECOND;
            let connection = free_at.iter_mut().min().expect("there are connections");
            *connection =
                now.max(*connection) + self.round_trip + Duration::from_secs_f64(transfer);
            *connection
        });
        arrivals.max().unwrap_or(now)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ms, speed) = (self.round_trip.as_millis(), BYTES_PER_SECOND / 1e6);
        write!(f, "{ms} ms a request, {speed} MB/s a connection, {CONNECTIONS} connections")
    }
}
