//! What a scan returned, as plain values to compare with the oracle's.

use dally::arrow::array::RecordBatch;
use dally::arrow::datatypes::SchemaRef;
use dally::{IoMode, Result, Scan};

use super::arrays::Arrays;
use super::documents::respell;
use super::strings::assert_valid;
use super::value::values_of;
use super::{Dataset, Random, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    pub count: usize,
    pub columns: Vec<Vec<Value>>,
}

impl Rows {
    pub fn of<const N: usize>(columns: [Vec<Value>; N]) -> Self {
        Self { count: columns[0].len(), columns: columns.into() }
    }

    /// Also checks that each batch has rows, has the promised schema and is valid Arrow.
    pub fn collect(
        schema: &SchemaRef,
        batches: impl IntoIterator<Item = Result<RecordBatch>>,
    ) -> Result<Self> {
        let mut rows = Self { count: 0, columns: vec![Vec::new(); schema.fields().len()] };
        for batch in batches {
            let batch = batch?;
            assert_ne!(batch.num_rows(), 0, "an empty batch");
            assert_eq!(batch.schema_ref(), schema);
            rows.count += batch.num_rows();
            for (index, array) in batch.columns().iter().enumerate() {
                assert_eq!(array.data_type(), schema.field(index).data_type());
                assert_eq!(array.len(), batch.num_rows());
                assert_valid(array);
                let mut values = values_of(array);
                values.iter_mut().for_each(|value| respell(schema.field(index), value));
                rows.columns[index].extend(values);
            }
        }
        Ok(rows)
    }

    pub fn read(scan: &Scan) -> Result<Self> {
        Self::collect(&scan.schema()?, scan.batches()?)
    }

    pub fn read_lazily(scan: &Scan) -> Result<Self> {
        Self::collect(&scan.schema()?, scan.lazy_batches()?.map(|batch| batch?.to_record_batch()))
    }

    /// What [`Scan::take`] gives.
    pub fn taken(scan: &Scan, rows: impl IntoIterator<Item = usize>) -> Result<Self> {
        let batch = scan.take(&Vec::from_iter(rows.into_iter().map(|row| row as u64)))?;
        Self::collect(&scan.schema()?, (batch.num_rows() > 0).then_some(Ok(batch)))
    }

    pub fn take(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows = Vec::from_iter(rows);
        let take = |column: &Vec<Value>| rows.iter().map(|&row| column[row].clone()).collect();
        Self { count: rows.len(), columns: self.columns.iter().map(take).collect() }
    }

    /// Whether the dictionary keys and run ends of one batch of `schema` can hold them.
    pub fn fit(&self, schema: &SchemaRef) -> bool {
        let mut builder = Arrays { random: &mut Random::new(0), mess: 0.0 };
        let mut columns = schema.fields().iter().zip(&self.columns);
        columns.all(|(field, values)| {
            builder.build(field.data_type(), &Vec::from_iter(values)).is_some()
        })
    }

    /// Names the first difference, where `assert_eq` would print both tables.
    #[track_caller]
    pub fn assert_is(&self, expected: &Self, context: &str) {
        assert_eq!(self.count, expected.count, "{context}: rows");
        assert_eq!(self.columns.len(), expected.columns.len(), "{context}: columns");
        for (index, (found, expected)) in self.columns.iter().zip(&expected.columns).enumerate() {
            assert_eq!(found.len(), expected.len(), "{context}: rows of column {index}");
            for (row, (found, expected)) in found.iter().zip(expected).enumerate() {
                assert!(
                    found.stands_for(expected),
                    "{context}: column {index}, row {row}:\n{found:?}, not\n{expected:?}"
                );
            }
        }
    }
}

impl Dataset {
    pub fn all(&self) -> Rows {
        Rows { count: self.rows, columns: self.columns.clone() }
    }
}

/// Checks `scan` in both I/O modes, with pruning on and off, as plain and lazy batches and counted.
#[track_caller]
pub fn assert_scan(scan: &Scan, expected: &Rows) {
    for io in [IoMode::Deferred, IoMode::Eager] {
        for prune in [true, false] {
            let scan = scan.clone().io(io).prune(prune);
            let context = format!("{io:?}, pruning {prune}");
            Rows::read(&scan).unwrap().assert_is(expected, &context);
            Rows::read_lazily(&scan).unwrap().assert_is(expected, &format!("{context}, lazy"));
            assert_eq!(scan.count().unwrap(), expected.count as u64, "{context}: count");
        }
    }
}

/// Runs `scan` to its end and counts the rows of its batches.
pub fn drain(scan: &Scan) -> usize {
    scan.batches().unwrap().map(|batch| batch.unwrap().num_rows()).sum()
}

/// Checks that `scan` gives the rows of `written`, however each is cut, and holds one batch of each.
#[track_caller]
pub fn assert_gives_batches(scan: &Scan, mut written: impl Iterator<Item = RecordBatch>) {
    let mut rest = RecordBatch::new_empty(scan.schema().unwrap());
    for batch in scan.batches().unwrap() {
        let mut batch = batch.unwrap();
        while batch.num_rows() > 0 {
            if rest.num_rows() == 0 {
                rest = written.next().unwrap();
            }
            let rows = batch.num_rows().min(rest.num_rows());
            assert!(batch.slice(0, rows) == rest.slice(0, rows));
            [batch, rest] = [batch, rest].map(|batch| batch.slice(rows, batch.num_rows() - rows));
        }
    }
    assert!(rest.num_rows() == 0 && written.next().is_none());
}

/// Stricter than `==`, which ignores whether a dictionary is ordered.
#[track_caller]
pub fn assert_same_schema(found: &SchemaRef, expected: &SchemaRef) {
    assert_eq!(found, expected);
    let orders = |schema: &SchemaRef| {
        let text = format!("{:?}", schema.fields());
        Vec::from_iter(text.split("Dictionary(").map(|rest| rest.contains("dict_is_ordered")))
    };
    assert_eq!(orders(found), orders(expected), "{found:?}");
}
