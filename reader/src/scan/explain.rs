//! What a scan would read and skip, from metadata alone.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema};
use dally_format::error::Result;
use dally_memory::Scratch;
use dally_runtime::{Urgency, block_on};

use super::RowCopyExplanation;
use crate::column::{BoundColumn, ResolvedColumn, Resolving, StripeDirectory};
use crate::driver::{Opening, Run};
use crate::fetch::Fetcher;
use crate::file::BufferedInput;
use crate::filter::{Operand, Outcome, Step};
use crate::io::{PruningCounts, Purpose};
use crate::projection::Column;
use crate::query::{Kind, Query};
use crate::selection::Selection;

/// What [`Scan::explain`](super::Scan::explain) found. Sizes are summed over the stripes that are
/// not pruned. A limit and the caller's predicates, which only running can judge, are left out.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    files: u64,
    stripes: u64,
    rows: u64,
    pruned: PruningCounts,
    operands: Vec<ColumnExplanation>,
    columns: Vec<ColumnExplanation>,
    row_copy: RowCopyExplanation,
    row_bytes: f64,
    batch_rows: u64,
}

/// A column that a scan tests or gives out, or a part of one.
#[derive(Clone, Debug)]
pub struct ColumnExplanation {
    name: String,
    stored_bytes: u64,
    is_reused: bool,
    is_indexed: bool,
}

impl ColumnExplanation {
    /// As it is written in a filter. A path, a key or an alias that is a column of the output has that
    /// column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bytes of its streams, which is the most that is read of it.
    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    /// Whether it is both tested and given out, as a whole, and so is read once for both.
    pub fn is_reused(&self) -> bool {
        self.is_reused
    }

    /// Whether the filter looks it up in the index of some stripe.
    pub fn is_indexed(&self) -> bool {
        self.is_indexed
    }
}

impl Explanation {
    /// All files.
    pub fn num_files(&self) -> u64 {
        self.files
    }

    /// The stripes with chosen rows, in the files that are not pruned.
    pub fn num_stripes(&self) -> u64 {
        self.stripes
    }

    /// The chosen rows of the stripes that are not pruned.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// How many of those files, stripes and rows are ruled out unread.
    pub fn pruned(&self) -> PruningCounts {
        self.pruned
    }

    /// What the filter tests.
    pub fn operands(&self) -> &[ColumnExplanation] {
        &self.operands
    }

    /// The columns of the output.
    pub fn columns(&self) -> &[ColumnExplanation] {
        &self.columns
    }

    /// Which copy the output is read from, if a stripe that is not pruned has a row copy.
    pub fn row_copy(&self) -> Option<&RowCopyExplanation> {
        (self.row_copy.num_stripes() > 0).then_some(&self.row_copy)
    }

    /// About how many bytes a row of the output takes in Arrow.
    pub fn row_bytes(&self) -> f64 {
        self.row_bytes
    }

    /// The rows of the largest batch.
    pub fn batch_rows(&self) -> u64 {
        self.batch_rows
    }

    /// Reads the directories and indexes that `run` would, and no data. If it skips damage, so does this.
    pub(super) fn of(run: &Run) -> Result<Self> {
        let (query, operands) = (&run.query, run.query.filter.operands.iter());
        let operand = |operand: &Operand| ColumnExplanation {
            name: spell(operand, &query.schema),
            stored_bytes: 0,
            is_reused: query.is_output(operand),
            is_indexed: false,
        };
        let column = |(column, field): (&BoundColumn, &FieldRef)| ColumnExplanation {
            name: column.label(field),
            stored_bytes: 0,
            is_reused: operands
                .clone()
                .any(|one| one.column == column.index && query.is_output(one)),
            is_indexed: false,
        };
        let mut explanation = Self {
            files: run.catalog.files() as u64,
            pruned: run.io_stats().pruned(),
            operands: operands.clone().map(operand).collect(),
            columns: query
                .output
                .columns
                .iter()
                .zip(query.output.schema.fields())
                .map(column)
                .collect(),
            ..Self::default()
        };
        for &(file, first_row) in &run.files {
            if let Some(stripes) = run.rule_out(file, first_row) {
                explanation.add_pruned(stripes.pruned);
                continue;
            }
            let Some(file) = run.open(file)? else { continue };
            let (fetcher, opening) =
                (file.fetcher(&run.scope), Opening::new(run, file, first_row)?);
            let stripes = block_on(opening.finish(run, &Urgency::raised()))?;
            explanation.add_pruned(stripes.pruned);
            for (stripe, rows) in stripes.left {
                let added = explanation.add_stripe(query, &fetcher, stripe.clone(), rows);
                added.or_else(|error| run.skip(&stripe, stripe.locate(error)))?;
            }
        }
        explanation.join_types_of_paths(&query.filter.operands);
        Ok(explanation)
    }

