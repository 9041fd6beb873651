//! Runs the `dally` binary as its users do.
//!
//! After a deliberate change of output, `INSTA_UPDATE=always` rewrites the snapshots.

mod blocks;
mod columnar;
mod corpus;
mod csv;
mod export;
mod habits;
mod json;
mod reports;
mod scan;
mod support;
