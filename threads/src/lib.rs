//! Internal to Dally: its thread pool, and parallel loops in which the calling thread takes part.
//!
//! Because the caller works too, and never waits for a job that has not started, every loop
//! finishes even if the pool is busy, has one thread, or could not be made.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

use dally_format::memory::PerProcess;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// How many threads to use when `asked` for a number, where zero means one for each core.
pub fn count(asked: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    if asked == 0 { *CORES } else { asked.min(*CORES) }
}

fn pool() -> Option<&'static ThreadPool> {
    static POOL: PerProcess<Option<ThreadPool>> = PerProcess::new();
    let builder = || ThreadPoolBuilder::new().thread_name(|index| format!("dally-{index}"));
    POOL.get(|| builder().num_threads(count(0)).build().ok()).as_ref()
}

/// Starts `job` on the pool. Returns false, and drops it, if there is no pool.
pub fn spawn(job: impl FnOnce() + Send + 'static) -> bool {
    pool().map(|pool| pool.spawn(job)).is_some()
}

/// Locks a mutex whose data stays sound if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits on a condition; see [`lock`].
pub fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condition.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

struct Line<I, R> {
    items: std::iter::Enumerate<std::vec::IntoIter<I>>,
    done: BTreeMap<usize, std::thread::Result<R>>,
}

/// Drops the items that were not started, so that a loop which fails leaves no work behind.
struct Closing<'a, I, R>(&'a Mutex<Line<I, R>>);

impl<I, R> Drop for Closing<'_, I, R> {
    fn drop(&mut self) {
        let rest = std::mem::replace(&mut lock(self.0).items, Vec::new().into_iter().enumerate());
        drop(rest);
    }
}

/// Runs `work` on each item, and gives the results in order to `consume`, on the calling thread.
pub fn for_each_in_order<I: Send + 'static, R: Send + 'static, E>(
    threads: usize,
    items: Vec<I>,
    work: impl Fn(I) -> R + Send + Sync + 'static,
    mut consume: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let total = items.len();
    if threads < 2 || total < 2 {
        return items.into_iter().map(work).try_for_each(consume);
    }
    // Workers hold `work` only while they run it, so that what it owns is freed on return.
    let work = Arc::new(work);
    let line = Line { items: items.into_iter().enumerate(), done: BTreeMap::new() };
    let shared = Arc::new((Mutex::new(line), Condvar::new()));
    let step = {
        let (shared, work) = (shared.clone(), Arc::downgrade(&work));
        move || {
            let (number, item) = lock(&shared.0).items.next()?;
            let work = work.upgrade()?;
            let result = catch_unwind(AssertUnwindSafe(move || work(item)));
            lock(&shared.0).done.insert(number, result);
            shared.1.notify_one();
            Some(())
        }
    };
    let _closing = Closing(&shared.0);
    for _ in 1..threads.min(total) {
        let step = step.clone();
        spawn(move || while step().is_some() {});
    }
    for number in 0..total {
        let result = loop {
            let mut line = lock(&shared.0);
            if let Some(result) = line.done.remove(&number) {
                break result;
            }
            if line.items.len() == 0 {
                drop(wait(&shared.1, line));
            } else {
                drop(line);
                step();
            }
        };
        consume(result.unwrap_or_else(|panic| resume_unwind(panic)))?;
    }
    Ok(())
}

/// The result of `work` on each item, in order.
pub fn map<I: Send + 'static, R: Send + 'static>(
    threads: usize,
    items: Vec<I>,
    work: impl Fn(I) -> R + Send + Sync + 'static,
) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    let keep = |result| {
        results.push(result);
        Ok::<_, std::convert::Infallible>(())
    };
    let Ok(()) = for_each_in_order(threads, items, work, keep);
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order() {
        let squares = map(4, (0..1000).collect(), |number: u64| number * number);
        assert!(squares.into_iter().eq((0..1000).map(|number| number * number)));
    }

    #[test]
    fn loops_within_loops_finish() {
        let sums =
            map(4, (0..16).collect(), |_: u32| map(4, vec![1, 2, 3], |n| n).iter().sum::<u32>());
        assert_eq!(sums, [6; 16]);
    }

    #[test]
    fn a_failed_loop_drops_the_items_that_it_did_not_start() {
        let (item, gate) = (Arc::new(()), Arc::new(Mutex::new(())));
        let (caller, closed) = (std::thread::current().id(), lock(&gate));
        // The one worker waits at the gate, or has yet to start, until the loop has failed.
        let work = {
            let gate = gate.clone();
            move |number: usize| {
                if number > 0 && std::thread::current().id() != caller {
                    drop(lock(&gate));
                }
            }
        };
        let items = (0..100_000).map(|number| (number, item.clone())).collect();
        assert_eq!(for_each_in_order(2, items, move |(n, _)| work(n), |()| Err(7)), Err(7));
        assert!(Arc::strong_count(&item) <= 2);
        drop(closed);
    }

    #[test]
    fn a_panic_reaches_the_caller() {
        assert!(catch_unwind(|| map(2, (0..64).collect(), |n: u32| assert_ne!(n, 40))).is_err());
    }
}
