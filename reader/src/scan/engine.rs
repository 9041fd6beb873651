//! What a query engine needs of a scan beyond its public options.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use dally_format::error::{Result, invalid};

use super::Scan;
use super::builder::Columns;
use crate::lazy::LazyBatch;
use crate::projection::{Column, KeysAs, Narrow, Projection, apply};
use crate::query::StripeEvent;

/// Has `observer` told of each stripe, on any thread and in any order.
pub fn observed(scan: Scan, observer: impl Fn(StripeEvent) + Send + Sync + 'static) -> Scan {
    Scan { observer: Some(Arc::new(observer)), ..scan }
}

/// As [`Scan::predicate`], with columns as in [`Scan::select`].
pub fn with_predicate(
    mut scan: Scan,
    columns: Vec<Column>,
    predicate: impl Fn(&LazyBatch) -> Result<BooleanArray> + Send + Sync + 'static,
) -> Scan {
    scan.predicates.push((Columns::Typed(columns.into()), Arc::new(predicate)));
    scan
}

/// What [`Scan::select`] would give of a table that held `batch`.
pub fn select_in_memory(batch: &RecordBatch, columns: &[Column]) -> Result<RecordBatch> {
    let no_keys = |_: &_| Err(invalid("only a scan can list keys"));
    let bound = Projection::bind(Some(columns), (KeysAs::Map, &no_keys), batch.schema_ref())?;
    let array = |(position, narrow): &(usize, Narrow)| apply(batch.column(*position), narrow);
    let arrays = bound.columns.iter().map(array).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(bound.schema, arrays)?)
}
