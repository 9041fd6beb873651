//! Running a filter over a stripe: each test only on the rows that are still in doubt.
//!
//! For `a > 1 AND (b = 2 OR c = 3)` on 1,000 rows, say that 100 pass `a > 1`. The `OR` becomes a group
//! with those 100 in doubt, and `b` is loaded for them alone. If 30 pass, `c` is loaded for the other
//! 70. Any load stops the run, so the groups that are open lie on a stack of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use dally_format::error::Result;
use dally_format::values::Values;
use dally_memory::Scratch;

use super::evaluate::{Input, evaluate};
use super::operands::Operands;
use crate::column::{LoadedColumn, Loader, ResolvedColumn};
use crate::cost::Reuse;
use crate::file::BufferedInput;
use crate::filter::{Outcome, Test};
use crate::query::{Kind, Query};
use crate::selection::Selection;

/// The rows that have passed so far.
#[derive(Default)]
pub(super) struct Survivors {
    pub rows: Selection,
    /// By top-level column.
    pub tested: HashMap<usize, TestedValues>,
}

/// The values that a test decoded of a column that is also output.
pub(super) struct TestedValues {
    pub column: Arc<LoadedColumn>,
    pub rows: Selection,
    pub values: Values,
}

pub(super) struct Filtering {
    operands: Operands,
    stripe_rows: usize,
    /// The outermost first.
    groups: Vec<Group>,
    state: State,
    tested: HashMap<usize, TestedValues>,
}

/// A condition that is being run on some rows.
struct Running {
    condition: usize,
    /// The one that it runs for, which is the same or a group around it.
    asked: usize,
    given: Selection,
    /// Those of the given rows that it has yet to decide.
    in_doubt: Selection,
    start: Instant,
}

struct Group {
    running: Running,
    /// The members that have not run, the next at the end.
    left: Vec<usize>,
}

enum State {
    /// The innermost group is between members.
    Choosing,
    /// A test has asked for the zones of its operand.
    Zones(Running),
    /// A test has some of its operands.
    Gathering(Running, Vec<Input>),
    /// A test has asked for its next operand, for these rows.
    Loading(Running, Vec<Input>, Loader, Selection),
}

impl Running {
    fn new(condition: usize, rows: &Selection) -> Self {
        let (given, in_doubt) = (rows.clone(), rows.clone());
        Self { condition, asked: condition, given, in_doubt, start: Instant::now() }
    }

    /// The test that it is, and the indices of its operands.
    fn test<'q>(&self, query: &'q Query) -> (&'q Test, &'q [usize]) {
        let Kind::Test(test, operands) = &query.filter.get(self.condition).kind else {
            unreachable!("a group is run member by member")
        };
        (test, operands)
    }
}

impl Filtering {
    pub fn new(
        query: &Query,
        operands: Vec<Arc<ResolvedColumn>>,
        rows: &Selection,
        stripe_rows: usize,
    ) -> Self {
        let (operands, groups, tested) = (Operands::new(operands), Vec::new(), HashMap::new());
        let mut filtering = Self { operands, stripe_rows, groups, state: State::Choosing, tested };
        filtering.open_group(query, Running::new(query.filter.root(), rows));
        filtering
    }

