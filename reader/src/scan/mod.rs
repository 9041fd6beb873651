//! Describing a scan, and running it.

mod batches;
mod builder;
mod column_index;
mod engine;
mod job;
mod lazy;
mod options;
mod plan;
mod queue;
mod rows;
mod runner;
mod stream;
mod take;

pub use batches::{Batches, LazyBatches, NextBefore};
pub use builder::Scan;
pub use column_index::ColumnIndex;
pub use engine::{StripeEvent, observed, with_predicate};
pub use lazy::LazyBatch;
pub use options::IoMode;
pub(crate) use plan::{BatchColumns, Delivery, Plan, Remaining};
pub use stream::{BatchStream, LazyBatchStream};
