//! The rows of a stripe that survived, and the columns of their batches.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use dally_format::error::{Result, corrupt};
use dally_format::metadata::RowCopy;
use dally_format::pick::Pick;
use dally_format::stream::not_loaded;
use dally_format::values::Values;
use dally_memory::Scratch;

use super::filtering::TestedValues;
use crate::column::{BoundColumn, LoadedColumn, Loader, ResolvedColumn, StripeDirectory};
use crate::cost::{LoadEstimator, Reuse, shares};
use crate::file::BufferedInput;
use crate::query::BatchColumns;
use crate::selection::Selection;
use crate::take::take_rows;

/// A *position* counts among the rows that survived: if those are 5, 8 and 13, position 1 is row 8.
pub(crate) struct StripeRows {
    pub directory: StripeDirectory,
    /// What was read before the columns that are not loaded yet.
    pub input: BufferedInput,
    pub bound: BatchColumns,
    pub rows: Selection,
    /// What a predicate loads may be wanted again for the output.
    pub reuse: Reuse,
    /// Whether batches, and the rows in each, come last first.
    pub is_reversed: bool,
    pub(super) columns: Vec<StripeColumn>,
    row_bytes: f64,
    batch_rows: usize,
}

pub(super) struct StripeColumn {
    resolved: Arc<ResolvedColumn>,
    /// Set once all surviving rows can be decoded.
    loaded: OnceLock<Arc<LoadedColumn>>,
    /// The value at each position, if a filter has decoded them already.
    pub(super) decoded: Option<Values>,
}

/// What it costs to load `rows` of `columns` from their streams, beyond what `input` holds.
pub(crate) fn cost_of_columns<'a>(
    input: &BufferedInput,
    columns: impl IntoIterator<Item = &'a ResolvedColumn>,
    rows: Pick,
) -> usize {
    let mut estimator = LoadEstimator::new(input.profile(), rows);
    let missing = columns.into_iter().filter(|column| !column.is_loaded(input));
    missing.map(|column| estimator.bytes(&column.streams)).sum()
}

impl StripeRows {
    /// For rows that may be wanted again, in ascending order.
    pub(super) fn new(
        (directory, input): (&StripeDirectory, &BufferedInput),
        bound: &BatchColumns,
        resolved: Vec<Arc<ResolvedColumn>>,
        rows: Selection,
    ) -> Self {
        let row_bytes: f64 = resolved.iter().map(|column| column.row_bytes).sum();
        let column = |resolved| StripeColumn { resolved, loaded: OnceLock::new(), decoded: None };
        Self {
            directory: directory.clone(),
            input: input.clone(),
            bound: bound.clone(),
            rows,
            reuse: Reuse::Likely,
            is_reversed: false,
            columns: resolved.into_iter().map(column).collect(),
            row_bytes,
            batch_rows: bound.batch_rows(row_bytes),
        }
    }

    /// Takes over the values that a filter decoded of a column of the table.
    pub(super) fn adopt(&mut self, index: usize, tested: TestedValues) -> Result<()> {
        let has_type = |bound: &BoundColumn| {
            bound.index == index && bound.is_whole() && bound.strings.is_none()
        };
        let Some(own) = self.bound.columns.iter().position(has_type) else { return Ok(()) };
        let own = &mut self.columns[own];
        let TestedValues { column, rows, mut values } = tested;
        if rows.len() > self.rows.len() {
            let fewer = values.empty_like();
            let all = std::mem::replace(&mut values, fewer);
            values.extend_rows(&all, &rows.positions_of(&self.rows))?;
        }
        (own.loaded, own.decoded) = (column.into(), Some(values));
        Ok(())
    }

    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    pub fn resolved(&self, column: usize) -> Arc<ResolvedColumn> {
        self.columns[column].resolved.clone()
    }

    /// Starts to load `rows` of `columns`, from the copy that the scan or the cost model chooses.
    pub fn loader(
        &self,
        input: &mut BufferedInput,
        columns: &[usize],
        rows: Selection,
        reuse: Reuse,
    ) -> Loader {
        let Some(copy) = self.chosen_copy(input, columns, rows.pick()) else {
            return Loader::new(input, columns.iter().map(|one| self.resolved(*one)), rows, reuse);
        };
        let bound = columns.iter().map(|column| self.bound.columns[*column].clone()).collect();
        Loader::of_copy(input, (&self.directory, copy), bound, (rows, reuse))
    }

    /// About how many bytes it holds beyond `input`'s, once `columns` are loaded for all its rows.
    pub(super) fn bytes_to_load(&self, input: &BufferedInput, columns: &[usize]) -> usize {
        match self.chosen_copy(input, columns, self.rows.pick()) {
            Some(_) => self.estimate(self.rows.len()),
            None => self.cost_of_columns(input, columns, self.rows.pick()),
        }
    }

