//! The parts of a scan's output that are described, and how each is tallied in one stripe.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, FieldRef};
use dally_format::error::Result;
use dally_format::key::KeyType;
use dally_format::variant::is_variant;
use dally_names::Name;
use foldhash::HashSet;

use super::census::{Census, Measure, read_stripe};
use super::tally::{Scale, Tally};
use crate::column::{BoundColumn, Goal, KeySurvey, ResolvedColumn, Resolving};
use crate::fetch::Fetcher;
use crate::filter::variant::{Form, VariantRead, shred};
use crate::filter::{InVariant, Operand, Step, follow};
use crate::projection::Narrow;
use crate::query::Query;
use crate::types::{entry_fields, unencoded};

/// A column or a struct's field. If it is a map or a Variant, each of its keys is tallied.
pub(crate) struct Subject {
    pub(super) name: String,
    pub(super) field: FieldRef,
    pub(super) keys: Option<Arc<Measure>>,
    /// Where it is in the scan's batches.
    output: Operand,
    /// What to resolve in a stripe that passes whole, and the steps from there.
    pub bound: BoundColumn,
    steps: Vec<Step>,
}

/// What has been found of a subject.
#[derive(Default)]
pub(crate) struct Findings {
    pub(super) own: Tally,
    pub(super) keys: Census,
}

/// A value of the table, and what the output keeps of it.
type Stored<'a> = Option<(Operand, &'a DataType, &'a Narrow)>;

impl Subject {
    /// All of a query's output, with structs taken apart.
    pub fn all(query: &Query) -> Vec<Self> {
        let mut all = Vec::new();
        for (column, field) in query.output.schema.fields().iter().enumerate() {
            let bound = &query.output.columns[column];
            let stored = match &bound.goal {
                Goal::Narrowed(Narrow::Value(_)) => None,
                Goal::Narrowed(narrow) => Some((
                    Operand { column: bound.index, steps: Vec::new() },
                    bound.field.data_type(),
                    narrow,
                )),
                _ => None,
            };
            let output = Operand { column, steps: Vec::new() };
            Self::add(query, (bound.label(field), field, output), stored, &mut all);
        }
        all
    }

    fn add(
        query: &Query,
        (name, field, output): (String, &FieldRef, Operand),
        stored: Stored,
        all: &mut Vec<Self>,
    ) {
        let fields = match field.data_type() {
            DataType::Struct(fields) if !is_variant(field) && !fields.is_empty() => fields,
            _ => return all.push(Self::new(query, (name, field, output), stored)),
        };
        let within = |operand: &Operand, position| Operand {
            steps: [&operand.steps[..], &[Step::Field(position)]].concat(),
            ..*operand
        };
        for (position, child) in fields.iter().enumerate() {
            let stored = stored.as_ref().and_then(|(operand, data_type, narrow)| {
                let DataType::Struct(fields) = data_type else { return None };
                let (position, narrow) = match narrow {
                    Narrow::Fields(kept) => (kept[position].0, &kept[position].1),
                    _ => (position, *narrow),
                };
                Some((within(operand, position), fields[position].data_type(), narrow))
            });
            Self::add(
                query,
                (format!("{name}.{}", Name::exact(child.name())), child, within(&output, position)),
                stored,
                all,
            );
        }
    }

    fn new(
        query: &Query,
        (name, field, output): (String, &FieldRef, Operand),
        stored: Stored,
    ) -> Self {
        let narrow = stored.as_ref().map_or(&Narrow::Whole, |(_, _, narrow)| narrow);
        let keys = measure(field, narrow).map(Arc::new);
        let (bound, steps) = match (stored, &keys) {
            (Some((operand, _, Narrow::Whole)), None) => {
                (BoundColumn::along(&query.schema, operand.column, &operand.steps), Vec::new())
            }
            (
                Some((mut operand, _, Narrow::Whole | Narrow::Keys { .. } | Narrow::Matching(_))),
                Some(keys),
            ) => {
                if is_variant(field) {
                    operand = InVariant { variant: operand, read: VariantRead::default() }
                        .operand(Form::Paths);
                }
                let own = keys.clone();
                let survey = KeySurvey {
                    named: keys.named.clone(),
                    chosen: keys.chosen.clone(),
                    is_settled: Box::new(move |key, stream| own.of_stream(key, stream).is_some()),
                };
                let bound = BoundColumn::along(&query.schema, operand.column, &operand.steps);
                (
                    BoundColumn { goal: Goal::Keys(operand.steps, Some(survey.into())), ..bound },
                    Vec::new(),
                )
            }
            _ => (query.output.columns[output.column].clone(), output.steps.clone()),
        };
        Self { name, field: field.clone(), keys, output, bound, steps }
    }

    pub fn add_batch(&self, batch: &RecordBatch, found: &mut Findings) -> Result<()> {
        self.add_array(&follow(batch.column(self.output.column), &self.output.steps)?, found)
    }

    fn add_array(&self, array: &ArrayRef, found: &mut Findings) -> Result<()> {
        match (&self.keys, array.as_struct_opt()) {
            (None, _) => found.own.add_array(array),
            (Some(keys), Some(variants)) => found.keys.add_rows(&shred(variants)?, Some(keys)),
            (Some(keys), None) => found.keys.add_rows(array, Some(keys)),
        }
    }

    /// Of all rows of a stripe, in which it is `column`. It reads only what the directory cannot tell.
    pub fn of_stripe(
        &self,
        column: &Arc<ResolvedColumn>,
        stripe: (&Fetcher, &Resolving),
    ) -> Result<Findings> {
        let (mut found, data_type) = (Findings::default(), self.field.data_type());
        if let (None, [], Some((stream, field))) =
            (&self.keys, &self.steps[..], column.sole_stream())
            && field.data_type() == data_type
            && let Some(own) = Tally::of_stream(stream, false, Scale::of(data_type))
        {
            return Ok(Findings { own, ..found });
        }
        read_stripe(column, stripe, |array| {
            self.add_array(&follow(&array, &self.steps)?, &mut found)
        })?;
        if let Some(keys) = &self.keys {
            let tallies = column.counted_keys.iter();
            found.keys.replace(
                tallies
                    .filter_map(|(key, stream)| Some((key.clone(), keys.of_stream(key, stream)?))),
            );
        }
        Ok(found)
    }

    pub fn join(&self, found: &mut Findings, more: Findings) {
        found.own.add(more.own, Scale::of(self.field.data_type()));
        found.keys.add(more.keys, self.keys.as_deref());
    }
}

/// `None` unless it is a Variant, or a map whose keys can be listed.
fn measure(field: &FieldRef, narrow: &Narrow) -> Option<Measure> {
    if is_variant(field) {
        return Some(Measure::default());
    }
    let DataType::Map(entries, _) = field.data_type() else { return None };
    let (keys, values) = entry_fields(entries)?;
    let key_type = KeyType::of(unencoded(keys.data_type()))?;
    let mut measure = Measure { map: Some((key_type, values.clone())), ..Measure::default() };
    match if let Narrow::Values { keys, .. } = narrow { keys } else { narrow } {
        Narrow::Keys { keys, .. } => {
            let stored: HashSet<_> =
                keys.iter().filter_map(|key| key_type.encode(key).ok()?).collect();
            measure.chosen = Some(Arc::new(move |key| stored.contains(key)));
            measure.named = Some(keys.clone());
        }
        Narrow::Matching(patterns) => {
            let patterns = patterns.clone();
            measure.chosen = Some(Arc::new(move |key| patterns.matches(key)));
        }
        _ => {}
    }
    Some(measure)
}
