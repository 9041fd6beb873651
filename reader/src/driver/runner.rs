//! The threads of a running scan.
//!
//! A blocking consumer works while it waits, and never waits for a job that has not started, so a scan
//! finishes however busy the pool is. An async consumer only polls its source's reads. Workers are
//! called one at a time while there are jobs, and leave when there are none, so an idle scan holds no
//! thread.

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use dally_format::error::{Error, Result, invalid};
use dally_memory::Scratch;
use dally_runtime::{Cancelled, Urgency, is_in_job, lock, thread_waker, watch};

use super::Run;
use super::job::{Done, Job, Lane, prune};
use super::queue::{Front, Output, Queue};
use super::window::Key;
use crate::interrupt::cancelled;
use crate::source::BoxFuture;

/// After this long a worker goes to the back of its executor's line, so that scans take turns.
const TIME_SLICE: Duration = Duration::from_millis(10);

pub(crate) struct Runner {
    shared: Arc<Shared>,
    /// The mutex is never contended. It only makes the futures `Sync`.
    reads: Mutex<Vec<AsyncRead>>,
    cancelled: Option<Cancelled>,
    failure: Option<Error>,
    scratch: Scratch,
}

/// A read of an async source that is under way.
struct AsyncRead {
    key: Key,
    urgency: Urgency,
    future: BoxFuture<'static, Done>,
}

struct Shared {
    run: Run,
    threads: usize,
    state: Mutex<State>,
}

struct State {
    queue: Queue,
    /// By [`Worker`].
    headcounts: [Headcount; 2],
    /// The lanes from which the consumer takes jobs while it waits.
    consumer_lanes: &'static [Lane],
    /// Set while the consumer waits.
    consumer: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Worker {
    Pool,
    Io,
}

impl Worker {
    /// Stripes come first, as they take longest and the consumer prefers to decode.
    fn lanes(self) -> &'static [Lane] {
        match self {
            Self::Pool => &[Lane::Compute, Lane::Decode],
            Self::Io => &[Lane::Block],
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Headcount {
    working: usize,
    /// One is on its way, and will call the next if there is more to do.
    is_called: bool,
}

const ALL_LANES: &[Lane] = &[Lane::Decode, Lane::Compute, Lane::Block];

impl Runner {
    pub fn new(run: Run) -> Self {
        let (headcounts, consumer_lanes, consumer) = Default::default();
        let state = State { queue: Queue::new(&run), headcounts, consumer_lanes, consumer };
        let cancelled = run.scope.cancel.as_ref().map(watch);
        let shared = Arc::new(Shared { threads: run.threads(), run, state: Mutex::new(state) });
        Self {
            shared,
            reads: Mutex::default(),
            cancelled,
            failure: None,
            scratch: Scratch::default(),
        }
    }

    pub fn run(&self) -> &Run {
        &self.shared.run
    }

    /// The async driver: the next output, without blocking. After a failure, always that failure.
    pub fn poll_next(&mut self, waker: &Waker) -> Poll<Option<Result<Output>>> {
        self.poll(waker, &[], None)
    }

    /// The error to end with, if the caller has cancelled the scan. If not, `waker` hears when it does.
    pub fn poll_cancelled(&mut self, waker: &Waker) -> Option<Error> {
        Pin::new(self.cancelled.as_mut()?)
            .poll(&mut Context::from_waker(waker))
            .is_ready()
            .then(cancelled)
    }

    /// The blocking driver: as [`Self::poll_next`], but `Pending` only once `deadline` has passed.
    pub fn next_before(&mut self, deadline: Option<Instant>) -> Poll<Option<Result<Output>>> {
        let (waker, lanes) = (thread_waker(), self.lanes_while_waiting(deadline.is_some()));
        loop {
            let next = self.poll(&waker, lanes, deadline);
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                _ if next.is_ready() => return next,
                Some(Duration::ZERO) => return Poll::Pending,
                Some(left) => thread::park_timeout(left),
                None => thread::park(),
            }
        }
    }

    /// A consumer that must look up in time keeps away from jobs that it could not leave, unless it
    /// holds one of the threads that would do them.
    fn lanes_while_waiting(&self, has_deadline: bool) -> &'static [Lane] {
        let Run { query, scope, catalog, .. } = self.run();
        if is_in_job() {
            ALL_LANES
        } else if has_deadline && !query.filter.operands.is_empty() {
            &ALL_LANES[..1]
        } else if has_deadline || scope.cancel.is_some() || catalog.is_remote() {
            &ALL_LANES[..2]
        } else {
            ALL_LANES
        }
    }

    fn poll(
        &mut self,
        waker: &Waker,
        lanes: &'static [Lane],
        deadline: Option<Instant>,
    ) -> Poll<Option<Result<Output>>> {
        if let Some(failure) = &self.failure {
            return Poll::Ready(Some(Err(failure.clone())));
        }
        let caught = match self.front(waker, lanes, deadline) {
            Front::Pending => return Poll::Pending,
            Front::Output(caught) => caught,
            Front::End => {
                self.close();
                let Some(failure) = self.run().failure.get() else { return Poll::Ready(None) };
                Ok(Err(failure.clone()))
            }
        };
        let output = caught.unwrap_or_else(|panic| {
            self.fail(invalid("the scan was stopped by a panic"));
            resume_unwind(panic)
        });
        let earlier = self.run().failure.get().filter(|_| matches!(output, Ok(Output::Lazy(_))));
        let output = earlier.cloned().map_or(output, Err);
        Poll::Ready(Some(output.inspect_err(|error| self.fail(error.clone()))))
    }

    fn fail(&mut self, error: Error) {
        self.failure = Some(error);
        self.close();
    }

