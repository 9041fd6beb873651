//! The files and stripes of a running scan, and the rules for which may be worked on.
//!
//! This is only bookkeeping, done under a lock. A stripe's slot goes round
//!
//! ```text
//! Runnable -> Running -> NeedsMemory or NeedsCounting -> Runnable -> ... -> Decoding or Lazy
//! ```
//!
//! where [`Queue::take`] makes the first move, [`Queue::finish`] the second, and [`Queue::admit`] the
//! third once the budget or the limit allows it. [`Queue::pop`] hands over the batches of the first slot.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use arrow_array::RecordBatch;
use dally_runtime::is_in_job;

use super::budget::{Budget, Need};
use super::job::{Caught, Done, Job, Lane, Opened, Stepped, Stripe};
use super::limit::Limit;
use super::window::{Key, Window};
use super::{Opening, Run};
use crate::cost::REMOTE_TAIL_BYTES;
use crate::lazy::{LazyBatch, LazyStripe};
use crate::query::Delivery;
use crate::stripe::StripeRows;

/// Decoding these takes longer than reading a local stripe. To read further ahead only takes memory.
const WAITING_BATCHES_A_THREAD: usize = 16;

pub(crate) enum Output {
    Decoded(RecordBatch),
    Lazy(LazyBatch),
}

/// What the front of the queue has for the caller.
pub(super) enum Front {
    Output(Caught<Output>),
    Pending,
    End,
}

enum Work {
    Unopened,
    NeedsBounds(Box<Opening>, Lane),
    Runnable(Box<Stripe>),
    Running,
    NeedsMemory(Box<Stripe>, usize),
    NeedsCounting(Box<Stripe>, usize),
    /// `started` has the batches from `delivered` on that have been started.
    Decoding {
        rows: Arc<StripeRows>,
        delivered: usize,
        started: VecDeque<Option<Caught<RecordBatch>>>,
    },
    Lazy {
        stripe: Arc<LazyStripe>,
        delivered: usize,
    },
    Failed(Option<Caught<Output>>),
}

impl Work {
    /// Batches that are loaded and not started.
    fn waiting_batches(&self) -> usize {
        match self {
            Self::Decoding { rows, delivered, started } => {
                rows.batches() - delivered - started.len()
            }
            Self::Lazy { stripe, delivered } => stripe.rows.batches() - delivered,
            _ => 0,
        }
    }
}

struct Slot {
    work: Work,
    /// Whether its rows have been taken off the limit.
    is_counted: bool,
    bytes: usize,
}

impl Slot {
    fn new(work: Work) -> Self {
        Self { work, is_counted: false, bytes: 0 }
    }
}

pub(super) struct Queue {
    window: Window<Slot>,
    budget: Budget,
    limit: Limit,
    opening_lane: Lane,
    /// Batches that are started and not delivered, and the most there may be.
    decoding: usize,
    most_decoding: usize,
    /// With this many batches loaded and not started, no more is read.
    most_waiting: usize,
    /// Whether the consumer waits for the first slot.
    pub is_awaited: bool,
}

impl Queue {
    pub fn new(run: &Run) -> Self {
        let (options, threads, is_remote) =
            (&run.query.options, run.threads(), run.catalog.is_remote());
        // A scan within a predicate would wait for the memory of the scan that waits for it.
        let shared = run.scope.runtime.memory.as_ref().filter(|_| !is_in_job());
        let memory = shared.map_or(options.memory, |shared| options.memory.min(shared.limit()));
        // A remote item holds its file's end, or a directory, before its size is known.
        let item_bytes = if is_remote { REMOTE_TAIL_BYTES as usize } else { 0 };
        let widest = (memory / 2)
            .checked_div(item_bytes)
            .unwrap_or(2 * threads)
            .min(options.prefetch(is_remote))
            .max(1);
        // Under a limit, the window grows only as rows fall short.
        let width = if options.limit.is_some() { 1 } else { widest };
        let batch_bytes = run.query.output.batch_bytes.max(1);
        let most_decoding = match run.query.delivery {
            Delivery::Lazy => 0,
            Delivery::Decoded => (memory / 4 / batch_bytes).clamp(1, 2 * threads),
        };
        let decoded_ahead = most_decoding.saturating_mul(batch_bytes).min(memory / 4);
        let for_stripes = memory - (widest - 1) * item_bytes - decoded_ahead;
        let files = run.files.iter().map(|_| Slot::new(Work::Unopened));
        Self {
            window: Window::new(files, (width, widest), run.catalog.stripes_a_file()),
            budget: Budget::new(for_stripes, decoded_ahead, shared.map(|shared| shared.open()))
                .with_pieces(is_remote),
            limit: Limit::new(options.limit),
            opening_lane: if run.catalog.opens_promptly() { Lane::Compute } else { Lane::Block },
            decoding: 0,
            most_decoding,
            most_waiting: if is_remote { usize::MAX } else { WAITING_BATCHES_A_THREAD * threads },
            is_awaited: false,
        }
    }

