//! The public form of some rows of a lazy stripe.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, UInt32Array, new_empty_array};
use arrow_schema::{DataType, SchemaRef};
use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use dally_runtime::{Task, block_on};

use super::column_index::{ColumnIndex, sealed};
use super::stripe::{LazyStripe, Pace};
use crate::column::{BoundColumn, Goal};
use crate::projection::{Column, KeysAs, Narrow, Projection, apply};
use crate::take::take_rows;

/// Rows that have passed the filters, whose large columns have not been read.
///
/// The first use of a column loads it for the batch's whole stripe, and the stripe's other batches
/// share those bytes. A column that no batch touches is never read. Each call decodes anew, so keep
/// an array that you need twice.
///
/// A lazy batch holds its source open. It can move to another thread, and outlive its scan.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// let table = dally::Table::open("features.dally")?;
/// for batch in table.scan().lazy_batches()? {
///     let batch = batch?;
///     assert_eq!(batch.column("dense_features")?.len(), batch.num_rows());
/// }
/// assert!(table.io_stats().column("dense_features").bytes_read() > 0);
/// assert_eq!(table.io_stats().column("sparse_features").bytes_read(), 0);
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone)]
pub struct LazyBatch {
    stripe: Arc<LazyStripe>,
    /// Among the stripe's surviving rows.
    positions: Range<usize>,
}

impl LazyBatch {
    pub(crate) fn new(stripe: Arc<LazyStripe>, number: usize) -> Self {
        Self { positions: stripe.rows.batch(number), stripe }
    }

    /// The columns that can be asked for.
    pub fn schema(&self) -> SchemaRef {
        self.stripe.rows.bound.schema.clone()
    }

    /// How many rows.
    pub fn num_rows(&self) -> usize {
        self.positions.len()
    }

    /// The file that the rows are in, as [`Scan::file_names`](crate::Scan::file_names) gives it.
    pub fn file(&self) -> &str {
        &self.stripe.rows.directory.view.label
    }

    /// About how many bytes all columns would take in Arrow. This reads nothing.
    pub fn estimated_bytes(&self) -> usize {
        self.stripe.rows.estimate(self.num_rows())
    }

    /// One column.
    pub fn column(&self, column: impl ColumnIndex) -> Result<ArrayRef> {
        Ok(self.columns([column])?.remove(0))
    }

    /// Several columns, which are loaded together.
    pub fn columns(
        &self,
        columns: impl IntoIterator<Item = impl ColumnIndex>,
    ) -> Result<Vec<ArrayRef>> {
        block_on(self.clone().get_columns(self.find_all(columns), Pace::Blocking))
    }

    /// One column at these rows of the batch, in the order given. Unless the column is loaded
    /// already, only the chunks that hold them are read.
    pub fn column_rows(&self, column: impl ColumnIndex, rows: &[usize]) -> Result<ArrayRef> {
        block_on(self.clone().get_rows(self.find(column), rows.to_vec(), Pace::Blocking))
    }

    /// The values of one key of a map column, null where a row does not have it. Only that key is
    /// read, if the file stores the map by key.
    pub fn column_key(&self, column: impl ColumnIndex, key: impl Into<MapKey>) -> Result<ArrayRef> {
        block_on(self.clone().get_key(self.find(column), key.into(), Pace::Blocking))
    }

    /// All columns, which are loaded together.
    pub fn to_record_batch(&self) -> Result<RecordBatch> {
        block_on(self.clone().get_all(Pace::Blocking))
    }

    /// As [`column`](Self::column), without blocking.
    pub fn column_async<C: ColumnIndex>(
        &self,
        column: C,
    ) -> impl Future<Output = Result<ArrayRef>> + Send + use<C> {
        let columns = self.columns_async([column]);
        async move { Ok(columns.await?.remove(0)) }
    }

    /// As [`columns`](Self::columns), without blocking. Like the other async methods, it works on
    /// any executor and does not borrow the batch.
    pub fn columns_async<I: IntoIterator<Item: ColumnIndex>>(
        &self,
        columns: I,
    ) -> impl Future<Output = Result<Vec<ArrayRef>>> + Send + use<I> {
        let columns = self.find_all(columns);
        self.clone().without_blocking(|batch, pace| batch.get_columns(columns, pace))
    }

    /// As [`column_rows`](Self::column_rows), without blocking.
    pub fn column_rows_async<C: ColumnIndex>(
        &self,
        column: C,
        rows: &[usize],
    ) -> impl Future<Output = Result<ArrayRef>> + Send + use<C> {
        let (column, rows) = (self.find(column), rows.to_vec());
        self.clone().without_blocking(|batch, pace| batch.get_rows(column, rows, pace))
    }

    /// As [`column_key`](Self::column_key), without blocking.
    pub fn column_key_async<C: ColumnIndex, K: Into<MapKey>>(
        &self,
        column: C,
        key: K,
    ) -> impl Future<Output = Result<ArrayRef>> + Send + use<C, K> {
        let (column, key) = (self.find(column), key.into());
        self.clone().without_blocking(|batch, pace| batch.get_key(column, key, pace))
    }

    /// As [`to_record_batch`](Self::to_record_batch), without blocking.
    pub fn to_record_batch_async(
        &self,
    ) -> impl Future<Output = Result<RecordBatch>> + Send + use<> {
        self.clone().without_blocking(Self::get_all)
    }
}

/// Each call is written once, for either [`Pace`].
impl LazyBatch {
    fn find(&self, column: impl ColumnIndex) -> Result<usize> {
        column.find(&self.stripe.rows.bound.schema)
    }

    fn find_all(&self, columns: impl IntoIterator<Item = impl ColumnIndex>) -> Result<Vec<usize>> {
        let (schema, mut names) = (&self.stripe.rows.bound.schema, sealed::Names::default());
        columns.into_iter().map(|column| column.find_among(schema, &mut names)).collect()
    }

