//! What a query engine needs of a scan beyond its public options.

use std::sync::Arc;

use arrow_array::BooleanArray;
use dally_format::error::Result;

use super::Scan;
use super::builder::Columns;
use crate::lazy::LazyBatch;
use crate::projection::Column;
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
