//! The library as its users see it, on tables small enough for a debug build.

#[path = "../support/mod.rs"]
mod support;

mod damage;
mod deferred_io;
mod errors;
mod failed_reads;
mod features;
mod filters;
mod golden;
mod lazy_batches;
mod maps;
mod missing_values;
mod oracle;
mod queries;
mod round_trips;
mod scattered_rows;
mod skipped_io;
mod traits;
mod verifying;
mod width;
mod writing;
