//! Columns, fields, keys and files as callers name them, to the reader and to the writer alike.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.

#![forbid(unsafe_code)]

mod cast;
mod column;
mod name;
mod parse;
pub mod url;

pub use cast::{Cast, sql_type};
pub use column::{
    Column, Part, Selector, alias_of, casts_of, names_variant_bytes, parts_of, path_text, prefix_of,
};
pub use name::{Name, Resolver, is_reserved};
pub use parse::{parse_columns, parse_hex, parse_key_groups};
