//! Stripes as blocks: merging, partitioning and direct decoding.

#[cfg(all(feature = "reader", feature = "writer"))]
pub(crate) mod merge;
#[cfg(feature = "reader")]
mod stream;

pub use dally_format::blocks::Partitioning;
#[cfg(feature = "reader")]
pub use dally_reader::blocks::{BlockDecoder, BlockReader, BlockScan, Partitions};
#[cfg(feature = "writer")]
pub use dally_writer::{PartitionedFileWriter, PartitionedWriter};
#[cfg(all(feature = "reader", feature = "writer"))]
pub use merge::{Merge, Merging};
#[cfg(feature = "reader")]
pub use stream::BlockStream;
