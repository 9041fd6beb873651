//! The public description of a scan, and the iterators and streams that run it.

mod batches;
mod builder;
mod describe;
mod engine;
mod explain;
mod explain_copy;
mod keys;
mod parts;
mod prepare;
mod stream;
mod take;

pub use batches::{Batches, LazyBatches, NextBefore};
pub use builder::Scan;
pub use engine::{observed, select_in_memory, with_predicate};
pub use explain::{ColumnExplanation, Explanation};
pub use explain_copy::RowCopyExplanation;
pub use stream::{BatchStream, LazyBatchStream};
