//! Variant columns, which are stored as maps whose keys are a path and a type.
//!
//! The document `{"a": {"b": 1}, "c": "x"}` is *shredded* into the entries
//!
//! ```text
//! a    Object
//! a.b  Integer  01 00 00 00 00 00 00 00
//! c    String   78
//! ```
//!
//! From there on it is a map like any other, of binary keys and binary values. Only the stream of a
//! common key differs, in that it holds those values as their [`VariantType`].

mod arrays;
mod build;
mod column;
mod encoder;
mod json;
mod key;
mod known_keys;
mod names;
mod shred;
#[cfg(test)]
mod tests;
mod types;
mod validate;

pub use build::assemble;
pub use column::{
    VariantWriter, for_each_variant, is_path_map, is_variant, path_map_field, variant_field,
};
pub use json::{json_number, parse_decimal};
pub use key::{Path, placement_hash, split_key};
pub use parquet_variant as encoding;
pub use shred::Shredder;
pub use types::VariantType;
pub(crate) use types::append_entries;
pub use validate::{check_extent, read_variant};
