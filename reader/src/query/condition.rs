//! A scan's filter, with what has been measured of its conditions.
//!
//! `a > 1 AND (a < 5 OR b = 2)` has the operands `a` and `b`, and five conditions, each after those
//! within it:
//!
//! ```text
//! 0  Test(a > 1)    1  Test(a < 5)    2  Test(b = 2)    3  Any(1, 2)    4  All(0, 3)
//! ```

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arrow_schema::Schema;

use crate::column::BoundColumn;
use crate::filter::{Filter, Operand, Test};
use crate::interrupt::Interrupt;

/// A filter as a list of conditions, and the operands that its tests read.
pub(crate) struct Conditions {
    /// The last is the whole filter, and is an `All`.
    all: Vec<Condition>,
    pub operands: Vec<Operand>,
    /// One for each operand.
    pub columns: Arc<[BoundColumn]>,
}

pub(crate) struct Condition {
    pub kind: Kind,
    /// For a test: those that it seeks, once an index has been met.
    pub hashes: OnceLock<Option<Arc<[u32]>>>,
    /// Whether some row may make it fail, as a `CAST` does.
    can_fail: bool,
    /// Summed over the stripes so far.
    nanoseconds: AtomicU64,
    rows_paid_for: AtomicU64,
    rows_in: AtomicU64,
    rows_out: AtomicU64,
}

pub(crate) enum Kind {
    All(Vec<usize>),
    Any(Vec<usize>),
    /// A test, and the indices of its operands.
    Test(Box<Test>, Vec<usize>),
}

impl Conditions {
    pub fn new(filter: Filter, schema: &Schema, interrupt: &Interrupt) -> Self {
        let root = if let Filter::All(_) = filter { filter } else { Filter::All(vec![filter]) };
        let (mut all, mut indices) = (Vec::new(), HashMap::new());
        add(root, &mut all, &mut indices);
        for condition in &all {
            if let Kind::Test(test, _) = &condition.kind {
                test.heed(interrupt);
            }
        }
        let mut operands = Vec::from_iter(indices);
        operands.sort_unstable_by_key(|(_, index)| *index);
        let operands = Vec::from_iter(operands.into_iter().map(|(operand, _)| operand));
        let columns = operands.iter().map(|one| BoundColumn::along(schema, one.column, &one.steps));
        Self { all, columns: columns.collect(), operands }
    }

    pub fn get(&self, condition: usize) -> &Condition {
        &self.all[condition]
    }

    /// The whole filter.
    pub fn root(&self) -> usize {
        self.all.len() - 1
    }

    /// The conditions directly within one.
    pub fn members(&self, condition: usize) -> &[usize] {
        match &self.all[condition].kind {
            Kind::All(members) | Kind::Any(members) => members,
            Kind::Test(..) => &[],
        }
    }

    /// The members of a group, the one to run first at the end. `row_bytes` gives an operand's size.
    ///
    /// Those that can fail run last, as they were written, so that which rows they see never varies.
    pub fn ranked(&self, group: usize, row_bytes: &dyn Fn(usize) -> f64) -> Vec<usize> {
        let decides_by_passing = matches!(self.all[group].kind, Kind::Any(_));
        let rank = |&member: &usize| match self.all[member].can_fail {
            true => (f64::INFINITY, member),
            false => (self.rank(member, decides_by_passing, row_bytes), member),
        };
        let mut ranked = Vec::from_iter(self.members(group).iter().map(rank));
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.into_iter().rev().map(|(_, member)| member).collect()
    }

    /// Nanoseconds for each row that it decides, by failing it or, in an `Any`, by passing it.
    /// Until it has run, a byte of its operands is taken to cost one, and half the rows to pass.
    fn rank(
        &self,
        condition: usize,
        decides_by_passing: bool,
        row_bytes: &dyn Fn(usize) -> f64,
    ) -> f64 {
        let Condition { nanoseconds, rows_paid_for, rows_in, rows_out, .. } = &self.all[condition];
        let [time, paid_for, rows_in, rows_out] =
            [nanoseconds, rows_paid_for, rows_in, rows_out].map(|sum| sum.load(Relaxed) as f64);
        if rows_in == 0.0 {
            return 2.0 * self.row_bytes(condition, row_bytes);
        }
        let decided = if decides_by_passing { rows_out } else { rows_in - rows_out };
        time / paid_for.max(1.0) * (rows_in + 1.0) / (decided.max(0.0) + 0.5)
    }

    fn row_bytes(&self, condition: usize, of_operand: &dyn Fn(usize) -> f64) -> f64 {
        match &self.all[condition].kind {
            Kind::Test(_, operands) => operands.iter().map(|operand| of_operand(*operand)).sum(),
            _ => self.members(condition).iter().map(|one| self.row_bytes(*one, of_operand)).sum(),
        }
    }
}

/// Appends `filter` and the conditions within it to `all`, and gives its index.
fn add(filter: Filter, all: &mut Vec<Condition>, operands: &mut HashMap<Operand, usize>) -> usize {
    let mut each =
        |members: Vec<Filter>| members.into_iter().map(|one| add(one, all, operands)).collect();
    let kind = match filter {
        Filter::All(members) => Kind::All(each(members)),
        Filter::Any(members) => Kind::Any(each(members)),
        Filter::Test(test) => {
            let index_of = |operand: &Operand| {
                let next = operands.len();
                *operands.entry(operand.clone()).or_insert(next)
            };
            let indices = test.operands().iter().map(index_of).collect();
            Kind::Test(Box::new(test), indices)
        }
    };
    let can_fail = match &kind {
        Kind::Test(test, _) => test.can_fail(),
        Kind::All(members) | Kind::Any(members) => members.iter().any(|one| all[*one].can_fail),
    };
    let [nanoseconds, rows_paid_for, rows_in, rows_out] = Default::default();
    all.push(Condition {
        kind,
        can_fail,
        hashes: OnceLock::new(),
        nanoseconds,
        rows_paid_for,
        rows_in,
        rows_out,
    });
    all.len() - 1
}

impl Condition {
    /// Notes one run, on some of a stripe's rows.
    pub fn record(&self, time: Duration, (rows_in, rows_out): (usize, usize), stripe_rows: usize) {
        // Scattered rows cost more each than a first test pays, which would keep a late test late.
        self.rows_paid_for.fetch_add(rows_in.max(stripe_rows / 8) as u64, Relaxed);
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
        self.rows_in.fetch_add(rows_in as u64, Relaxed);
        self.rows_out.fetch_add(rows_out as u64, Relaxed);
    }
}
