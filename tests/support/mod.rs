//! What the test binaries share: generators, an oracle that knows nothing of Dally, and a source
//! that logs its reads.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod arrays;
pub mod batches;
pub mod dataset;
pub mod delayed;
pub mod documents;
pub mod draw;
mod errors;
pub mod filter;
pub mod forgery;
pub mod golden;
pub mod large;
pub mod layout;
pub mod paths;
pub mod process;
pub mod projection;
pub mod query;
pub mod random;
pub mod rows;
pub mod scalars;
pub mod source;
pub mod strings;
pub mod structures;
pub mod types;
pub mod untrusted;
pub mod value;
pub mod write;

pub use dataset::Dataset;
#[allow(unused_imports, reason = "each test binary uses a part")]
pub use errors::{assert_fails, assert_refused, assert_says, error_of};
pub use random::{Random, for_seeds};
pub use rows::Rows;
pub use value::Value;

/// Parses a filter that is known to be well formed.
#[track_caller]
pub fn sql(text: &str) -> dally::Expr {
    dally::Expr::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}
