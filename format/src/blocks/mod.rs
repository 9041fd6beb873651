//! Stripes as blocks: the key hash, the partition index and the head of a block stream.
//!
//! `docs/blocks.md` specifies their bytes.

mod hash;
pub mod head;
mod index;
mod partitioning;

pub use hash::fold_column;
pub use index::PartitionIndex;
pub use partitioning::Partitioning;
