//! The state machine that takes a stripe from its entry in the footer to its first batch.
//!
//! For `SELECT name WHERE id = 7`, its driver sees:
//!
//! ```text
//! Need(directory)      the pages that describe `id`; statistics may end it here with NoRows
//! Need(index)          if `id` has one: a page that narrows the rows, or ends it too
//! WillHold(bytes)      before it loads `id`, so that a scan can keep its budget without blocking
//! Need(id)
//! Filtered(1)          one row is left, and a limit may still cut it
//! WillHold(bytes)      before it loads `name`
//! Need(name)
//! Rows(..)             which decodes batches
//! ```

use std::collections::VecDeque;
use std::sync::Arc;

use dally_format::error::Result;
use dally_memory::Scratch;

use super::StripeRows;
use super::filtering::{Filtering, Survivors};
use crate::column::{Loader, ResolvedColumn, StripeDirectory};
use crate::cost::{Reuse, is_surely_copied};
use crate::file::BufferedInput;
use crate::filter::Outcome;
use crate::io::{Answer, Machine, Span};
use crate::query::{Delivery, IoMode, Lookup, Query, StripeEvent};
use crate::selection::Selection;

type Columns = Vec<Arc<ResolvedColumn>>;

/// Where a [`StripeReader`] stops, other than for bytes.
pub(crate) enum Milestone {
    /// It will hold about this many bytes in all, if it is advanced again.
    WillHold(usize),
    /// The predicate with this index must be run on these rows, and its result given to
    /// [`StripeReader::answer`].
    Ask(usize, Box<StripeRows>),
    /// This many rows have passed. [`StripeReader::keep`] may still cut them.
    Filtered(usize),
    /// The end: the rows are ready to be decoded.
    Rows(Box<StripeRows>),
    /// The end: no row has passed.
    NoRows,
}

pub(crate) struct StripeReader {
    query: Arc<Query>,
    pub directory: StripeDirectory,
    /// Whether a predicate finds all its columns loaded, because it could not wait for a read.
    pub loads_before_asking: bool,
    input: BufferedInput,
    /// The output's columns, once some state has needed them.
    output: Option<Columns>,
    state: State,
}

/// What comes next.
enum State {
    /// Find the indexes that the filter can use.
    FindIndexes {
        rows: Selection,
    },
    /// Narrow the rows by the pages that were asked for.
    LookUp {
        rows: Selection,
        lookup: Lookup,
    },
    /// Find the filter's operands, and ask the pruner.
    Prune {
        rows: Selection,
    },
    /// Find all else that is read before the rows are known.
    Measure {
        rows: Selection,
        operands: Columns,
        predicates: VecDeque<Columns>,
    },
    /// Ask for what is better read at once.
    Preload {
        rows: Selection,
        operands: Columns,
        predicates: VecDeque<Columns>,
    },
    Filter {
        filtering: Box<Filtering>,
        predicates: VecDeque<Columns>,
    },
    /// Have the driver run each of the predicates that are left.
    Ask {
        survivors: Survivors,
        predicates: VecDeque<Columns>,
    },
    /// Load what must be there before the predicate with this `index` is run.
    LoadToAsk {
        survivors: Survivors,
        predicates: VecDeque<Columns>,
        index: usize,
        load: Box<Load>,
    },
    /// Decode every batch and drop it, so that damage shows before any row counts or leaves.
    Check {
        survivors: Survivors,
        load: Box<Load>,
    },
    /// Tell the observer and the driver which rows are left.
    Report {
        survivors: Survivors,
    },
    /// Find the output's columns.
    Project {
        survivors: Survivors,
    },
    /// Start to load the `early` ones, which are not deferred.
    Prepare {
        rows: Box<StripeRows>,
        early: Vec<usize>,
    },
    Load(Box<Load>),
    Ended,
}

/// Rows, and the load of some of their columns.
struct Load {
    rows: StripeRows,
    columns: Vec<usize>,
    loader: Loader,
}

impl Load {
    fn new(rows: StripeRows, mut columns: Vec<usize>, input: &mut BufferedInput) -> Box<Self> {
        columns.retain(|column| rows.loaded(*column).is_none());
        let loader = rows.loader(input, &columns, rows.rows.clone(), rows.reuse);
        Box::new(Self { rows, columns, loader })
    }

