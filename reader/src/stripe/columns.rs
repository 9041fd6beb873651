//! A stripe's chosen rows and columns, each column with a buffered input of its own.

use std::ops::Range;
use std::slice;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use dally_format::error::{Error, Result, corrupt};
use dally_format::memory::Scratch;
use dally_format::pick::Pick;
use dally_format::values::Values;
use dally_threads::lock;

use super::Selection;
use super::sieve::Kept;
use crate::column::{ColumnReader, Part, Reuse, load};
use crate::file::OpenFile;
use crate::io::BufferedInput;
use crate::scan::{BatchColumns, Plan};

/// The rows of a stripe that survived. A *place* counts among those.
pub(crate) struct Stripe {
    pub schema: SchemaRef,
    file: Arc<OpenFile>,
    number: usize,
    rows: Selection,
    columns: Vec<LazyColumn>,
    row_bytes: f64,
    batch_rows: usize,
    /// What a predicate's stripe loads may be wanted again for the output.
    pub(super) reuse: Reuse,
    /// The first failure. Lazy batches share their scan's, so that it cannot then end cleanly.
    pub(super) failure: Arc<OnceLock<Error>>,
}

struct LazyColumn {
    part: Arc<Part>,
    /// A clone of the stripe's shared input. Loading through it fetches no other column.
    input: Mutex<BufferedInput>,
    /// Set once all surviving rows can be decoded.
    reader: OnceLock<Arc<ColumnReader>>,
    /// The value at each place, if a filter has decoded them already.
    decoded: Option<Values>,
}

impl Stripe {
    pub fn new(
        plan: &Plan,
        (file, number): (Arc<OpenFile>, usize),
        wanted: &BatchColumns,
        parts: Vec<Arc<Part>>,
        shared: Option<&BufferedInput>,
        rows: Selection,
    ) -> Self {
        let row_bytes: f64 = parts.iter().map(|part| part.row_bytes).sum();
        let column = |(part, shared): (_, &BufferedInput)| LazyColumn {
            part,
            input: Mutex::new(shared.clone()),
            reader: OnceLock::new(),
            decoded: None,
        };
        let columns = parts.into_iter().zip(shared.into_iter().cycle()).map(column).collect();
        let (schema, failure) = (wanted.schema.clone(), Arc::default());
        let batch_rows = plan.options.batch_rows_for(wanted.batch_bytes, row_bytes);
        let reuse = Reuse::Likely;
        Self { schema, file, number, rows, columns, row_bytes, batch_rows, reuse, failure }
    }

    /// Takes over the values that a filter decoded of a column of the scan's schema.
    pub(super) fn adopt(&mut self, column: usize, kept: Kept) -> Result<()> {
        let Some(own) = self.columns.iter_mut().find(|own| own.part.column == column) else {
            return Ok(());
        };
        let Kept { reader, rows, mut values } = kept;
        if rows.len() > self.rows.len() {
            let fewer = values.empty_like();
            let all = std::mem::replace(&mut values, fewer);
            values.extend_rows(&all, &rows.places_of(&self.rows))?;
        }
        (own.reader, own.decoded) = (reader.into(), Some(values));
        Ok(())
    }

    /// Adds what the columns have loaded to `input`.
    pub(super) fn share_loaded(&self, input: &mut BufferedInput) {
        self.columns.iter().for_each(|column| input.absorb(&lock(&column.input)));
    }

    /// How many batches the rows make.
    pub fn batches(&self) -> usize {
        self.rows.len().div_ceil(self.batch_rows)
    }

    /// The places of a batch's rows.
    pub fn batch(&self, number: usize) -> Range<usize> {
        number * self.batch_rows..self.rows.len().min((number + 1) * self.batch_rows)
    }

    /// About how many bytes this many rows take in Arrow.
    pub fn estimate(&self, rows: usize) -> usize {
        (self.row_bytes * rows as f64).ceil() as usize
    }

    /// Bytes of decoded dictionaries and values.
    pub fn decoded_bytes(&self) -> usize {
        let held = |column: &LazyColumn| {
            column.reader.get().map_or(0, |reader| reader.held_bytes())
                + column.decoded.as_ref().map_or(0, Values::capacity)
        };
        self.columns.iter().map(held).sum()
    }

    fn fail(&self, error: Error) -> Error {
        let error = self.file.locate(self.number, error);
        self.failure.get_or_init(|| error.clone());
        error
    }

