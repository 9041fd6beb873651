//! What the two sets of threads have in common.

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

/// How many threads the machine can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}
