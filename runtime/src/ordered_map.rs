//! Working on items in parallel, and taking the results in order.

use std::collections::BTreeMap;
use std::iter::Fuse;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::thread;

use crate::{Executor, lock};

/// Some of an executor's threads, and the caller's.
#[derive(Clone)]
pub struct Workers {
    executor: Arc<dyn Executor>,
    count: usize,
}

impl Workers {
    /// At most `count` threads, the caller's included. Zero stands for all that `executor` has.
    pub fn new(executor: &Arc<dyn Executor>, count: usize) -> Self {
        let most = executor.threads();
        Self { executor: executor.clone(), count: if count == 0 { most } else { count.min(most) } }
    }

    /// How many threads work at once.
    pub fn count(&self) -> usize {
        self.count
    }

    /// No more than `count` of these, and at least the caller.
    #[must_use]
    pub fn at_most(&self, count: usize) -> Self {
        Self::new(&self.executor, count.clamp(1, self.count))
    }

    /// The result of `work` on each item, in order. A panic reaches the caller in its turn.
    /// Dropping the iterator drops the items that have not been started.
    pub fn map<T, R: Send + 'static>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send + 'static>,
        work: impl Fn(T) -> R + Send + Sync + 'static,
    ) -> OrderedMap<R> {
        let items = items.into_iter().fuse();
        let helpers = self.count.min(items.size_hint().1.unwrap_or(usize::MAX)).saturating_sub(1);
        let state = State { results: BTreeMap::new(), room: usize::MAX, helpers: 0 };
        OrderedMap {
            inputs: Arc::new(Items { items: Mutex::new((items, 0)), work }),
            outputs: Arc::new(Outputs { state: Mutex::new(state), has_result: Condvar::new() }),
            executor: self.executor.clone(),
            helpers,
            next: Some(0),
        }
    }
}

/// A result, the end of the items, or a panic.
type Outcome<R> = thread::Result<Option<R>>;

trait Inputs<R>: Send + Sync {
    /// Works on the next item, and gives its number too.
    fn run_next(&self) -> (usize, Outcome<R>);
}

struct Items<I, F> {
    items: Mutex<(Fuse<I>, usize)>,
    work: F,
}

impl<I: Iterator + Send, R, F: Fn(I::Item) -> R + Send + Sync> Inputs<R> for Items<I, F> {
    fn run_next(&self) -> (usize, Outcome<R>) {
        let mut items = lock(&self.items);
        let (number, item) = (items.1, catch_unwind(AssertUnwindSafe(|| items.0.next())));
        items.1 += 1;
        drop(items);
        (number, item.and_then(|item| catch_unwind(AssertUnwindSafe(|| item.map(&self.work)))))
    }
}

struct Outputs<R> {
    state: Mutex<State<R>>,
    has_result: Condvar,
}

struct State<R> {
    results: BTreeMap<usize, Outcome<R>>,
    /// How many more items may start before the consumer takes a result.
    room: usize,
    helpers: usize,
}

impl<R> Outputs<R> {
    /// Works on one item, for which there was room. False if there are no more. It lets go of the
    /// inputs first, so that what they own is freed when the consumer drops them.
    fn work(&self, inputs: &Weak<dyn Inputs<R>>) -> bool {
        let Some((number, outcome)) = inputs.upgrade().map(|inputs| inputs.run_next()) else {
            return false;
        };
        let goes_on = matches!(outcome, Ok(Some(_)));
        lock(&self.state).results.insert(number, outcome);
        self.has_result.notify_one();
        goes_on
    }

    /// A helper that has met the end stays counted, so that none is called in its stead.
    fn help(&self, inputs: &Weak<dyn Inputs<R>>) {
        loop {
            let mut state = lock(&self.state);
            if state.room == 0 {
                state.helpers -= 1;
                return;
            }
            state.room -= 1;
            drop(state);
            if !self.work(inputs) {
                return;
            }
        }
    }
}

/// See [`Workers::map`].
#[must_use]
pub struct OrderedMap<R> {
    inputs: Arc<dyn Inputs<R>>,
    outputs: Arc<Outputs<R>>,
    executor: Arc<dyn Executor>,
    helpers: usize,
    /// The number of the next result, until the last has been given.
    next: Option<usize>,
}

impl<R: Send + 'static> OrderedMap<R> {
    /// Starts at most this many items ahead of the consumer, which bounds the memory held.
    pub fn ahead(self, items: usize) -> Self {
        lock(&self.outputs.state).room = items.max(1);
        self
    }

    fn call_helpers(&self, state: &mut State<R>) {
        while state.helpers < self.helpers.min(state.room) {
            let (inputs, outputs) = (Arc::downgrade(&self.inputs), self.outputs.clone());
            // With fewer threads it only takes longer.
            _ = self.executor.spawn(Box::new(move || outputs.help(&inputs)));
            state.helpers += 1;
        }
    }
}

impl<R: Send + 'static> Iterator for OrderedMap<R> {
    type Item = R;

    fn next(&mut self) -> Option<R> {
        let (number, outputs) = (self.next.take()?, &self.outputs);
        let (mut state, mut may_have_items) = (lock(&outputs.state), true);
        let outcome = loop {
            let outcome = state.results.remove(&number);
            state.room += usize::from(outcome.is_some());
            self.call_helpers(&mut state);
            if let Some(outcome) = outcome {
                break outcome;
            }
            if may_have_items && state.room > 0 {
                state.room -= 1;
                drop(state);
                may_have_items = outputs.work(&Arc::downgrade(&self.inputs));
                state = lock(&outputs.state);
            } else {
                state = outputs.has_result.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        };
        drop(state);
        let result = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
        self.next = Some(number + 1);
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;
    use crate::{Context, Runtime};

    fn workers(threads: usize) -> Workers {
        Runtime::of(&Context::default().threads(threads)).workers(0)
    }

    #[test]
    fn results_keep_their_order() {
        for (threads, ahead) in [(1, 1), (8, 1), (8, 3), (8, usize::MAX)] {
            let squares = workers(threads).map(0..1000, |n: u64| n * n).ahead(ahead);
            assert!(squares.eq((0..1000).map(|n| n * n)));
        }
    }

    #[test]
    fn maps_within_maps_finish() {
        let outer = workers(2);
        let inner = outer.clone();
        let sums = outer.map(0..16, move |_| inner.map([1, 2, 3], |n| n).sum::<u32>());
        assert_eq!(Vec::from_iter(sums), [6; 16]);
    }

    #[test]
    fn no_more_items_start_than_may_be_ahead() {
        let started = Arc::new(AtomicUsize::new(0));
        let counter = started.clone();
        let results = workers(8).map(0.., move |_: u64| counter.fetch_add(1, SeqCst)).ahead(5);
        for (taken, _) in (1..200).zip(results) {
            assert!(started.load(SeqCst) <= taken + 5);
        }
    }

    #[test]
    fn the_work_is_freed_with_the_last_result() {
        let owned = Arc::new(());
        for _ in 0..100 {
            let own = owned.clone();
            assert_eq!(workers(1).map(0..8, move |_| Arc::strong_count(&own)).count(), 8);
            assert_eq!(Arc::strong_count(&owned), 1);
        }
    }

    #[test]
    fn a_panic_reaches_the_caller() {
        let count = || workers(2).map(0..64, |n: u32| assert_ne!(n, 40)).count();
        assert!(catch_unwind(count).is_err());
    }
}
