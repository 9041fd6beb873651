//! Limits that writers keep and readers enforce.

#![allow(unexpected_cfgs, reason = "cargo-fuzz sets `fuzzing`")]

/// Dally's fuzzers have low limits, so that they reach them quickly and any large input is a fault.
const ARE_LOW: bool = cfg!(all(fuzzing, feature = "fuzzing"));

/// Levels of nesting in a type.
pub const MAX_DEPTH: usize = 64;
/// Levels of objects and arrays in a Variant.
pub const MAX_VARIANT_DEPTH: usize = 64;

/// Bytes in the names on a Variant's path, with one more for each name.
pub const MAX_PATH_BYTES: usize = 4096;

/// Fields in a schema, nested ones included.
pub const MAX_FIELDS: usize = 1 << 22;
/// Rows in a stripe.
pub const MAX_STRIPE_ROWS: usize = if ARE_LOW { 1 << 15 } else { 1 << 24 };
/// The weight of one column in one stripe. It keeps every offset within Arrow's 32 bits.
pub const MAX_WEIGHT: usize = if ARE_LOW { 1 << 19 } else { i32::MAX as usize };
/// Bytes in a footer, or in a stripe's directory.
pub const MAX_METADATA_BYTES: usize = 1 << 30;
/// A chunk has at most two to this power of rows.
pub const MAX_CHUNK_SHIFT: u8 = 16;
/// A larger chunk is never compressed.
pub const MAX_INFLATED_BYTES: usize = if ARE_LOW { 1 << 18 } else { 1 << 28 };

/// Files in one version of a data set.
pub const MAX_FILES: usize = 1 << 22;
/// Rows in one version.
pub const MAX_ROWS: u64 = 1 << 62;
/// The number of a version.
pub const MAX_VERSION: u64 = 999_999_999_999;
/// Tokens that a manifest remembers.
pub const MAX_TOKENS: usize = 1000;

/// Chunks in a stream of `stored_bytes`. Empty ones take no room in a file, but some in memory.
pub(crate) fn max_chunks(stored_bytes: u64) -> usize {
    stored_bytes.saturating_mul(8).max(1 << 16) as usize
}
