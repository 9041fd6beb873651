//! Batches whose columns load when they are asked for.

mod batch;
mod column_index;
mod stripe;

pub use batch::LazyBatch;
pub use column_index::ColumnIndex;
pub(crate) use stripe::{Failure, LazyStripe};
