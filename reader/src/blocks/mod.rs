//! Stripes as blocks: partitions, raw stripes and block streams.

mod assembler;
mod decoder;
mod held;
mod partitions;
mod raw;
mod reader;
mod scan;

pub use decoder::BlockDecoder;
pub(crate) use held::Held;
pub use partitions::Partitions;
pub use raw::RawStripes;
pub use reader::BlockReader;
pub use scan::BlockScan;
