//! Internal to Dally: sources, filters and scans.

pub mod expr;
pub mod filter;
pub mod projection;

pub use expr::Expr;
pub use projection::{Column, KeysAs};
