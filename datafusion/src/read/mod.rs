//! Scanning files.
//!
//! A `source` collects what the planner pushes down. For each file, its `opener` gets the bytes
//! from `storage` and describes a Dally scan: `inputs` narrows the columns to what expressions
//! `access`, and `filters` hands over each condition, in Dally's terms if it can `translate` it.
//! Paths in `variants` become columns of their own, and `candidates` lets statistics judge them.

mod access;
mod candidates;
mod filters;
mod folders;
mod inputs;
mod metrics;
mod opener;
mod schema;
mod source;
mod statistics;
mod storage;
mod translate;
mod variants;

pub use self::schema::{entry_fields, unencoded};
pub use self::source::DallySource;
pub use self::statistics::{statistics, trusted_statistics};
pub use self::storage::Storage;
pub use self::translate::translate;
