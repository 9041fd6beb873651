//! Picking rows out of arrays that are in memory.

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::Field;
use dally_format::error::Result;
use dally_format::values::{RowPool, has_runs_or_unions};

/// As Arrow's `take`, which does not keep run-end arrays and unions exactly.
pub(crate) fn take_rows(field: &Field, array: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    if has_runs_or_unions(field.data_type()) {
        return RowPool::new(field, &[array])?.take(field, rows);
    }
    Ok(arrow_select::take::take(array, rows, None)?)
}
