//! Running a pushed filter over a stripe: each test only on the rows still in doubt.

use std::collections::{BTreeSet, HashMap};
use std::slice;
use std::sync::Arc;
use std::time::Instant;

use dally_format::error::Result;
use dally_format::key::MapKey;
use dally_format::memory::Scratch;
use dally_format::stream::Zones;
use dally_format::values::Values;

use super::Selection;
use super::condition::{Condition, Kind, outcome_of_row};
use super::evaluate::{Input, evaluate};
use super::pivot::Pivot;
use crate::column::{ColumnReader, Part, Reuse, load};
use crate::filter::{Outcome, Test, follow};
use crate::io::BufferedInput;

/// The values that a test decoded of a column that is also output.
pub(super) struct Kept {
    pub reader: Arc<ColumnReader>,
    pub rows: Selection,
    pub values: Values,
}

pub(super) struct Sieve<'a> {
    input: &'a mut BufferedInput,
    operands: &'a [Arc<Part>],
    stripe_rows: usize,
    prunes: bool,
    /// For each operand, whether its values are worth keeping.
    is_output: &'a [bool],
    /// The operands that were loaded whole.
    readers: HashMap<usize, Arc<ColumnReader>>,
    /// The keys that are tested in each map that is stored whole, by the start of its stream.
    plain_keys: HashMap<u64, BTreeSet<&'a MapKey>>,
    pivots: HashMap<u64, Arc<Pivot>>,
    /// The rows that have passed every required test so far, if a pivot may need them.
    alive: Selection,
    /// By top-level column.
    pub kept: HashMap<usize, Kept>,
    scratch: Scratch,
}

/// What a test gives on a whole stripe, as far as its directory tells.
pub(crate) fn known_outcome(test: &Test, parts: &[&Part], prunes: bool) -> Result<Outcome> {
    let constant = |part: &&Part| part.constant().map(|value| follow(value, &part.steps));
    if let Some(values) = parts.iter().map(constant).collect::<Option<Result<Vec<_>>>>() {
        return outcome_of_row(test, &values?);
    }
    let statistics = parts[0].statistics().filter(|_| prunes);
    Ok(statistics.map_or(Outcome::Unknown, |statistics| test.outcome(&statistics)))
}

impl<'a> Sieve<'a> {
    pub fn new(
        input: &'a mut BufferedInput,
        operands: &'a [Arc<Part>],
        is_output: &'a [bool],
        stripe_rows: usize,
        prunes: bool,
    ) -> Self {
        let mut plain_keys = HashMap::<_, BTreeSet<_>>::new();
        for (map, key) in operands.iter().filter_map(|part| part.key_in_plain_map()) {
            plain_keys.entry(map).or_default().insert(key);
        }
        plain_keys.retain(|_, keys| keys.len() > 1);
        let (readers, pivots, alive, kept, scratch) = Default::default();
        Self {
            input,
            operands,
            stripe_rows,
            prunes,
            is_output,
            readers,
            plain_keys,
            pivots,
            alive,
            kept,
            scratch,
        }
    }

    /// Those of `rows` that meet the filter.
    pub fn run(&mut self, root: &Condition, rows: Selection) -> Result<Selection> {
        self.all(root.conjuncts(), rows, true)
    }

