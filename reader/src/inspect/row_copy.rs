//! Checking that a stripe's row copy holds what its columns do.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, MapArray, RecordBatch, StructArray, UInt32Array};
use arrow_schema::DataType;
use dally_format::error::{Error, Result, corrupt};
use dally_format::key::KeyType;
use dally_format::metadata::RowCopy;

use crate::column::{in_column, in_row_copy};
use crate::filter::rows::{bytes, integers};
use crate::projection::Column;
use crate::query::ReadFrom;
use crate::table::Table;
use crate::take::take_rows;

/// About how much of the decoded rows is compared at once.
const COMPARED_BYTES: u64 = 32 << 20;

/// Compares the copies of some `columns`, in a `table` of one stripe whose columns are sound.
pub(super) fn compare(table: &Table, copy: &RowCopy, columns: &[usize]) -> Result<()> {
    let scan = table.scan().select(columns.iter().map(|at| Column::at(*at))).threads(1);
    let (scan, rows) = (scan.batch_rows(usize::MAX).batch_bytes(usize::MAX), table.num_rows());
    let step = rows.div_ceil(copy.weight.div_ceil(COMPARED_BYTES).max(1));
    let locate = |error: Error| table.view.file.locate(table.view.stripes[0], in_row_copy(error));
    for start in (0..rows).step_by(step as usize) {
        let read = |copy: ReadFrom| -> Result<Vec<RecordBatch>> {
            scan.clone().row_range(start..start + step).read_from(copy).batches()?.collect()
        };
        for (copied, stored) in read(ReadFrom::RowCopy)?.iter().zip(read(ReadFrom::Columns)?) {
            let pairs = copied.columns().iter().zip(stored.columns());
            for ((copied, stored), field) in pairs.zip(stored.schema().fields()) {
                if copied != stored && *by_key(copied)? != *by_key(stored)? {
                    let cause = format!("it differs from the column after row {start}");
                    return Err(locate(in_column(field, corrupt(cause))));
                }
            }
        }
    }
    Ok(())
}

/// With the entries of each map in the order of their keys. A writer that need not keep their order
/// may have kept it in only one copy.
fn by_key(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Struct(fields) => {
            let children = array.as_struct().columns().iter().map(by_key).collect::<Result<_>>()?;
            let (nulls, rows) = (array.nulls().cloned(), array.len());
            Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, rows)?))
        }
        DataType::Map(..) if KeyType::of(array.as_map().key_type()).is_some() => {
            let (field, offsets, entries, nulls, is_sorted) = array.as_map().clone().into_parts();
            let order = match entries.column(0) {
                keys if keys.data_type().is_integer() => sorted(&offsets, &integers(keys)?),
                keys => sorted(&offsets, &bytes(keys)?),
            };
            let entries = take_rows(&field, &(Arc::new(entries) as ArrayRef), &order)?;
            let entries = entries.as_struct().clone();
            Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, is_sorted)?))
        }
        _ => Ok(array.clone()),
    }
}

/// The positions of `keys`, sorted within each row.
fn sorted<K: Ord>(offsets: &[i32], keys: &[K]) -> UInt32Array {
    let mut order = Vec::from_iter(0..keys.len() as u32);
    for row in offsets.windows(2) {
        order[row[0] as usize..row[1] as usize].sort_by_key(|entry| &keys[*entry as usize]);
    }
    order.into()
}
