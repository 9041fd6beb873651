//! Fetching rows in any order.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_schema::{FieldRef, Schema};
use arrow_select::interleave::interleave;
use dally_format::error::{Error, Result, invalid, over_limit};
use dally_format::values::{RowPool, in_nearest_type, is_indirect};

use super::Scan;

pub(super) fn take(scan: &Scan, rows: &[u64]) -> Result<RecordBatch> {
    if scan.is_filtered() || scan.options.limit.is_some() || !scan.rows.is_all() {
        return Err(invalid("take cannot be used with a filter, a limit or other chosen rows"));
    }
    if scan.on_damage.is_some() {
        return Err(invalid("take cannot skip damaged stripes, as it gives every row asked for"));
    }
    let scan = scan.clone().reverse(false).rows(rows.iter().copied());
    let mut batches = scan.batches()?.collect::<Result<Vec<_>>>()?;
    let (schema, distinct) = (scan.schema()?, scan.rows.list.as_deref().unwrap_or_default());
    if batches.len() < 2 && distinct == rows {
        return Ok(batches.pop().unwrap_or_else(|| RecordBatch::new_empty(schema)));
    }
    let rows_of = |(number, batch): (usize, &RecordBatch)| {
        (0..batch.num_rows()).map(move |row| (number, row))
    };
    let found: Vec<_> = batches.iter().enumerate().flat_map(rows_of).collect();
    let ranks = rows.iter().map(|row| distinct.partition_point(|at| at < row) as u32);
    let ranks = UInt32Array::from_iter_values(ranks);
    let sources: Vec<_> = ranks.values().iter().map(|rank| found[*rank as usize]).collect();
    let column = |(column, field): (usize, &FieldRef)| {
        let arrays: Vec<_> = batches.iter().map(|batch| batch.column(column).as_ref()).collect();
        let taken = if is_indirect(field.data_type()) {
            take_merged(field, &arrays, &ranks)
        } else {
            interleave(&arrays, &sources).map(|array| (field.clone(), array)).map_err(Error::from)
        };
        taken.map_err(|error| {
            let name = field.name();
            over_limit(format!("column {name:?} of these rows does not fit in one batch: {error}"))
        })
    };
    let (fields, columns): (Vec<_>, _) =
        schema.fields().iter().enumerate().map(column).collect::<Result<_>>()?;
    let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// Rows of arrays whose dictionaries may differ, in the nearest type to `field`'s that holds them.
fn take_merged(
    field: &FieldRef,
    arrays: &[&dyn Array],
    rows: &UInt32Array,
) -> Result<(FieldRef, ArrayRef)> {
    in_nearest_type(field, |field| {
        RowPool::new(&field, arrays)?.take(&field, rows).map(|array| (field.into(), array))
    })
}