    fn ranked<'c>(&self, parts: &'c [Condition], settles_by_passing: bool) -> Vec<&'c Condition> {
        let row_bytes = |operand: usize| {
            let part = &self.operands[operand];
            part.stored_bytes() as f64 / self.stripe_rows as f64 + part.row_bytes / 8.0
        };
        let mut ranked: Vec<_> =
            parts.iter().map(|one| (one.rank(settles_by_passing, &row_bytes), one)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.into_iter().map(|(_, part)| part).collect()
    }

    fn all(
        &mut self,
        parts: &[Condition],
        mut rows: Selection,
        is_root: bool,
    ) -> Result<Selection> {
        for part in self.ranked(parts, false) {
            if is_root && self.pivots.len() < self.plain_keys.len() {
                self.alive = rows.clone();
            }
            rows = self.select(part, &rows, is_root)?;
        }
        Ok(rows)
    }

    fn any(&mut self, parts: &[Condition], rows: &Selection) -> Result<Selection> {
        let mut failed = rows.clone();
        for part in self.ranked(parts, true) {
            let passed = self.select(part, &failed, false)?;
            if !passed.is_empty() {
                failed = failed.without(&passed);
            }
        }
        Ok(rows.without(&failed))
    }

    /// If the condition `is_required`, every row that survives the filter is among those it gives.
    fn select(
        &mut self,
        condition: &Condition,
        rows: &Selection,
        is_required: bool,
    ) -> Result<Selection> {
        if rows.is_empty() {
            return Ok(Selection::default());
        }
        let start = Instant::now();
        let passed = match &condition.kind {
            Kind::All(parts) => self.all(parts, rows.clone(), false)?,
            Kind::Any(parts) => self.any(parts, rows)?,
            Kind::Test(test, operands) => self.test(test, operands, rows, is_required)?,
        };
        condition.record(start.elapsed(), (rows.len(), passed.len()), self.stripe_rows);
        Ok(passed)
    }

    fn test(
        &mut self,
        test: &Test,
        operands: &[usize],
        rows: &Selection,
        is_required: bool,
    ) -> Result<Selection> {
        let parts: Vec<&Part> = operands.iter().map(|operand| &*self.operands[*operand]).collect();
        match known_outcome(test, &parts, self.prunes)? {
            Outcome::Always => return Ok(rows.clone()),
            Outcome::Never => return Ok(Selection::default()),
            Outcome::Unknown => {}
        }
        let zoned = self.prune_zones(test, parts[0], rows)?;
        let rows = zoned.as_ref().unwrap_or(rows);
        if rows.is_empty() {
            return Ok(Selection::default());
        }
        let inputs = operands.iter().map(|operand| self.operand(*operand, rows));
        let (inputs, mut values) = (inputs.collect::<Result<Vec<_>>>()?, None);
        let kept = (is_required && self.is_output[operands[0]]).then_some(&mut values);
        let passed = evaluate(test, &inputs, rows.pick(), kept, &mut self.scratch)?;
        if let (Some(values), Input::Stored(reader)) = (values, &inputs[0]) {
            let kept = Kept { reader: reader.clone(), rows: passed.clone(), values };
            self.kept.insert(parts[0].column, kept);
        }
        Ok(passed)
    }

    /// Those of `rows` whose zones could pass, if the operand has zones.
    fn prune_zones(
        &mut self,
        test: &Test,
        part: &Part,
        rows: &Selection,
    ) -> Result<Option<Selection>> {
        let stream = part.sole_stream().map(|(stream, _)| stream);
        let Some(stream) = stream.filter(|stream| self.prunes && stream.zones_length > 0) else {
            return Ok(None);
        };
        self.input.enqueue(stream.head.start..stream.zones().end, Some(part.column));
        self.input.load()?;
        let mut left = Selection::default();
        for (span, statistics) in Zones::read(stream, self.input.extents().get(&stream.zones())?)?.0
        {
            if test.outcome(&statistics) != Outcome::Never {
                left.extend(rows.within(&span));
            }
        }
        Ok(Some(left))
    }

    fn operand(&mut self, operand: usize, rows: &Selection) -> Result<Input> {
        let part = &self.operands[operand];
        let map = part.key_in_plain_map().map(|(map, _)| map);
        let Some(map) = map.filter(|map| self.plain_keys.contains_key(map)) else {
            return self.reader(operand, rows).map(Input::Stored);
        };
        if !self.pivots.contains_key(&map) {
            // A later test may be asked about rows that this one is not.
            let (alive, keys) = (self.alive.clone(), &self.plain_keys[&map]);
            let keys = keys.iter().copied().cloned().collect();
            let reader = self.reader(operand, &alive)?;
            let pivot = Pivot::new(&reader, keys, alive.pick(), &mut self.scratch)?;
            self.pivots.insert(map, Arc::new(pivot));
        }
        Ok(Input::Pivoted(self.pivots[&map].clone(), part.clone()))
    }

    fn reader(&mut self, operand: usize, rows: &Selection) -> Result<Arc<ColumnReader>> {
        if let Some(reader) = self.readers.get(&operand) {
            return Ok(reader.clone());
        }
        let part = slice::from_ref(&self.operands[operand]);
        let reader = Arc::new(load(self.input, part, rows.pick(), Reuse::Likely)?.remove(0));
        if reader.is_whole {
            self.readers.insert(operand, reader.clone());
        }
        Ok(reader)
    }
}
