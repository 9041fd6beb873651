//! Turns a query's conditions into a Parquet row filter.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, MapArray, RecordBatch, Scalar, StringArray};
use arrow_array::{UInt32Array, builder::BooleanBufferBuilder};
use arrow_ord::cmp;
use arrow_schema::ArrowError;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowPredicate, ArrowPredicateFn, RowFilter};
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::SchemaDescriptor;
use serde::Deserialize;

type Result<T> = std::result::Result<T, ArrowError>;

/// `column op value`, or `column[key] op value`. Keys and values come as text.
#[derive(Clone, Deserialize)]
pub struct Condition {
    pub column: String,
    key: Option<String>,
    op: Operator,
    value: String,
}

#[derive(Clone, Copy, Deserialize)]
enum Operator {
    #[serde(rename = "IS NOT NULL")]
    NotNull,
    #[serde(rename = "=")]
    Equal,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    LessOrEqual,
    #[serde(rename = ">")]
    Greater,
    #[serde(rename = ">=")]
    GreaterOrEqual,
}

/// One predicate for each column, each on the rows the last one left.
pub fn row_filter(conditions: &[Condition], schema: &SchemaDescriptor) -> RowFilter {
    let predicates = conditions.chunk_by(|a, b| a.column == b.column).map(|group| {
        let columns = ProjectionMask::columns(schema, group.iter().map(|c| c.column.as_str()));
        let group = group.to_vec();
        let predicate = move |batch: RecordBatch| all_hold(&group, &batch);
        Box::new(ArrowPredicateFn::new(columns, predicate)) as Box<dyn ArrowPredicate>
    });
    RowFilter::new(predicates.collect())
}

/// For one condition or more.
pub fn all_hold(conditions: &[Condition], batch: &RecordBatch) -> Result<BooleanArray> {
    conditions[1..].iter().try_fold(conditions[0].evaluate(batch)?, |all, condition| {
        arrow_arith::boolean::and(&all, &condition.evaluate(batch)?)
    })
}

impl Condition {
    /// The leaf whose Bloom filter can rule out the group. A map's last leaf holds its values.
    pub fn bloom_leaf<'a>(&self, group: &'a RowGroupMetaData) -> Option<&'a ColumnChunkMetaData> {
        let leaf =
            group.columns().iter().rfind(|leaf| leaf.column_path().parts()[0] == self.column);
        leaf.filter(|_| matches!(self.op, Operator::Equal))
    }

    /// Whether that leaf's filter says that no row equals the value, which must be text.
    pub fn is_ruled_out(&self, filter: Option<Sbbf>) -> bool {
        filter.is_some_and(|filter| !filter.check(self.value.as_str()))
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let column = batch.column(batch.schema_ref().index_of(&self.column)?);
        match &self.key {
            Some(key) => self.test_key(column.as_map(), key),
            None => self.test(column),
        }
    }

    fn test(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let compare = match self.op {
            Operator::NotNull => return arrow_arith::boolean::is_not_null(values),
            Operator::Equal => cmp::eq,
            Operator::Less => cmp::lt,
            Operator::LessOrEqual => cmp::lt_eq,
            Operator::Greater => cmp::gt,
            Operator::GreaterOrEqual => cmp::gt_eq,
        };
        compare(values, &literal(&self.value, values)?)
    }

    /// Compares all keys in one kernel, then only the values of the entries that matched.
    fn test_key(&self, map: &MapArray, key: &str) -> Result<BooleanArray> {
        let has_key = cmp::eq(map.keys(), &literal(key, map.keys())?)?;
        let entries = UInt32Array::from_iter_values(has_key.values().set_indices_u32());
        let passed = self.test(&arrow_select::take::take(map.values(), &entries, None)?)?;

        let mut rows = BooleanBufferBuilder::new(map.len());
        rows.append_n(map.len(), false);
        let (ends, mut row) = (&map.value_offsets()[1..], 0);
        for (&entry, passed) in entries.values().iter().zip(&passed) {
            if passed == Some(true) {
                while ends[row] as u32 <= entry {
                    row += 1;
                }
                rows.set_bit(row, true);
            }
        }
        Ok(BooleanArray::new(rows.finish(), None))
    }
}

fn literal(text: &str, like: &ArrayRef) -> Result<Scalar<ArrayRef>> {
    arrow_cast::cast(&StringArray::from(vec![text]), like.data_type()).map(Scalar::new)
}
