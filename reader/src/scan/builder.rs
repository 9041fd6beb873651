//! The public description of a scan.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::SchemaRef;
use dally_format::error::Result;

use super::engine::Observer;
use super::options::Options;
use super::plan::{DamageReport, Delivery, Predicate};
use super::rows::ChosenRows;
use super::{BatchStream, Batches, IoMode, LazyBatch, LazyBatchStream, LazyBatches, Plan};
use crate::catalog::Catalog;
use crate::{Column, Damage, Expr, KeysAs};

/// What to read, and how.
///
/// Nothing is checked or read until [`batches`](Self::batches) or another method that returns a
/// `Result` is called. A scan is cheap to clone, and can be run any number of times. Rows always
/// come in the order of the file.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use dally::{Expr, KeysAs, Table};
///
/// let scan = Table::open("features.dally")?
///     .scan()
///     .columns(["id", "dense_features[3,17]"])
///     .keys_as(KeysAs::Struct)
///     .filter(Expr::column("id").lt(10));
///
/// let batches = scan.batches()?.collect::<dally::Result<Vec<_>>>()?;
/// assert_eq!((batches[0].num_rows(), batches[0].num_columns()), (10, 2));
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Scan {
    pub(crate) catalog: Arc<dyn Catalog>,
    pub(super) columns: Columns,
    pub(super) keys_as: KeysAs,
    pub(super) filters: Vec<Expr>,
    pub(super) predicates: Vec<(Columns, Predicate)>,
    pub(super) rows: ChosenRows,
    pub(super) limit: Option<u64>,
    pub(super) on_damage: Option<DamageReport>,
    pub(super) options: Options,
    pub(super) observer: Option<Observer>,
}

#[derive(Clone, Debug)]
pub(super) enum Columns {
    All,
    Text(Arc<[String]>),
    Typed(Arc<[Column]>),
}

impl Columns {
    fn text(columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::Text(columns.into_iter().map(|text| text.as_ref().to_owned()).collect())
    }
}

impl Scan {
    pub(crate) fn new(catalog: Arc<dyn Catalog>) -> Self {
        let (keys_as, filters, predicates, rows, limit, on_damage, options) = Default::default();
        let (columns, observer) = (Columns::All, None);
        Self {
            catalog,
            columns,
            keys_as,
            filters,
            predicates,
            rows,
            limit,
            on_damage,
            options,
            observer,
        }
    }

    /// Reads only these columns, struct fields and map keys: `id`, `user.country`,
    /// `features[1,2]`, `tags['name']`. One string may list several, with commas between.
    ///
    /// This replaces any earlier choice of columns.
    pub fn columns(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { columns: Columns::text(columns), ..self }
    }

