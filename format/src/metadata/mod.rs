//! The footer, the schema and each stripe's directory.

mod bounds;
mod directory;
mod directory_writer;
mod field_statistics;
mod footer;
#[allow(unsafe_code, missing_docs, unused, clippy::all, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod generated;
pub mod landmarks;
mod lookups;
pub mod manifest;
pub mod schema;
#[cfg(test)]
mod tests;

pub use bounds::{BoundsPage, BoundsWriter, StripeBounds};
pub use directory::{Directory, FlatMap, KeyListsEntry, KeyPage, NodePage};
pub use directory_writer::{FlatEntry, NodeEntry, key_numbers, write_directory};
pub use field_statistics::field_statistics;
use flatbuffers::{Follow, ForwardsUOffset, Vector, Verifiable};
pub use footer::{Footer, MAGIC, StripeEntry, Summary, TRAILER_BYTES};
use generated::fb;
pub use lookups::{Lookups, RowCopy, write_bands};

use crate::error::{Result, corrupt, unsupported};

/// The version of the format that is written, and the latest that is read.
pub const VERSION: u32 = 2;

const NODES_PER_PAGE: usize = 32;

fn parse<'a, T: Follow<'a> + Verifiable + 'a>(bytes: &'a [u8], what: &str) -> Result<T::Inner> {
    flatbuffers::root::<T>(bytes).map_err(|_| corrupt(format!("{what} is malformed")))
}

fn check_version(version: u32) -> Result<()> {
    match version {
        0 => Err(corrupt("there is no format version 0")),
        1..=VERSION => Ok(()),
        _ => Err(unsupported(format!("format version {version}"))),
    }
}

/// No version defines any required features.
fn check_features(features: Option<Vector<ForwardsUOffset<&str>>>) -> Result<()> {
    match features.into_iter().flatten().next() {
        Some(name) => Err(unsupported(format!("the feature {name:?}"))),
        None => Ok(()),
    }
}
