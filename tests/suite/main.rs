//! The library as its users see it, on tables small enough for a debug build.

#[path = "../support/mod.rs"]
mod support;

mod async_sources;
mod batch_sizes;
mod cancelling;
mod contexts;
mod conveniences;
mod damage;
mod deferred_io;
mod describing;
mod dictionaries;
mod edited_bytes;
mod edits;
mod errors;
mod expressions;
mod failed_reads;
mod features;
mod filters;
mod forged;
mod forged_variants;
mod golden;
mod golden_v2;
mod golden_variants;
mod indexes;
mod io_snapshots;
mod key_lists;
mod key_order;
mod lazy_batches;
#[cfg(target_os = "linux")]
mod limits;
mod loader;
mod maps;
mod missing_values;
mod oracle;
#[cfg(target_os = "linux")]
mod portable;
mod projections;
mod queries;
mod recovery;
mod repeats;
mod round_trips;
mod row_access;
mod row_copies;
mod scattered_rows;
mod skipped_io;
mod sorting;
#[cfg(all(target_os = "linux", debug_assertions))]
mod stale_bytes;
mod strings;
mod traits;
mod variant_files;
mod variants;
mod verifying;
mod width;
mod writing;
