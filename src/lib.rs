//! A columnar file format for tables whose bytes sit in wide maps.
//!
//! Dally stores each key of a map as a stream of its own, and defers a column's I/O until the
//! column is used, so that a query pays only for the columns, keys and rows that it needs.
//!
//! Write Arrow batches with a [`FileWriter`] or a [`Writer`]. Open a [`Table`], describe a
//! [`Scan`], and read [`Batches`], or [`LazyBatches`] whose columns load when they are asked for.
//! A [`Dataset`] reads many files as one, and a [`Versioned`] one changes by atomic commits.
//!
//! ```
//! # #[cfg(all(feature = "sql", feature = "writer"))]
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use std::sync::Arc;
//!
//! use dally::arrow::array::builder::{MapBuilder, StringBuilder};
//! use dally::arrow::array::{ArrayRef, Int64Array, RecordBatch};
//! use dally::{Expr, Table, WriteOptions, Writer};
//!
//! let mut tags = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
//! for amenity in ["cafe", "bank", "cafe"] {
//!     tags.keys().append_value("amenity");
//!     tags.values().append_value(amenity);
//!     tags.append(true)?;
//! }
//! let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3]));
//! let batch = RecordBatch::try_from_iter([("id", ids), ("tags", Arc::new(tags.finish()))])?;
//!
//! let mut writer = Writer::new(Vec::new(), batch.schema(), WriteOptions::default())?;
//! writer.write(&batch)?;
//! let table = Table::from_bytes(writer.finish()?)?;
//!
//! let cafes = table.scan().columns(["id"]).filter(Expr::parse("tags['amenity'] = 'cafe'")?);
//! for batch in cafes.batches()? {
//!     assert_eq!(batch?.column(0).as_ref(), &Int64Array::from(vec![1, 3]));
//! }
//! # Ok(())
//! # }
//! # #[cfg(not(all(feature = "sql", feature = "writer")))]
//! # fn main() {}
//! ```
//!
//! # Features
//!
//! `reader`, `writer` and `sql` (filters as text) are on by default. `object-store` adds URLs
//! on S3, GCS, Azure and HTTP, and `tracing` adds spans for each scan and its work.
//!
//! # Stability
//!
//! All that these pages show keeps working in later releases. That includes what they show of
//! Arrow 60, `bytes` 1, `futures-core` 0.3 and `rayon` 1. Hidden items, the other crates that
//! `dally` depends on, the wording of messages, and defaults that change only speed or size are not
//! part of it.

#![forbid(unsafe_code)]

#[cfg(all(feature = "object-store", feature = "writer"))]
mod atomic_sink;
mod blocks;
#[cfg(all(feature = "reader", feature = "writer"))]
mod edit;
#[cfg(all(feature = "reader", feature = "writer"))]
mod inputs;
#[cfg(all(feature = "reader", feature = "writer"))]
mod recover;
#[cfg(all(feature = "reader", feature = "writer"))]
mod versioned;

#[cfg(all(feature = "object-store", feature = "writer"))]
pub use atomic_sink::AtomicSink;
#[allow(unused_imports, reason = "it is empty with neither reader nor writer")]
pub use blocks::*;
pub use bytes::Bytes;
pub use dally_format::error::{Error, ErrorKind, Result};
pub use dally_format::key::MapKey;
#[cfg(feature = "reader")]
pub use dally_reader::{
    AsyncSource, BatchStream, Batches, Column, ColumnExplanation, ColumnIndex, Damage, Dataset,
    DatasetOptions, Description, Explanation, Expr, FileSource, IoCounts, IoMode, IoStats,
    KeyCoverage, KeySearch, KeysAs, LazyBatch, LazyBatchStream, LazyBatches, Loader, LoaderBatches,
    LoaderOptions, MmapSource, PathOrUrl, PruningCounts, ReadFrom, RowCopyExplanation, Scan,
    Source, SourceProfile, Split, Strings, Summary, Table, Tensor, TensorBatch, TensorOptions,
};
pub use dally_runtime::{CancelToken, Context};
#[cfg(feature = "object-store")]
pub use dally_store::StoreOptions;
#[cfg(feature = "writer")]
pub use dally_writer::{FileWriter, MapLayout, WriteOptions, Writer};
#[cfg(all(feature = "reader", feature = "writer"))]
pub use edit::Edit;
#[cfg(all(feature = "reader", feature = "writer"))]
pub use recover::{Loss, Recovered, recover, recover_from};
#[cfg(all(feature = "reader", feature = "writer"))]
pub use versioned::{NewRows, Vacuumed, Version, Versioned};

/// The Arrow crates that Dally's API is written in.
pub mod arrow {
    pub use {arrow_array as array, arrow_buffer as buffer, arrow_schema as datatypes};
}

/// For Dally's own programs and adapters, with no promise of stability.
#[doc(hidden)]
pub mod internal {
    #[cfg(all(feature = "reader", feature = "writer"))]
    pub use crate::blocks::merge::{merge_into, merge_of, with_metadata};
    #[cfg(all(feature = "reader", feature = "writer"))]
    pub use crate::versioned::{already_done, job::Job, rows_of, with_steps};
    #[cfg(all(feature = "reader", feature = "writer"))]
    pub use crate::{inputs::InputFile, recover::recover_for};
    pub use dally_format::metadata::manifest;
    pub use dally_format::variant;
    #[cfg(all(feature = "reader", feature = "object-store"))]
    pub use dally_reader::source_at;
    #[cfg(feature = "reader")]
    pub use dally_reader::{
        FolderUse, Joined, Joiner, Mixer, NextBefore, StripeEvent, can_spread, file_source,
        folder_takes, folder_values, inspect, load_state_until, locate_files, observed, outcomes,
        parse_columns, parse_key_groups, scan_as, select_in_memory, stripe_ranges, unify_schemas,
        variant_json, with_predicate,
    };
    pub use dally_runtime::Runtime;
    #[cfg(feature = "object-store")]
    pub use dally_store::{Address, is_url, local_path};
}
