//! A bound on the requests that are in flight.
//!
//! An async read makes progress only while its stream is polled, so a stream that is set aside keeps
//! the permits of the reads that it had started ahead. Such reads therefore get only half of the
//! permits, and no read needs more than the other half. With a limit of 8, streams that nobody polls
//! hold at most 4, and a read of 10 ranges that somebody waits for goes in calls of 4, 4 and 2.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use dally_memory::PerProcess;

use crate::lock;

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

/// Hands out permits in the order asked for, to urgent reads first.
pub struct RequestLimit {
    most: usize,
    ledger: PerProcess<Mutex<Ledger>>,
}

/// Sorts urgent reads first, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    is_ahead: bool,
    number: u64,
}

#[derive(Default)]
struct Ledger {
    in_flight: usize,
    tickets: u64,
    /// A ticket that is not here has been granted.
    line: BTreeMap<Ticket, (usize, Waker)>,
}

/// Room for some requests, or a position in line for it, until this is dropped.
pub struct Permit<'a> {
    limit: &'a RequestLimit,
    ticket: Ticket,
    requests: usize,
}

impl RequestLimit {
    pub(crate) fn new(most: usize) -> Self {
        Self { most, ledger: PerProcess::new() }
    }

    /// The most requests that one permit may cover.
    pub fn most_a_permit(&self) -> usize {
        self.most.div_ceil(2)
    }

    /// Waits for room for `requests`, which are at most [`most_a_permit`](Self::most_a_permit).
    pub async fn acquire(&self, requests: usize, urgency: &Urgency) -> Permit<'_> {
        let mut waiting: Option<Permit> = None;
        poll_fn(|context| {
            let (mut ledger, is_ahead) = (self.ledger(), !urgency.0.load(Relaxed));
            let is_new = waiting.is_none();
            let permit = waiting.get_or_insert_with(|| {
                ledger.tickets += 1;
                Permit {
                    limit: self,
                    ticket: Ticket { is_ahead, number: ledger.tickets },
                    requests,
                }
            });
            if is_new || ledger.line.remove(&permit.ticket).is_some() {
                permit.ticket.is_ahead = is_ahead;
                ledger.line.insert(permit.ticket, (requests, context.waker().clone()));
            }
            let granted = ledger.grant(self.most);
            let is_granted = !ledger.line.contains_key(&permit.ticket);
            drop(ledger);
            granted.into_iter().filter(|(ticket, _)| *ticket != permit.ticket).for_each(wake);
            waiting.take_if(|_| is_granted).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(self.ledger.get(Mutex::default))
    }
}

fn wake((_, waker): (Ticket, Waker)) {
    waker.wake();
}

impl Ledger {
    /// Takes those that fit off the front of the line.
    fn grant(&mut self, most: usize) -> Vec<(Ticket, Waker)> {
        let mut granted = Vec::new();
        while let Some(first) = self.line.first_entry() {
            let ceiling = if first.key().is_ahead { most / 2 } else { most };
            if self.in_flight + first.get().0 > ceiling {
                break;
            }
            let (ticket, (requests, waker)) = first.remove_entry();
            self.in_flight += requests;
            granted.push((ticket, waker));
        }
        granted
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut ledger = self.limit.ledger();
        if ledger.line.remove(&self.ticket).is_none() {
            // After a fork, a permit that the parent gave comes back here.
            ledger.in_flight = ledger.in_flight.saturating_sub(self.requests);
        }
        let granted = ledger.grant(self.limit.most);
        drop(ledger);
        granted.into_iter().for_each(wake);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::task::Context;
    use std::thread;

    use super::*;
    use crate::block_on;

    fn poll_once<T>(future: std::pin::Pin<&mut impl Future<Output = T>>) -> Option<T> {
        let Poll::Ready(output) = future.poll(&mut Context::from_waker(Waker::noop())) else {
            return None;
        };
        Some(output)
    }

    #[test]
    fn reads_ahead_leave_half_for_those_that_somebody_waits_for() {
        let (limit, ahead, raised) = (RequestLimit::new(8), Urgency::default(), Urgency::raised());
        let _first = poll_once(pin!(limit.acquire(4, &ahead))).unwrap();
        let mut second = pin!(limit.acquire(1, &ahead));
        assert!(poll_once(second.as_mut()).is_none());
        let urgent = poll_once(pin!(limit.acquire(4, &raised))).unwrap();
        ahead.raise();
        assert!(poll_once(second.as_mut()).is_none());
        drop(urgent);
        assert!(poll_once(second).is_some());
    }

    #[test]
    fn many_threads_never_pass_the_limit_and_all_finish() {
        let (limit, in_flight) = (&RequestLimit::new(7), &AtomicUsize::new(0));
        thread::scope(|scope| {
            for thread in 0..24 {
                scope.spawn(move || {
                    for round in 0..200 {
                        let requests = 1 + (thread + round) % limit.most_a_permit();
                        let _permit = block_on(limit.acquire(requests, &Urgency::raised()));
                        assert!(in_flight.fetch_add(requests, SeqCst) + requests <= 7);
                        thread::yield_now();
                        in_flight.fetch_sub(requests, SeqCst);
                    }
                });
            }
        });
        assert_eq!(limit.ledger().in_flight, 0);
    }
}
