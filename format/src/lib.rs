//! What the bytes of a Dally file mean: metadata, encodings, checksums and limits.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.

pub mod error;
pub mod key;
pub mod statistics;
