//! A bound on the requests that are in flight.
//!
//! An async read makes progress only while its stream is polled, and a program may set a stream aside
//! at any time. Two rules keep such streams from stopping the others. With a limit of 8:
//!
//! 1. Reads that nobody waits for yet get at most 4 permits together, and no read needs more than the
//!    other 4. A read of 10 ranges goes in calls of 4, 4 and 2.
//! 2. A read that has been woken, and not polled for half a second, loses its permits. If it is polled
//!    again, it first waits for new ones.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use dally_memory::PerProcess;

use crate::lock;
use crate::watchdog::{Watchdog, Watched, watch};

/// A task that is woken and not polled for this long has been set aside, and is not just busy.
const PATIENCE: Duration = Duration::from_millis(500);

/// Whether somebody waits for a read. It can come to be so while the read waits for a permit.
#[derive(Clone, Default)]
pub struct Urgency(Arc<AtomicBool>);

impl Urgency {
    /// For a read that somebody waits for from the start.
    pub fn raised() -> Self {
        Self(Arc::new(true.into()))
    }

    /// Takes effect when the read is next polled.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }
}

/// Of the reads that wait, those of a lower rank go first. A scan ranks them by file and stripe.
pub type Rank = (usize, usize);

/// Hands out permits in the order asked for, to urgent reads first.
pub struct RequestLimit {
    most: usize,
    ledger: PerProcess<Mutex<Ledger>>,
    watchdog: Watchdog,
}

/// Sorts urgent reads first, then by rank, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    is_ahead: bool,
    rank: Rank,
    number: u64,
}

#[derive(Default)]
struct Ledger {
    in_flight: usize,
    /// By the number of their ticket.
    granted: HashMap<u64, Arc<Reader>>,
    line: BTreeMap<Ticket, Arc<Reader>>,
}

/// The task that makes a read. The read wakes it through this, which notes when.
struct Reader {
    requests: usize,
    task: Mutex<(Waker, Option<Instant>)>,
}

impl Wake for Reader {
    fn wake(self: Arc<Self>) {
        let mut task = lock(&self.task);
        task.1.get_or_insert_with(Instant::now);
        let waker = task.0.clone();
        drop(task);
        waker.wake();
    }
}

impl Reader {
    fn is_set_aside(&self) -> bool {
        lock(&self.task).1.is_some_and(|woken| woken.elapsed() >= PATIENCE)
    }
}

/// A read's permits, or its position in line for them, until this is dropped.
struct Claim<'a> {
    limit: &'a RequestLimit,
    ticket: Ticket,
}

impl RequestLimit {
    /// For this many requests at once.
    pub fn new(most: usize) -> Self {
        Self { most, ledger: PerProcess::new(), watchdog: Watchdog::default() }
    }

    /// The most requests in flight.
    pub fn most(&self) -> usize {
        self.most
    }

    /// The most requests that one read may make.
    pub fn most_a_read(&self) -> usize {
        self.most.div_ceil(2)
    }

    /// Runs `read` once there is room for its `requests`, at most [`most_a_read`](Self::most_a_read).
    pub async fn run<F: Future>(
        self: &Arc<Self>,
        requests: usize,
        urgency: &Urgency,
        read: F,
    ) -> F::Output {
        self.run_ranked(Rank::default(), requests, urgency, read).await
    }

    /// As [`run`](Self::run), behind those that wait with a lower `rank`. If all reads are urgent,
    /// one may have [all](Self::most) the permits.
    pub async fn run_ranked<F: Future>(
        self: &Arc<Self>,
        rank: Rank,
        requests: usize,
        urgency: &Urgency,
        read: F,
    ) -> F::Output {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let ticket = Ticket { is_ahead: true, rank, number: TICKETS.fetch_add(1, Relaxed) };
        let mut claim = Claim { limit: self, ticket };
        let reader = Arc::new(Reader { requests, task: Mutex::new((Waker::noop().clone(), None)) });
        let (mut read, waker) = (pin!(read), Waker::from(reader.clone()));
        poll_fn(|context| {
            *lock(&reader.task) = (context.waker().clone(), None);
            if claim.renew(&reader, urgency) {
                return read.as_mut().poll(&mut Context::from_waker(&waker));
            }
            watch(self);
            Poll::Pending
        })
        .await
    }

    /// Makes a change, which may add readers to be woken, and then grants what it allows.
    fn update<T>(&self, change: impl FnOnce(&mut Ledger, &mut Vec<Arc<Reader>>) -> T) -> T {
        let (mut ledger, mut woken) = (lock(self.ledger.get(Mutex::default)), Vec::new());
        let result = change(&mut ledger, &mut woken);
        ledger.grant(self.most, &mut woken);
        drop(ledger);
        woken.into_iter().for_each(Wake::wake);
        result
    }
}

impl Watched for RequestLimit {
    fn watchdog(&self) -> &Watchdog {
        &self.watchdog
    }

