//! One budget of memory for several scans and writers.
//!
//! Each has an [`Account`]. Memory for work ahead is taken only if it is free. Memory that a consumer
//! waits for is granted in turn, and the budget must never make that wait endless. With 100 bytes:
//!
//! 1. Scan A holds 70, and scan B asks for 70. B waits, since A will give its bytes back.
//! 2. But if one thread reads both, A can do so only after B has answered. So B gets its bytes.
//! 3. If A's consumer is another thread that has stopped, perhaps to wait for B's rows, nothing
//!    shows that. So B also gets its bytes once A has been idle for a second.
//! 4. If one async task reads both, it may poll them side by side or in turn, and nothing shows
//!    which. So B gets its bytes once A has not been asked for rows for a tenth of a second.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::{Duration, Instant};

use dally_memory::PerProcess;

use crate::watchdog::{Watchdog, Watched, watch};
use crate::{lock, thread_waker};

/// A holder that does nothing for this long is taken to wait for somebody in line.
const PATIENCE: Duration = Duration::from_secs(1);
/// The same, if its task also reads a scan that is in line, and does not wait for this one.
const PATIENCE_WITHIN_A_TASK: Duration = Duration::from_millis(100);

/// See the module.
pub struct MemoryBudget {
    limit: usize,
    ledger: PerProcess<Mutex<Ledger>>,
    watchdog: Watchdog,
}

#[derive(Default)]
struct Ledger {
    entries: HashMap<u64, Entry>,
    held: usize,
    /// Accounts, each with the bytes that it waits for.
    line: VecDeque<(u64, usize)>,
}

#[derive(Default)]
struct Entry {
    /// Its `credit` included.
    held: usize,
    /// Granted, and not yet collected.
    credit: usize,
    /// The waker of the thread or task that last asked it for rows.
    consumer: Option<Waker>,
    /// How long it may be idle if its consumer is also that of an account in line.
    patience_if_shared: Duration,
    /// When it was last asked for rows, or given bytes, or gave some back. It is `None` for a
    /// writer, which may hold its bytes for any time, so that nobody waits for it.
    last_active: Option<Instant>,
}

impl MemoryBudget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, ledger: PerProcess::new(), watchdog: Watchdog::default() }
    }

    /// The bytes that all accounts may hold together.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// An account that holds nothing yet.
    pub fn open(self: &Arc<Self>) -> Account {
        static ACCOUNTS: AtomicU64 = AtomicU64::new(0);
        Account { budget: self.clone(), id: ACCOUNTS.fetch_add(1, Relaxed) }
    }

    /// Makes a change, and then grants what it allows.
    fn update<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let mut ledger = lock(self.ledger.get(Mutex::default));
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
}

impl Watched for MemoryBudget {
    fn watchdog(&self) -> &Watchdog {
        &self.watchdog
    }

    fn tick(&self) -> bool {
        self.update(|ledger| !ledger.line.is_empty())
    }
}

impl Ledger {
    fn entry(&mut self, id: u64) -> &mut Entry {
        self.entries.entry(id).or_default()
    }

    fn is_in_line(&self, id: u64) -> bool {
        self.line.iter().any(|(waiter, _)| *waiter == id)
    }

    /// Whether no holder can be expected to give anything back.
    fn is_stuck(&self) -> bool {
        let will_give_back = |(id, holder): (&u64, &Entry)| {
            let Some(idle) = holder.last_active.map(|at| at.elapsed()) else { return false };
            let shares_consumer = |(waiter, _): &(u64, usize)| {
                let pair = holder.consumer.as_ref().zip(self.entries[waiter].consumer.as_ref());
                pair.is_some_and(|(a, b)| a.will_wake(b))
            };
            idle < PATIENCE
                && !self.is_in_line(*id)
                && (idle < holder.patience_if_shared || !self.line.iter().any(shares_consumer))
        };
        !self.entries.iter().filter(|(_, entry)| entry.held > 0).any(will_give_back)
    }

    /// Adds `bytes` to an account, if they fit below `ceiling`. Nobody passes those in line.
    fn take(&mut self, id: u64, bytes: usize, ceiling: usize) -> bool {
        let fits = bytes == 0 || self.line.is_empty() && self.held + bytes <= ceiling;
        if fits {
            self.held += bytes;
            self.entry(id).held += bytes;
        }
        fits
    }

    /// Uses up an account's credit if that covers `bytes`, and gives back what is left of it.
    fn collect(&mut self, id: u64, bytes: usize) -> bool {
        let entry = self.entry(id);
        let Some(spare) = entry.credit.checked_sub(bytes) else { return false };
        (entry.held, entry.credit) = (entry.held - spare, 0);
        self.held -= spare;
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
        budget.update(|ledger| {
            let missing = bytes.saturating_sub(ledger.entry(id).credit);
            if missing == 0 || ledger.is_in_line(id) {
                return;
            }
            if ledger.take(id, missing, budget.limit) {
                ledger.entry(id).credit += missing;
            } else {
                ledger.line.push_back((id, missing));
            }
        });
        let is_taken = budget.update(|ledger| ledger.collect(id, bytes));
        if !is_taken {
            watch(budget);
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
            let entry = ledger.entry(self.id);
            // A forked child's ledger does not have what its parent took.
            let bytes = bytes.min(entry.held - entry.credit);
            (entry.held, entry.last_active) =
                (entry.held - bytes, entry.last_active.map(|_| Instant::now()));
            ledger.held -= bytes;
        });
    }

    /// Says that the account is in use, by which thread or task, and whether that now waits for it.
    pub fn attend(&self, consumer: &Waker, is_awaited: bool) {
        let patience = match is_awaited {
            _ if consumer.will_wake(&thread_waker()) => Duration::ZERO,
            true => PATIENCE,
            false => PATIENCE_WITHIN_A_TASK,
        };
        self.budget.update(|ledger| {
            let entry = ledger.entry(self.id);
            entry.patience_if_shared = patience;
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
    use std::thread;

    use super::*;

    fn attended(budget: &Arc<MemoryBudget>) -> Account {
        let account = budget.open();
        account.attend(&thread_waker(), true);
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
        assert_eq!(budget.update(|ledger| ledger.held), 100);
    }

    #[test]
    fn a_consumer_never_waits_for_itself() {
        let budget = Arc::new(MemoryBudget::new(100));
        let (a, b) = (attended(&budget), attended(&budget));
        assert!(a.grow_in_turn(70));
        assert!(b.grow_in_turn(70));
        assert!(!b.try_grow(1));
    }

    #[test]
    fn a_task_waits_for_another_of_its_scans_that_it_is_waiting_for() {
        let (budget, task) = (Arc::new(MemoryBudget::new(100)), Waker::noop().clone());
        let (a, b) = (budget.open(), budget.open());
        [&a, &b].into_iter().for_each(|account| account.attend(&task, true));
        assert!(a.grow_in_turn(70) && !b.grow_in_turn(70));
        a.shrink(70);
        assert!(!b.try_grow(70), "what was granted in turn is not for work ahead");
        assert!(b.grow_in_turn(70));
    }

    #[test]
    fn a_holder_that_has_stopped_does_not_stop_the_others() {
        let budget = Arc::new(MemoryBudget::new(100));
        let (a, b) = (attended_elsewhere(&budget), attended(&budget));
        assert!(a.grow_in_turn(70));
        wait_for(&b, 70);
        assert_eq!(budget.update(|ledger| ledger.held), 140);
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
        assert_eq!(budget.update(|ledger| ledger.held), 0);
    }
}
