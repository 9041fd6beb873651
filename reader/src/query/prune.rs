//! The pruner, which decides a filter without reading values. Scans and `explain` both ask it.
//!
//! It works at three sizes. For `day = '2024-05-01' AND id < 10`, a *file* in the folder
//! `day=2024-05-02` is ruled out unopened. A *stripe* is ruled out if its directory says that its
//! least `id` is 10 or more. In another stripe, each *zone* of 2,048 rows is ruled out in the same way.

use std::sync::Arc;

use arrow_array::ArrayRef;
use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::stream::{Stream, Zones};

use super::{Conditions, Kind};
use crate::column::ResolvedColumn;
use crate::filter::{Operand, Outcome, Test, follow};
use crate::selection::Selection;

#[derive(Clone, Copy)]
pub(crate) struct Pruner<'a> {
    pub(super) filter: &'a Conditions,
    pub(super) uses_statistics: bool,
}

impl Pruner<'_> {
    /// What the filter gives on a file in which some columns have one known value.
    pub fn file(self, constant: impl Fn(usize) -> Option<ArrayRef>) -> Result<Outcome> {
        self.outcome(self.filter.root(), &|test, _| {
            let value =
                |one: &Operand| constant(one.column).map(|value| follow(&value, &one.steps));
            Ok(of_constants(test, test.operands().iter().map(value))?.unwrap_or(Outcome::Unknown))
        })
    }

    /// What the filter gives on a stripe in which its operands are these.
    pub fn stripe(self, operands: &[Arc<ResolvedColumn>]) -> Result<Outcome> {
        let outcome =
            self.outcome(self.filter.root(), &|test, own| self.test(test, own, operands))?;
        // A key that the stripe lacks is known from its directory, which counts as a statistic.
        let is_barred = outcome == Outcome::Never && !self.uses_statistics && !operands.is_empty();
        Ok(if is_barred { Outcome::Unknown } else { outcome })
    }

    /// What one test gives on that stripe. `own` are the indices of its operands.
    pub fn test(
        self,
        test: &Test,
        own: &[usize],
        operands: &[Arc<ResolvedColumn>],
    ) -> Result<Outcome> {
        let value = |&index: &usize| {
            operands[index].constant().map(|value| follow(value, &operands[index].steps))
        };
        if let Some(outcome) = of_constants(test, own.iter().map(value))? {
            return Ok(outcome);
        }
        let statistics = operands[own[0]].statistics().filter(|_| self.uses_statistics);
        Ok(statistics.map_or(Outcome::Unknown, |statistics| test.outcome(&statistics)))
    }

    /// The stream whose zones can rule out rows for a test of `operand`.
    pub fn zoned_stream(self, operand: &ResolvedColumn) -> Option<&Stream> {
        let (stream, _) = operand.sole_stream()?;
        (self.uses_statistics && stream.zones_length > 0).then_some(stream)
    }

    /// Those of `rows` that lie in zones where `test` may pass. `extents` holds the stream's zones.
    pub fn zones(
        self,
        test: &Test,
        stream: &Stream,
        extents: &Extents,
        rows: &Selection,
    ) -> Result<Selection> {
        let mut left = Selection::default();
        for (span, statistics) in Zones::read(stream, extents.get(&stream.zones())?)?.0 {
            if test.outcome(&statistics) != Outcome::Never {
                left.extend(rows.within(&span));
            }
        }
        Ok(left)
    }

    /// What a condition gives, if its tests give what `of_test` says.
    fn outcome(
        self,
        condition: usize,
        of_test: &dyn Fn(&Test, &[usize]) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (members, deciding, mut otherwise) = match &self.filter.get(condition).kind {
            Kind::Test(test, operands) => return of_test(test, operands),
            Kind::All(members) => (members, Outcome::Never, Outcome::Always),
            Kind::Any(members) => (members, Outcome::Always, Outcome::Never),
        };
        for member in members {
            match self.outcome(*member, of_test)? {
                Outcome::Unknown => otherwise = Outcome::Unknown,
                outcome if outcome == deciding => return Ok(outcome),
                _ => {}
            }
        }
        Ok(otherwise)
    }
}

/// What a test gives if each of its operands has one known value.
fn of_constants(
    test: &Test,
    values: impl Iterator<Item = Option<Result<ArrayRef>>>,
) -> Result<Option<Outcome>> {
    let Some(values) = values.collect::<Option<Result<Vec<_>>>>() else { return Ok(None) };
    Ok(Some(if test.evaluate(&values?)?.value(0) { Outcome::Always } else { Outcome::Never }))
}
