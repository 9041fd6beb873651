//! The stages that take a stripe from its entry in the footer to its first batch.
//!
//! Each stage says beforehand how many bytes it will hold, so that a scan can keep to its budget
//! without ever blocking a thread.

use std::collections::HashMap;
use std::sync::Arc;

use dally_format::error::{Result, invalid};
use dally_format::memory::Scratch;

use super::sieve::{Kept, Sieve, known_outcome};
use super::{Selection, Stripe};
use crate::Damage;
use crate::catalog::FileView;
use crate::column::{Part, Request, Reuse, StripeDirectory, expected_bytes};
use crate::filter::Outcome;
use crate::scan::{BatchColumns, IoMode, LazyBatch, Plan, Remaining, StripeEvent};

/// A stripe that is not ready for its batches yet.
pub(crate) struct Opening {
    view: FileView,
    number: usize,
    rows: Selection,
    stage: Stage,
    /// `None` before the first stage, or if no column is read at all.
    directory: Option<StripeDirectory>,
    operands: Vec<Arc<Part>>,
    /// The columns of each of the caller's predicates.
    asked: Vec<Vec<Arc<Part>>>,
    columns: Option<Vec<Arc<Part>>>,
    kept: HashMap<usize, Kept>,
    bytes: usize,
}

/// What comes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Directory,
    Filter,
    Projection,
    Columns,
}

pub(crate) enum Progress {
    More(Box<Opening>),
    Ready(Arc<Stripe>),
    NoRows,
}

impl Opening {
    pub fn new(view: FileView, number: usize, rows: Selection) -> Box<Self> {
        let (directory, operands, asked, columns, kept) = Default::default();
        let stage = Stage::Directory;
        Box::new(Self {
            view,
            number,
            rows,
            stage,
            directory,
            operands,
            asked,
            columns,
            kept,
            bytes: 0,
        })
    }

    /// About how many bytes the stripe will hold after its next stage.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The rows that the filters left, at the one point where a limit may still cut them.
    pub fn survivors(&mut self) -> Option<&mut Selection> {
        (self.stage == Stage::Projection).then_some(&mut self.rows)
    }

    /// Runs the next stage.
    pub fn advance(self: Box<Self>, plan: &Plan) -> Result<Progress> {
        let (file, number) = (self.view.file.clone(), self.number);
        self.run_stage(plan).or_else(|error| {
            let Some(report) = &plan.on_damage else { return Err(error) };
            report(Damage::new(&file, Some(number), error)?);
            Ok(Progress::NoRows)
        })
    }

    fn run_stage(mut self: Box<Self>, plan: &Plan) -> Result<Progress> {
        let (file, number) = (self.view.file.clone(), self.number);
        let locate = |error| file.locate(number, error);
        self.stage = match self.stage {
            Stage::Directory => {
                self.read_directory(plan).map(|()| Stage::Filter).map_err(locate)?
            }
            Stage::Filter => self.filter(plan).map(|()| Stage::Projection)?,
            Stage::Projection => self.project(plan).map(|()| Stage::Columns).map_err(locate)?,
            Stage::Columns => return self.finish(plan).map(Progress::Ready),
        };
        self.report(plan).map_err(locate)?;
        Ok(if self.rows.is_empty() { Progress::NoRows } else { Progress::More(self) })
    }

    /// Tells the observer, if there is one, once it is known which rows are left.
    fn report(&mut self, plan: &Plan) -> Result<()> {
        let Some(observer) = &plan.observer else { return Ok(()) };
        match self.stage {
            Stage::Filter if self.rows.is_empty() => observer(StripeEvent::Pruned),
            Stage::Projection => {
                let is_filtered = !self.operands.is_empty() || !plan.remaining.is_empty();
                let mut deferred_bytes = 0;
                if is_filtered && plan.options.io == IoMode::Deferred {
                    let columns = self.resolve(plan, &plan.output.requests)?;
                    let waiting = columns.iter().filter(|part| !plan.tests_whole(part.column));
                    deferred_bytes = waiting.map(|part| part.stored_bytes()).sum();
                    self.columns = Some(columns);
                }
                observer(StripeEvent::Opened { deferred_bytes });
            }
            _ => {}
        }
        Ok(())
    }

