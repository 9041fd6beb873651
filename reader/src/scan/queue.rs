//! The files and stripes of a running scan, and the rules for which may be worked on.
//!
//! This is only bookkeeping, done under a lock. The [`Job`]s that it hands out run outside it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::job::{Caught, Done, Job, Key, Kind};
use super::plan::Delivery;
use super::{LazyBatch, Plan};
use crate::file::REMOTE_TAIL_BYTES;
use crate::stripe::{Opening, Progress, Stripe};

/// Decoding these takes longer than reading a local stripe. To read further ahead only takes memory.
const WAITING_BATCHES_A_THREAD: usize = 32;

pub(super) enum Output {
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
    File,
    Stripe(Box<Opening>),
    Running,
    /// `decoding` has the batches from `delivered` on that have been started.
    Ready {
        stripe: Arc<Stripe>,
        delivered: usize,
        decoding: VecDeque<Option<Caught<RecordBatch>>>,
    },
    Failed(Option<Caught<Output>>),
}

struct Slot {
    work: Work,
    /// Whether it is one of the items under way.
    is_started: bool,
    /// Whether its rows have been taken off the limit.
    is_counted: bool,
    bytes: usize,
}

impl Slot {
    fn new(work: Work) -> Self {
        Self { work, is_started: false, is_counted: false, bytes: 0 }
    }
}

pub(super) struct Queue {
    slots: BTreeMap<Key, Slot>,
    /// The most items under way: now, and ever. With a limit, it grows only as rows fall short.
    window: usize,
    widest_window: usize,
    started: usize,
    /// How many stripes a file that is not open yet is taken to have.
    stripes_a_file: usize,
    held_bytes: usize,
    memory: usize,
    /// Batches that are started and not delivered, and the most there may be.
    decoding: usize,
    most_decoding: usize,
    /// With this many batches loaded and not started, no more is read.
    most_waiting: usize,
    rows_left: Option<u64>,
}

impl Queue {
    pub fn new(plan: &Plan) -> Self {
        let options = &plan.options;
        // A remote item holds its file's end, or a directory, before its size is known.
        let (most, item_bytes) = match plan.catalog.is_remote() {
            true => (options.memory / 2 / REMOTE_TAIL_BYTES as usize, REMOTE_TAIL_BYTES as usize),
            false => (2 * options.threads, 0),
        };
        let widest_window = options.prefetch.min(most).max(1);
        let memory = options.memory - (widest_window - 1) * item_bytes;
        let fitting = options.memory / 4 / plan.output.batch_bytes.max(1);
        let most_decoding =
            if plan.delivery == Delivery::Lazy { 0 } else { fitting.clamp(1, 2 * options.threads) };
        Self {
            slots: (0..plan.files.len()).map(|file| ((file, 0), Slot::new(Work::File))).collect(),
            window: if plan.limit.is_some() { 1 } else { widest_window },
            widest_window,
            started: 0,
            stripes_a_file: plan.catalog.stripes_a_file(),
            held_bytes: 0,
            memory: memory - (most_decoding * plan.output.batch_bytes).min(options.memory / 4),
            decoding: 0,
            most_decoding,
            most_waiting: match plan.catalog.is_remote() {
                true => usize::MAX,
                false => WAITING_BATCHES_A_THREAD * options.threads,
            },
            rows_left: plan.limit,
        }
    }

    /// The earliest slot that has a job of this kind.
    pub fn find(&mut self, kind: Kind) -> Option<Key> {
        let (mut position, mut waiting, mut all_are_counted) = (0, 0, true);
        for (key, slot) in &mut self.slots {
            let is_front = position == 0;
            if position >= self.window || waiting >= self.most_waiting {
                break;
            }
            let has_room = is_front || slot.is_started || self.started < self.window;
            let may_run = match (&mut slot.work, kind) {
                (Work::Failed(_), _) => break,
                (Work::File, Kind::Open) => has_room,
                (Work::Stripe(opening), Kind::Open) => {
                    let is_capped = self.rows_left.is_some() && opening.survivors().is_some();
                    let fits = opening.bytes() <= slot.bytes
                        || self.held_bytes - slot.bytes + opening.bytes() <= self.memory;
                    has_room && (is_front || fits) && (all_are_counted || !is_capped)
                }
                (Work::Ready { stripe, delivered, decoding }, Kind::Decode) => {
                    let is_awaited = is_front && decoding.is_empty() && self.most_decoding > 0;
                    *delivered + decoding.len() < stripe.batches()
                        && (is_awaited || self.decoding < self.most_decoding)
                }
                _ => false,
            };
            if may_run {
                return Some(*key);
            }
            let is_file =
                matches!(slot.work, Work::File | Work::Running) && slot.bytes == 0 && key.1 == 0;
            position += if is_file { self.stripes_a_file } else { 1 };
            all_are_counted &= slot.is_counted;
            if let Work::Ready { stripe, delivered, decoding } = &slot.work {
                waiting += stripe.batches() - delivered - decoding.len();
            }
        }
        None
    }

