//! A table held twice: as the batches to write and as the values that must come back.

use std::ops::Range;
use std::sync::Arc;

use dally::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use dally::arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::arrays::{Arrays, array_of};
use super::draw::draw;
use super::{Random, Value};

pub struct Dataset {
    pub schema: SchemaRef,
    pub rows: usize,
    pub columns: Vec<Vec<Value>>,
    pub batches: Vec<RecordBatch>,
}

impl Dataset {
    /// One tidy batch of nullable columns.
    pub fn of<const N: usize>(columns: [(&str, DataType, Vec<Value>); N]) -> Self {
        Self::of_fields(columns.map(|c| (Field::new(c.0, c.1, true), c.2)))
    }

    /// One tidy batch.
    pub fn of_fields<const N: usize>(columns: [(Field, Vec<Value>); N]) -> Self {
        let schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(|c| c.0.clone()))));
        let rows = columns[0].1.len();
        let arrays = columns.iter().map(|c| array_of(c.0.data_type(), &c.1));
        let batch = batch_of(&schema, arrays.collect(), rows);
        Self { schema, rows, columns: columns.map(|c| c.1).into(), batches: vec![batch] }
    }

    /// Random values, in random batches of a random physical form.
    pub fn random(random: &mut Random, schema: Schema, rows: usize) -> Self {
        let budget = (rows * 6).min(12_000);
        let columns = schema.fields().iter().map(|f| draw(random, f, rows, budget)).collect();
        Self::in_random_batches(random, schema, rows, columns)
    }

    pub fn in_random_batches(
        random: &mut Random,
        schema: Schema,
        rows: usize,
        columns: Vec<Vec<Value>>,
    ) -> Self {
        let mut dataset = Self { schema: Arc::new(schema), rows, columns, batches: Vec::new() };
        let mess = random.pick(&[0.0, 0.3, 0.3, 0.8]);
        dataset.build_batches(random, mess);
        dataset
    }

    fn build_batches(&mut self, random: &mut Random, mess: f64) {
        // Slices of one array share its dictionaries; batches built apart each have their own.
        let longest = random.pick(&[self.rows, self.rows, self.rows / 2, self.rows / 8]).max(1);
        let slices = random.pick(&[1, 1, 5]);
        let mut start = 0;
        while start < self.rows {
            let end = self.rows.min(start + random.range(longest / 2..=longest * 2));
            let batch = self.fitting_batch(random, mess, start..end);
            let rows = batch.num_rows();
            let mut cuts = Vec::from_iter((1..slices).map(|_| random.range(0..=rows)));
            cuts.extend([0, rows]);
            cuts.sort();
            self.batches.extend(cuts.windows(2).map(|cut| batch.slice(cut[0], cut[1] - cut[0])));
            start += rows;
        }
    }

    /// All the rows in one batch, which must be able to hold them.
    pub fn single_batch(&self, random: &mut Random, mess: f64) -> RecordBatch {
        self.batch(random, mess, 0..self.rows).unwrap()
    }

    fn batch(&self, random: &mut Random, mess: f64, rows: Range<usize>) -> Option<RecordBatch> {
        let mut builder = Arrays { random, mess };
        let array = |(field, values): (&Arc<Field>, &Vec<Value>)| {
            builder.build(field.data_type(), &Vec::from_iter(&values[rows.clone()]))
        };
        let arrays = self.schema.fields().iter().zip(&self.columns).map(array);
        Some(batch_of(&self.schema, arrays.collect::<Option<_>>()?, rows.len()))
    }

    /// A batch of `rows`, or of as many of them as its dictionary keys and run ends can hold.
    fn fitting_batch(&mut self, random: &mut Random, mess: f64, rows: Range<usize>) -> RecordBatch {
        match self.batch(random, mess, rows.clone()) {
            Some(batch) => batch,
            None if rows.len() > 1 => {
                self.fitting_batch(random, mess, rows.start..rows.start + rows.len() / 2)
            }
            None => {
                // No Arrow array can hold this row, so it leaves the table.
                self.columns.iter_mut().for_each(|column| drop(column.drain(rows.clone())));
                self.rows -= rows.len();
                RecordBatch::new_empty(self.schema.clone())
            }
        }
    }
}

pub fn batch_of(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> RecordBatch {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), arrays, &options).unwrap()
}

/// A table size: often tiny, and often large enough for many chunks in a stream.
pub fn random_rows(random: &mut Random) -> usize {
    match random.range(0..10) {
        0 => random.pick(&[0, 1, 2, 63, 64, 65, 1024, 1025]),
        1..4 => random.range(1..100),
        4..8 => random.range(100..1500),
        _ => random.range(1500..6000),
    }
}