    /// Never from the row copy, whose blocks would bring the columns that nobody has touched.
    fn before_lazy(
        rows: StripeRows,
        mut columns: Vec<usize>,
        input: &mut BufferedInput,
    ) -> Box<Self> {
        columns.retain(|column| rows.loaded(*column).is_none());
        let resolved = columns.iter().map(|column| rows.resolved(*column));
        let loader = Loader::new(input, resolved, rows.rows.clone(), rows.reuse);
        Box::new(Self { rows, columns, loader })
    }

    /// Whether it is done. If not, it has asked `input` for more.
    fn advance(&mut self, input: &mut BufferedInput, scratch: &mut Scratch) -> Result<bool> {
        let Some(loaded) = self.loader.advance(input, scratch)? else { return Ok(false) };
        for (column, loaded) in self.columns.iter().zip(loaded) {
            self.rows.set_loaded(*column, Arc::new(loaded));
        }
        Ok(true)
    }
}

/// The next state, and a milestone if one was reached on the way.
type Transition = Result<(State, Option<Milestone>)>;

fn go(state: State) -> Transition {
    Ok((state, None))
}

fn stop(milestone: Milestone, state: State) -> Transition {
    Ok((state, Some(milestone)))
}

impl Machine for StripeReader {
    type Output = Milestone;

    fn advance(&mut self, scratch: &mut Scratch) -> Result<Answer<Milestone>> {
        loop {
            self.query.interrupt.check()?;
            if let Some(read) = self.input.take_read() {
                return Ok(Answer::Need(read));
            }
            let state = std::mem::replace(&mut self.state, State::Ended);
            let (next, milestone) = self.transition(state, scratch)?;
            self.state = next;
            if let Some(milestone) = milestone {
                return Ok(Answer::Ready(milestone));
            }
        }
    }

    fn receive(&mut self, spans: Vec<Span>, scratch: &mut Scratch) -> Result<()> {
        if let State::Load(load) = &mut self.state {
            self.query.interrupt.check()?;
            return load.loader.receive(&mut self.input, spans, scratch);
        }
        self.input.receive(spans);
        Ok(())
    }
}

impl StripeReader {
    /// For a scan that starts from these `rows` of the stripe.
    pub fn new(query: Arc<Query>, mut directory: StripeDirectory, rows: Selection) -> Self {
        let (view, indexed) = (&directory.view, &directory.view.file.footer.summary.indexed);
        let has_index = query.pruner().lookup(view, &|subject| indexed.get(subject)).is_some();
        directory.is_lookup = has_index
            || query.filter.operands.is_empty()
                && is_surely_copied(rows.len(), directory.rows())
                && query.may_copy_whole_rows(view);
        Self {
            query,
            input: directory.input(),
            directory,
            loads_before_asking: false,
            output: None,
            state: if has_index { State::FindIndexes { rows } } else { State::Prune { rows } },
        }
    }

    /// Says how many stripes of the scan are expected to read at the same time.
    pub fn read_among(&mut self, stripes: usize) {
        self.input.read_among(stripes);
    }

    /// After [`Milestone::Ask`]: the rows that passed, and what was loaded to tell.
    pub fn answer(&mut self, passed: Selection, loaded: &BufferedInput) {
        if let State::Ask { survivors, .. } = &mut self.state {
            survivors.rows = passed;
            self.input.absorb(loaded);
        }
    }

    /// After [`Milestone::Filtered`]: keeps only the first `count` rows, in the scan's order.
    pub fn keep(&mut self, count: usize) {
        if let State::Project { survivors: Survivors { rows, .. } } = &mut self.state {
            let skipped = if self.query.options.is_reversed { rows.len() - count } else { 0 };
            *rows = rows.slice(skipped..skipped + count);
        }
    }