    /// Says who asks the scan for rows.
    pub fn attend(&self, consumer: &Waker) {
        self.budget.attend(consumer, self.is_awaited);
    }

    pub fn first(&mut self) -> Option<Key> {
        self.window.first().map(|(key, _)| key)
    }

    /// Whether the slot has not been given up.
    pub fn wants(&mut self, key: Key) -> bool {
        self.window.get(key).is_some()
    }

    /// Lets each waiting stripe go on that the budget or the limit now allows to.
    pub fn admit(&mut self) {
        let (mut all_are_counted, mut counted, mut last) = (true, 0, None);
        let mut need = if self.is_awaited { Need::Now } else { Need::Next };
        for (key, slot, _) in worth_reading(&mut self.window, self.most_waiting) {
            slot.work = match std::mem::replace(&mut slot.work, Work::Running) {
                Work::NeedsMemory(stripe, bytes)
                    if self.budget.try_resize(slot.bytes, bytes, need) =>
                {
                    slot.bytes = bytes;
                    Work::Runnable(stripe)
                }
                Work::NeedsCounting(mut stripe, rows)
                    if all_are_counted || self.limit.left() == usize::MAX =>
                {
                    stripe.reader.keep(self.limit.take(rows));
                    (slot.is_counted, counted) = (true, counted + 1);
                    last = self.limit.is_reached().then_some(key);
                    Work::Runnable(stripe)
                }
                other => other,
            };
            (all_are_counted, need) = (all_are_counted && slot.is_counted, Need::Ahead);
            if last.is_some() {
                break;
            }
        }
        if let Some((file, stripe)) = last {
            self.window.cut((file, stripe + 1)).for_each(|slot| self.budget.resize(slot.bytes, 0));
        }
        (0..counted).for_each(|_| self.window.widen());
    }

    /// The earliest slot that has a job for this lane.
    pub fn find(&mut self, lane: Lane) -> Option<Key> {
        let mut slots = worth_reading(&mut self.window, self.most_waiting).enumerate();
        let found = slots.find(|(position, (_, slot, has_room))| match &slot.work {
            Work::Unopened => *has_room && lane == self.opening_lane,
            Work::NeedsBounds(_, own) => lane == *own,
            Work::Runnable(stripe) => *has_room && lane == stripe.lane(),
            Work::Decoding { started, .. } => {
                let is_next = *position == 0 && started.is_empty();
                let has_batch = lane == Lane::Decode && slot.work.waiting_batches() > 0;
                has_batch && (is_next || self.decoding < self.most_decoding)
            }
            _ => false,
        });
        found.map(|(_, (key, ..))| key)
    }

    /// Starts the earliest job for this lane.
    pub fn take(&mut self, lane: Lane) -> Option<(Key, Job)> {
        let (key, is_last) = (self.find(lane)?, self.window.has_one_left());
        let slot = self.window.start(key)?;
        if let Work::Decoding { rows, delivered, started } = &mut slot.work {
            started.push_back(None);
            self.decoding += 1;
            let (batch, is_alone) =
                (*delivered + started.len() - 1, is_last && rows.batches() == 1);
            return Some((key, Job::Decode { rows: rows.clone(), batch, is_alone }));
        }
        Some(match std::mem::replace(&mut slot.work, Work::Running) {
            Work::Runnable(stripe) => (key, Job::Step(stripe, self.limit.left())),
            Work::NeedsBounds(opening, _) => (key, Job::Prune(key.0, opening)),
            _ => (key, Job::Open(key.0)),
        })
    }

