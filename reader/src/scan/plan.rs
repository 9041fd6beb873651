//! A scan, checked against its schema.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow_array::BooleanArray;
use arrow_schema::SchemaRef;
use dally_format::error::{Error, Result};

use super::builder::Columns;
use super::engine::Observer;
use super::options::Options;
use super::rows::ChosenRows;
use super::{IoMode, LazyBatch, Scan};
use crate::catalog::{Catalog, FileView};
use crate::column::{Part, Request};
use crate::filter::{Filter, Operand, Outcome};
use crate::io::Counters;
use crate::projection::{Narrow, Projection, parse_columns};
use crate::stripe::{Opening, Pushed};
use crate::{Damage, IoStats};

/// A scalar column that stores no more than this for each row is not worth a read of its own.
const SMALL_COLUMN_ROW_BYTES: u64 = 16;
/// Past this for each row, further small columns are deferred like the rest.
const ALL_SMALL_COLUMNS_ROW_BYTES: u64 = 64;

pub(super) type Predicate = Arc<dyn Fn(&LazyBatch) -> Result<BooleanArray> + Send + Sync>;

pub(super) type DamageReport = Arc<dyn Fn(Damage) + Send + Sync>;

/// The form in which a scan's batches are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    Decoded,
    Lazy,
}

/// The columns of some batches.
pub(crate) struct BatchColumns {
    pub schema: SchemaRef,
    pub requests: Vec<Request>,
    pub batch_bytes: usize,
    /// Those of the catalog's columns that are kept whole.
    whole: Vec<usize>,
}

/// The caller's own filter.
pub(crate) struct Remaining {
    pub columns: BatchColumns,
    pub predicate: Predicate,
}

/// All that one run of a scan shares.
pub(crate) struct Plan {
    pub output: BatchColumns,
    pub pushed: Pushed,
    /// For each operand of the pushed filter, whether it is a column of the output as it stands.
    pub is_output: Vec<bool>,
    pub remaining: Vec<Remaining>,
    /// Set if damaged files and stripes are skipped.
    pub on_damage: Option<DamageReport>,
    pub options: Options,
    pub counters: Arc<Counters>,
    pub observer: Option<Observer>,
    /// The first failure of a batch that was already handed out.
    pub(super) failure: Arc<OnceLock<Error>>,
    pub catalog: Arc<dyn Catalog>,
    pub(super) delivery: Delivery,
    pub(super) limit: Option<u64>,
    /// The files that may have rows, each with the number of its first if rows are chosen by number.
    pub files: Vec<(usize, u64)>,
    rows: ChosenRows,
}

impl Scan {
    pub(super) fn bind_columns(&self, columns: &Columns) -> Result<BatchColumns> {
        let (schema, mut parsed) = (self.catalog.schema(), Vec::new());
        let columns = match columns {
            Columns::All => None,
            Columns::Typed(columns) => Some(&columns[..]),
            Columns::Text(texts) => {
                for text in texts.iter() {
                    parsed.extend(parse_columns(text, schema)?);
                }
                Some(&parsed[..])
            }
        };
        let Projection { schema: output, columns } =
            Projection::bind(columns, self.keys_as, schema)?;
        let requests =
            columns.iter().map(|(column, narrow)| Request::narrowed(schema, *column, narrow));
        let whole = columns.iter().filter(|(_, narrow)| *narrow == Narrow::Whole);
        Ok(BatchColumns {
            batch_bytes: self.options.batch_bytes_for(&output),
            schema: output,
            requests: requests.collect(),
            whole: whole.map(|one| one.0).collect(),
        })
    }

    fn pushed(&self) -> Result<Pushed> {
        let schema = self.catalog.schema();
        let filter = match self.filters.iter().cloned().reduce(crate::Expr::and) {
            Some(condition) => Filter::bind(&condition, schema, self.catalog.folder_columns())?,
            None => Filter::All(Vec::new()),
        };
        Ok(Pushed::new(filter, schema))
    }

