//! The threads of a running scan.
//!
//! The caller works while it waits, and never waits for a job that has not started, so a scan
//! finishes however busy the pool is. Workers leave when there is no job, so an idle scan holds no
//! thread. Reads from a remote source wait on threads of their own.

use std::panic::resume_unwind;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::Instant;

use dally_format::error::{Error, ErrorKind, Result};
use dally_format::memory::Scratch;
use dally_threads::{lock, wait};

use super::Plan;
use super::job::{Job, Kind};
use super::queue::{Front, Output, Queue};
use crate::background::waiter;

pub(super) struct Runner {
    shared: Arc<Shared>,
    failure: Option<Error>,
    scratch: Scratch,
    /// When a caller that waits and works is to be given `Pending`.
    pub deadline: Option<Instant>,
}

struct Shared {
    plan: Plan,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    queue: Queue,
    /// By [`Crew`].
    crews: [Headcount; 2],
    /// Set if the caller polls, and so does no work itself.
    waker: Option<Waker>,
    is_waiting: bool,
}

#[derive(Clone, Copy)]
enum Crew {
    Pool,
    Remote,
}

#[derive(Clone, Copy, Default)]
struct Headcount {
    working: usize,
    /// One is on its way, and will call the next if there is more to do.
    is_called: bool,
}

impl Runner {
    pub fn new(plan: Plan) -> Self {
        let (crews, waker, is_waiting) = Default::default();
        let state = Mutex::new(State { queue: Queue::new(&plan), crews, waker, is_waiting });
        let shared = Arc::new(Shared { plan, state, changed: Condvar::new() });
        Self { shared, failure: None, scratch: Scratch::default(), deadline: None }
    }

    pub fn plan(&self) -> &Plan {
        &self.shared.plan
    }

    /// The next output. After a failure, always that failure.
    ///
    /// With a `waker` it returns `Pending` and does not wait or work.
    pub fn next(&mut self, waker: Option<&Waker>) -> Poll<Option<Result<Output>>> {
        if let Some(failure) = &self.failure {
            return Poll::Ready(Some(Err(failure.clone())));
        }
        let caught = match self.front(waker) {
            Front::Pending => return Poll::Pending,
            Front::Output(caught) => caught,
            Front::End => match self.plan().failure.get() {
                Some(failure) => Ok(Err(failure.clone())),
                None => return Poll::Ready(None),
            },
        };
        let output = caught.unwrap_or_else(|panic| {
            self.fail(Error::new(ErrorKind::InvalidInput, "the scan was stopped by a panic"));
            resume_unwind(panic)
        });
        let earlier = self.plan().failure.get().filter(|_| matches!(output, Ok(Output::Lazy(_))));
        let output = earlier.cloned().map_or(output, Err);
        Poll::Ready(Some(output.inspect_err(|error| self.fail(error.clone()))))
    }

    fn fail(&mut self, error: Error) {
        self.failure = Some(error);
        lock(&self.shared.state).queue.cancel();
    }

    fn front(&mut self, waker: Option<&Waker>) -> Front {
        let shared = &self.shared;
        let mut state = lock(&shared.state);
        state.waker = waker.cloned();
        loop {
            let front = state.queue.pop();
            let is_pending = matches!(front, Front::Pending);
            let kinds: &[Kind] = match waker {
                None if is_pending && shared.plan.catalog.is_remote() => &[Kind::Decode],
                None if is_pending => &[Kind::Decode, Kind::Open],
                _ => &[],
            };
            let mut job = take(&mut state, kinds);
            let has_help = shared.call_help(&mut state);
            if is_pending && !has_help && job.is_none() {
                job = take(&mut state, &[Kind::Decode, Kind::Open]);
            }
            if let Some(job) = job {
                state = shared.work(state, job, &mut self.scratch);
            } else if is_pending && waker.is_none() {
                state.is_waiting = true;
                state = shared.wait_until(state, self.deadline);
                state.is_waiting = false;
            } else {
                return front;
            }
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Front::Pending;
            }
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        lock(&self.shared.state).queue.cancel();
    }
}

fn take(state: &mut State, kinds: &[Kind]) -> Option<Job> {
    kinds.iter().find_map(|kind| state.queue.take(*kind))
}

impl Shared {
    /// Opening comes first, as it takes longest and the caller prefers to decode.
    fn duties(&self, crew: Crew) -> &'static [Kind] {
        match (crew, self.plan.catalog.is_remote()) {
            (Crew::Pool, false) => &[Kind::Open, Kind::Decode],
            (Crew::Pool, true) => &[Kind::Decode],
            (Crew::Remote, false) => &[],
            (Crew::Remote, true) => &[Kind::Open],
        }
    }

    /// Calls one more thread to each crew that has room and a job. False if one could not start.
    fn call_help(self: &Arc<Self>, state: &mut State) -> bool {
        let mut has_help = true;
        for crew in [Crew::Pool, Crew::Remote] {
            let most = match crew {
                Crew::Pool => self.plan.options.threads - usize::from(state.waker.is_none()),
                Crew::Remote => usize::MAX,
            };
            let Headcount { working, is_called } = state.crews[crew as usize];
            if is_called
                || working >= most
                || self.duties(crew).iter().all(|kind| state.queue.find(*kind).is_none())
            {
                continue;
            }
            let shared = self.clone();
            let serve = move || shared.serve(crew);
            let is_called = match crew {
                Crew::Pool => dally_threads::spawn(serve),
                Crew::Remote => waiter().spawn(serve).is_ok(),
            };
            state.crews[crew as usize].is_called = is_called;
            has_help &= is_called;
        }
        has_help
    }

    fn serve(self: Arc<Self>, crew: Crew) {
        let (mut state, mut scratch) = (lock(&self.state), Scratch::default());
        let count = &mut state.crews[crew as usize];
        (count.working, count.is_called) = (count.working + 1, false);
        while let Some(job) = take(&mut state, self.duties(crew)) {
            self.call_help(&mut state);
            state = self.work(state, job, &mut scratch);
            if state.is_waiting {
                self.changed.notify_one();
            }
            state.waker.iter().for_each(Waker::wake_by_ref);
        }
        state.crews[crew as usize].working -= 1;
        self.call_help(&mut state);
    }

    fn wait_until<'a>(
        &self,
        state: MutexGuard<'a, State>,
        deadline: Option<Instant>,
    ) -> MutexGuard<'a, State> {
        let Some(deadline) = deadline else { return wait(&self.changed, state) };
        let left = deadline.saturating_duration_since(Instant::now());
        self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0
    }

    fn work<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
        job: Job,
        scratch: &mut Scratch,
    ) -> MutexGuard<'a, State> {
        drop(state);
        let done = job.run(&self.plan, scratch);
        let mut state = lock(&self.state);
        state.queue.finish(done);
        state
    }
}
