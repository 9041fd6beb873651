//! One budget of memory for several scans and writers.
//!
//! Each has an [`Account`]. Memory for work ahead is taken only if it is free. Memory that a consumer
//! waits for is granted in turn, and the budget must never make that wait endless. With 100 bytes:
//!
//! 1. Scan A holds 70, and scan B asks for 70. B waits, since A will give its bytes back.
//! 2. But if one thread reads both, A can do so only after B has answered. So B gets its bytes.
//! 3. If A's consumer is another thread that has stopped, perhaps to wait for B's rows, nothing
//!    shows that. So B also gets its bytes once A has been idle for a second.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use crate::lock;

/// A holder that does nothing for this long is taken to wait for somebody in line.
const PATIENCE: Duration = Duration::from_secs(1);

/// See the module.
pub struct MemoryBudget {
    limit: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    entries: HashMap<u64, Entry>,
    accounts_made: u64,
    held: usize,
    /// Accounts, each with the bytes that it waits for.
    line: VecDeque<(u64, usize)>,
    has_watchdog: bool,
}

#[derive(Default)]
struct Entry {
    /// Its `credit` included.
    held: usize,
    /// Granted, and not yet collected.
    credit: usize,
    /// The waker of the thread or task that last asked it for rows.
    consumer: Option<Waker>,
    /// When it was last asked for rows, or given bytes, or gave some back. It is `None` for a
    /// writer, which may hold its bytes for any time, so that nobody waits for it.
    last_active: Option<Instant>,
}

impl MemoryBudget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, ledger: Mutex::default() }
    }

    /// The bytes that all accounts may hold together.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// An account that holds nothing yet.
    pub fn open(self: &Arc<Self>) -> Account {
        self.update(|ledger| {
            ledger.accounts_made += 1;
            ledger.entries.insert(ledger.accounts_made, Entry::default());
            Account { budget: self.clone(), id: ledger.accounts_made }
        })
    }

    /// Makes a change, and then grants what it allows.
    fn update<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let mut ledger = lock(&self.ledger);
        let (result, mut granted) = (change(&mut ledger), Vec::new());
        while let Some(&(id, bytes)) = ledger.line.front()
            && (ledger.held + bytes <= self.limit || ledger.is_stuck())
        {
            ledger.line.pop_front();
            ledger.held += bytes;
            let entry = ledger.entry(id);
            entry.last_active = Some(Instant::now());
            (entry.held, entry.credit) = (entry.held + bytes, entry.credit + bytes);
            granted.extend(entry.consumer.clone());
        }
        drop(ledger);
        granted.into_iter().for_each(Waker::wake);
        result
    }

    /// Looks at the line until it is empty, since nothing else happens when all holders are idle.
    fn watch(&self) {
        let goes_on = |ledger: &mut Ledger| {
            ledger.has_watchdog = !ledger.line.is_empty();
            ledger.has_watchdog
        };
        while self.update(goes_on) {
            thread::sleep(PATIENCE / 10);
        }
    }
}

impl Ledger {
    fn entry(&mut self, id: u64) -> &mut Entry {
        self.entries.entry(id).or_default()
    }

    /// Whether no holder can be expected to give anything back.
    fn is_stuck(&self) -> bool {
        let waits = |(id, holder): (&u64, &Entry)| {
            self.line.iter().any(|(waiter, _)| {
                let consumers =
                    holder.consumer.as_ref().zip(self.entries[waiter].consumer.as_ref());
                waiter == id || consumers.is_some_and(|(a, b)| a.will_wake(b))
            })
        };
        let is_active = |entry: &Entry| entry.last_active.is_some_and(|at| at.elapsed() < PATIENCE);
        self.entries.iter().filter(|(_, entry)| entry.held > 0 && is_active(entry)).all(waits)
    }

    /// Takes `bytes` out of the account's credit and, for the rest, out of what is free below
    /// `ceiling`. Nobody passes those in line.
    fn take(&mut self, id: u64, bytes: usize, ceiling: usize) -> bool {
        let credit = self.entry(id).credit;
        let fits = self.line.is_empty() && self.held - credit + bytes <= ceiling;
        if bytes > credit && !fits {
            return false;
        }
        self.held = self.held - credit + bytes;
        let entry = self.entry(id);
        (entry.held, entry.credit) = (entry.held - credit + bytes, 0);
        true
    }
}

/// What one scan or writer holds of a [`MemoryBudget`], until it is dropped.
pub struct Account {
    budget: Arc<MemoryBudget>,
    id: u64,
}

impl Account {
    /// Takes `bytes` for work ahead, if that leaves a quarter of the budget for work that is awaited.
    pub fn try_grow(&self, bytes: usize) -> bool {
        let ceiling = self.budget.limit / 4 * 3;
        self.budget.update(|ledger| ledger.take(self.id, bytes, ceiling))
    }

