//! Batches whose columns load when they are asked for.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::SchemaRef;
use dally_format::error::{Result, invalid};
use dally_format::memory::Scratch;
use dally_format::pick::Pick;

use super::column_index::{ColumnIndex, sealed};
use crate::background::Task;
use crate::stripe::Stripe;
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
    stripe: Arc<Stripe>,
    places: Range<usize>,
}

impl LazyBatch {
    pub(crate) fn new(stripe: Arc<Stripe>, places: Range<usize>) -> Self {
        Self { stripe, places }
    }

    /// The columns that can be asked for.
    pub fn schema(&self) -> SchemaRef {
        self.stripe.schema.clone()
    }

    /// How many rows.
    pub fn num_rows(&self) -> usize {
        self.places.len()
    }

    /// About how many bytes all columns would take in Arrow. This reads nothing.
    pub fn estimated_bytes(&self) -> usize {
        self.stripe.estimate(self.num_rows())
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
        let columns = self.find_all(columns)?;
        self.stripe.load(&columns)?;
        let (places, mut scratch) =
            (Pick::Range(self.places.start, self.places.end), Scratch::default());
        columns.iter().map(|column| self.stripe.decode(*column, places, &mut scratch)).collect()
    }

    /// One column at these rows of the batch, in the order given. Unless the column is loaded
    /// already, only the chunks that hold them are read.
    pub fn column_rows(&self, column: impl ColumnIndex, rows: &[usize]) -> Result<ArrayRef> {
        let (column, count) = (column.find(&self.stripe.schema)?, self.num_rows());
        if let Some(row) = rows.iter().find(|row| **row >= count) {
            return Err(invalid(format!("there is no row {row} in a batch of {count} rows")));
        }
        if rows.is_empty() {
            return Ok(arrow_array::new_empty_array(self.stripe.schema.field(column).data_type()));
        }
        let asked: Vec<u32> = rows.iter().map(|row| (self.places.start + row) as u32).collect();
        let mut places = asked.clone();
        places.sort_unstable();
        places.dedup();
        let array = self.stripe.decode(column, Pick::rows(&places), &mut Scratch::default())?;
        if places == asked {
            return Ok(array);
        }
        let ranks = asked.iter().map(|place| places.partition_point(|at| at < place) as u32);
        take_rows(self.stripe.schema.field(column), &array, &UInt32Array::from_iter_values(ranks))
    }

    /// All columns, which are loaded together.
    pub fn to_record_batch(&self) -> Result<RecordBatch> {
        self.stripe.record_batch(self.places.clone(), &mut Scratch::default())
    }

    /// As [`column`](Self::column), on another thread.
    pub fn column_async<C: ColumnIndex>(
        &self,
        column: C,
    ) -> impl Future<Output = Result<ArrayRef>> + Send + use<C> {
        let column = column.find(&self.stripe.schema);
        self.elsewhere(move |batch| batch.column(column?))
    }

    /// As [`columns`](Self::columns), on another thread. Like the other async methods, it works on
    /// any executor and does not borrow the batch.
    pub fn columns_async<I: IntoIterator<Item: ColumnIndex>>(
        &self,
        columns: I,
    ) -> impl Future<Output = Result<Vec<ArrayRef>>> + Send + use<I> {
        let columns = self.find_all(columns);
        self.elsewhere(move |batch| batch.columns(columns?))
    }

    /// As [`column_rows`](Self::column_rows), on another thread.
    pub fn column_rows_async<C: ColumnIndex>(
        &self,
        column: C,
        rows: &[usize],
    ) -> impl Future<Output = Result<ArrayRef>> + Send + use<C> {
        let (column, rows) = (column.find(&self.stripe.schema), rows.to_vec());
        self.elsewhere(move |batch| batch.column_rows(column?, &rows))
    }

    /// As [`to_record_batch`](Self::to_record_batch), on another thread.
    pub fn to_record_batch_async(
        &self,
    ) -> impl Future<Output = Result<RecordBatch>> + Send + use<> {
        self.elsewhere(Self::to_record_batch)
    }

    fn find_all(&self, columns: impl IntoIterator<Item = impl ColumnIndex>) -> Result<Vec<usize>> {
        let (schema, mut names) = (&self.stripe.schema, sealed::Names::default());
        columns.into_iter().map(|column| column.find_among(schema, &mut names)).collect()
    }

    fn elsewhere<T: Send + 'static, F: FnOnce(&Self) -> T + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = T> + Send + use<T, F> {
        let batch = self.clone();
        async move { Task::start(move || work(&batch)).await }
    }
}

impl fmt::Debug for LazyBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LazyBatch").field("rows", &self.num_rows()).finish_non_exhaustive()
    }
}
