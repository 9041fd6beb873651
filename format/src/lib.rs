//! What the bytes of a Dally file mean: metadata, encodings, checksums and limits.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.
//!
//! Arrow arrays are lowered to [`values::Values`], which a [`stream`] stores as checksummed
//! chunks. A [`flatmap`] is many streams, and [`metadata`] says where each stream is.

pub mod bits;
pub mod blocks;
pub mod checksum;
mod cursor;
mod encoding;
pub mod error;
pub mod extents;
pub mod flatmap;
mod kernels;
pub mod key;
pub mod layout;
pub mod limits;
pub mod lookup;
pub mod metadata;
pub mod pick;
pub mod row_copy;
pub mod statistics;
pub mod stream;
pub mod values;
pub mod variant;

pub use kernels::accelerated;
#[cfg(feature = "fuzzing")]
pub use kernels::is_accelerated;
pub use kernels::rows::{BLOCK_ROWS, BlockColumn, columns_to_rows};
pub use kernels::scatter::scatter;
