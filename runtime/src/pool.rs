//! The threads that decode and encode.

use std::collections::VecDeque;
use std::process;
use std::sync::{Arc, Mutex};

use dally_memory::PerProcess;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::executor::{Executor, Job, run};
use crate::lock;

pub(crate) struct Pool {
    threads: usize,
    /// The caller's own pool, and the process that has its threads.
    given: Option<(Arc<ThreadPool>, u32)>,
    /// Made at the first job. `None` if the threads could not be.
    running: PerProcess<Option<Running>>,
}

struct Running {
    pool: Arc<ThreadPool>,
    /// Rayon runs a thread's own newest job first, so a scan that yields would just go on.
    line: Arc<Mutex<VecDeque<Job>>>,
}

impl Pool {
    pub fn of_threads(threads: usize) -> Self {
        Self { threads, given: None, running: PerProcess::new() }
    }

    pub fn of_rayon(pool: Arc<ThreadPool>) -> Self {
        let (threads, given) = (pool.current_num_threads(), Some((pool, process::id())));
        Self { threads, given, running: PerProcess::new() }
    }

    fn start(&self) -> Option<Running> {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("dally-{index}"));
        let own = || builder.num_threads(self.threads).build().ok().map(Arc::new);
        let given = self.given.clone().filter(|(_, owner)| *owner == process::id());
        Some(Running { pool: given.map(|(pool, _)| pool).or_else(own)?, line: Arc::default() })
    }
}

impl Executor for Pool {
    fn threads(&self) -> usize {
        self.threads
    }

    fn spawn(&self, job: Job) -> Result<(), Job> {
        let Some(Running { pool, line }) = self.running.get(|| self.start()) else {
            return Err(job);
        };
        lock(line).push_back(job);
        let line = line.clone();
        pool.spawn(move || {
            let oldest = lock(&line).pop_front();
            oldest.into_iter().for_each(run);
        });
        Ok(())
    }
}
