//! Fetching rows in any order.

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_select::interleave::interleave;
use dally_format::error::{Result, invalid, over_limit};

use super::Scan;

pub(super) fn take(scan: &Scan, rows: &[u64]) -> Result<RecordBatch> {
    let is_filtered = !scan.filters.is_empty() || !scan.predicates.is_empty();
    if is_filtered || scan.limit.is_some() || !scan.rows.is_all() {
        return Err(invalid("take cannot be used with a filter, a limit or other chosen rows"));
    }
    let scan = scan.clone().rows(rows.iter().copied());
    let mut batches = scan.batches()?.collect::<Result<Vec<_>>>()?;
    let (schema, distinct) = (scan.schema()?, scan.rows.list.as_deref().unwrap_or_default());
    if batches.len() < 2 && distinct == rows {
        return Ok(batches.pop().unwrap_or_else(|| RecordBatch::new_empty(schema)));
    }
    let rows_of = |(number, batch): (usize, &RecordBatch)| {
        (0..batch.num_rows()).map(move |row| (number, row))
    };
    let found: Vec<_> = batches.iter().enumerate().flat_map(rows_of).collect();
    let places: Vec<_> =
        rows.iter().map(|row| found[distinct.partition_point(|at| at < row)]).collect();
    let column = |column: usize| {
        let arrays: Vec<_> = batches.iter().map(|batch| batch.column(column).as_ref()).collect();
        interleave(&arrays, &places).map_err(|error| {
            let name = schema.field(column).name();
            over_limit(format!("column {name:?} of these rows does not fit in one batch: {error}"))
        })
    };
    let columns = (0..schema.fields().len()).map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}
