//! Making the reads that a [`Machine`] asks for. Every byte that Dally reads passes through here.

#[cfg(test)]
mod tests;
mod turn;

use std::future::poll_fn;
use std::io;
use std::ops::{ControlFlow, Range};
use std::pin::{Pin, pin};
use std::slice::Chunks;
use std::sync::Arc;
use std::task::Poll;

use dally_format::error::Result;
use dally_memory::Scratch;
use dally_runtime::{CancelToken, Executor, Runtime, Task, Urgency, block_on, is_in_job, watch};

pub(crate) use self::turn::Turn;
use crate::file::{BufferedInput, FileMetadata, FooterReader};
use crate::interrupt::cancelled;
use crate::io::{Answer, Counters, Machine, Read, Span};
use crate::source::{AnySource, Source};
use crate::trace;

/// On whose behalf reads are made.
#[derive(Clone)]
pub(crate) struct Scope {
    pub counters: Arc<Counters>,
    pub runtime: Runtime,
    pub cancel: Option<CancelToken>,
    pub span: trace::Span,
    pub turn: Turn,
}

impl Scope {
    /// In the default context.
    pub fn counting_in(counters: &Arc<Counters>) -> Self {
        Self {
            counters: counters.clone(),
            runtime: Runtime::default(),
            cancel: None,
            span: trace::Span::none(),
            turn: Turn::default(),
        }
    }

    /// The threads for work that reads from a source which is prompt, or is not.
    pub fn executor(&self, is_prompt: bool) -> &dyn Executor {
        if is_prompt { &*self.runtime.pool } else { &*self.runtime.io_threads }
    }

    /// What `work` gives, unless the scope is cancelled first.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (mut work, mut watcher) = (pin!(work), self.cancel.as_ref().map(watch));
        poll_fn(|context| match watcher.as_mut().map(|watcher| Pin::new(watcher).poll(context)) {
            Some(Poll::Ready(())) => Poll::Ready(Err(cancelled())),
            _ => work.as_mut().poll(context),
        })
        .await
    }
}

/// A source, and the scope in which it is read.
#[derive(Clone)]
pub(crate) struct Fetcher {
    pub source: AnySource,
    pub scope: Scope,
}

impl Fetcher {
    pub fn new(source: AnySource, scope: Scope) -> Self {
        Self { source, scope }
    }

    /// For the columns of lazy batches. Somebody waits for those, and they may outlive their scan.
    pub fn for_lazy_loads(&self) -> Self {
        // The async reads of a scan stand still while its consumer awaits a column.
        let turn = if self.source.is_async() { Turn::default() } else { self.scope.turn.first() };
        Self::new(self.source.clone(), Scope { turn, ..self.scope.clone() })
    }

    /// The blocking driver: takes `machine` to its next output, on this thread.
    pub fn drive<M: Machine>(&self, machine: &mut M, scratch: &mut Scratch) -> Result<M::Output> {
        loop {
            match machine.advance(scratch)? {
                Answer::Need(read) => self.serve(read, machine, scratch)?,
                Answer::Ready(output) => return Ok(output),
            }
        }
    }

    /// The async driver, for an async source: the reads are awaited here, and the machine runs on the pool.
    pub async fn drive_async<M>(&self, mut machine: M) -> Result<(M, M::Output)>
    where
        M: Machine<Output: Send> + Send + 'static,
    {
        let mut spans = None;
        loop {
            let step = move || {
                let scratch = &mut Scratch::default();
                spans.map_or(Ok(()), |spans| machine.receive(spans, scratch))?;
                machine.advance(scratch).map(|answer| (machine, answer))
            };
            let answer;
            (machine, answer) = Task::start(&*self.scope.runtime.pool, step).await?;
            match answer {
                Answer::Need(read) => spans = Some(self.fetch(&read, &Urgency::raised()).await?),
                Answer::Ready(output) => return Ok((machine, output)),
            }
        }
    }

    /// Makes a read on this thread, and gives `machine` its bytes.
    pub fn serve(
        &self,
        read: Read,
        machine: &mut impl Machine,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.scope.turn.let_earlier_stripes_go(&read);
        match &self.source {
            AnySource::Blocking(source) if read.is_passing && !self.reads_elsewhere() => {
                self.pass(&**source, &read, &mut |span| machine.receive(vec![span], scratch))
            }
            _ => machine.receive(self.read(read)?, scratch),
        }
    }

