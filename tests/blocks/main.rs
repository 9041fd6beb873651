//! Merging, partitioning and block streams.

#[path = "../support/mod.rs"]
mod support;

mod decoding;
mod hashing;
mod lookups;
mod merge_failures;
mod merging;
mod partitioning;
mod rewriting;
mod streams;
mod tables;
