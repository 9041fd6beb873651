//! The library as its users see it, on tables small enough for a debug build.

#[path = "../support/mod.rs"]
mod support;

mod batch_sizes;
mod damage;
mod deferred_io;
mod dictionaries;
mod errors;
mod failed_reads;
mod features;
mod filters;
mod forged;
mod golden;
mod lazy_batches;
#[cfg(target_os = "linux")]
mod limits;
mod maps;
mod missing_values;
mod oracle;
#[cfg(target_os = "linux")]
mod portable;
mod queries;
mod round_trips;
mod scattered_rows;
mod skipped_io;
mod traits;
mod verifying;
mod width;
mod writing;
