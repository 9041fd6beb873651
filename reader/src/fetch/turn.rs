//! The order in which one scan's reads go to a remote source, and how many requests at a time.
//!
//! The first stripe should arrive first, so that it decodes while the others are on their way. Two
//! rules see to that. Reads that wait for room go in the order of their stripes. And since stripes
//! finish planning within milliseconds of each other, in any order, a large read lets those of
//! earlier stripes go first, and does not take the connections from under them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use dally_format::error::Result;
use dally_runtime::{Rank, RequestLimit, Urgency, lock};

use crate::interrupt::Interrupt;
use crate::io::Read;

/// A smaller read holds its connections for little more than a round trip.
const LARGE_READ_BYTES: u64 = 4 << 20;
/// Long enough for a stripe to be filtered and planned, and short beside a round trip.
const LONGEST_WAIT: Duration = Duration::from_millis(10);
/// A waiting read looks this often. If it were woken, it could overtake the read that woke it.
const PAUSE: Duration = Duration::from_micros(500);

/// A position in a scan's line. The default is at the front of a new line.
#[derive(Clone, Default)]
pub(crate) struct Turn {
    line: Arc<Line>,
    stripe: Option<Arc<Ticket>>,
}

#[derive(Default)]
struct Line {
    /// Made for the profile of the first source that is read.
    limit: OnceLock<Arc<RequestLimit>>,
    /// The stripes that may still make their first large read.
    planning: Mutex<BTreeSet<Rank>>,
}

struct Ticket {
    line: Arc<Line>,
    rank: Rank,
    interrupt: Interrupt,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        lock(&self.line.planning).remove(&self.rank);
    }
}

impl Turn {
    /// For a stripe of the same scan. Its reads do not start once `interrupt` is raised.
    pub fn of_stripe(&self, rank: Rank, interrupt: &Interrupt) -> Self {
        lock(&self.line.planning).insert(rank);
        let ticket = Ticket { line: self.line.clone(), rank, interrupt: interrupt.clone() };
        Self { line: self.line.clone(), stripe: Some(Arc::new(ticket)) }
    }

    /// At the front of the same line.
    pub(super) fn first(&self) -> Self {
        Self { line: self.line.clone(), stripe: None }
    }

    /// Blocks for a moment, if `read` is large and an earlier stripe may be about to make its own.
    pub(super) fn let_earlier_stripes_go(&self, read: &Read) {
        let Some(own) = self.stripe.as_ref().filter(|_| read.bytes() >= LARGE_READ_BYTES) else {
            return;
        };
        let is_behind = || lock(&self.line.planning).first().is_some_and(|rank| *rank < own.rank);
        let start = Instant::now();
        while is_behind() && start.elapsed() < LONGEST_WAIT {
            thread::sleep(PAUSE);
        }
        lock(&self.line.planning).remove(&own.rank);
    }

    /// The most requests of `read` that one call may make.
    pub(super) fn most_requests(&self, read: &Read) -> usize {
        self.limit(read).most().min(read.concurrency)
    }

    /// Runs `call`, which makes some `requests` of `read`, once the scan has room for them.
    pub(super) async fn run<F: Future>(&self, read: &Read, requests: usize, call: F) -> F::Output {
        let rank = self.stripe.as_ref().map_or(Rank::default(), |own| own.rank);
        self.limit(read).run_ranked(rank, requests, &Urgency::raised(), call).await
    }

    /// Fails if the scan has ended while a read waited.
    pub(super) fn check(&self) -> Result<()> {
        self.stripe.as_ref().map_or(Ok(()), |own| own.interrupt.check())
    }

    fn limit(&self, read: &Read) -> &Arc<RequestLimit> {
        self.line.limit.get_or_init(|| Arc::new(RequestLimit::new(read.concurrency)))
    }
}
