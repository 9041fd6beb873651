//! The threads, memory and requests that scans and writers share.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.
//!
//! A [`Context`] holds two sets of threads, so that waiting never starves computing: a pool that
//! decodes and encodes, and a bounded number of threads that wait for blocking sources. Whoever
//! waits for a job also takes jobs that have not started, so every call finishes even if all those
//! threads are busy, or none could be made.

#![forbid(unsafe_code)]

mod cancel;
mod context;
mod executor;
mod io_threads;
mod memory_budget;
mod ordered_map;
mod pool;
mod request_limit;
mod sync;
mod task;
mod watchdog;

pub use cancel::{CancelToken, Cancelled, watch};
pub use context::{Context, Runtime};
pub use executor::{Executor, cores, is_in_job};
pub use memory_budget::{Account, MemoryBudget};
pub use ordered_map::{OrderedMap, Workers};
pub use request_limit::{Rank, RequestLimit, Urgency};
pub use sync::{block_on, lock, thread_waker};
pub use task::Task;
