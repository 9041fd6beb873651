//! What a scan would read and skip, from metadata alone.

use arrow_schema::{DataType, Schema};
use dally_format::error::Result;
use dally_format::stream::Zones;

use crate::catalog::FileView;
use crate::column::{Part, Request, StripeDirectory};
use crate::filter::{Operand, Outcome, Step};
use crate::scan::{Delivery, Plan};
use crate::stripe::{Kind, known_outcome};
use crate::{Column, Damage, Scan};

/// A scan's plan. Sizes are summed over the stripes that are not pruned.
#[derive(Default)]
pub struct Explanation {
    /// All files.
    pub files: usize,
    /// Those that their folders' names rule out.
    pub pruned_files: usize,
    /// The stripes of the other files.
    pub stripes: usize,
    /// Those that their statistics rule out.
    pub pruned_stripes: usize,
    /// The rows of the other stripes.
    pub rows: u64,
    /// At least this many of them are ruled out by the statistics of zones.
    pub pruned_rows: u64,
    /// What the filter tests.
    pub operands: Vec<Reading>,
    /// The columns of the output.
    pub columns: Vec<Reading>,
    /// About how many bytes a row of the output takes in Arrow.
    pub row_bytes: f64,
    /// The rows of a full batch.
    pub batch_rows: u64,
}

/// A column, or a part of one.
pub struct Reading {
    /// As it is written in a filter.
    pub name: String,
    /// The bytes of its streams.
    pub bytes: u64,
    /// Whether it is both tested and given out, as a whole.
    pub is_shared: bool,
}

/// Reads the directories that `scan` would, and none of the data. If it skips damage, so does this.
pub fn explain(scan: &Scan) -> Result<Explanation> {
    let plan = Plan::new(scan, Delivery::Decoded)?;
    let (catalog, operands) = (&plan.catalog, plan.pushed.operands.iter().zip(&plan.is_output));
    let operand = |(operand, &is_shared): (&Operand, _)| Reading {
        name: spell(operand, catalog.schema()),
        bytes: 0,
        is_shared,
    };
    let column = |request: &Request| Reading {
        name: Column::new(request.field.name()).to_string(),
        bytes: 0,
        is_shared: operands
            .clone()
            .any(|(one, &is_output)| is_output && one.column == request.column),
    };
    let mut explanation = Explanation {
        files: catalog.files(),
        pruned_files: catalog.files() - plan.files.len(),
        operands: operands.clone().map(operand).collect(),
        columns: plan.output.requests.iter().map(column).collect(),
        ..Explanation::default()
    };
    for &(file, _) in &plan.files {
        let Some(view) = plan.open(file)? else { continue };
        for &stripe in view.stripes.iter() {
            let Err(error) = explanation.add_stripe(&plan, &view, stripe) else { continue };
            let error = view.file.locate(stripe, error);
            let Some(report) = &plan.on_damage else { return Err(error) };
            report(Damage::new(&view.file, Some(stripe), error)?);
        }
    }
    Ok(explanation)
}

impl Explanation {
    /// Adds nothing if it fails.
    fn add_stripe(&mut self, plan: &Plan, view: &FileView, stripe: usize) -> Result<()> {
        let mut directory = StripeDirectory::open(view, stripe, &plan.counters)?;
        let operands = directory.resolve(&plan.pushed.requests)?;
        let outcome = plan.pushed.root.outcome(&|test, places| {
            let parts: Vec<_> = places.iter().map(|&place| &operands[place]).collect();
            known_outcome(test, &parts, plan.options.prunes)
        })?;
        if outcome == Outcome::Never && (plan.options.prunes || operands.is_empty()) {
            self.stripes += 1;
            self.pruned_stripes += 1;
            return Ok(());
        }
        let columns = directory.resolve(&plan.output.requests)?;
        if plan.options.prunes && outcome == Outcome::Unknown {
            self.pruned_rows += rows_in_pruned_zones(plan, &operands, &mut directory)?;
        }
        self.stripes += 1;
        let tested = self.operands.iter_mut().zip(&operands).filter(|_| outcome != Outcome::Always);
        for (reading, part) in tested.chain(self.columns.iter_mut().zip(&columns)) {
            reading.bytes += part.stored_bytes();
        }
        let rows = directory.rows() as u64;
        let row_bytes: f64 = columns.iter().map(|part| part.row_bytes).sum();
        self.rows += rows;
        self.row_bytes += (row_bytes - self.row_bytes) * rows as f64 / self.rows as f64;
        self.batch_rows = self
            .batch_rows
            .max(rows.min(plan.options.batch_rows_for(plan.output.batch_bytes, row_bytes) as u64));
        Ok(())
    }
}

/// Counts for the tests that every row must pass.
fn rows_in_pruned_zones(
    plan: &Plan,
    operands: &[Part],
    directory: &mut StripeDirectory,
) -> Result<u64> {
    let mut spans = Vec::new();
    for condition in plan.pushed.root.conjuncts() {
        let Kind::Test(test, places) = &condition.kind else { continue };
        let Some((stream, _)) = operands[places[0]].sole_stream() else { continue };
        if stream.zones_length > 0 {
            directory.input.enqueue(stream.zones(), None);
            directory.input.load()?;
            let zones = Zones::read(stream, directory.input.extents().get(&stream.zones())?)?.0;
            let pruned = zones.into_iter().filter(|(_, zone)| test.outcome(zone) == Outcome::Never);
            spans.extend(pruned.map(|(span, _)| span));
        }
    }
    spans.sort_unstable_by_key(|span| span.start);
    let (mut rows, mut end) = (0, 0);
    for span in spans {
        rows += span.end.saturating_sub(end.max(span.start)) as u64;
        end = end.max(span.end);
    }
    Ok(rows)
}

fn spell(operand: &Operand, schema: &Schema) -> String {
    let mut field = schema.field(operand.column);
    let mut text = Column::new(field.name()).to_string();
    for step in &operand.steps {
        match (step, field.data_type()) {
            (Step::Field(place), DataType::Struct(fields)) => {
                field = &fields[*place];
                text = format!("{text}.{}", Column::new(field.name()));
            }
            (Step::Key(key) | Step::HasKey(key), DataType::Map(entries, _)) => {
                if let DataType::Struct(pair) = entries.data_type() {
                    field = &pair[1];
                }
                text = format!("{text}[{key}]");
            }
            // Encoded values are read whole.
            _ => break,
        }
    }
    text
}