    /// Loads those of `columns` that are not loaded, together, for all surviving rows.
    pub fn load(&self, columns: &[usize]) -> Result<()> {
        let is_missing = |column: &LazyColumn| column.reader.get().is_none();
        let mut missing: Vec<usize> =
            columns.iter().copied().filter(|at| is_missing(&self.columns[*at])).collect();
        // Locking in order, threads that want overlapping sets of columns cannot deadlock.
        missing.sort_unstable();
        missing.dedup();
        let locked = missing.iter().map(|at| (&self.columns[*at], lock(&self.columns[*at].input)));
        let mut locked: Vec<_> = locked.filter(|(column, _)| is_missing(column)).collect();
        let Some((_, first)) = locked.first() else { return Ok(()) };
        let mut input = BufferedInput::clone(first);
        for pair in
            locked.windows(2).filter(|pair| !Arc::ptr_eq(pair[0].1.extents(), pair[1].1.extents()))
        {
            input.absorb(&pair[1].1);
        }
        let parts: Vec<_> = locked.iter().map(|(column, _)| column.part.clone()).collect();
        let readers = load(&mut input, &parts, self.rows.pick(), self.reuse)
            .map_err(|error| self.fail(error))?;
        for ((column, own), reader) in locked.iter_mut().zip(readers) {
            column.reader.get_or_init(|| Arc::new(reader));
            **own = input.clone();
        }
        Ok(())
    }

    /// The values of a column at `places`. If it is not loaded, loads only what those need.
    pub fn decode(&self, column: usize, places: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        self.try_decode(&self.columns[column], places, scratch).map_err(|error| self.fail(error))
    }

    fn try_decode(
        &self,
        column: &LazyColumn,
        places: Pick,
        scratch: &mut Scratch,
    ) -> Result<ArrayRef> {
        if let (Some(decoded), Some(reader)) = (&column.decoded, column.reader.get()) {
            let mut values = decoded.empty_like();
            match places {
                Pick::Range(start, end) => values.extend_range(decoded, start..end),
                _ => values
                    .extend_rows(decoded, &places.iter().map(|at| at as u32).collect::<Vec<_>>())?,
            }
            return reader.raise(values);
        }
        let (all, scattered): (_, Vec<u32>);
        all = self.rows.pick();
        let rows = match places {
            Pick::Range(start, end) => all.slice(start..end),
            _ => {
                scattered = places.iter().map(|place| all.get(place) as u32).collect();
                Pick::rows(&scattered)
            }
        };
        if let Some(reader) = column.reader.get() {
            return reader.decode(rows, scratch);
        }
        let part = slice::from_ref(&column.part);
        let reader = load(&mut lock(&column.input), part, rows, Reuse::Likely)?.remove(0);
        let reader = Arc::new(reader);
        if reader.is_whole {
            column.reader.get_or_init(|| reader.clone());
        }
        reader.decode(rows, scratch)
    }

    /// All columns at `places`.
    pub fn record_batch(&self, places: Range<usize>, scratch: &mut Scratch) -> Result<RecordBatch> {
        let all: Vec<usize> = (0..self.columns.len()).collect();
        self.load(&all)?;
        let pick = Pick::Range(places.start, places.end);
        let columns =
            all.iter().map(|column| self.decode(*column, pick, scratch)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(places.len()));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
            .map_err(|error| self.fail(corrupt(error)))
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int64Array, cast::AsArray, types::Int64Type};
    use dally_writer::{WriteOptions, Writer};

    use super::*;
    use crate::scan::Delivery;
    use crate::stripe::Progress;
    use crate::{Expr, Table};

    #[test]
    fn a_filtered_and_projected_column_is_decoded_once() {
        let shuffled = || (0..10_000).map(|row| row * 7919 % 10_000);
        let x: ArrayRef = Arc::new(Int64Array::from_iter_values(shuffled()));
        let batch = RecordBatch::try_from_iter([("x", x)]).unwrap();
        let mut writer = Writer::new(Vec::new(), batch.schema(), WriteOptions::default()).unwrap();
        writer.write(&batch).unwrap();
        let table = Table::from_bytes(writer.finish().unwrap()).unwrap();
        for bound in [10, 5000, 9900] {
            let scan = table.scan().filter(Expr::column("x").lt(bound));
            let plan = Plan::new(&scan, Delivery::Decoded).unwrap();
            let mut progress = Progress::More(plan.stripes(0).unwrap().remove(0));
            while let Progress::More(opening) = progress {
                progress = opening.advance(&plan).unwrap();
            }
            let Progress::Ready(stripe) = progress else { panic!("no rows passed") };

            // Output that was decoded anew would not show this change to the filter's values.
            let mut stripe = Arc::into_inner(stripe).unwrap();
            let Some(Values::Fixed { data, .. }) = &mut stripe.columns[0].decoded else {
                panic!("the filter kept nothing");
            };
            data.items_mut::<i64>().iter_mut().for_each(|value| *value = -*value);
            let output = stripe.record_batch(0..bound as usize, &mut Scratch::default()).unwrap();
            let expected = Vec::from_iter(shuffled().filter(|x| *x < bound).map(|x| -x));
            assert_eq!(output.column(0).as_primitive::<Int64Type>().values()[..], expected);
        }
    }
}
