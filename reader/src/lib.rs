//! Sources, filters and scans.
//!
//! Internal to Dally, with no promise of stability: use the `dally` crate.
//!
//! Bytes move one way. A [`Source`] fills a stripe's buffered input (`io`), a column's reader says
//! which ranges it needs and decodes them (`column`), a stripe runs the filters and holds the
//! columns (`stripe`), and a [`Scan`] keeps several stripes under way (`scan`).

#![forbid(unsafe_code)]

mod background;
pub mod blocks;
mod catalog;
mod column;
mod coverage;
mod damage;
mod dataset;
mod expr;
mod file;
mod filter;
pub mod inspect;
mod io;
mod projection;
mod scan;
mod source;
mod stripe;
mod table;
mod take;
mod types;

pub use coverage::KeyCoverage;
pub use damage::Damage;
pub use dataset::{
    Dataset, DatasetOptions, FolderUse, Joined, Joiner, PathOrUrl, Split, folder_takes,
    folder_values, locate_files, scan_as, stripe_ranges, unify_schemas,
};
pub use expr::Expr;
pub use io::{IoCounts, IoStats};
pub use projection::{Column, KeysAs, parse_columns, parse_key_groups};
pub use scan::{
    BatchStream, Batches, ColumnIndex, IoMode, LazyBatch, LazyBatchStream, LazyBatches, NextBefore,
    Scan, StripeEvent, observed, with_predicate,
};
pub use source::{FileSource, MmapSource, Source, SourceProfile, file_source};
pub use table::Table;