    fn cost_of_columns(&self, input: &BufferedInput, columns: &[usize], rows: Pick) -> usize {
        cost_of_columns(input, columns.iter().map(|one| &*self.columns[*one].resolved), rows)
    }

    /// The row copy, if `rows` of `columns` are to be read from it.
    fn chosen_copy(
        &self,
        input: &BufferedInput,
        columns: &[usize],
        rows: Pick,
    ) -> Option<&RowCopy> {
        let (copy, estimator) =
            (self.directory.lookups()?.row_copy.as_ref()?, self.directory.row_copy(input)?);
        let mut streams = columns.iter().map(|column| &self.columns[*column].resolved.streams);
        let is_cheaper =
            || estimator.cost(rows) < self.cost_of_columns(input, columns, rows) as f64;
        let is_chosen = streams.clone().any(|own| !own.copied.is_empty())
            || streams.any(|own| !own.all.is_empty())
                && self.bound.row_copy.unwrap_or_else(is_cheaper);
        is_chosen.then_some(copy)
    }

    /// The column, if it is loaded for all surviving rows.
    pub fn loaded(&self, column: usize) -> Option<&Arc<LoadedColumn>> {
        self.columns[column].loaded.get()
    }

    pub fn set_loaded(&self, column: usize, loaded: Arc<LoadedColumn>) {
        self.columns[column].loaded.get_or_init(|| loaded);
    }

    /// How many batches the rows make.
    pub fn batches(&self) -> usize {
        self.rows.len().div_ceil(self.batch_rows)
    }

    /// The positions of a batch's rows.
    pub fn batch(&self, number: usize) -> Range<usize> {
        let number = if self.is_reversed { self.batches() - 1 - number } else { number };
        let start = number * self.batch_rows;
        start..self.rows.len().min(start.saturating_add(self.batch_rows))
    }

    /// About how many bytes this many rows take in Arrow.
    pub fn estimate(&self, rows: usize) -> usize {
        (self.row_bytes * rows as f64).ceil() as usize
    }

    /// Bytes of decoded dictionaries and values.
    pub fn decoded_bytes(&self) -> usize {
        let held = |column: &StripeColumn| {
            column.loaded.get().map_or(0, |loaded| loaded.held_bytes())
                + column.decoded.as_ref().map_or(0, Values::capacity)
        };
        self.columns.iter().map(held).sum()
    }

    /// The rows at these ascending positions.
    pub fn rows_at(&self, positions: &[u32]) -> Selection {
        let all = self.rows.pick();
        Selection::Rows(Arc::new(positions.iter().map(|at| all.get(*at as usize) as u32).collect()))
    }

    /// A loaded column of the batch at `positions`.
    pub fn batch_column(
        &self,
        column: usize,
        positions: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<ArrayRef> {
        let (own, rows) = (&self.columns[column], self.rows.pick().slice(positions.clone()));
        let loaded = own.loaded.get().ok_or_else(|| not_loaded(rows.get(0)))?;
        let array = match &own.decoded {
            Some(decoded) => {
                let mut values = decoded.empty_like();
                values.extend_range(decoded, positions);
                loaded.raise(values)?
            }
            None => loaded.decode(rows, scratch)?,
        };
        self.in_order(array)
    }

    /// As [`Self::batch_column`], for values that are not among the columns.
    pub fn batch_of(&self, loaded: &LoadedColumn, positions: Range<usize>) -> Result<ArrayRef> {
        let rows: Pick = self.rows.pick().slice(positions);
        self.in_order(loaded.decode(rows, &mut Scratch::default())?)
    }

    fn in_order(&self, array: ArrayRef) -> Result<ArrayRef> {
        if !self.is_reversed {
            return Ok(array);
        }
        let field = arrow_schema::Field::new("", array.data_type().clone(), true);
        take_rows(&field, &array, &UInt32Array::from_iter_values((0..array.len() as u32).rev()))
    }

    /// The batch at `positions`, once all columns are loaded.
    pub fn record_batch(
        &self,
        positions: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<RecordBatch> {
        let (all, rows) = (0..self.columns.len(), positions.len());
        self.batch_from(self.batch_columns(all, positions, scratch)?, rows)
    }

    /// Runs of columns, each of which is worth a thread in a batch of this many rows.
    pub fn column_shares(&self, rows: usize) -> Vec<Range<usize>> {
        shares(self.columns.iter().map(|column| column.resolved.row_bytes * rows as f64))
    }

    pub fn batch_columns(
        &self,
        columns: Range<usize>,
        positions: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Vec<ArrayRef>> {
        columns.map(|column| self.batch_column(column, positions.clone(), scratch)).collect()
    }

    pub fn batch_from(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.bound.schema.clone(), columns, &options)
            .map_err(corrupt)
    }
}
