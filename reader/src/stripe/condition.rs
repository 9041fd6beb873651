//! A scan's pushed filter, with what has been measured of its parts.

use std::collections::HashMap;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arrow_array::ArrayRef;
use arrow_schema::Schema;
use dally_format::error::Result;

use crate::column::Request;
use crate::filter::{Filter, Operand, Outcome, Test, follow};

/// A filter, and the operands that its tests read.
pub(crate) struct Pushed {
    pub root: Condition,
    pub operands: Vec<Operand>,
    pub requests: Vec<Request>,
}

pub(crate) struct Condition {
    pub kind: Kind,
    /// Summed over the stripes so far.
    nanoseconds: AtomicU64,
    rows_paid_for: AtomicU64,
    rows_in: AtomicU64,
    rows_out: AtomicU64,
}

pub(crate) enum Kind {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    /// A test, and the places of its operands.
    Test(Box<Test>, Vec<usize>),
}

impl Pushed {
    pub fn new(filter: Filter, schema: &Schema) -> Self {
        let mut places = HashMap::new();
        let root = Condition::new(filter, &mut places);
        let mut operands: Vec<_> = places.into_iter().collect();
        operands.sort_unstable_by_key(|(_, place)| *place);
        let operands: Vec<Operand> = operands.into_iter().map(|(operand, _)| operand).collect();
        let requests = operands.iter().map(|one| Request::along(schema, one.column, &one.steps));
        Self { root, requests: requests.collect(), operands }
    }

    /// What the filter gives on a file in which some columns have one known value.
    pub fn outcome_of_constants(
        &self,
        constant: impl Fn(usize) -> Option<ArrayRef>,
    ) -> Result<Outcome> {
        self.root.outcome(&|test, _| {
            let value =
                |one: &Operand| constant(one.column).map(|value| follow(&value, &one.steps));
            match test.operands().iter().map(value).collect::<Option<Result<Vec<_>>>>() {
                Some(values) => outcome_of_row(test, &values?),
                None => Ok(Outcome::Unknown),
            }
        })
    }
}

/// What a test gives on rows that are all like this one.
pub(super) fn outcome_of_row(test: &Test, operands: &[ArrayRef]) -> Result<Outcome> {
    Ok(if test.evaluate(operands)?.value(0) { Outcome::Always } else { Outcome::Never })
}

impl Condition {
    fn new(filter: Filter, places: &mut HashMap<Operand, usize>) -> Self {
        let mut each =
            |parts: Vec<Filter>| parts.into_iter().map(|part| Self::new(part, places)).collect();
        let kind = match filter {
            Filter::All(parts) => Kind::All(each(parts)),
            Filter::Any(parts) => Kind::Any(each(parts)),
            Filter::Test(test) => {
                let mut place = |operand: &Operand| {
                    let next = places.len();
                    *places.entry(operand.clone()).or_insert(next)
                };
                let operands = test.operands().iter().map(&mut place).collect();
                Kind::Test(Box::new(test), operands)
            }
        };
        let [nanoseconds, rows_paid_for, rows_in, rows_out] = Default::default();
        Self { kind, nanoseconds, rows_paid_for, rows_in, rows_out }
    }

    /// The tests or groups that must all hold.
    pub fn conjuncts(&self) -> &[Self] {
        if let Kind::All(parts) = &self.kind { parts } else { slice::from_ref(self) }
    }

    /// What the condition gives, if its tests give what `of_test` says.
    pub fn outcome(&self, of_test: &dyn Fn(&Test, &[usize]) -> Result<Outcome>) -> Result<Outcome> {
        let (parts, deciding, mut otherwise) = match &self.kind {
            Kind::Test(test, operands) => return of_test(test, operands),
            Kind::All(parts) => (parts, Outcome::Never, Outcome::Always),
            Kind::Any(parts) => (parts, Outcome::Always, Outcome::Never),
        };
        for part in parts {
            match part.outcome(of_test)? {
                Outcome::Unknown => otherwise = Outcome::Unknown,
                outcome if outcome == deciding => return Ok(outcome),
                _ => {}
            }
        }
        Ok(otherwise)
    }

    /// Notes one run, on some of a stripe's rows.
    pub fn record(&self, time: Duration, (rows_in, rows_out): (usize, usize), stripe_rows: usize) {
        // Scattered rows cost more each than a first test pays, which would keep a late test late.
        self.rows_paid_for.fetch_add(rows_in.max(stripe_rows / 8) as u64, Relaxed);
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
        self.rows_in.fetch_add(rows_in as u64, Relaxed);
        self.rows_out.fetch_add(rows_out as u64, Relaxed);
    }

    /// Nanoseconds for each row that it settles, by failing it or, in an `Any`, by passing it.
    /// Until it has run, a byte of its operands is taken to cost one, and half the rows to pass.
    pub fn rank(&self, settles_by_passing: bool, row_bytes: &dyn Fn(usize) -> f64) -> f64 {
        let [time, paid_for, rows_in, rows_out] =
            [&self.nanoseconds, &self.rows_paid_for, &self.rows_in, &self.rows_out]
                .map(|n| n.load(Relaxed) as f64);
        if rows_in == 0.0 {
            return 2.0 * self.row_bytes(row_bytes);
        }
        let settled = if settles_by_passing { rows_out } else { rows_in - rows_out };
        time / paid_for.max(1.0) * (rows_in + 1.0) / (settled.max(0.0) + 0.5)
    }

    fn row_bytes(&self, of_operand: &dyn Fn(usize) -> f64) -> f64 {
        match &self.kind {
            Kind::Test(_, operands) => operands.iter().map(|operand| of_operand(*operand)).sum(),
            Kind::All(parts) | Kind::Any(parts) => {
                parts.iter().map(|part| part.row_bytes(of_operand)).sum()
            }
        }
    }
}
