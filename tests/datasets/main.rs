//! Many files as one table: listing, schemas, prefetch, splits, streams and object stores.

#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "object-store")]
mod azure;
mod bounds;
mod concurrency;
#[cfg(all(feature = "object-store", target_os = "linux"))]
mod credentials;
mod damage;
mod drift;
mod engines;
mod files;
mod folders;
mod gate;
mod listing;
mod merging;
mod partitions;
mod prefetch;
#[cfg(feature = "object-store")]
mod remote;
mod reuse;
#[cfg(feature = "object-store")]
mod s3;
mod same_table;
#[cfg(feature = "object-store")]
mod server;
mod splits;
mod streams;
mod strings;
mod versions;
#[cfg(feature = "object-store")]
mod web;
