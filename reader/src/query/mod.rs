//! What a scan asks of every stripe: a filter and a projection, bound to a schema.

mod bounds;
mod condition;
mod lookup;
mod options;
mod prune;
mod stored;

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use dally_format::error::{Result, invalid};

pub(crate) use self::bounds::BoundsReader;
pub(crate) use self::condition::{Conditions, Kind};
pub(crate) use self::lookup::Lookup;
pub(crate) use self::options::{Delivery, Options};
pub use self::options::{IoMode, ReadFrom};
pub(crate) use self::prune::Pruner;
pub(crate) use self::stored::{bounded_nodes, is_stored_as, stripe_statistics};
use crate::column::{BoundColumn, ResolvedColumn};
use crate::cost;
use crate::file::{FileView, Origin};
use crate::filter::{Operand, Twofold};
use crate::interrupt::Interrupt;
use crate::io::Counters;
use crate::projection::Projection;

/// What became of a stripe that a scan reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StripeEvent {
    /// Its statistics or its indexes ruled it out.
    Pruned,
    /// Its rows were chosen.
    Opened {
        /// The stored size of the output columns that were left unread while filters ran.
        deferred_bytes: u64,
    },
}

pub(crate) type Observer = Arc<dyn Fn(StripeEvent) + Send + Sync>;

/// All that the stripes of one run of a scan share.
pub(crate) struct Query {
    /// That of the table.
    pub schema: SchemaRef,
    pub output: BatchColumns,
    pub filter: Conditions,
    pub twofold: Vec<Twofold>,
    /// The columns of each of the caller's predicates.
    pub predicates: Vec<BatchColumns>,
    pub options: Options,
    pub delivery: Delivery,
    pub interrupt: Interrupt,
    pub counters: Arc<Counters>,
    pub observer: Option<Observer>,
}

impl Query {
    pub fn pruner(&self) -> Pruner<'_> {
        Pruner { filter: &self.filter, schema: &self.schema, options: &self.options }
    }

    /// Fails if the filter could be read in two ways in this file.
    pub fn check_file(&self, view: &FileView) -> Result<()> {
        let is_stored = |one: &&Twofold| matches!(view.origin(one.column), Origin::Stored(_));
        self.twofold
            .iter()
            .filter(is_stored)
            .try_for_each(|one| one.check(view.file.footer.version))
    }

    /// Counts some stripes as ruled out.
    pub fn report_pruned(&self, stripes: usize) {
        self.counters.record_pruning(|pruned| pruned.stripes += stripes as u64);
        for observer in self.observer.iter() {
            (0..stripes).for_each(|_| observer(StripeEvent::Pruned));
        }
    }

    /// Whether the file may have row copies, and all that those hold of a row is output at once.
    pub fn may_copy_whole_rows(&self, view: &FileView) -> bool {
        let (footer, is_whole) = (&view.file.footer, BoundColumn::is_whole);
        let stored = self.output.columns.iter().filter(|one| one.stored_in(view).is_some());
        footer.summary.has_row_copy
            && self.output.row_copy.is_none()
            && self.delivery == Delivery::Decoded
            && stored.filter(|one| is_whole(one)).count() >= footer.schema.fields().len()
    }

    /// Whether an operand of the filter is a column of the output as it stands.
    pub fn is_output(&self, operand: &Operand) -> bool {
        operand.steps.is_empty() && self.output.has_whole(operand.column)
    }

    /// Whether the filter or a predicate takes all of this column of the table.
    pub fn tests_whole(&self, column: usize) -> bool {
        let is_it = |operand: &Operand| operand.column == column && operand.steps.is_empty();
        self.filter.operands.iter().any(is_it)
            || self.predicates.iter().any(|predicate| predicate.has_whole(column))
    }

    /// The indices of the output columns that are loaded before a stripe's first batch.
    pub fn early_columns(&self, output: &[Arc<ResolvedColumn>], stripe_rows: usize) -> Vec<usize> {
        if self.delivery == Delivery::Decoded || self.options.io == IoMode::Eager {
            return (0..output.len()).collect();
        }
        let scalars =
            output.iter().enumerate().filter(|(_, one)| !one.field.data_type().is_nested());
        let sizes = scalars.map(|(index, column)| (index, column.stored_bytes()));
        cost::small_columns(sizes, stripe_rows).collect()
    }
}

/// The columns of some batches.
#[derive(Clone)]
pub(crate) struct BatchColumns {
    pub schema: SchemaRef,
    pub columns: Arc<[BoundColumn]>,
    pub batch_bytes: usize,
    /// Whether they are read from a stripe's row copy. `None` leaves it to the cost model.
    pub row_copy: Option<bool>,
    most_rows: usize,
}

impl BatchColumns {
    /// The columns that `projection` chooses of `table`, and then the `added` ones.
    pub fn new(
        projection: Projection,
        table: &Schema,
        added: &[BoundColumn],
        options: &Options,
    ) -> Result<Self> {
        let Projection { mut schema, columns } = projection;
        for BoundColumn { field, .. } in added {
            if schema.column_with_name(field.name()).is_some() {
                return Err(invalid(format!("the output already has a column {:?}", field.name())));
            }
            let fields = Vec::from_iter(schema.fields().iter().chain([field]).cloned());
            schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        }
        let chosen =
            columns.iter().map(|(index, narrow)| BoundColumn::narrowed(table, *index, narrow));
        if let Some(strings) = options.strings {
            let fields = Vec::from_iter(schema.fields().iter().map(|field| strings.field(field)));
            schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        }
        let columns = chosen.chain(added.iter().cloned());
        Ok(Self {
            columns: columns.map(|column| column.with_strings(options.strings)).collect(),
            batch_bytes: options
                .batch_bytes
                .unwrap_or_else(|| cost::batch_bytes(&schema, options.memory)),
            row_copy: if options.skips_damage { Some(false) } else { options.row_copy },
            most_rows: options.batch_rows,
            schema,
        })
    }

    /// The rows of a full batch, if each takes `row_bytes`.
    pub fn batch_rows(&self, row_bytes: f64) -> usize {
        cost::batch_rows(self.batch_bytes, self.most_rows, row_bytes)
    }

    fn has_whole(&self, column: usize) -> bool {
        self.columns.iter().any(|one| one.index == column && one.is_whole())
    }
}
