//! The pruner, which decides a filter without reading values. Scans and `explain` both ask it.
//!
//! It works at three sizes. For `day = '2024-05-01' AND id < 10`, a *file* in the folder
//! `day=2024-05-02` is ruled out unopened, and so is one whose manifest has no such `id`. A *stripe* is ruled out if the bounds beside the footer, or
//! else its directory, say that its least `id` is 10 or more. In another stripe, each *zone* of 2,048
//! rows is ruled out in the same way. For `id = 7`, an index of `id` rules out stripes and rows too.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::Schema;
use dally_format::checksum::key_hash;
use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::lookup::{HAS_KEY, Subject};
use dally_format::metadata::manifest::FileBounds;
use dally_format::stream::{Stream, Zones};
use dally_memory::Scratch;

use super::stored::{StoredOperand, bounded_nodes, stripe_statistics};
use super::{Conditions, Kind, Lookup, Options};
use crate::column::{ResolvedColumn, StripeDirectory};
use crate::file::FileView;
use crate::filter::{Operand, Outcome, Test, follow};
use crate::selection::Selection;

#[derive(Clone, Copy)]
pub(crate) struct Pruner<'a> {
    pub(super) filter: &'a Conditions,
    /// That of the table.
    pub(super) schema: &'a Schema,
    pub(super) options: &'a Options,
}

