//! Writing rows to the partitions of one file.
//!
//! Rows wait once, in the order of their arrival, in a `buffer` that all partitions share. At the
//! memory budget its pieces are `sorted` by partition, and each partition's rows become `segments`:
//! ordinary stripes, which go straight to the file.

mod buffer;
mod direct;
mod segments;
mod sorted;
mod writer;

pub use writer::{PartitionedFileWriter, PartitionedWriter};
