//! The threads that wait for blocking sources.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use dally_memory::PerProcess;

use crate::executor::{Executor, Job, run};
use crate::lock;

/// An idle thread stays this long, since a stripe's reads come one soon after another.
const LINGER: Duration = Duration::from_millis(20);

/// Threads that are made as jobs come, up to a bound, and leave when there are none.
pub(crate) struct IoThreads {
    most: usize,
    shared: PerProcess<Arc<Shared>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_job: Condvar,
}

#[derive(Default)]
struct State {
    line: VecDeque<Job>,
    threads: usize,
    /// Those of the threads that are running a job.
    busy: usize,
}

impl IoThreads {
    pub fn new(most: usize) -> Self {
        Self { most, shared: PerProcess::new() }
    }

    fn shared(&self) -> &Arc<Shared> {
        self.shared.get(Arc::default)
    }
}

impl Executor for IoThreads {
    fn threads(&self) -> usize {
        self.most
    }

    fn spawn(&self, job: Job) -> Result<(), Job> {
        let shared = self.shared();
        let mut state = lock(&shared.state);
        if state.busy + state.line.len() >= state.threads && state.threads < self.most {
            let (own, builder) = (shared.clone(), thread::Builder::new().name("dally-io".into()));
            match builder.spawn(move || own.serve()) {
                Ok(_) => state.threads += 1,
                Err(_) if state.threads == 0 => return Err(job),
                Err(_) => {}
            }
        }
        state.line.push_back(job);
        shared.has_job.notify_one();
        Ok(())
    }

    fn is_saturated(&self) -> bool {
        let state = lock(&self.shared().state);
        state.busy + state.line.len() > state.threads
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = lock(&self.state);
        loop {
            let waited = self.has_job.wait_timeout_while(state, LINGER, |now| now.line.is_empty());
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            let Some(job) = state.line.pop_front() else { break };
            state.busy += 1;
            drop(state);
            run(job);
            state = lock(&self.state);
            state.busy -= 1;
        }
        state.threads -= 1;
    }
}