    /// Reads what is enqueued in `input`, on this thread.
    pub fn load(&self, input: &mut BufferedInput) -> Result<()> {
        input.take_read().map_or(Ok(()), |read| self.read(read).map(|spans| input.receive(spans)))
    }

    /// Makes a read, and blocks until it is done.
    pub fn read(&self, read: Read) -> Result<Vec<Span>> {
        if !self.reads_elsewhere() {
            return block_on(self.fetch(&read, &Urgency::raised()));
        }
        let own = self.clone();
        let work = move || block_on(own.fetch(&read, &Urgency::raised()));
        block_on(self.scope.unless_cancelled(Task::start(&*self.scope.runtime.io_threads, work)))
    }

    /// A caller that may be cancelled leaves a slow, blocking read to another thread.
    fn reads_elsewhere(&self) -> bool {
        let may_block = !self.source.is_prompt() && !self.source.is_async();
        may_block && self.scope.cancel.is_some() && !is_in_job()
    }

    /// Makes a read. With a blocking source, that blocks whoever polls it.
    pub async fn fetch(&self, read: &Read, urgency: &Urgency) -> Result<Vec<Span>> {
        let (mut assembler, mut spans) = (read.assembler(), Vec::new());
        let calls = async {
            for ranges in self.calls(read) {
                let call = async {
                    match &self.source {
                        AnySource::Blocking(source) => source.read(ranges),
                        AnySource::Async(source) => source.read(ranges).await,
                    }
                };
                let answers = self.within_limits((read, ranges), urgency, call).await?;
                for answer in answers {
                    spans.extend(assembler.accept(answer)?);
                }
                assembler.expect_done(ranges.len())?;
            }
            Ok(())
        };
        trace::read(&self.scope.span, read, self.scope.unless_cancelled(calls)).await?;
        assembler.finish(&self.scope.counters).map(|()| spans)
    }

    /// The requests of `read`, by call to the source. Only remote ones are in flight together.
    fn calls<'r>(&self, read: &'r Read) -> Chunks<'r, Range<u64>> {
        let Scope { runtime, turn, .. } = &self.scope;
        read.requests.chunks(match read.is_remote {
            true => runtime.requests.most_a_read().min(turn.most_requests(read)),
            false => usize::MAX,
        })
    }

    /// Makes the `call` for some ranges of a read, once the scan and its context have room for it.
    async fn within_limits<T>(
        &self,
        (read, ranges): (&Read, &[Range<u64>]),
        urgency: &Urgency,
        call: impl Future<Output = io::Result<T>>,
    ) -> Result<T> {
        let Scope { runtime, turn, .. } = &self.scope;
        let call = async {
            turn.check()?;
            Ok(call.await?)
        };
        if self.source.is_prompt() {
            call.await
        } else if read.is_remote {
            turn.run(read, ranges.len(), runtime.requests.run(ranges.len(), urgency, call)).await
        } else {
            runtime.requests.run(1, urgency, call).await
        }
    }

    /// Gives each span to `take` as it arrives.
    fn pass(
        &self,
        source: &dyn Source,
        read: &Read,
        take: &mut dyn FnMut(Span) -> Result<()>,
    ) -> Result<()> {
        let _span = trace::span!(self.scope.span, "sweep", bytes = read.bytes());
        let (mut assembler, urgency) = (read.assembler(), Urgency::raised());
        for ranges in self.calls(read) {
            let mut outcome = Ok(());
            let call = async {
                source.read_each(ranges, &mut |answer| {
                    let span = assembler.accept(answer);
                    outcome = span.and_then(|span| span.map_or(Ok(()), &mut *take));
                    if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                })
            };
            let call = self.within_limits((read, ranges), &urgency, call);
            block_on(self.scope.unless_cancelled(call))?;
            outcome.and_then(|()| assembler.expect_done(ranges.len()))?;
        }
        assembler.finish(&self.scope.counters)
    }
}

/// Reads the footer of a blocking source. `prepare` may tell the reader what is known of it.
pub(crate) fn read_footer(
    source: &Arc<dyn Source>,
    scope: &Scope,
    prepare: impl FnOnce(FooterReader) -> FooterReader,
) -> Result<FileMetadata> {
    let read = || {
        let mut reader =
            prepare(FooterReader::new(source.name(), source.profile(), source.size()?));
        let fetcher = Fetcher::new(AnySource::Blocking(source.clone()), scope.clone());
        fetcher.drive(&mut reader, &mut Scratch::default())
    };
    read().map_err(|error| error.context(source.name()))
}