impl Pruner<'_> {
    /// Whether it asks the bounds beside a footer, and indexes.
    pub fn uses_summaries(self) -> bool {
        self.options.prunes && !self.options.skips_damage && !self.filter.operands.is_empty()
    }

    /// What the filter gives on a file in which some columns have one known value, and some
    /// may have known `bounds`.
    pub fn file(
        self,
        constant: impl Fn(usize) -> Option<ArrayRef>,
        bounds: Option<&FileBounds>,
    ) -> Result<Outcome> {
        let by_bounds = |test: &Test| {
            let operand = test.operands().first().filter(|one| one.steps.is_empty())?;
            Some(test.outcome(&bounds.filter(|_| self.options.prunes)?.get(operand.column)?))
        };
        self.outcome(self.filter.root(), &|test, _| {
            if let Some(outcome) = by_bounds(test).filter(|own| *own != Outcome::Unknown) {
                return Ok(outcome);
            }
            let value =
                |one: &Operand| constant(one.column).map(|value| follow(&value, &one.steps));
            Ok(of_constants(test, test.operands().iter().map(value))?.unwrap_or(Outcome::Unknown))
        })
    }

    /// The nodes whose bounds tell of an operand.
    fn bounded_nodes(self, view: &FileView, operand: &Operand) -> Option<Range<usize>> {
        let stored =
            StoredOperand::find(view, self.schema, operand).filter(|own| own.is_value())?;
        bounded_nodes(&stored.node)
    }

    /// Where the pages are that [`Self::bounds`] needs of a file.
    pub(super) fn pages_of_bounds(self, view: &FileView) -> Vec<Range<u64>> {
        let bounds = view.file.footer.summary.bounds.as_ref().filter(|_| self.uses_summaries());
        let Some(bounds) = bounds else { return Vec::new() };
        let nodes = self.filter.operands.iter().filter_map(|one| self.bounded_nodes(view, one));
        let mut pages = Vec::from_iter(nodes.flatten().filter_map(|node| bounds.page_of(node)));
        pages.sort_unstable_by_key(|page| page.start);
        pages.dedup();
        pages
    }

    /// Whether the bounds beside the footer, which `extents` holds, rule out each stripe of `view`.
    pub(super) fn bounds(self, view: &FileView, extents: &Extents) -> Result<Vec<bool>> {
        let footer = &view.file.footer;
        let read = |operand: &Operand| {
            let each = footer.summary.bounds.iter().zip(self.bounded_nodes(view, operand));
            each.flat_map(|(bounds, nodes)| nodes.map(|node| bounds.read(extents, node))).collect()
        };
        let pages: Vec<Vec<_>> = self.filter.operands.iter().map(read).collect::<Result<_>>()?;
        let statistics = |operand: usize, stripe: usize| {
            stripe_statistics(&pages[operand], stripe, footer.stripes[stripe].rows)
        };
        let is_ruled_out = |stripe: &usize| {
            let outcome = self.outcome(self.filter.root(), &|test, own| {
                Ok(statistics(own[0], *stripe).map_or(Outcome::Unknown, |own| test.outcome(&own)))
            });
            Ok(outcome? == Outcome::Never)
        };
        view.stripes.iter().map(is_ruled_out).collect()
    }

    /// What to ask the indexes that `find` gives of a file, if they can rule anything out.
    pub fn lookup<I>(
        self,
        view: &FileView,
        find: &dyn Fn(&Subject) -> Option<I>,
    ) -> Option<Lookup<I>> {
        let is_of_use = self.uses_summaries() && !view.file.footer.summary.indexed.is_empty();
        is_of_use.then(|| self.lookup_for(self.filter.root(), view, find))?
    }

    fn lookup_for<I>(
        self,
        condition: usize,
        view: &FileView,
        find: &dyn Fn(&Subject) -> Option<I>,
    ) -> Option<Lookup<I>> {
        let condition = self.filter.get(condition);
        let of_member = |member: &usize| self.lookup_for(*member, view, find);
        let (test, operand) = match &condition.kind {
            Kind::Test(test, own) => (test, *own.first().filter(|_| own.len() == 1)?),
            Kind::Any(members) => {
                return members.iter().map(of_member).collect::<Option<_>>().map(Lookup::Any);
            }
            Kind::All(members) => {
                let parts = Vec::from_iter(members.iter().filter_map(of_member));
                return (!parts.is_empty()).then_some(Lookup::All(parts));
            }
        };
        let stored = StoredOperand::find(view, self.schema, &self.filter.operands[operand])?;
        let index =
            |key: Option<&Vec<u8>>| find(&Subject { node: stored.node.number, key: key.cloned() });
        let search = |index: I, hashes| Lookup::Search(operand, index, hashes);
        let values = |index: I| {
            Some(search(index, condition.hashes.get_or_init(|| test.sought_hashes()).clone()?))
        };
        if stored.is_value() {
            return values(index(None)?);
        }
        let key = stored.key().filter(|_| test.needs_key())?;
        let own = || index(Some(&key.bytes));
        (own().filter(|_| key.is_value).and_then(values))
            .or_else(|| Some(search(own()?, [HAS_KEY].into())))
            .or_else(|| Some(search(index(None)?, [key_hash(&key.bytes)].into())))
    }

    /// What to ask the indexes of a stripe whose header has been read.
    pub fn stripe_lookup(self, stripe: &StripeDirectory) -> Option<Lookup> {
        let indexes = &stripe.lookups()?.indexes;
        self.lookup(&stripe.view, &|subject| {
            indexes.iter().find(|one| one.subject == *subject).cloned()
        })
    }

    /// Those of `rows` that a stripe's indexes leave. `extents` holds the pages of `lookup`.
    pub fn indexes(
        self,
        (stripe, lookup): (&StripeDirectory, &Lookup),
        extents: &Extents,
        rows: &Selection,
        scratch: &mut Scratch,
    ) -> Result<Selection> {
        let mut left = Selection::default();
        let runs = lookup.runs((&stripe.view.file, stripe.rows()), extents, scratch)?;
        runs.iter().for_each(|run| left.extend(rows.within(run)));
        Ok(left)
    }

    /// What the filter gives on a stripe in which its operands are these.
    pub fn stripe(self, operands: &[Arc<ResolvedColumn>]) -> Result<Outcome> {
        let outcome =
            self.outcome(self.filter.root(), &|test, own| self.test(test, own, operands))?;
        // A key that the stripe lacks is known from its directory, which counts as a statistic.
        let is_barred = outcome == Outcome::Never && !self.options.prunes && !operands.is_empty();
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
        let statistics = operands[own[0]].statistics().filter(|_| self.options.prunes);
        Ok(statistics.map_or(Outcome::Unknown, |statistics| test.outcome(&statistics)))
    }

    /// A condition that passes the same rows of that stripe: for an `Any`, the only member that can pass,
    /// if there is just one. So it is for a number in a Variant, where one type occurs at the path.
    pub fn simplest(self, condition: usize, operands: &[Arc<ResolvedColumn>]) -> Result<usize> {
        let Kind::Any(members) = &self.filter.get(condition).kind else { return Ok(condition) };
        let mut sole = None;
        for &member in members {
            let outcome = self.outcome(member, &|test, own| self.test(test, own, operands))?;
            if outcome != Outcome::Never && sole.replace(member).is_some() {
                return Ok(condition);
            }
        }
        Ok(sole.unwrap_or(condition))
    }

    /// At most how many rows of that stripe pass, if the filter needs a key or a value that few have.
    pub fn most_passing(self, operands: &[Arc<ResolvedColumn>]) -> Option<usize> {
        let Kind::All(members) = &self.filter.get(self.filter.root()).kind else { return None };
        let most = |member: &usize| match &self.filter.get(*member).kind {
            Kind::Test(test, own) if test.needs_key() => operands.get(own[0])?.most_present(),
            _ => None,
        };
        members.iter().filter_map(most).min()
    }

    /// The stream whose zones can rule out rows for a `test` of `operand`.
    pub fn zoned_stream<'c>(self, test: &Test, operand: &'c ResolvedColumn) -> Option<&'c Stream> {
        let (stream, _) = operand.sole_stream()?;
        (self.options.prunes && stream.zones_length > 0 && !test.is_computed()).then_some(stream)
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
    match test.evaluate(&values?) {
        // It is an error only if some row gets as far as this test.
        Err(_) if test.can_fail() => Ok(Some(Outcome::Unknown)),
        passes => Ok(Some(if passes?.value(0) { Outcome::Always } else { Outcome::Never })),
    }
}