    /// The rows that meet the filter. With `None`, it has asked `input` for more.
    pub fn advance(
        &mut self,
        query: &Query,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<Option<Survivors>> {
        while !input.is_waiting() {
            self.state = match std::mem::replace(&mut self.state, State::Choosing) {
                State::Choosing => match self.next_member() {
                    Some(member) => self.start(query, member, input)?,
                    None => match self.close_group(query) {
                        Some(survivors) => return Ok(Some(survivors)),
                        None => State::Choosing,
                    },
                },
                State::Zones(running) => self.prune_zones(query, running, input)?,
                State::Gathering(running, inputs) => {
                    self.gather(query, running, inputs, input, scratch)?
                }
                State::Loading(running, mut inputs, mut loader, rows) => {
                    match loader.advance(input, scratch)? {
                        Some(mut loaded) => {
                            let (operand, loaded) =
                                (running.test(query).1[inputs.len()], (loaded.remove(0), &rows));
                            inputs.push(self.operands.insert(
                                operand,
                                loaded,
                                &query.interrupt,
                                scratch,
                            )?);
                            State::Gathering(running, inputs)
                        }
                        None => State::Loading(running, inputs, loader, rows),
                    }
                }
            };
        }
        Ok(None)
    }

    fn open_group(&mut self, query: &Query, running: Running) {
        let row_bytes = |operand: usize| {
            let operand = &self.operands.resolved[operand];
            operand.stored_bytes() as f64 / self.stripe_rows as f64 + operand.row_bytes / 8.0
        };
        let left = query.filter.ranked(running.condition, &row_bytes);
        self.groups.push(Group { running, left });
    }

    fn next_member(&mut self) -> Option<Running> {
        let Group { running: Running { in_doubt, .. }, left } = self.groups.last_mut()?;
        left.pop().filter(|_| !in_doubt.is_empty()).map(|member| Running::new(member, in_doubt))
    }

    /// Ends the innermost group, and gives the survivors if it was the whole filter.
    fn close_group(&mut self, query: &Query) -> Option<Survivors> {
        let Group { running, .. } = self.groups.pop()?;
        let passed = match query.filter.get(running.condition).kind {
            Kind::Any(_) => running.given.without(&running.in_doubt),
            _ => running.in_doubt.clone(),
        };
        if self.groups.is_empty() {
            return Some(Survivors { rows: passed, tested: std::mem::take(&mut self.tested) });
        }
        self.conclude(query, &running, passed);
        None
    }

    /// Hands the rows that passed a condition to the group around it.
    fn conclude(&mut self, query: &Query, running: &Running, passed: Selection) -> State {
        let counts = (running.given.len(), passed.len());
        query.filter.get(running.asked).record(running.start.elapsed(), counts, self.stripe_rows);
        if let Some(Group { running: group, .. }) = self.groups.last_mut() {
            match query.filter.get(group.condition).kind {
                Kind::Any(_) if passed.is_empty() => {}
                Kind::Any(_) => group.in_doubt = group.in_doubt.without(&passed),
                _ => group.in_doubt = passed,
            }
        }
        State::Choosing
    }

    /// Whether every row that survives the filter passes the test that is running.
    fn is_required(&self) -> bool {
        self.groups.len() == 1
    }

    fn start(
        &mut self,
        query: &Query,
        mut running: Running,
        input: &mut BufferedInput,
    ) -> Result<State> {
        running.condition = query.pruner().simplest(running.condition, &self.operands.resolved)?;
        let Kind::Test(test, own) = &query.filter.get(running.condition).kind else {
            self.open_group(query, running);
            return Ok(State::Choosing);
        };
        let (pruner, first) = (query.pruner(), &self.operands.resolved[own[0]]);
        Ok(
            match (
                pruner.test(test, own, &self.operands.resolved)?,
                pruner.zoned_stream(test, first),
            ) {
                (Outcome::Always, _) => self.conclude(query, &running, running.given.clone()),
                (Outcome::Never, _) => self.conclude(query, &running, Selection::default()),
                (Outcome::Unknown, Some(stream)) => {
                    // The head lies just before the zones, and is needed next.
                    input.enqueue(stream.head.start..stream.zones().end, first.purpose());
                    State::Zones(running)
                }
                (Outcome::Unknown, None) => State::Gathering(running, Vec::new()),
            },
        )
    }

    fn prune_zones(
        &mut self,
        query: &Query,
        mut running: Running,
        input: &BufferedInput,
    ) -> Result<State> {
        let ((test, own), pruner) = (running.test(query), query.pruner());
        if let Some(stream) = pruner.zoned_stream(test, &self.operands.resolved[own[0]]) {
            running.in_doubt = pruner.zones(test, stream, input.extents(), &running.given)?;
        }
        if self.is_required() {
            let rows = (running.given.len() - running.in_doubt.len()) as u64;
            query.counters.record_pruning(|pruned| pruned.rows += rows);
        }
        Ok(match running.in_doubt.is_empty() {
            true => self.conclude(query, &running, Selection::default()),
            false => State::Gathering(running, Vec::new()),
        })
    }

    /// Starts to load the test's next operand, or runs it if it has all.
    fn gather(
        &mut self,
        query: &Query,
        running: Running,
        mut inputs: Vec<Input>,
        input: &mut BufferedInput,
        scratch: &mut Scratch,
    ) -> Result<State> {
        let (test, own) = running.test(query);
        inputs.extend(own[inputs.len()..].iter().map_while(|operand| self.operands.get(*operand)));
        if let Some(&operand) = own.get(inputs.len()) {
            let asker =
                if self.operands.is_shared(operand) { &self.groups[0].running } else { &running };
            let (column, rows) = (self.operands.resolved[operand].clone(), asker.in_doubt.clone());
            let loader = Loader::new(input, [column], rows.clone(), Reuse::Likely);
            return Ok(State::Loading(running, inputs, loader, rows));
        }
        let (is_kept, mut values) =
            (self.is_required() && query.is_output(&test.operands()[0]), None);
        let (rows, kept) = (running.in_doubt.pick(), is_kept.then_some(&mut values));
        let passed = evaluate(test, &inputs, rows, kept, &query.interrupt, scratch)?;
        if let (Some(values), Input::Stored(column)) = (values, &inputs[0]) {
            let tested = TestedValues { column: column.clone(), rows: passed.clone(), values };
            self.tested.insert(column.resolved.index, tested);
        }
        Ok(self.conclude(query, &running, passed))
    }
}
