//! What an embedding program lets Dally use.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, LazyLock};

use rayon::ThreadPool;

use crate::io_threads::IoThreads;
use crate::pool::Pool;
use crate::{Executor, MemoryBudget, RequestLimit, Workers, cores};

/// Enough for four remote scans that each have all their requests in flight.
const REQUESTS: usize = 512;
/// A thread for each read of a blocking source costs a stack, so there are fewer of those. One
/// remote scan takes up to half.
const IO_THREADS: usize = 128;

/// The threads, memory and requests that scans and writers share.
///
/// Give clones of one context to several scans and writers, and its bounds hold for all of them
/// together. Each method replaces one part, and leaves the others shared with the context that it was
/// called on. The default is the process's own: a thread for each core, 512 requests, and no bound on
/// memory but each scan's and writer's.
#[derive(Clone, Default)]
#[must_use]
pub struct Context(Runtime);

/// The parts of a [`Context`], which are not public.
#[derive(Clone)]
pub struct Runtime {
    /// Decodes and encodes.
    pub pool: Arc<dyn Executor>,
    /// Waits for blocking sources.
    pub io_threads: Arc<dyn Executor>,
    /// Bounds the requests in flight.
    pub requests: Arc<RequestLimit>,
    /// Bounds the bytes held.
    pub memory: Option<Arc<MemoryBudget>>,
}

// A panic in a job is caught before it can leave any part half changed.
impl UnwindSafe for Runtime {}
impl RefUnwindSafe for Runtime {}

impl Default for Runtime {
    fn default() -> Self {
        static PROCESS: LazyLock<Runtime> = LazyLock::new(|| Runtime {
            pool: Arc::new(Pool::of_threads(cores())),
            io_threads: Arc::new(IoThreads::new(IO_THREADS)),
            requests: Arc::new(RequestLimit::new(REQUESTS)),
            memory: None,
        });
        PROCESS.clone()
    }
}

impl Context {
    /// Decodes and encodes on a new pool of this many threads, or with 0 of one for each core.
    ///
    /// A thread that waits in a blocking call works too, in the stead of one of the pool's.
    pub fn threads(self, threads: usize) -> Self {
        let threads = if threads == 0 { cores() } else { threads };
        Self(Runtime { pool: Arc::new(Pool::of_threads(threads)), ..self.0 })
    }

    /// Decodes and encodes on your own pool. Blocking calls may be made from its threads.
    pub fn rayon_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self(Runtime { pool: Arc::new(Pool::of_rayon(pool)), ..self.0 })
    }

    /// The bytes that all its scans and writers may hold together.
    ///
    /// A scan waits for its turn to load a stripe, and a writer ends its stripe early. So that no
    /// wait is endless, a scan exceeds the budget when no other can be expected to give memory back:
    /// for example if its stripe is larger than the whole budget, if one thread reads several scans
    /// in turn, or if those that hold the memory have made no progress for a second. Batches that you
    /// keep, columns that lazy batches load, and scans run by a predicate do not count.
    pub fn memory(self, bytes: usize) -> Self {
        // The pool of buffers holds up to a quarter more than is in use.
        let in_use = bytes - bytes / 5;
        Self(Runtime { memory: Some(Arc::new(MemoryBudget::new(in_use))), ..self.0 })
    }

    /// The most requests that its scans have in flight at once, at least one. Local files and bytes
    /// in memory do not count, nor do the reads of a stream that has been set aside.
    ///
    /// Blocking sources wait on as many threads as this, up to 128.
    pub fn requests(self, requests: usize) -> Self {
        let requests = requests.max(1);
        Self(Runtime {
            io_threads: Arc::new(IoThreads::new(requests.min(IO_THREADS))),
            requests: Arc::new(RequestLimit::new(requests)),
            ..self.0
        })
    }
}

impl Runtime {
    /// The parts of `context`.
    pub fn of(context: &Context) -> &Self {
        &context.0
    }

    /// The same threads and requests, for work whose memory is counted by its caller.
    pub fn without_budget(context: Context) -> Context {
        Context(Self { memory: None, ..context.0 })
    }

    /// The caller and threads of the pool, `threads` in all, or with 0 as many as the pool has.
    pub fn workers(&self, threads: usize) -> Workers {
        Workers::new(&self.pool, threads)
    }

    /// The caller and threads that wait for storage, `threads` in all.
    pub fn io_workers(&self, threads: usize) -> Workers {
        Workers::new(&self.io_threads, threads)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut context = f.debug_struct("Context");
        context.field("threads", &self.0.pool.threads());
        context.field("has_budget", &self.0.memory.is_some());
        context.finish_non_exhaustive()
    }
}
