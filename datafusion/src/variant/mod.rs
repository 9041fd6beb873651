//! `variant_get` and `try_variant_get`, which name a path of a Variant in SQL.
//!
//! A call stands for a `lookup` of a `path`. Dally does every lookup, in a scan or in memory, so
//! the answer does not depend on where the planner puts the call.

mod checked;
mod get;
mod lookup;
mod path;

pub use self::get::{VariantGet, functions};
pub use self::lookup::Lookup;
