//! The public description of a scan.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::SchemaRef;
use dally_format::error::Result;
use dally_runtime::{CancelToken, Context};

use super::keys::ListedKeys;
use super::{BatchStream, Batches, Explanation, LazyBatchStream, LazyBatches};
use crate::catalog::Catalog;
use crate::damage::Damage;
use crate::driver::{ChosenRows, DamageReport, Predicate};
use crate::expr::Expr;
use crate::lazy::LazyBatch;
use crate::projection::{Column, KeysAs, Strings};
use crate::query::{Delivery, IoMode, Observer, Options, ReadFrom};

/// What to read, and how.
///
/// Nothing is checked or read until [`batches`](Self::batches) or another method that returns a
/// `Result` is called. A scan is cheap to clone, and can be run any number of times. Rows
/// come in the order of the file, or in its [reverse](Self::reverse).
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
    /// The names of the columns that are added, if they are.
    pub(super) row_numbers: Option<String>,
    pub(super) file_names: Option<String>,
    pub(super) filters: Vec<Expr>,
    pub(super) predicates: Vec<(Columns, Predicate)>,
    pub(super) rows: ChosenRows,
    pub(super) on_damage: Option<DamageReport>,
    pub(super) options: Options,
    pub(super) context: Context,
    pub(super) cancel: Option<CancelToken>,
    pub(super) observer: Option<Observer>,
    pub(super) listed_keys: ListedKeys,
}

#[derive(Clone, Debug)]
pub(super) enum Columns {
    All,
    Text(Arc<[String]>),
    Typed(Arc<[Column]>),
    /// With its maps and its text as the table has them, whatever the scan's options.
    AsStored(Arc<Columns>),
}

impl Columns {
    fn text(columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::Text(columns.into_iter().map(|text| text.as_ref().to_owned()).collect())
    }
}