    /// Stops the jobs that are running, and starts no more.
    fn close(&mut self) {
        self.run().query.interrupt.raise();
        lock(&self.shared.state).queue.close();
        lock(&self.reads).clear();
        self.cancelled = None;
    }

    /// Takes the front of the queue. While that is pending, does the jobs of `lanes`.
    fn front(&mut self, waker: &Waker, lanes: &'static [Lane], deadline: Option<Instant>) -> Front {
        loop {
            if let Some(cancelled) = self.poll_cancelled(waker) {
                return Front::Output(Ok(Err(cancelled)));
            }
            let (shared, mut state) = (&self.shared, lock(&self.shared.state));
            let front = state.queue.pop();
            let is_pending = matches!(front, Front::Pending);
            (state.consumer, state.consumer_lanes) = (is_pending.then(|| waker.clone()), lanes);
            state.queue.is_awaited = is_pending;
            state.queue.attend(waker);
            state.queue.admit();
            let job = if is_pending { shared.consumers_job(&mut state) } else { None };
            shared.call_help(&mut state);
            let reads = self.reads.get_mut().unwrap_or_else(PoisonError::into_inner);
            shared.hand_over_reads(&mut state, reads);
            drop(state);

            let (context, mut finished) = (&mut Context::from_waker(waker), Vec::new());
            reads.retain_mut(|read| match read.future.as_mut().poll(context) {
                Poll::Ready(done) => {
                    finished.push((read.key, done));
                    false
                }
                Poll::Pending => true,
            });
            finished.extend(job.map(|(key, job)| (key, job.run(&shared.run, &mut self.scratch))));
            if finished.is_empty() {
                return front;
            }
            let mut state = lock(&shared.state);
            finished.into_iter().for_each(|(key, done)| state.queue.finish(&shared.run, key, done));
            if !is_pending || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                shared.call_help(&mut state);
                return front;
            }
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.close();
    }
}

fn take(state: &mut State, lanes: &[Lane]) -> Option<(Key, Job)> {
    lanes.iter().find_map(|lane| state.queue.take(*lane))
}

impl Shared {
    /// A job from the consumer's own lanes, or else one that no worker would come to in time.
    fn consumers_job(self: &Arc<Self>, state: &mut State) -> Option<(Key, Job)> {
        take(state, state.consumer_lanes).or_else(|| {
            let may_block =
                state.consumer_lanes.contains(&Lane::Compute) && self.run.scope.cancel.is_none();
            let has_help = self.call_help(state);
            let is_alone =
                !has_help || may_block && self.run.scope.runtime.io_threads.is_saturated();
            is_alone.then(|| take(state, ALL_LANES))?
        })
    }

    /// Gives the consumer the async reads that may start, and drops those that are not wanted.
    fn hand_over_reads(self: &Arc<Self>, state: &mut State, reads: &mut Vec<AsyncRead>) {
        while let Some((key, job)) = state.queue.take(Lane::Poll) {
            let (shared, urgency) = (self.clone(), Urgency::default());
            let own = urgency.clone();
            let future = async move {
                match job {
                    Job::Step(stripe, _) => Done::Stepped(Ok(stripe.read(&shared.run, own).await)),
                    Job::Prune(position, opening) => {
                        Done::Opened(Ok(prune(&shared.run, position, *opening, own).await))
                    }
                    Job::Open(_) | Job::Decode { .. } => unreachable!("these make no async read"),
                }
            };
            reads.push(AsyncRead { key, urgency, future: Box::pin(future) });
        }
        reads.retain(|read| state.queue.wants(read.key));
        let awaited = state.queue.first().filter(|_| state.queue.is_awaited);
        reads.iter().filter(|read| Some(read.key) == awaited).for_each(|read| read.urgency.raise());
    }

    /// Calls one more worker of each kind that has room and a job. False if one could not start.
    fn call_help(self: &Arc<Self>, state: &mut State) -> bool {
        let mut has_help = true;
        for worker in [Worker::Pool, Worker::Io] {
            let most = match worker {
                Worker::Io if self.run.catalog.is_remote() => usize::MAX,
                _ => self.threads - usize::from(state.consumer_lanes.contains(&worker.lanes()[0])),
            };
            let Headcount { working, is_called } = state.headcounts[worker as usize];
            if is_called
                || working >= most
                || worker.lanes().iter().all(|lane| state.queue.find(*lane).is_none())
            {
                continue;
            }
            let (shared, executor) =
                (self.clone(), self.run.scope.executor(worker == Worker::Pool));
            let is_called = executor.spawn(Box::new(move || shared.serve(worker))).is_ok();
            state.headcounts[worker as usize].is_called = is_called;
            has_help &= is_called;
        }
        has_help
    }

    fn serve(self: Arc<Self>, worker: Worker) {
        let (start, mut scratch, mut to_wake) = (Instant::now(), Scratch::default(), None);
        let mut state = lock(&self.state);
        let count = &mut state.headcounts[worker as usize];
        (count.working, count.is_called) = (count.working + 1, false);
        while let Some((key, job)) = take(&mut state, worker.lanes()) {
            self.call_help(&mut state);
            drop(state);
            to_wake.take().into_iter().for_each(Waker::wake);
            let done = job.run(&self.run, &mut scratch);
            state = lock(&self.state);
            state.queue.finish(&self.run, key, done);
            to_wake = state.consumer.clone();
            if start.elapsed() >= TIME_SLICE {
                break;
            }
        }
        state.headcounts[worker as usize].working -= 1;
        self.call_help(&mut state);
        drop(state);
        to_wake.into_iter().for_each(Waker::wake);
    }
}
