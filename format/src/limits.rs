//! Limits that writers keep and readers enforce.

/// Levels of nesting in a type.
pub const MAX_DEPTH: usize = 64;
/// Fields in a schema, nested ones included.
pub const MAX_FIELDS: usize = 1 << 22;
/// Rows in a stripe.
pub const MAX_STRIPE_ROWS: usize = 1 << 24;
/// The weight of one column in one stripe. It keeps every offset within Arrow's 32 bits.
pub const MAX_WEIGHT: usize = i32::MAX as usize;
/// Bytes in a footer, or in a stripe's directory.
pub const MAX_METADATA_BYTES: usize = 1 << 30;
/// A chunk has at most two to this power of rows.
pub const MAX_CHUNK_SHIFT: u8 = 16;
/// A larger chunk is never compressed.
pub const MAX_INFLATED_BYTES: usize = 1 << 28;