impl Scan {
    pub(crate) fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self {
            catalog,
            columns: Columns::All,
            keys_as: KeysAs::default(),
            row_numbers: None,
            file_names: None,
            filters: Vec::new(),
            predicates: Vec::new(),
            rows: ChosenRows::default(),
            on_damage: None,
            options: Options::default(),
            context: Context::default(),
            cancel: None,
            observer: None,
            listed_keys: Some(Arc::default()),
        }
    }

    /// Reads only these columns, struct fields and map keys: `id`, `user.country`,
    /// `features[1,2]`, `tags['name']`, `tags[LIKE 'addr:%']`, `CAST(doc.a.b AS INT) AS b`. One string
    /// may list several, with commas between.
    ///
    /// This replaces any earlier choice of columns.
    pub fn columns(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { columns: Columns::text(columns), ..self }
    }

    /// As [`columns`](Self::columns), for names and keys that come from data and not from a person.
    pub fn select(self, columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: Columns::Typed(columns.into_iter().collect()), ..self }
    }

    /// Whether the chosen keys of a map come back as a map, as a struct or as columns.
    ///
    /// To make fields or columns of keys that it does not name, the scan must first
    /// [list](Self::map_keys) them. It does so once, and blocks for it even in [`stream`](Self::stream).
    pub fn keys_as(self, form: KeysAs) -> Self {
        Self { keys_as: form, ..self }
    }

    /// The Arrow type of all text in the output, and in what predicates see. By default, text has
    /// the type with which it was written.
    pub fn strings(mut self, form: Strings) -> Self {
        self.options.strings = Some(form);
        self
    }

    /// Adds a `UInt64` column with each row's number, as [`take`](Self::take) and
    /// [`rows`](Self::rows) count them. In a data set this reads every footer first. A scan of a
    /// split or of a partition counts only the rows of that, from 0.
    pub fn row_numbers(self, name: impl Into<String>) -> Self {
        Self { row_numbers: Some(name.into()), ..self }
    }

    /// Adds a `Utf8` column with the path or URL of each row's file, after any row numbers.
    pub fn file_names(self, name: impl Into<String>) -> Self {
        Self { file_names: Some(name.into()), ..self }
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
    /// [`columns`](Self::columns). Only those that it touches are loaded, except that from an
    /// [`AsyncSource`](crate::AsyncSource) all are loaded first, so that no thread waits for them.
    ///
    /// It may be called on several threads at once, and for stripes in any order.
    /// Under a [`limit`](Self::limit), the
    /// last predicate is not called again once enough rows of a stripe have passed.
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
    pub fn limit(mut self, rows: u64) -> Self {
        self.options.limit = Some(rows);
        self
    }

    /// Whether rows come last first, so that with a [`limit`](Self::limit) only the end of the table
    /// is read. Rows keep their numbers. The default is false.
    pub fn reverse(mut self, reverse: bool) -> Self {
        self.options.is_reversed = reverse;
        self
    }

    /// Leaves out each stripe in which the scan meets damage, and each file of a data set whose
    /// footer is damaged, and calls `report` for it, on any thread. Without this, damage ends the
    /// scan with an error. A damaged footer still does if rows are numbered or chosen by number.
    ///
    /// So that a stripe gives all its rows or none, it is decoded once before its first batch,
    /// lazy columns too. That about doubles the time. Row copies, indexes and the bounds beside the
    /// footer are not used, so damage to those loses no rows.
    pub fn skip_damaged(mut self, report: impl Fn(Damage) + Send + Sync + 'static) -> Self {
        self.options.skips_damage = true;
        Self { on_damage: Some(Arc::new(report)), ..self }
    }

    /// When columns are read. The default is [`IoMode::Deferred`].
    pub fn io(mut self, mode: IoMode) -> Self {
        self.options.io = mode;
        self
    }

    /// Which copy the output is read from, in stripes that have a row copy. Without this, each load
    /// takes the one that costs less. A filter always reads the columns.
    pub fn read_from(mut self, copy: ReadFrom) -> Self {
        self.options.row_copy = Some(copy == ReadFrom::RowCopy);
        self
    }

    /// Whether statistics and indexes may rule out stripes and chunks. The default is true.
    pub fn prune(mut self, prune: bool) -> Self {
        self.options.prunes = prune;
        self
    }

    /// Shares the threads, the memory and the requests of `context` with its other scans and writers.
    pub fn context(self, context: &Context) -> Self {
        Self { context: context.clone(), ..self }
    }

    /// Makes every run of the scan end with an error of the kind `Cancelled` soon after `token` is
    /// cancelled, even within a slow filter or while it waits for a read. So do the loads of its lazy
    /// batches.
    pub fn cancel_on(self, token: &CancelToken) -> Self {
        Self { cancel: Some(token.clone()), ..self }
    }

    /// How many threads decode at once, the caller's included. The default, 0, is as many as the
    /// [context](Self::context) has.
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
    /// is 64 for a remote scan. A local scan uses two for each thread, by default at most 20. With 0
    /// they go one after another.
    pub fn prefetch(mut self, items: usize) -> Self {
        self.options.prefetch = Some(items);
        self
    }

    /// The schema of the batches.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.output()?.schema)
    }

    /// What the scan would read and what it would skip, from metadata alone.
    pub fn explain(&self) -> Result<Explanation> {
        Explanation::of(&self.prepare(Delivery::Decoded)?)
    }

    /// Starts the scan, for batches with all their columns decoded.
    pub fn batches(&self) -> Result<Batches> {
        self.prepare(Delivery::Decoded).map(Batches::new)
    }

    /// Starts the scan, for batches whose columns load when they are first asked for.
    pub fn lazy_batches(&self) -> Result<LazyBatches> {
        self.prepare(Delivery::Lazy).map(LazyBatches::new)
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
            None => Self { row_numbers: None, file_names: None, ..self.clone() }
                .select([])
                .batch_rows(usize::MAX),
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
        scan.field("options", &self.options).finish_non_exhaustive()
    }
}
