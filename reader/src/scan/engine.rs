//! What a query engine needs of a scan beyond its public options.

use std::sync::Arc;

use arrow_array::BooleanArray;
use dally_format::error::Result;

use super::builder::Columns;
use super::{LazyBatch, Scan};
use crate::Column;

/// What became of a stripe that a scan reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StripeEvent {
    /// Its statistics ruled it out.
    Pruned,
    /// Its rows were chosen.
    Opened {
        /// The stored size of the output columns that were left unread while filters ran.
        deferred_bytes: u64,
    },
}

pub(crate) type Observer = Arc<dyn Fn(StripeEvent) + Send + Sync>;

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