    /// Takes `bytes` that the consumer waits for. If this is false, the account is in line for them,
    /// and should ask again once its [consumer](Self::attend) has been woken.
    pub fn grow_in_turn(&self, bytes: usize) -> bool {
        let (budget, id) = (&self.budget, self.id);
        let mut needs_watchdog = false;
        let is_taken = budget.update(|ledger| {
            let is_taken = ledger.take(id, bytes, budget.limit);
            if !is_taken && ledger.line.iter().all(|(waiter, _)| *waiter != id) {
                let credit = ledger.entry(id).credit;
                ledger.line.push_back((id, bytes - credit));
                needs_watchdog = !std::mem::replace(&mut ledger.has_watchdog, true);
            }
            is_taken
        });
        if needs_watchdog {
            let (own, builder) =
                (budget.clone(), thread::Builder::new().name("dally-budget".into()));
            let has_started = builder.spawn(move || own.watch()).is_ok();
            lock(&budget.ledger).has_watchdog &= has_started;
        }
        is_taken
    }

    /// Takes `bytes` that are in use already, whatever the budget.
    pub fn grow(&self, bytes: usize) {
        self.budget.update(|ledger| {
            ledger.held += bytes;
            ledger.entry(self.id).held += bytes;
        });
    }

    /// Gives back `bytes`.
    pub fn shrink(&self, bytes: usize) {
        self.budget.update(|ledger| {
            ledger.held -= bytes;
            let entry = ledger.entry(self.id);
            entry.held -= bytes;
            entry.last_active = entry.last_active.map(|_| Instant::now());
        });
    }

    /// Says that the account is in use, and by which thread or task.
    pub fn attend(&self, consumer: &Waker) {
        self.budget.update(|ledger| {
            let entry = ledger.entry(self.id);
            (entry.consumer, entry.last_active) = (Some(consumer.clone()), Some(Instant::now()));
        });
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.budget.update(|ledger| {
            ledger.line.retain(|(waiter, _)| *waiter != self.id);
            ledger.held -= ledger.entries.remove(&self.id).map_or(0, |entry| entry.held);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;
    use crate::thread_waker;

    fn attended(budget: &Arc<MemoryBudget>) -> Account {
        let account = budget.open();
        account.attend(&thread_waker());
        account
    }

    fn attended_elsewhere(budget: &Arc<MemoryBudget>) -> Account {
        thread::scope(|scope| scope.spawn(|| attended(budget)).join().unwrap())
    }

    fn wait_for(account: &Account, bytes: usize) {
        while !account.grow_in_turn(bytes) {
            thread::park();
        }
    }

    #[test]
    fn a_consumer_waits_for_another_to_give_back() {
        let budget = Arc::new(MemoryBudget::new(100));
        let (a, b) = (attended_elsewhere(&budget), attended(&budget));
        assert!(a.try_grow(70) && !a.try_grow(10));
        assert!(!b.grow_in_turn(70) && !b.grow_in_turn(70));
        a.shrink(40);
        assert!(b.grow_in_turn(70));
        assert_eq!(lock(&budget.ledger).held, 100);
    }

    #[test]
    fn a_consumer_never_waits_for_itself() {
        let budget = Arc::new(MemoryBudget::new(100));
        let (a, b) = (attended(&budget), attended(&budget));
        assert!(a.grow_in_turn(70));
        assert!(b.grow_in_turn(70) || b.grow_in_turn(70));
    }

    #[test]
    fn a_holder_that_has_stopped_does_not_stop_the_others() {
        let budget = Arc::new(MemoryBudget::new(100));
        let (a, b) = (attended_elsewhere(&budget), attended(&budget));
        assert!(a.grow_in_turn(70));
        wait_for(&b, 70);
        assert_eq!(lock(&budget.ledger).held, 140);
    }

    #[test]
    fn many_threads_stay_within_the_budget_and_all_finish() {
        let (budget, held) = (&Arc::new(MemoryBudget::new(100)), &AtomicUsize::new(0));
        thread::scope(|scope| {
            for thread in 0..24 {
                scope.spawn(move || {
                    let account = attended(budget);
                    for bytes in (0..200).map(|round| 1 + (31 * thread + 17 * round) % 60) {
                        wait_for(&account, bytes);
                        assert!(held.fetch_add(bytes, SeqCst) + bytes <= 100);
                        thread::yield_now();
                        held.fetch_sub(bytes, SeqCst);
                        account.shrink(bytes);
                    }
                });
            }
        });
        assert_eq!(lock(&budget.ledger).held, 0);
    }
}
