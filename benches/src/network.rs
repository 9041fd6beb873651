//! A model of the network to an object store, which also counts what crosses it.
//! `peers/native` compiles this file too, and `peers/peerbench/loopback` has the same model.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use serde::Serialize;

const DEFAULT_CONNECTIONS: usize = 16;
const BYTES_PER_SECOND: f64 = 100e6;

/// What has crossed a network.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Traffic {
    bytes_read: u64,
    requests: u64,
    /// The longest chain of requests of which each started after the one before had arrived.
    round_trips: usize,
}

/// Connections of 100 MB/s each, which clones share.
///
/// A request takes the first connection to come free, and holds it for a round trip and its transfer.
#[derive(Clone)]
pub struct Network {
    round_trip: Duration,
    bookings: Arc<Mutex<Bookings>>,
}

struct Bookings {
    free_at: Vec<Instant>,
    /// At `n`, when the first request that ends a chain of `n + 1` round trips arrives.
    chain_ends: Vec<Instant>,
    traffic: Traffic,
}

impl Network {
    /// An idle network, by default of sixteen connections.
    pub fn new(round_trip_ms: u64, connections: Option<usize>) -> Self {
        let free_at = vec![Instant::now(); connections.unwrap_or(DEFAULT_CONNECTIONS)];
        let bookings = Bookings { free_at, chain_ends: Vec::new(), traffic: Traffic::default() };
        let round_trip = Duration::from_millis(round_trip_ms);
        Self { round_trip, bookings: Arc::new(Mutex::new(bookings)) }
    }

    /// Books a request for each range, and says when each will have arrived.
    pub fn book(&self, ranges: &[Range<u64>]) -> Vec<Instant> {
        let mut bookings = self.bookings();
        let now = Instant::now();
        ranges.iter().map(|range| bookings.add(now, self.round_trip, range)).collect()
    }

    /// What was booked since the last call.
    pub fn take_traffic(&self) -> Traffic {
        let mut bookings = self.bookings();
        let round_trips = mem::take(&mut bookings.chain_ends).len();
        Traffic { round_trips, ..mem::take(&mut bookings.traffic) }
    }

    fn bookings(&self) -> MutexGuard<'_, Bookings> {
        self.bookings.lock().expect("booking does not panic")
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ms, speed) = (self.round_trip.as_millis(), BYTES_PER_SECOND / 1e6);
        let connections = self.bookings().free_at.len();
        write!(f, "{ms} ms a request, {speed} MB/s a connection, {connections} connections")
    }
}

impl Bookings {
    fn add(&mut self, now: Instant, round_trip: Duration, range: &Range<u64>) -> Instant {
        let bytes = range.end - range.start;
        let connection = self.free_at.iter_mut().min().expect("there are connections");
        let start = now.max(*connection);
        let arrival = start + round_trip + Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
        *connection = arrival;
        let earlier = self.chain_ends.partition_point(|&end| end <= start);
        match self.chain_ends.get_mut(earlier) {
            Some(end) => *end = arrival.min(*end),
            None => self.chain_ends.push(arrival),
        }
        self.traffic.bytes_read += bytes;
        self.traffic.requests += 1;
        arrival
    }
}

/// Sleeps until all have arrived.
pub fn wait_for(arrivals: &[Instant]) {
    if let Some(last) = arrivals.iter().max() {
        thread::sleep(last.saturating_duration_since(Instant::now()));
    }
}
