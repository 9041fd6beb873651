//! The pieces of work that a scan's threads take from its queue, and run outside its lock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use arrow_array::RecordBatch;
use dally_format::error::{Result, invalid};
use dally_memory::Scratch;
use dally_runtime::{Urgency, block_on};

use super::{Opening, Run};
use crate::fetch::Fetcher;
use crate::io::{Answer, Machine, Read, Span};
use crate::lazy::{Failure, LazyBatch, LazyStripe};
use crate::selection::Selection;
use crate::stripe::{Milestone, StripeReader, StripeRows};
use crate::trace::span;

/// A result, or the panic that took its place.
pub(super) type Caught<T> = thread::Result<Result<T>>;

/// Who may do a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    /// The pool: it runs filters, and reads from prompt sources.
    Compute,
    /// The pool: it makes one batch from loaded bytes.
    Decode,
    /// A thread that may wait for a blocking source.
    Block,
    /// The consumer's task, which polls an async source.
    Poll,
}

pub(super) enum Job {
    /// Opens the file at this position in the run.
    Open(usize),
    /// Reads the bounds of that file's stripes.
    Prune(usize, Box<Opening>),
    /// Takes a stripe one step on. It can give at most this many rows.
    Step(Box<Stripe>, usize),
    /// Makes the batch with this number. If it `is_alone`, the scan has no other work for its threads.
    Decode { rows: Arc<StripeRows>, batch: usize, is_alone: bool },
}

pub(super) enum Done {
    Opened(Caught<Opened>),
    Stepped(Caught<Stepped>),
    Decoded(usize, Caught<RecordBatch>),
}

/// Where opening has left a file.
pub(super) enum Opened {
    /// It waits for a read in this lane.
    NeedsBounds(Box<Opening>, Lane),
    #[expect(clippy::vec_box, reason = "each goes on in its box")]
    Stripes(Vec<Box<Stripe>>),
}

/// A stripe that is not ready for its batches.
pub(super) struct Stripe {
    pub reader: StripeReader,
    fetcher: Fetcher,
    next: Next,
}

enum Next {
    /// Advance the reader, after giving it these spans.
    Advance(Option<Vec<Span>>),
    Read(Read),
    /// Run the predicate with this index.
    Ask(usize, Box<StripeRows>),
}

/// Where a step has left a stripe.
pub(super) enum Stepped {
    /// It has another step, perhaps for another lane.
    Runnable(Box<Stripe>),
    /// It would go on to hold this many bytes.
    NeedsMemory(Box<Stripe>, usize),
    /// It has this many rows, which the limit may cut.
    NeedsCounting(Box<Stripe>, usize),
    Rows(Box<StripeRows>, Fetcher),
    NoRows,
}

fn caught<T>(work: impl FnOnce() -> Result<T>) -> Caught<T> {
    catch_unwind(AssertUnwindSafe(work))
}

impl Job {
    pub fn run(self, run: &Run, scratch: &mut Scratch) -> Done {
        match self {
            Self::Open(position) => Done::Opened(caught(|| open(run, position))),
            Self::Prune(position, opening) => {
                Done::Opened(caught(|| block_on(prune(run, position, *opening, Urgency::raised()))))
            }
            Self::Step(stripe, most_rows) => {
                Done::Stepped(caught(|| stripe.step(run, most_rows, scratch)))
            }
            Self::Decode { rows, batch, is_alone } => {
                let _span = span!(run.scope.span, "decode", stripe = rows.directory.number, batch);
                let decode = || match is_alone && run.threads() > 1 {
                    true => decode_together(run, &rows, batch, scratch),
                    false => rows.record_batch(rows.batch(batch), scratch),
                };
                Done::Decoded(
                    batch,
                    caught(decode).map(|one| one.map_err(|error| rows.directory.locate(error))),
                )
            }
        }
    }
}