    fn tick(&self) -> bool {
        self.update(|ledger, woken| {
            let lapsed = ledger.granted.extract_if(|_, reader| reader.is_set_aside());
            let freed: usize = lapsed.map(|(_, reader)| reader.requests).sum();
            ledger.in_flight -= freed;
            // Those in line may have been set aside too. Only the others will line up again.
            if freed > 0 {
                woken.extend(std::mem::take(&mut ledger.line).into_values());
            }
            !ledger.line.is_empty()
        })
    }
}

impl Ledger {
    /// Takes those that fit off the front of the line.
    fn grant(&mut self, most: usize, woken: &mut Vec<Arc<Reader>>) {
        while let Some(first) = self.line.first_entry() {
            let ceiling = if first.key().is_ahead { most / 2 } else { most };
            if self.in_flight + first.get().requests > ceiling {
                break;
            }
            let (ticket, reader) = first.remove_entry();
            self.in_flight += reader.requests;
            self.granted.insert(ticket.number, reader.clone());
            woken.push(reader);
        }
    }
}

impl Claim<'_> {
    /// Whether the read has its permits. If not, it is in line for them.
    fn renew(&mut self, reader: &Arc<Reader>, urgency: &Urgency) -> bool {
        let Self { limit, ticket } = self;
        limit.update(|ledger, woken| {
            if !ledger.granted.contains_key(&ticket.number) {
                ledger.line.remove(ticket);
                ticket.is_ahead = !urgency.0.load(Relaxed);
                ledger.line.insert(*ticket, reader.clone());
                ledger.grant(limit.most, woken);
                woken.retain(|other| !Arc::ptr_eq(other, reader));
            }
            ledger.granted.contains_key(&ticket.number)
        })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.limit.update(|ledger, _| {
            ledger.line.remove(&self.ticket);
            let reader = ledger.granted.remove(&self.ticket.number);
            ledger.in_flight -= reader.map_or(0, |reader| reader.requests);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};
    use std::pin::Pin;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::thread;

    use super::*;
    use crate::block_on;

    fn is_done(future: Pin<&mut impl Future<Output = ()>>) -> bool {
        future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[test]
    fn reads_ahead_leave_half_for_those_that_somebody_waits_for() {
        let limit = Arc::new(RequestLimit::new(8));
        let (ahead, raised) = (Urgency::default(), Urgency::raised());
        let mut first = pin!(limit.run(4, &ahead, pending()));
        let mut second = pin!(limit.run(1, &ahead, ready(())));
        assert!(!is_done(first.as_mut()) && !is_done(second.as_mut()));
        assert!(is_done(pin!(limit.run(4, &raised, ready(())))));
        let mut urgent = Box::pin(limit.run(4, &raised, pending()));
        assert!(!is_done(urgent.as_mut()));
        ahead.raise();
        assert!(!is_done(second.as_mut()));
        drop(urgent);
        assert!(is_done(second));
    }

    #[test]
    fn a_lower_rank_goes_first_whenever_it_came() {
        let (limit, raised) = (Arc::new(RequestLimit::new(4)), Urgency::raised());
        let mut holder = Box::pin(limit.run(4, &raised, pending()));
        let mut later = pin!(limit.run_ranked((0, 2), 4, &raised, ready(())));
        let mut earlier = pin!(limit.run_ranked((0, 1), 4, &raised, ready(())));
        assert!(!is_done(holder.as_mut()) && !is_done(later.as_mut()));
        assert!(!is_done(earlier.as_mut()));
        drop(holder);
        assert!(!is_done(later.as_mut()) && is_done(earlier) && is_done(later));
    }

    #[test]
    fn reads_that_nobody_polls_lose_their_permits_and_their_turns() {
        let (limit, raised) = (Arc::new(RequestLimit::new(2)), Urgency::raised());
        let yield_once = || {
            let mut has_yielded = false;
            poll_fn(move |context| {
                context.waker().wake_by_ref();
                if std::mem::replace(&mut has_yielded, true) {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            })
        };
        let read = |_| Box::pin(limit.run(1, &raised, yield_once()));
        let mut set_aside = Vec::from_iter((0..10_000).map(read));
        set_aside.iter_mut().for_each(|read| assert!(!is_done(read.as_mut())));
        block_on(limit.run(1, &raised, ready(())));
        set_aside.into_iter().for_each(block_on);
    }

    #[test]
    fn many_threads_never_pass_the_limit_and_all_finish() {
        let (limit, in_flight) = (&Arc::new(RequestLimit::new(7)), &AtomicUsize::new(0));
        thread::scope(|scope| {
            for thread in 0..24 {
                scope.spawn(move || {
                    for round in 0..200 {
                        let requests = 1 + (thread + round) % limit.most_a_read();
                        block_on(limit.run(requests, &Urgency::raised(), async {
                            assert!(in_flight.fetch_add(requests, SeqCst) + requests <= 7);
                            thread::yield_now();
                            in_flight.fetch_sub(requests, SeqCst);
                        }));
                    }
                });
            }
        });
        assert_eq!(limit.update(|ledger, _| ledger.in_flight), 0);
    }
}
