//! Rows that wait for the next flush, each with its partition.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{FieldRef, SchemaRef};
use dally_format::error::{Result, over_limit};
use dally_format::limits::MAX_WEIGHT;
use dally_format::values::{
    Lowerer, Refusal, Values, dictionary_fields, raise_dictionaries, weigh,
};

/// About what can be sorted in a core's own cache.
const PIECE_WEIGHT: usize = 1 << 20;
/// In a wide table, less than this for each column would be mostly bookkeeping.
const COLUMN_WEIGHT: usize = 4 << 10;
/// Keeps the offsets of any rows that are gathered from one run within 32 bits.
const RUN_WEIGHT: usize = MAX_WEIGHT / 4;

/// Consecutive rows.
pub(super) struct Piece {
    /// Each is an `Optional`, whether or not its field is nullable.
    pub columns: Vec<Values>,
    pub partitions: Vec<u32>,
    pub weight: usize,
    /// The number of the run of pieces whose dictionaries it shares.
    pub run: usize,
}

/// For each column, the values of each dictionary within it.
pub(super) type Dictionaries = Vec<Vec<ArrayRef>>;

impl Piece {
    fn capacity(&self) -> usize {
        self.columns.iter().map(Values::capacity).sum::<usize>() + 4 * self.partitions.capacity()
    }
}

pub(super) struct RowBuffer {
    schema: SchemaRef,
    piece_weight: usize,
    pieces: Vec<Piece>,
    /// Of the runs that have ended.
    dictionaries: Vec<Dictionaries>,
    lowerers: Vec<Lowerer>,
    run_weight: usize,
    /// All but the lowerers'.
    bytes: usize,
}

impl RowBuffer {
    pub fn new(schema: SchemaRef, memory: usize) -> Self {
        let piece_weight = PIECE_WEIGHT.min(memory / 32).max(COLUMN_WEIGHT * schema.fields().len());
        let piece_weight = piece_weight.min(memory / 8).min(RUN_WEIGHT);
        let lowerers = schema.fields().iter().map(|field| lowerer_of(field, piece_weight));
        let (lowerers, pieces, dictionaries) = (lowerers.collect(), Vec::new(), Vec::new());
        Self { schema, piece_weight, pieces, dictionaries, lowerers, run_weight: 0, bytes: 0 }
    }

    /// Bytes held.
    pub fn capacity(&self) -> usize {
        self.bytes + self.lowerers.iter().map(Lowerer::capacity).sum::<usize>()
    }

    /// Copies some rows from `start`, at least one, and says how many.
    pub fn push(&mut self, batch: &RecordBatch, start: usize, ids: &[u32]) -> Result<usize> {
        let mut count = self.step(batch, start);
        loop {
            let (column, refusal) = match self.lower(batch, start..start + count) {
                Ok(columns) => {
                    self.keep(columns, &ids[start..start + count]);
                    return Ok(count);
                }
                Err(refused) => refused,
            };
            let location = format!("column {:?}", self.schema.field(column).name());
            match refusal {
                Refusal::Failed(error) => return Err(error.context(location)),
                Refusal::Overflow if self.run_weight > 0 => {}
                Refusal::Overflow if count > 1 => count /= 2,
                Refusal::Overflow => {
                    let cause =
                        "passes 2 GiB, or has more values than its keys or run ends can count";
                    return Err(over_limit(format!("{location}: one row {cause}")));
                }
            }
            self.end_run()?;
        }
    }

    /// How many rows make a piece.
    fn step(&self, batch: &RecordBatch, start: usize) -> usize {
        // Weighing some types takes a pass over their rows, so try a few before many.
        let (left, mut count) = (batch.num_rows() - start, 64);
        for round in 0.. {
            count = count.clamp(1, left);
            let weights = batch.columns().iter().map(|array| weigh(array, start..start + count));
            let weight = weights.fold(4 * count, usize::saturating_add);
            let is_light = weight <= self.piece_weight + self.piece_weight / 8 || count == 1;
            if is_light && (round > 0 || count == left) {
                break;
            }
            count = (count as f64 * self.piece_weight as f64 / weight as f64) as usize;
        }
        count
    }

    fn lower(
        &mut self,
        batch: &RecordBatch,
        rows: Range<usize>,
    ) -> Result<Vec<Values>, (usize, Refusal)> {
        let mut columns = Vec::with_capacity(self.lowerers.len());
        for (column, lowerer) in self.lowerers.iter_mut().enumerate() {
            let (array, field) = (batch.column(column), self.schema.field(column));
            match lowerer.lower(array, field, rows.clone(), None) {
                Ok(values) if values.weight() <= MAX_WEIGHT => columns.push(values),
                other => return Err((column, other.err().unwrap_or(Refusal::Overflow))),
            }
        }
        if self.run_weight > 0 && self.run_weight + weight_of(&columns) > RUN_WEIGHT {
            return Err((0, Refusal::Overflow));
        }
        Ok(columns)
    }

    fn keep(&mut self, columns: Vec<Values>, ids: &[u32]) {
        let (weight, run) = (weight_of(&columns) + 4 * ids.len(), self.dictionaries.len());
        self.run_weight += if columns.is_empty() { 0 } else { weight };
        match self.pieces.last_mut() {
            Some(last) if last.run == run && last.weight + weight <= self.piece_weight / 2 => {
                self.bytes -= last.capacity();
                last.columns.iter_mut().zip(&columns).for_each(|(to, from)| to.append(from));
                last.partitions.extend(ids);
                last.weight += weight;
                self.bytes += last.capacity();
            }
            _ => {
                let piece = Piece { columns, partitions: ids.to_vec(), weight, run };
                self.bytes += piece.capacity();
                self.pieces.push(piece);
            }
        }
    }

    /// Starts new dictionaries, for rows that do not fit the old ones.
    fn end_run(&mut self) -> Result<()> {
        let end = |(lowerer, field): (&mut Lowerer, &FieldRef)| {
            let values = std::mem::replace(lowerer, lowerer_of(field, self.piece_weight))
                .into_dictionaries();
            raise_dictionaries(values.into_iter().zip(dictionary_fields(field.data_type())).map(Ok))
        };
        let columns = self.lowerers.iter_mut().zip(self.schema.fields());
        let dictionaries: Dictionaries = columns.map(end).collect::<Result<_>>()?;
        let sizes = dictionaries.iter().flatten().map(|values| values.get_array_memory_size());
        self.bytes += sizes.sum::<usize>();
        self.dictionaries.push(dictionaries);
        self.run_weight = 0;
        Ok(())
    }

    /// Hands over the rows, and the dictionaries of each run.
    pub fn take(&mut self) -> Result<(Vec<Piece>, Vec<Dictionaries>)> {
        self.end_run()?;
        self.bytes = 0;
        Ok((std::mem::take(&mut self.pieces), std::mem::take(&mut self.dictionaries)))
    }
}

fn lowerer_of(field: &FieldRef, piece_weight: usize) -> Lowerer {
    Lowerer::new(field.data_type()).keeping_dictionaries(4 * piece_weight)
}

pub(super) fn weight_of(columns: &[Values]) -> usize {
    columns.iter().map(Values::weight).sum()
}
