//! Filters, from an expression to the rows that it keeps.

#[cfg(feature = "sql")]
mod examples;
mod limits;
mod model;
mod properties;
mod random;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::BooleanBuffer;

use super::{Filter, Operand, follow};
use crate::Expr;

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn evaluate(filter: &Filter, table: &RecordBatch) -> BooleanBuffer {
    let (all, none) = (BooleanBuffer::new_set, BooleanBuffer::new_unset);
    let rows = table.num_rows();
    match filter {
        Filter::All(parts) => parts.iter().fold(all(rows), |a, b| &a & &evaluate(b, table)),
        Filter::Any(parts) => parts.iter().fold(none(rows), |a, b| &a | &evaluate(b, table)),
        Filter::Test(test) => {
            let read = |at: &Operand| follow(table.column(at.column), &at.steps).unwrap();
            test.evaluate(&test.operands().iter().map(read).collect::<Vec<_>>()).unwrap()
        }
    }
}

fn bind(expr: &Expr, table: &RecordBatch) -> Filter {
    Filter::bind(expr, &table.schema(), &[]).unwrap_or_else(|error| panic!("{expr}: {error}")).0
}

fn kept(expr: &Expr, table: &RecordBatch) -> Vec<usize> {
    evaluate(&bind(expr, table), table).set_indices().collect()
}