    /// Takes in a job's result, unless its slot has been given up.
    pub fn finish(&mut self, run: &Run, key: Key, done: Done) {
        let Some(slot) = self.window.get(key) else { return };
        match done {
            Done::Decoded(number, batch) => {
                if let Work::Decoding { delivered, started, .. } = &mut slot.work {
                    started[number - *delivered] = Some(batch);
                }
            }
            Done::Opened(Ok(Ok(Opened::NeedsBounds(opening, lane)))) => {
                slot.work = Work::NeedsBounds(opening, lane);
            }
            Done::Opened(Ok(Ok(Opened::Stripes(stripes)))) => {
                if stripes.is_empty() {
                    self.window.widen();
                }
                self.window.open(key.0, stripes.into_iter().map(Work::Runnable).map(Slot::new));
            }
            Done::Stepped(Ok(Ok(stepped))) => match stepped {
                Stepped::Runnable(stripe) => slot.work = Work::Runnable(stripe),
                Stepped::NeedsMemory(stripe, bytes) => slot.work = Work::NeedsMemory(stripe, bytes),
                Stepped::NeedsCounting(stripe, rows) => {
                    slot.work = Work::NeedsCounting(stripe, rows)
                }
                Stepped::Rows(rows, fetcher) => {
                    let bytes = slot.bytes + rows.decoded_bytes();
                    self.budget.resize(std::mem::replace(&mut slot.bytes, bytes), bytes);
                    slot.work = match run.query.delivery {
                        Delivery::Decoded => Work::Decoding {
                            rows: rows.into(),
                            delivered: 0,
                            started: VecDeque::new(),
                        },
                        Delivery::Lazy => {
                            let (schema, failure) = (run.query.schema.clone(), run.failure.clone());
                            Work::Lazy {
                                stripe: LazyStripe::new(*rows, schema, fetcher, failure).into(),
                                delivered: 0,
                            }
                        }
                    };
                }
                Stepped::NoRows => {
                    self.remove(key);
                    self.window.widen();
                }
            },
            Done::Opened(Ok(Err(error))) | Done::Stepped(Ok(Err(error))) => {
                slot.work = Work::Failed(Some(Ok(Err(error))));
            }
            Done::Opened(Err(panic)) | Done::Stepped(Err(panic)) => {
                slot.work = Work::Failed(Some(Err(panic)));
            }
        }
        self.admit();
    }

    fn remove(&mut self, key: Key) {
        self.window.remove(key).into_iter().for_each(|slot| self.budget.resize(slot.bytes, 0));
    }

    /// Hands over the next batch or failure, if it is there.
    pub fn pop(&mut self) -> Front {
        let Some((key, slot)) = self.window.first() else { return Front::End };
        match &mut slot.work {
            Work::Decoding { rows, delivered, started } => {
                let Some(batch) = started.front_mut().and_then(Option::take) else {
                    return Front::Pending;
                };
                started.pop_front();
                (*delivered, self.decoding) = (*delivered + 1, self.decoding - 1);
                if *delivered == rows.batches() {
                    self.remove(key);
                }
                Front::Output(batch.map(|batch| batch.map(Output::Decoded)))
            }
            // Its last batch was still to be loaded, so the stripe stayed under way until this call.
            Work::Lazy { stripe, delivered } if *delivered == stripe.rows.batches() => {
                self.remove(key);
                self.pop()
            }
            Work::Lazy { stripe, delivered } => {
                *delivered += 1;
                Front::Output(Ok(Ok(Output::Lazy(LazyBatch::new(stripe.clone(), *delivered - 1)))))
            }
            Work::Failed(failure) => failure.take().map_or(Front::End, Front::Output),
            _ => Front::Pending,
        }
    }

    /// Gives up all work that has not finished.
    pub fn close(&mut self) {
        self.window.cut((0, 0)).for_each(drop);
        self.budget.close();
    }
}

/// The slots in reach, as far as a failure or enough loaded batches.
fn worth_reading(
    window: &mut Window<Slot>,
    most_waiting: usize,
) -> impl Iterator<Item = (Key, &mut Slot, bool)> {
    window.reach().scan(0, move |waiting, (key, slot, has_room)| {
        let goes_on = *waiting < most_waiting && !matches!(slot.work, Work::Failed(_));
        *waiting += slot.work.waiting_batches();
        goes_on.then_some((key, slot, has_room))
    })
}