/// Shares the columns of one batch among the scan's threads, if they are large enough.
fn decode_together(
    run: &Run,
    rows: &Arc<StripeRows>,
    batch: usize,
    scratch: &mut Scratch,
) -> Result<RecordBatch> {
    let shares = rows.column_shares(rows.batch(batch).len());
    if shares.len() < 2 {
        return rows.record_batch(rows.batch(batch), scratch);
    }
    let own = rows.clone();
    let decode =
        move |columns| own.batch_columns(columns, own.batch(batch), &mut Scratch::default());
    let decoded = run.scope.runtime.workers(run.threads()).map(shares, decode);
    rows.batch_from(decoded.collect::<Result<Vec<_>>>()?.concat(), rows.batch(batch).len())
}

fn open(run: &Run, position: usize) -> Result<Opened> {
    let (file, first_row) = run.files[position];
    let _span = span!(run.scope.span, "open", file = run.catalog.name(file));
    if let Some(stripes) = run.rule_out(file, first_row) {
        run.query.report_pruned(stripes.pruned);
        return Ok(Opened::Stripes(Vec::new()));
    }
    let Some(file) = run.open(file)? else { return Ok(Opened::Stripes(Vec::new())) };
    let opening = Opening::new(run, file, first_row)?;
    let lane = match &opening.file.source {
        source if opening.read().is_none() || source.is_prompt() => {
            return block_on(prune(run, position, opening, Urgency::raised()));
        }
        source if source.is_async() => Lane::Poll,
        _ => Lane::Block,
    };
    Ok(Opened::NeedsBounds(Box::new(opening), lane))
}

/// Starts the stripes that the bounds leave of the file at this position in the run.
pub(super) async fn prune(
    run: &Run,
    position: usize,
    opening: Opening,
    urgency: Urgency,
) -> Result<Opened> {
    let (file, stripes) = (opening.file.clone(), opening.finish(run, &urgency).await?);
    run.query.report_pruned(stripes.pruned);
    let (stripes, is_remote) = (stripes.left, file.view.file.profile.is_remote);
    let at_once = run.query.options.prefetch(is_remote).min(run.files.len() * stripes.len());
    let stripe = |(number, (directory, rows))| {
        let mut fetcher = file.fetcher(&run.scope);
        if is_remote {
            fetcher.scope.turn = run.scope.turn.of_stripe((position, number), &run.query.interrupt);
        }
        let mut reader = StripeReader::new(run.query.clone(), directory, rows);
        reader.loads_before_asking = fetcher.source.is_async();
        reader.read_among(at_once);
        Box::new(Stripe { reader, fetcher, next: Next::Advance(None) })
    };
    Ok(Opened::Stripes((1..).zip(stripes).map(stripe).collect()))
}

impl Stripe {
    /// Who may take its next step.
    pub fn lane(&self) -> Lane {
        match self.next {
            Next::Read(_) if self.fetcher.source.is_async() => Lane::Poll,
            Next::Ask(..) if self.reader.loads_before_asking => Lane::Compute,
            Next::Read(_) | Next::Ask(..) if !self.fetcher.source.is_prompt() => Lane::Block,
            _ => Lane::Compute,
        }
    }

    /// The step of a stripe in [`Lane::Poll`].
    pub async fn read(mut self: Box<Self>, run: &Run, urgency: Urgency) -> Result<Stepped> {
        let Next::Read(read) = &self.next else { return Ok(Stepped::Runnable(self)) };
        match self.fetcher.fetch(read, &urgency).await {
            Ok(spans) => self.next = Next::Advance(Some(spans)),
            Err(error) => return self.fail(run, error),
        }
        Ok(Stepped::Runnable(self))
    }

    fn fail(&self, run: &Run, error: dally_format::error::Error) -> Result<Stepped> {
        let directory = &self.reader.directory;
        run.skip(directory, directory.locate(error)).map(|()| Stepped::NoRows)
    }