    fn resolve(&mut self, plan: &Plan, requests: &[Request]) -> Result<Vec<Arc<Part>>> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let directory = match &mut self.directory {
            Some(directory) => directory,
            none => none.insert(StripeDirectory::open(&self.view, self.number, &plan.counters)?),
        };
        Ok(directory.resolve(requests)?.into_iter().map(Arc::new).collect())
    }

    fn held_bytes(&self) -> usize {
        self.directory.as_ref().map_or(0, |directory| directory.input.extents().bytes())
    }

    fn outcome(&self, plan: &Plan) -> Result<Outcome> {
        plan.pushed.root.outcome(&|test, operands| {
            let parts: Vec<&Part> =
                operands.iter().map(|operand| &*self.operands[*operand]).collect();
            known_outcome(test, &parts, plan.options.prunes)
        })
    }

    fn read_directory(&mut self, plan: &Plan) -> Result<()> {
        self.operands = self.resolve(plan, &plan.pushed.requests)?;
        match self.outcome(plan)? {
            Outcome::Never if plan.options.prunes || self.operands.is_empty() => {
                self.rows = Selection::default();
                return Ok(());
            }
            Outcome::Always => self.operands.clear(),
            _ => {}
        }
        for remaining in &plan.remaining {
            let parts = self.resolve(plan, &remaining.columns.requests)?;
            self.asked.push(parts);
        }
        if plan.options.io == IoMode::Eager || plan.on_damage.is_some() {
            self.columns = Some(self.resolve(plan, &plan.output.requests)?);
        }
        let parts = self.operands.iter().chain(self.asked.iter().chain(&self.columns).flatten());
        self.bytes =
            self.held_bytes() + parts.map(|part| part.stored_bytes() as usize).sum::<usize>();
        Ok(())
    }

    fn filter(&mut self, plan: &Plan) -> Result<()> {
        let (file, number) = (self.view.file.clone(), self.number);
        let locate = |error| file.locate(number, error);
        self.preload(plan).and_then(|()| self.sieve(plan)).map_err(locate)?;
        for (remaining, parts) in plan.remaining.iter().zip(std::mem::take(&mut self.asked)) {
            self.ask(plan, remaining, parts)?;
        }
        if plan.on_damage.is_some() {
            self.rehearse(plan)?;
        }
        self.bytes = self.held_bytes();
        Ok(())
    }

    /// Loads in one read all that eager mode reads, or all operands where a round trip is dear.
    fn preload(&mut self, plan: &Plan) -> Result<()> {
        let is_eager = plan.options.io == IoMode::Eager;
        let Some(StripeDirectory { input, .. }) = &mut self.directory else { return Ok(()) };
        let profile = input.profile().clone();
        let is_small =
            |part: &Part| profile.is_remote && part.stored_bytes() <= 4 * profile.max_gap;
        let others = self.asked.iter().chain(&self.columns).flatten().filter(|_| is_eager);
        for part in self.operands.iter().chain(others) {
            if is_eager || is_small(part) {
                part.enqueue_whole(input);
            }
        }
        input.load()
    }

    fn sieve(&mut self, plan: &Plan) -> Result<()> {
        let Some(directory) = self.directory.as_mut().filter(|_| !self.operands.is_empty()) else {
            return Ok(());
        };
        let (stripe_rows, prunes) = (directory.rows(), plan.options.prunes);
        let mut sieve =
            Sieve::new(&mut directory.input, &self.operands, &plan.is_output, stripe_rows, prunes);
        self.rows = sieve.run(&plan.pushed.root, std::mem::take(&mut self.rows))?;
        self.kept = sieve.kept;
        Ok(())
    }

    /// Runs the caller's predicate over the whole stripe, and keeps what it loaded.
    fn ask(&mut self, plan: &Plan, remaining: &Remaining, parts: Vec<Arc<Part>>) -> Result<()> {
        let stripe = Arc::new(self.stripe(plan, &remaining.columns, parts));
        let mut passed = Selection::default();
        for places in (0..stripe.batches()).map(|batch| stripe.batch(batch)) {
            let verdicts = (remaining.predicate)(&LazyBatch::new(stripe.clone(), places.clone()))?;
            stripe.failure.get().cloned().map_or(Ok(()), Err)?;
            if verdicts.len() != places.len() {
                let (given, rows) = (verdicts.len(), places.len());
                return Err(invalid(format!("the predicate gave {given} values for {rows} rows")));
            }
            let passes = match verdicts.into_parts() {
                (values, Some(valid)) => &values & valid.inner(),
                (values, None) => values,
            };
            passed.extend_where(self.rows.pick().slice(places), &passes);
        }
        self.rows = passed;
        self.directory.iter_mut().for_each(|directory| stripe.share_loaded(&mut directory.input));
        Ok(())
    }

    /// Decodes every batch and drops it, so that damage shows before any row counts or leaves.
    fn rehearse(&mut self, plan: &Plan) -> Result<()> {
        let stripe = self.stripe(plan, &plan.output, self.columns.clone().unwrap_or_default());
        let mut scratch = Scratch::default();
        for batch in 0..stripe.batches() {
            stripe.record_batch(stripe.batch(batch), &mut scratch)?;
        }
        self.directory.iter_mut().for_each(|directory| stripe.share_loaded(&mut directory.input));
        Ok(())
    }

    fn stripe(&self, plan: &Plan, wanted: &BatchColumns, parts: Vec<Arc<Part>>) -> Stripe {
        let input = self.directory.as_ref().map(|directory| &directory.input);
        Stripe::new(
            plan,
            (self.view.file.clone(), self.number),
            wanted,
            parts,
            input,
            self.rows.clone(),
        )
    }

    fn project(&mut self, plan: &Plan) -> Result<()> {
        let columns = match self.columns.take() {
            Some(columns) => columns,
            None => self.resolve(plan, &plan.output.requests)?,
        };
        if let Some(directory) =
            self.directory.as_ref().filter(|_| plan.options.io == IoMode::Deferred)
        {
            let early = plan.early_columns(&columns, directory.rows());
            let early: Vec<_> = early.into_iter().map(|place| columns[place].clone()).collect();
            self.bytes =
                self.held_bytes() + expected_bytes(&directory.input, &early, self.rows.pick());
        }
        self.columns = Some(columns);
        Ok(())
    }

    fn finish(mut self: Box<Self>, plan: &Plan) -> Result<Arc<Stripe>> {
        let columns = self.columns.take().unwrap_or_default();
        let stripe_rows = self.view.file.footer.stripes[self.number].rows as usize;
        let early = plan.early_columns(&columns, stripe_rows);
        let mut stripe = self.stripe(plan, &plan.output, columns);
        stripe.reuse = Reuse::Never;
        for (column, kept) in self.kept {
            stripe.adopt(column, kept)?;
        }
        stripe.load(&early)?;
        plan.lazy_failure().into_iter().for_each(|shared| stripe.failure = shared.clone());
        Ok(Arc::new(stripe))
    }
}
