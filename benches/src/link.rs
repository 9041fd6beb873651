//! A model of the network to an object store. `peers/native` compiles this file too.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const CONNECTIONS: usize = 16;
const BYTES_PER_SECOND: f64 = 100e6;

/// Connections of 100 MB/s each, which clones share.
///
/// A request takes the first connection to come free, and holds it for a round trip and its transfer.
#[derive(Clone, Debug)]
pub struct Link {
    round_trip: Duration,
    free_at: Arc<Mutex<Vec<Instant>>>,
}

impl Link {
    /// An idle link of sixteen connections.
    pub fn new(round_trip: Duration) -> Self {
        Self::with_connections(round_trip, CONNECTIONS)
    }

    /// An idle link of at least one connection.
    pub fn with_connections(round_trip: Duration, connections: usize) -> Self {
        Self { round_trip, free_at: Arc::new(Mutex::new(vec![Instant::now(); connections.max(1)])) }
    }

    /// Books a request for each range, and says when the last of them will have arrived.
    pub fn book(&self, ranges: &[Range<u64>]) -> Instant {
        self.book_each(ranges).into_iter().max().unwrap_or_else(Instant::now)
    }

    /// Books a request for each range, and says when each will have arrived.
    pub fn book_each(&self, ranges: &[Range<u64>]) -> Vec<Instant> {
        let mut free_at = self.free_at.lock().expect("booking does not panic");
        let now = Instant::now();
        let arrivals = ranges.iter().map(|range| {
            let transfer = (range.end - range.start) as f64 / BYTES_PER_SECOND;
            let connection = free_at.iter_mut().min().expect("there are connections");
            *connection =
                now.max(*connection) + self.round_trip + Duration::from_secs_f64(transfer);
            *connection
        });
        arrivals.collect()
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ms, speed) = (self.round_trip.as_millis(), BYTES_PER_SECOND / 1e6);
        let connections = self.free_at.lock().expect("booking does not panic").len();
        write!(f, "{ms} ms a request, {speed} MB/s a connection, {connections} connections")
    }
}
