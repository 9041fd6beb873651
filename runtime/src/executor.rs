//! What the two sets of threads have in common.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::LazyLock;

pub(crate) type Job = Box<dyn FnOnce() + Send>;

/// Threads that run jobs in the order in which they came.
pub trait Executor: Send + Sync {
    /// The most jobs that run at once.
    fn threads(&self) -> usize;

    /// Starts `job`, or puts it in line. Gives it back if there is no thread and none can be made.
    fn spawn(&self, job: Job) -> Result<(), Job>;

    /// Whether a new job would have to wait for one that may block for long.
    fn is_saturated(&self) -> bool {
        false
    }
}

thread_local!(static IS_IN_JOB: Cell<bool> = const { Cell::new(false) });

/// Whether this thread runs an executor's job, as it does in a scan's predicate. It must then never
/// wait for another job to start, since all the other threads may be doing the same.
pub fn is_in_job() -> bool {
    IS_IN_JOB.get()
}

pub(crate) fn run(job: Job) {
    let before = IS_IN_JOB.replace(true);
    job();
    IS_IN_JOB.set(before);
}

/// How many threads the machine can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}
