//! Sources, filters and scans.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.
//!
//! The modules lie in layers, which `layers` lists, and each imports only from those below it. The
//! core does no I/O and starts no thread: it says which bytes it needs, and the drivers fetch them.

#![deny(unsafe_code)]

pub mod blocks;
mod catalog;
mod column;
mod cost;
mod coverage;
mod damage;
mod dataset;
mod driver;
mod expr;
mod fetch;
mod file;
mod filter;
pub mod inspect;
mod interrupt;
mod io;
#[cfg(test)]
mod layers;
mod lazy;
mod loader;
mod profile;
mod projection;
mod query;
mod scan;
mod selection;
mod source;
mod stream_set;
mod stripe;
mod table;
mod take;
mod trace;
mod types;

pub use coverage::{Description, KeyCoverage, KeySearch, Summary};
pub use damage::Damage;
pub use dataset::{
    Dataset, DatasetOptions, FolderNames, FolderUse, Joined, Joiner, Located, Log, PathOrUrl,
    Snapshot, Split, folder_takes, folder_values, has_plain_files, intake, locate, locate_files,
    outcomes, scan_as, stripe_ranges, unify_schemas,
};
pub use expr::Expr;
pub use filter::variant_json;
pub use io::{IoCounts, IoStats, PruningCounts};
pub use lazy::{ColumnIndex, LazyBatch};
pub use loader::{
    Loader, LoaderBatches, LoaderOptions, Mixer, Tensor, TensorBatch, TensorOptions,
    load_state_until,
};
pub use profile::SourceProfile;
pub use projection::{Column, KeysAs, Strings, can_spread, parse_columns, parse_key_groups};
pub use query::{IoMode, ReadFrom, StripeEvent};
pub use scan::{
    BatchStream, Batches, ColumnExplanation, Explanation, LazyBatchStream, LazyBatches, NextBefore,
    RowCopyExplanation, Scan, observed, select_in_memory, with_predicate,
};
#[cfg(feature = "object-store")]
pub use source::source_at;
pub use source::{AsyncSource, FileSource, MmapSource, Source, file_source};
pub use table::Table;