    /// Awaits an async source here. With any other, the whole call moves to another thread.
    async fn without_blocking<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        self,
        call: impl FnOnce(Self, Pace) -> F + Send,
    ) -> Result<T> {
        let (scope, source) =
            (self.stripe.fetcher.scope.clone(), self.stripe.fetcher.source.clone());
        if source.is_async() {
            return call(self, Pace::Async).await;
        }
        let work = call(self, Pace::Blocking);
        scope
            .unless_cancelled(Task::start(scope.executor(source.is_prompt()), || block_on(work)))
            .await
    }

    async fn get_columns(self, columns: Result<Vec<usize>>, pace: Pace) -> Result<Vec<ArrayRef>> {
        let (Self { stripe, positions }, columns) = (self, columns?);
        stripe.load(&columns, pace).await?;
        let decoded = stripe.decode(pace, move |rows, scratch| {
            columns.iter().map(|one| rows.batch_column(*one, positions.clone(), scratch)).collect()
        });
        decoded.await
    }

    async fn get_all(self, pace: Pace) -> Result<RecordBatch> {
        let Self { stripe, positions } = self;
        stripe.load(&Vec::from_iter(0..stripe.rows.column_count()), pace).await?;
        stripe.decode(pace, |rows, scratch| rows.record_batch(positions, scratch)).await
    }

    async fn get_rows(
        self,
        column: Result<usize>,
        rows: Vec<usize>,
        pace: Pace,
    ) -> Result<ArrayRef> {
        let (Self { stripe, positions }, column) = (self, column?);
        let (field, count) = (stripe.rows.bound.schema.fields()[column].clone(), positions.len());
        if let Some(row) = rows.iter().find(|row| **row >= count) {
            return Err(invalid(format!("there is no row {row} in a batch of {count} rows")));
        }
        if rows.is_empty() {
            return Ok(new_empty_array(field.data_type()));
        }
        let position = |row: usize| match stripe.rows.is_reversed {
            true => (positions.end - 1 - row) as u32,
            false => (positions.start + row) as u32,
        };
        let asked = Vec::from_iter(rows.into_iter().map(position));
        let mut distinct = asked.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let selection = stripe.rows.rows_at(&distinct);
        let loaded = stripe.load_rows(column, selection.clone(), pace).await?;
        let decoded = stripe.decode(pace, move |_, scratch| {
            let array = loaded.decode(selection.pick(), scratch)?;
            if distinct == asked {
                return Ok(array);
            }
            let ranks = asked.iter().map(|one| distinct.partition_point(|at| at < one) as u32);
            take_rows(&field, &array, &UInt32Array::from_iter_values(ranks))
        });
        decoded.await
    }

    async fn get_key(self, column: Result<usize>, key: MapKey, pace: Pace) -> Result<ArrayRef> {
        let column = column?;
        let (bound, Self { stripe, positions }) = (self.bind_key(column, &key)?, self);
        let one_key = match bound.goal {
            // Even to find the key's stream may take a read, for which a predicate cannot wait here.
            Goal::Narrowed(narrow)
                if stripe.fetcher.source.is_async() && stripe.rows.loaded(column).is_some() =>
            {
                let decoded = stripe.decode(pace, move |rows, scratch| {
                    let keys =
                        if let Narrow::Values { keys, .. } = &narrow { keys } else { &narrow };
                    apply(&rows.batch_column(column, positions, scratch)?, keys)
                });
                decoded.await?
            }
            _ => {
                let loaded = stripe.load_key((column, key), bound, pace).await?;
                stripe.decode(pace, move |rows, _| rows.batch_of(&loaded, positions)).await?
            }
        };
        Ok(one_key.as_struct().column(0).clone())
    }

    /// The column with only `key`, as a struct of one field.
    fn bind_key(&self, column: usize, key: &MapKey) -> Result<BoundColumn> {
        let (own, table) = (&self.stripe.rows.bound, &self.stripe.table_schema);
        let (name, BoundColumn { index, goal, strings, .. }) =
            (own.schema.field(column).name(), &own.columns[column]);
        let (kept, part) = match (goal, own.schema.field(column).data_type()) {
            (Goal::Narrowed(Narrow::Value(_)), DataType::Map(..)) => {
                return Err(invalid(format!("column {name:?} is not a map of the table's own")));
            }
            (Goal::Narrowed(Narrow::Values { keys, part }), DataType::Map(..)) => {
                (&**keys, &**part)
            }
            (Goal::Narrowed(kept), DataType::Map(..)) => (kept, &Narrow::Whole),
            _ => return Err(invalid(format!("column {name:?} is not a map"))),
        };
        let (only_key, no_keys) = ([Column::at(*index).keys([key.clone()])], |_: &_| Ok([].into()));
        let (_, narrow) =
            Projection::bind(Some(&only_key), (KeysAs::Struct, &no_keys), table)?.columns.remove(0);
        let is_chosen = match (kept, &narrow) {
            (Narrow::Keys { keys: kept, .. }, Narrow::Keys { keys, .. }) => kept.contains(&keys[0]),
            (Narrow::Matching(patterns), _) => {
                key.as_bytes().is_some_and(|key| patterns.matches(key))
            }
            _ => true,
        };
        if !is_chosen {
            return Err(invalid(format!("the key {key} is not among those chosen of {name:?}")));
        }
        let narrow = Narrow::of_values(narrow, part.clone());
        Ok(BoundColumn::narrowed(table, *index, &narrow).with_strings(*strings))
    }
}

impl fmt::Debug for LazyBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LazyBatch").field("rows", &self.num_rows()).finish_non_exhaustive()
    }
}
