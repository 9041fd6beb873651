//! Runs the `dally` binary as its users do.
//!
//! After a deliberate change of output, `INSTA_UPDATE=always` rewrites the snapshots.

mod bad_lines;
mod blocks;
mod columnar;
mod corpus;
mod csv;
mod damage;
mod datasets;
mod export;
mod guesses;
mod habits;
mod inputs;
mod json;
mod lookups;
#[cfg(unix)]
mod manual;
mod recover;
mod reports;
mod s3;
mod scan;
#[cfg(target_os = "linux")]
mod signals;
mod strings;
mod support;
#[cfg(target_os = "linux")]
mod terminal;
mod variants;
mod versions;
