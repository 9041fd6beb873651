//! Describing a scan, and running it.

mod batches;
mod builder;
mod engine;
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
pub use engine::{StripeEvent, observed, with_predicate};
pub use lazy::{ColumnIndex, LazyBatch};
pub use options::IoMode;
pub(crate) use plan::{Delivery, Plan, Remaining, Shape};
pub use stream::{BatchStream, LazyBatchStream};