    fn transition(&mut self, state: State, scratch: &mut Scratch) -> Transition {
        match state {
            State::FindIndexes { rows } => self.find_indexes(rows),
            State::LookUp { rows, lookup } => self.look_up(rows, &lookup, scratch),
            State::Prune { rows } => self.prune(rows),
            State::Measure { rows, operands, predicates } => {
                self.measure(rows, operands, predicates)
            }
            State::Preload { rows, operands, predicates } => {
                self.preload(rows, operands, predicates)
            }
            State::Filter { mut filtering, predicates } => {
                match filtering.advance(&self.query, &mut self.input, scratch)? {
                    Some(survivors) => go(State::Ask { survivors, predicates }),
                    None => go(State::Filter { filtering, predicates }),
                }
            }
            State::Ask { survivors, predicates } => self.ask(survivors, predicates),
            State::LoadToAsk { survivors, predicates, index, mut load } => {
                if !load.advance(&mut self.input, scratch)? {
                    return go(State::LoadToAsk { survivors, predicates, index, load });
                }
                load.rows.input = self.input.clone();
                stop(Milestone::Ask(index, load.rows.into()), State::Ask { survivors, predicates })
            }
            State::Check { survivors, load } => self.check(survivors, load, scratch),
            State::Report { survivors } => self.report(survivors),
            State::Project { survivors } => self.project(survivors),
            State::Prepare { rows, early } => {
                let is_lazy = self.query.delivery == Delivery::Lazy;
                let load = if is_lazy { Load::before_lazy } else { Load::new };
                go(State::Load(load(*rows, early, &mut self.input)))
            }
            State::Load(mut load) => match load.advance(&mut self.input, scratch)? {
                true => {
                    load.rows.input = self.input.clone();
                    stop(Milestone::Rows(Box::new(load.rows)), State::Ended)
                }
                false => go(State::Load(load)),
            },
            State::Ended => unreachable!("a stripe's reader is not advanced after its end"),
        }
    }

    fn is_eager(&self) -> bool {
        self.query.options.io == IoMode::Eager
    }

    /// `None` if it has asked for more of the directory.
    fn output(&mut self) -> Result<Option<&Columns>> {
        if self.output.is_none() {
            self.output = self.directory.resolve(&mut self.input, &self.query.output.columns)?;
        }
        Ok(self.output.as_ref())
    }

    fn find_indexes(&mut self, rows: Selection) -> Transition {
        if !self.directory.read_header(&mut self.input)? {
            return go(State::FindIndexes { rows });
        }
        let Some(lookup) = self.query.pruner().stripe_lookup(&self.directory) else {
            return go(State::Prune { rows });
        };
        lookup.enqueue(&mut self.input);
        go(State::LookUp { rows, lookup })
    }

    fn look_up(&mut self, rows: Selection, lookup: &Lookup, scratch: &mut Scratch) -> Transition {
        let (query, extents) = (&self.query, self.input.extents());
        let left = query.pruner().indexes((&self.directory, lookup), extents, &rows, scratch)?;
        if left.is_empty() {
            query.report_pruned(1);
            return stop(Milestone::NoRows, State::Ended);
        }
        query.counters.record_pruning(|pruned| pruned.rows += (rows.len() - left.len()) as u64);
        go(State::Prune { rows: left })
    }

    fn prune(&mut self, rows: Selection) -> Transition {
        let query = &self.query;
        let Some(mut operands) = self.directory.resolve(&mut self.input, &query.filter.columns)?
        else {
            return go(State::Prune { rows });
        };
        match query.pruner().stripe(&operands)? {
            Outcome::Never => {
                query.report_pruned(1);
                return stop(Milestone::NoRows, State::Ended);
            }
            Outcome::Always => operands.clear(),
            Outcome::Unknown => {}
        }
        go(State::Measure { rows, operands, predicates: VecDeque::new() })
    }

    fn measure(
        &mut self,
        rows: Selection,
        operands: Columns,
        mut predicates: VecDeque<Columns>,
    ) -> Transition {
        if let Some(next) = self.query.predicates.get(predicates.len()) {
            predicates.extend(self.directory.resolve(&mut self.input, &next.columns)?);
            return go(State::Measure { rows, operands, predicates });
        }
        if (self.is_eager() || self.query.options.skips_damage) && self.output()?.is_none() {
            return go(State::Measure { rows, operands, predicates });
        }
        let columns = operands.iter().chain(predicates.iter().chain(&self.output).flatten());
        let bytes: u64 = columns.map(|column| column.stored_bytes()).sum();
        let next = State::Preload { rows, operands, predicates };
        if bytes == 0 {
            return go(next);
        }
        stop(Milestone::WillHold(self.input.extents().bytes() + bytes as usize), next)
    }