    /// A path of a Variant is an operand for each of its types, but users know it as one.
    fn join_types_of_paths(&mut self, operands: &[Operand]) {
        let mut all = Vec::from_iter(self.operands.drain(..).zip(operands));
        all.dedup_by(|(next, operand), (first, _)| {
            let joins =
                next.name == first.name && matches!(operand.steps.last(), Some(Step::Variant(_)));
            if joins {
                first.stored_bytes += next.stored_bytes;
                first.is_indexed |= next.is_indexed;
            }
            joins
        });
        self.operands.extend(all.into_iter().map(|(explanation, _)| explanation));
    }

    fn add_pruned(&mut self, stripes: usize) {
        self.stripes += stripes as u64;
        self.pruned.stripes += stripes as u64;
    }

    /// Those of `rows` that the stripe's indexes leave.
    fn look_up(
        &mut self,
        query: &Query,
        (fetcher, resolving): (&Fetcher, &mut Resolving),
        rows: &Selection,
    ) -> Result<Selection> {
        let Resolving { directory, input, .. } = resolving;
        let Some(lookup) = query.pruner().stripe_lookup(directory) else { return Ok(rows.clone()) };
        lookup.each_search(&mut |operand, _, _| self.operands[operand].is_indexed = true);
        lookup.enqueue(input);
        fetcher.load(input)?;
        query.pruner().indexes((directory, &lookup), input.extents(), rows, &mut Scratch::default())
    }

    /// Adds no rows or bytes if it fails.
    fn add_stripe(
        &mut self,
        query: &Query,
        fetcher: &Fetcher,
        stripe: StripeDirectory,
        rows: Selection,
    ) -> Result<()> {
        let (mut resolving, scratch) =
            (Resolving::new(stripe, query.filter.columns.clone()), &mut Scratch::default());
        let mut operands = fetcher.drive(&mut resolving, scratch)?;
        let left = self.look_up(query, (fetcher, &mut resolving), &rows)?;
        let outcome =
            if left.is_empty() { Outcome::Never } else { query.pruner().stripe(&operands)? };
        let left = match outcome {
            Outcome::Never => {
                self.add_pruned(1);
                return Ok(());
            }
            Outcome::Always => {
                operands.clear();
                left
            }
            Outcome::Unknown => {
                rows_left_by_zones(query, &operands, left, (fetcher, &mut resolving.input))?
            }
        };
        resolving.columns = query.output.columns.clone();
        let columns = fetcher.drive(&mut resolving, scratch)?;
        self.row_copy.add(query, (&resolving.directory, &resolving.input), &columns, &left);
        let tested = self.operands.iter_mut().zip(&operands);
        for (explanation, column) in tested.chain(self.columns.iter_mut().zip(&columns)) {
            explanation.stored_bytes += column.stored_bytes();
        }
        let (row_bytes, rows) =
            (columns.iter().map(|column| column.row_bytes).sum(), rows.len() as u64);
        (self.stripes, self.rows) = (self.stripes + 1, self.rows + rows);
        self.pruned.rows += rows - left.len() as u64;
        self.batch_rows = self.batch_rows.max(rows.min(query.output.batch_rows(row_bytes) as u64));
        self.row_bytes += (row_bytes - self.row_bytes) * rows as f64 / self.rows as f64;
        Ok(())
    }
}

/// Asks the pruner about each test that every row must pass.
fn rows_left_by_zones(
    query: &Query,
    operands: &[Arc<ResolvedColumn>],
    mut rows: Selection,
    (fetcher, input): (&Fetcher, &mut BufferedInput),
) -> Result<Selection> {
    let (filter, pruner) = (&query.filter, query.pruner());
    for member in filter.members(filter.root()) {
        let Kind::Test(test, own) = &filter.get(pruner.simplest(*member, operands)?).kind else {
            continue;
        };
        let Some(stream) = pruner.zoned_stream(test, &operands[own[0]]) else { continue };
        input.enqueue(stream.zones(), Purpose::Metadata);
        fetcher.load(input)?;
        rows = pruner.zones(test, stream, input.extents(), &rows)?;
    }
    Ok(rows)
}

fn spell(operand: &Operand, schema: &Schema) -> String {
    let mut field = schema.field(operand.column);
    let mut text = Column::new(field.name()).to_string();
    for step in &operand.steps {
        match (step, field.data_type()) {
            (Step::Field(index), DataType::Struct(fields)) => {
                field = &fields[*index];
                text = format!("{text}.{}", Column::new(field.name()));
            }
            (Step::Key(key) | Step::HasKey(key), DataType::Map(entries, _)) => {
                if let DataType::Struct(pair) = entries.data_type() {
                    field = &pair[1];
                }
                text = format!("{text}[{key}]");
            }
            (Step::Variant(read), _) => text = format!("{text}{read}"),
            // Encoded values are read whole.
            _ => break,
        }
    }
    text
}