    /// Starts the earliest job of this kind.
    pub fn take(&mut self, kind: Kind) -> Option<Job> {
        let key = self.find(kind)?;
        let slot = self.slots.get_mut(&key)?;
        self.started += usize::from(!std::mem::replace(&mut slot.is_started, true));
        if let Work::Ready { stripe, delivered, decoding } = &mut slot.work {
            decoding.push_back(None);
            self.decoding += 1;
            return Some(Job::Batch(key, stripe.clone(), *delivered + decoding.len() - 1));
        }
        let Work::Stripe(mut opening) = std::mem::replace(&mut slot.work, Work::Running) else {
            return Some(Job::File(key));
        };
        self.held_bytes = self.held_bytes - slot.bytes + opening.bytes();
        slot.bytes = opening.bytes();
        if let (Some(left), Some(rows)) = (&mut self.rows_left, opening.survivors()) {
            rows.truncate(usize::try_from(*left).unwrap_or(usize::MAX));
            (*left, slot.is_counted) = (*left - rows.len() as u64, true);
            if *left == 0 {
                self.slots.split_off(&(key.0, key.1 + 1));
            }
            self.widen();
        }
        Some(Job::Stage(key, opening))
    }

    fn widen(&mut self) {
        self.window = self.window.saturating_mul(2).min(self.widest_window);
    }

    /// Takes in a job's result, unless its slot has been given up.
    pub fn finish(&mut self, done: Done) {
        let (Done::File(key, _) | Done::Stage(key, _) | Done::Batch(key, ..)) = done;
        let Some(slot) = self.slots.get_mut(&key) else { return };
        match done {
            Done::Batch(_, number, batch) => {
                if let Work::Ready { delivered, decoding, .. } = &mut slot.work {
                    decoding[number - *delivered] = Some(batch);
                }
            }
            Done::Stage(_, Ok(Ok(Progress::More(opening)))) => slot.work = Work::Stripe(opening),
            Done::Stage(_, Ok(Ok(Progress::Ready(stripe)))) => {
                let decoded = stripe.decoded_bytes();
                (slot.bytes, self.held_bytes) = (slot.bytes + decoded, self.held_bytes + decoded);
                slot.work = Work::Ready { stripe, delivered: 0, decoding: VecDeque::new() };
            }
            Done::Stage(_, Ok(Ok(Progress::NoRows))) => {
                self.remove(key);
                self.widen();
            }
            Done::File(_, Ok(Ok(stripes))) => {
                self.stripes_a_file = stripes.len().max(1);
                let slots = stripes.into_iter().map(Work::Stripe).map(Slot::new);
                self.slots.extend((1..).map(|stripe| (key.0, stripe)).zip(slots));
                self.remove(key);
            }
            Done::File(_, Ok(Err(error))) | Done::Stage(_, Ok(Err(error))) => {
                slot.work = Work::Failed(Some(Ok(Err(error))));
            }
            Done::File(_, Err(panic)) | Done::Stage(_, Err(panic)) => {
                slot.work = Work::Failed(Some(Err(panic)))
            }
        }
    }

    fn remove(&mut self, key: Key) -> Option<Slot> {
        let slot = self.slots.remove(&key)?;
        self.held_bytes -= slot.bytes;
        // An open file stays one of the items under way for as long as it has stripes.
        match self
            .slots
            .range_mut((Bound::Excluded(key), Bound::Included((key.0, usize::MAX))))
            .next()
        {
            Some((_, next)) if !next.is_started => next.is_started = true,
            _ => self.started -= 1,
        }
        Some(slot)
    }

    /// Hands over the next batch or failure, if it is there.
    pub fn pop(&mut self) -> Front {
        let Some((&key, slot)) = self.slots.iter_mut().next() else { return Front::End };
        let (stripe, delivered, decoding) = match &mut slot.work {
            Work::Ready { stripe, delivered, decoding } => (stripe, delivered, decoding),
            Work::Failed(failure) => return failure.take().map_or(Front::End, Front::Output),
            _ => return Front::Pending,
        };
        if *delivered == stripe.batches() {
            self.remove(key);
            return self.pop();
        }
        let is_lazy = self.most_decoding == 0;
        let output = if is_lazy {
            Ok(Ok(Output::Lazy(LazyBatch::new(stripe.clone(), stripe.batch(*delivered)))))
        } else {
            let Some(batch) = decoding.front_mut().and_then(Option::take) else {
                return Front::Pending;
            };
            decoding.pop_front();
            self.decoding -= 1;
            batch.map(|batch| batch.map(Output::Decoded))
        };
        *delivered += 1;
        // A lazy batch is still to be loaded, so its stripe stays under way until the next call.
        if *delivered == stripe.batches() && !is_lazy {
            self.remove(key);
        }
        Front::Output(output)
    }

    /// Gives up all work that has not finished.
    pub fn cancel(&mut self) {
        self.slots.clear();
    }
}