    /// As [`columns`](Self::columns), for names and keys that come from data and not from a person.
    pub fn select(self, columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: Columns::Typed(columns.into_iter().collect()), ..self }
    }

    /// Whether the chosen keys of a map come back as a map or as a struct.
    pub fn keys_as(self, form: KeysAs) -> Self {
        Self { keys_as: form, ..self }
    }

    /// Keeps the rows where `condition` is true, and any earlier one too. It may use columns that
    /// are not read out.
    pub fn filter(mut self, condition: Expr) -> Self {
        self.filters.push(condition);
        self
    }

    /// Keeps the rows for which your own code gives true.
    ///
    /// It runs after the filters, on lazy batches of `columns`, which are named as in
    /// [`columns`](Self::columns). Only those that it touches are loaded. It may be called on
    /// several threads at once, and for stripes in any order.
    pub fn predicate(
        mut self,
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        predicate: impl Fn(&LazyBatch) -> Result<BooleanArray> + Send + Sync + 'static,
    ) -> Self {
        self.predicates.push((Columns::text(columns), Arc::new(predicate)));
        self
    }

    /// Starts from only this range of row numbers, which may reach past the end.
    pub fn row_range(mut self, rows: Range<u64>) -> Self {
        self.rows.range = Some(rows);
        self
    }

    /// Starts from only the rows with these numbers. They come in the order of the file, once
    /// each; for another order, see [`take`](Self::take).
    pub fn rows(mut self, rows: impl IntoIterator<Item = u64>) -> Self {
        let mut rows: Vec<u64> = rows.into_iter().collect();
        rows.sort_unstable();
        rows.dedup();
        self.rows.list = Some(rows.into());
        self
    }

    /// Stops reading after this many rows have passed the filters, whichever was set first.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: Some(rows), ..self }
    }

    /// Leaves out each stripe in which the scan meets damage, and each file of a data set whose
    /// footer is damaged, and calls `report` for it, on any thread. Without this, damage ends the
    /// scan with an error. A damaged footer still does if rows are chosen by number.
    ///
    /// So that a stripe gives all its rows or none, it is decoded once before its first batch,
    /// lazy columns too. That about doubles the time.
    pub fn skip_damaged(self, report: impl Fn(Damage) + Send + Sync + 'static) -> Self {
        Self { on_damage: Some(Arc::new(report)), ..self }
    }

    /// When columns are read. The default is [`IoMode::Deferred`].
    pub fn io(mut self, mode: IoMode) -> Self {
        self.options.io = mode;
        self
    }

    /// Whether statistics may rule out stripes and chunks. The default is true.
    pub fn prune(mut self, prune: bool) -> Self {
        self.options.prunes = prune;
        self
    }

    /// How many threads decode at once, the caller's included. The default, 0, is one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.options.threads = threads;
        self
    }

    /// The size to keep a batch under, as estimated from metadata. The default is 4 MiB, or for
    /// very wide output 16 KiB for each of its arrays, up to a quarter of [`memory`](Self::memory).
    pub fn batch_bytes(mut self, bytes: usize) -> Self {
        self.options.batch_bytes = Some(bytes);
        self
    }

    /// The most rows in a batch. The default is 65,536. A batch never spans two stripes.
    pub fn batch_rows(mut self, rows: usize) -> Self {
        self.options.batch_rows = rows.max(1);
        self
    }

    /// The bytes that the scan may hold as it reads ahead. The default is 512 MiB.
    ///
    /// The stripe in use is read whatever its size, and batches that you keep do not count.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.options.memory = bytes;
        self
    }

    /// How many files and stripes may be under way at once, the one in use included. The default
    /// is 20, of which a local scan uses two for each thread. With 0 they go one after another.
    pub fn prefetch(mut self, items: usize) -> Self {
        self.options.prefetch = items;
        self
    }

    /// The schema of the batches.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.bind_columns(&self.columns)?.schema)
    }

    /// Starts the scan, for batches with all their columns decoded.
    pub fn batches(&self) -> Result<Batches> {
        Plan::new(self, Delivery::Decoded).map(Batches::new)
    }

    /// Starts the scan, for batches whose columns load when they are first asked for.
    pub fn lazy_batches(&self) -> Result<LazyBatches> {
        Plan::new(self, Delivery::Lazy).map(LazyBatches::new)
    }

    /// As [`batches`](Self::batches), for async code. This call does not block.
    pub fn stream(&self) -> Result<BatchStream> {
        BatchStream::new(self)
    }

    /// As [`lazy_batches`](Self::lazy_batches), for async code. This call does not block.
    pub fn lazy_stream(&self) -> Result<LazyBatchStream> {
        LazyBatchStream::new(self)
    }

    /// How many rows the scan would give. Without filters, this reads only footers.
    pub fn count(&self) -> Result<u64> {
        self.schema()?;
        // Which stripes are skipped depends on the columns.
        let scan = match self.on_damage {
            Some(_) => self.clone(),
            None => self.clone().select([]).batch_rows(usize::MAX),
        };
        let mut batches = scan.lazy_batches()?;
        batches.try_fold(0, |rows, batch| Ok(rows + batch?.num_rows() as u64))
    }

    /// The rows with these numbers, as one batch, in the order given and with any repeats.
    ///
    /// The scan must not choose rows in any other way. If the rows' dictionaries together have more
    /// values than their keys can number, the batch has 32-bit keys. If they are ordered and
    /// disagree, it has an unordered one.
    pub fn take(&self, rows: &[u64]) -> Result<RecordBatch> {
        super::take::take(self, rows)
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut scan = f.debug_struct("Scan");
        scan.field("columns", &self.columns).field("filters", &self.filters);
        scan.field("limit", &self.limit).field("options", &self.options).finish_non_exhaustive()
    }
}