    fn preload(
        &mut self,
        rows: Selection,
        operands: Columns,
        predicates: VecDeque<Columns>,
    ) -> Transition {
        let is_eager = self.is_eager();
        let others = predicates.iter().chain(&self.output).flatten().filter(|_| is_eager);
        for column in operands.iter().chain(others) {
            if is_eager || self.input.costs().preloads(&column.streams) {
                column.enqueue_whole(&mut self.input);
            }
        }
        if operands.is_empty() {
            return go(State::Ask {
                survivors: Survivors { rows, ..Default::default() },
                predicates,
            });
        }
        if !is_eager && self.query.may_copy_whole_rows(&self.directory.view) {
            let most = self.query.pruner().most_passing(&operands).unwrap_or(usize::MAX);
            self.directory.preload_guide(&mut self.input, most.min(rows.len()));
        }
        let filtering = Filtering::new(&self.query, operands, &rows, self.directory.rows());
        go(State::Filter { filtering: Box::new(filtering), predicates })
    }

    fn ask(&mut self, survivors: Survivors, mut predicates: VecDeque<Columns>) -> Transition {
        let (stripe, rows) = ((&self.directory, &self.input), survivors.rows.clone());
        let index = self.query.predicates.len() - predicates.len();
        if rows.is_empty() {
            go(State::Report { survivors })
        } else if let Some(columns) = predicates.pop_front() {
            let early = (0..columns.len()).filter(|_| self.loads_before_asking).collect();
            let rows = StripeRows::new(stripe, &self.query.predicates[index], columns, rows);
            let load = Load::new(rows, early, &mut self.input);
            go(State::LoadToAsk { survivors, predicates, index, load })
        } else if let Some(output) = self.output.clone().filter(|_| self.query.options.skips_damage)
        {
            let all = (0..output.len()).collect();
            let rows = StripeRows::new(stripe, &self.query.output, output, rows);
            go(State::Check { survivors, load: Load::new(rows, all, &mut self.input) })
        } else {
            go(State::Report { survivors })
        }
    }

    fn check(
        &mut self,
        survivors: Survivors,
        mut load: Box<Load>,
        scratch: &mut Scratch,
    ) -> Transition {
        if !load.advance(&mut self.input, scratch)? {
            return go(State::Check { survivors, load });
        }
        for batch in 0..load.rows.batches() {
            self.query.interrupt.check()?;
            load.rows.record_batch(load.rows.batch(batch), scratch)?;
        }
        go(State::Report { survivors })
    }

    fn report(&mut self, survivors: Survivors) -> Transition {
        if let Some(observer) = self.query.observer.clone() {
            let query = self.query.clone();
            let is_filtered = !query.filter.operands.is_empty() || !query.predicates.is_empty();
            let mut deferred_bytes = 0;
            if is_filtered && !self.is_eager() {
                let Some(output) = self.output()? else { return go(State::Report { survivors }) };
                let deferred = output.iter().filter(|column| !query.tests_whole(column.index));
                deferred_bytes = deferred.map(|column| column.stored_bytes()).sum();
            }
            observer(StripeEvent::Opened { deferred_bytes });
        }
        match survivors.rows.len() {
            0 => stop(Milestone::NoRows, State::Ended),
            count => stop(Milestone::Filtered(count), State::Project { survivors }),
        }
    }

    fn project(&mut self, survivors: Survivors) -> Transition {
        let Some(output) = self.output_for(&survivors.rows)? else {
            return go(State::Project { survivors });
        };
        let early = self.query.early_columns(&output, self.directory.rows());
        let stripe = (&self.directory, &self.input);
        let mut rows = StripeRows::new(stripe, &self.query.output, output, survivors.rows);
        (rows.reuse, rows.is_reversed) = (Reuse::Never, self.query.options.is_reversed);
        for (column, tested) in survivors.tested {
            rows.adopt(column, tested)?;
        }
        let bytes = self.input.extents().bytes() + rows.bytes_to_load(&self.input, &early);
        stop(Milestone::WillHold(bytes), State::Prepare { rows: Box::new(rows), early })
    }

    /// As [`Self::output`]. Whole `rows` that are cheap in the row copy spare finding their streams.
    fn output_for(&mut self, rows: &Selection) -> Result<Option<Columns>> {
        let Self { query, directory, input, .. } = self;
        if self.output.is_none() && query.may_copy_whole_rows(&directory.view) {
            if !directory.read_header(input)? {
                return Ok(None);
            }
            if directory.row_copy(input).is_some_and(|copy| copy.beats_all_columns(rows.pick())) {
                return directory.resolve_in_copy(input, &query.output.columns);
            }
        }
        self.output()?;
        Ok(self.output.take())
    }
}
