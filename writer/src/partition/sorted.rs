//! The buffered rows, sorted by partition.

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use dally_format::error::Result;
use dally_format::values::{Values, raise};
use dally_runtime::Workers;

use super::buffer::{Dictionaries, Piece, RowBuffer, weight_of};

/// The rows that one partition has in one piece.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub partition: u32,
    piece: u32,
    start: u32,
    pub rows: u32,
}

/// Consecutive rows of one partition.
pub(super) struct Gathered {
    pub columns: Vec<Values>,
    pub rows: usize,
    pub weight: usize,
    run: usize,
}

pub(super) struct SortedRows {
    pub schema: SchemaRef,
    /// By partition, and within each in the order of arrival.
    pub spans: Vec<Span>,
    pieces: Vec<Piece>,
    dictionaries: Vec<Dictionaries>,
}

/// The rows in the order of their partitions, by a stable radix sort.
fn order_of(partitions: &[u32]) -> Vec<u32> {
    const BITS: u32 = 11;
    let mut order: Vec<u32> = (0..partitions.len() as u32).collect();
    let used_bits = u32::BITS - partitions.iter().fold(0, |all, id| all | id).leading_zeros();
    for shift in (0..used_bits).step_by(BITS as usize) {
        let digit = |row: u32| (partitions[row as usize] >> shift) as usize % (1 << BITS);
        let (mut positions, mut end) = ([0; 1 << BITS], 0);
        order.iter().for_each(|row| positions[digit(*row)] += 1);
        positions.iter_mut().for_each(|position| end += std::mem::replace(position, end));
        for row in order.clone() {
            order[positions[digit(row)]] = row;
            positions[digit(row)] += 1;
        }
    }
    order
}

fn sort((mut piece, number): (Piece, u32)) -> Result<(Piece, Vec<Span>)> {
    if !piece.partitions.is_sorted() {
        let order = order_of(&piece.partitions);
        piece.partitions = order.iter().map(|row| piece.partitions[*row as usize]).collect();
        for column in &mut piece.columns {
            let mut sorted = column.empty_like();
            sorted.reserve_like(column, 1.0);
            sorted.extend_rows(column, &order)?;
            *column = sorted;
        }
    }
    let mut end = 0;
    let span = |same: &[u32]| {
        let rows = same.len() as u32;
        end += rows;
        Span { partition: same[0], piece: number, start: end - rows, rows }
    };
    let spans = piece.partitions.chunk_by(u32::eq).map(span).collect();
    Ok((piece, spans))
}

impl SortedRows {
    /// Empties `buffer`.
    pub fn new(buffer: &mut RowBuffer, schema: SchemaRef, workers: &Workers) -> Result<Self> {
        let (unsorted, dictionaries) = buffer.take()?;
        let (mut pieces, mut spans) = (Vec::new(), Vec::<Span>::new());
        for sorted in workers.map(unsorted.into_iter().zip(0..), sort) {
            let (piece, own) = sorted?;
            pieces.push(piece);
            spans.extend(own);
        }
        spans.sort_by_key(|span| span.partition);
        Ok(Self { schema, spans, pieces, dictionaries })
    }

    /// The span's share of its piece's weight.
    pub fn expected_weight(&self, span: &Span) -> usize {
        let piece = &self.pieces[span.piece as usize];
        piece.weight.div_ceil(piece.partitions.len()) * span.rows as usize
    }

    /// Joins the first of `spans`, as far as they share dictionaries and until they have weight
    /// `most`, and removes those from `spans`.
    pub fn gather(&self, spans: &mut &[Span], most: usize) -> Gathered {
        let piece = |span: &Span| &self.pieces[span.piece as usize];
        let first = piece(&spans[0]);
        let same_run = spans.iter().take_while(|span| piece(span).run == first.run);
        let expected_rows: usize = same_run.map(|span| span.rows as usize).sum();
        let share = (expected_rows as f64 / first.partitions.len() as f64)
            .min(most as f64 / first.weight as f64);
        let mut columns: Vec<_> = first.columns.iter().map(Values::empty_like).collect();
        columns
            .iter_mut()
            .zip(&first.columns)
            .for_each(|(to, like)| to.reserve_like(like, 1.1 * share));
        let (mut rows, mut possible_weight) = (0, 0);
        while let Some((span, rest)) = spans.split_first().filter(|_| rows < expected_rows) {
            let range = span.start as usize..(span.start + span.rows) as usize;
            let pairs = columns.iter_mut().zip(&piece(span).columns);
            pairs.for_each(|(to, from)| to.extend_range(from, range.clone()));
            (*spans, rows) = (rest, rows + range.len());
            possible_weight += piece(span).weight;
            if possible_weight >= most {
                possible_weight = weight_of(&columns);
                if possible_weight >= most {
                    break;
                }
            }
        }
        Gathered { weight: weight_of(&columns), columns, rows, run: first.run }
    }

    pub fn raise(&self, gathered: Gathered) -> Result<RecordBatch> {
        let fields = self.schema.fields().iter().zip(&self.dictionaries[gathered.run]);
        let mut arrays = Vec::with_capacity(fields.len());
        for (values, (field, dictionaries)) in gathered.columns.into_iter().zip(fields) {
            let (present, values) = values.into_parts();
            arrays.push(raise(values, field, present, dictionaries)?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(gathered.rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?)
    }
}