    fn step(
        mut self: Box<Self>,
        run: &Run,
        most_rows: usize,
        scratch: &mut Scratch,
    ) -> Result<Stepped> {
        let _span = span!(run.scope.span, "stripe", stripe = self.reader.directory.number);
        let answer = match std::mem::replace(&mut self.next, Next::Advance(None)) {
            Next::Advance(spans) => self.advance(spans, scratch).map(Some),
            Next::Read(read) => self.fetcher.serve(read, &mut self.reader, scratch).map(|()| None),
            Next::Ask(predicate, rows) => {
                let asked = self.ask(run, (predicate, *rows), most_rows);
                // The caller's own errors are passed on as they are.
                if let Err(error) = asked {
                    return run.skip(&self.reader.directory, error).map(|()| Stepped::NoRows);
                }
                Ok(None)
            }
        };
        self.next = match answer {
            Err(error) => return self.fail(run, error),
            Ok(None) => Next::Advance(None),
            Ok(Some(Answer::Need(read))) => Next::Read(read),
            Ok(Some(Answer::Ready(milestone))) => match milestone {
                Milestone::Ask(predicate, rows) => Next::Ask(predicate, rows),
                Milestone::WillHold(bytes) => return Ok(Stepped::NeedsMemory(self, bytes)),
                Milestone::Filtered(rows) => return Ok(Stepped::NeedsCounting(self, rows)),
                Milestone::Rows(rows) => {
                    return Ok(Stepped::Rows(rows, self.fetcher.for_lazy_loads()));
                }
                Milestone::NoRows => return Ok(Stepped::NoRows),
            },
        };
        Ok(Stepped::Runnable(self))
    }

    /// A prompt source is read here and now, which spares a trip through the queue.
    fn advance(
        &mut self,
        spans: Option<Vec<Span>>,
        scratch: &mut Scratch,
    ) -> Result<Answer<Milestone>> {
        spans.map_or(Ok(()), |spans| self.reader.receive(spans, scratch))?;
        match self.fetcher.source.is_prompt() {
            true => self.fetcher.drive(&mut self.reader, scratch).map(Answer::Ready),
            false => self.reader.advance(scratch),
        }
    }

    /// Runs the caller's predicate on each batch. The last predicate stops once `most_rows` have passed.
    fn ask(
        &mut self,
        run: &Run,
        (predicate, rows): (usize, StripeRows),
        most_rows: usize,
    ) -> Result<()> {
        let most_rows = if predicate + 1 == run.predicates.len() { most_rows } else { usize::MAX };
        let (fetcher, failure) = (self.fetcher.for_lazy_loads(), Failure::default());
        let stripe =
            Arc::new(LazyStripe::new(rows, run.query.schema.clone(), fetcher, failure.clone()));
        let mut batches = Vec::from_iter(0..stripe.rows.batches());
        if run.query.options.is_reversed {
            batches.reverse();
        }
        let (mut verdicts, mut count) = (Vec::new(), 0);
        for number in batches {
            run.query.interrupt.check()?;
            let batch = LazyBatch::new(stripe.clone(), number);
            let given = run.predicates[predicate](&batch)?;
            failure.get().cloned().map_or(Ok(()), Err)?;
            if given.len() != batch.num_rows() {
                let (given, rows) = (given.len(), batch.num_rows());
                return Err(invalid(format!("the predicate gave {given} values for {rows} rows")));
            }
            let passes = match given.into_parts() {
                (values, Some(valid)) => &values & valid.inner(),
                (values, None) => values,
            };
            count += passes.count_set_bits();
            verdicts.push((number, passes));
            if count >= most_rows {
                break;
            }
        }
        verdicts.sort_unstable_by_key(|(number, _)| *number);
        let mut passed = Selection::default();
        for (number, passes) in verdicts {
            passed.extend_where(stripe.rows.rows.pick().slice(stripe.rows.batch(number)), &passes);
        }
        self.reader.answer(passed, &stripe.loaded_bytes());
        Ok(())
    }
}