    fn files(&self, pushed: &Pushed) -> Result<Vec<(usize, u64)>> {
        let mut spans = HashMap::new();
        if !self.rows.is_all() {
            let mut end = 0;
            for (file, rows) in self.catalog.rows()?.into_iter().enumerate() {
                spans.insert(file, end..end + rows);
                end += rows;
            }
            self.rows.check(end)?;
        }
        let mut files = Vec::new();
        for file in (0..self.catalog.files()).filter(|_| self.limit != Some(0)) {
            let outcome =
                pushed.outcome_of_constants(|column| self.catalog.constant(file, column))?;
            let span = spans.get(&file);
            if outcome != Outcome::Never && span.is_none_or(|span| self.rows.count(span) > 0) {
                files.push((file, span.map_or(0, |span| span.start)));
            }
        }
        Ok(files)
    }
}

impl Plan {
    pub fn new(scan: &Scan, delivery: Delivery) -> Result<Self> {
        let (output, pushed) = (scan.bind_columns(&scan.columns)?, scan.pushed()?);
        let remaining = |(columns, predicate): &(Columns, Predicate)| {
            Ok(Remaining { columns: scan.bind_columns(columns)?, predicate: predicate.clone() })
        };
        let is_output =
            |operand: &Operand| operand.steps.is_empty() && output.whole.contains(&operand.column);
        Ok(Self {
            is_output: pushed.operands.iter().map(is_output).collect(),
            remaining: scan.predicates.iter().map(remaining).collect::<Result<_>>()?,
            options: Options {
                threads: dally_threads::count(scan.options.threads),
                ..scan.options
            },
            counters: Counters::within(scan.catalog.counters()),
            observer: scan.observer.clone(),
            failure: Arc::default(),
            catalog: scan.catalog.clone(),
            limit: scan.limit,
            on_damage: scan.on_damage.clone(),
            files: scan.files(&pushed)?,
            rows: scan.rows.clone(),
            output,
            pushed,
            delivery,
        })
    }

    /// Opens a file of the catalog, unless it is skipped as damaged.
    pub fn open(&self, file: usize) -> Result<Option<FileView>> {
        self.catalog.open(file, &self.counters).map(Some).or_else(|error| {
            let Some(report) = &self.on_damage else { return Err(error) };
            report(Damage::of_file(self.catalog.name(file), error)?);
            Ok(None)
        })
    }

    /// Opens one of [`Self::files`], and lists its stripes that have chosen rows.
    #[expect(clippy::vec_box, reason = "each goes on in its box")]
    pub fn stripes(&self, place: usize) -> Result<Vec<Box<Opening>>> {
        let (file, mut start) = self.files[place];
        let mut stripes = Vec::new();
        let Some(view) = self.open(file)? else { return Ok(stripes) };
        for (&number, rows) in view.stripes.iter().zip(view.stripe_rows()) {
            let chosen = self.rows.select(&(start..start + rows));
            stripes
                .extend((!chosen.is_empty()).then(|| Opening::new(view.clone(), number, chosen)));
            start += rows;
        }
        Ok(stripes)
    }

    pub fn io_stats(&self) -> IoStats {
        self.counters.stats(self.catalog.schema())
    }

    /// Whether a filter or a predicate takes all of this column of the catalog's schema.
    pub fn tests_whole(&self, column: usize) -> bool {
        let is_it = |operand: &Operand| operand.column == column && operand.steps.is_empty();
        self.pushed.operands.iter().any(is_it)
            || self.remaining.iter().any(|remaining| remaining.columns.whole.contains(&column))
    }

    /// Where batches report failures, unless those reach the caller in their turn anyway.
    pub fn lazy_failure(&self) -> Option<&Arc<OnceLock<Error>>> {
        (self.delivery == Delivery::Lazy).then_some(&self.failure)
    }

    /// The places of the output columns that are loaded before a stripe's first batch.
    pub fn early_columns(&self, columns: &[Arc<Part>], stripe_rows: usize) -> Vec<usize> {
        let mut left = ALL_SMALL_COLUMNS_ROW_BYTES * stripe_rows as u64;
        let mut is_small = |part: &Part| {
            let (bytes, most) = (part.stored_bytes(), SMALL_COLUMN_ROW_BYTES * stripe_rows as u64);
            let is_small = !part.field.data_type().is_nested() && bytes <= most.min(left);
            left -= if is_small { bytes } else { 0 };
            is_small
        };
        let loads_all = self.delivery == Delivery::Decoded || self.options.io == IoMode::Eager;
        (0..columns.len()).filter(|place| loads_all || is_small(&columns[*place])).collect()
    }
}
