//! Streams: the values of one column or map key in one stripe.
//!
//! A stream's body holds its dictionaries' pages and then its chunks, each sealed with a checksum.
//! Its head says how they are encoded and where each lies, and may be followed by [`Zones`].
//!
//! Take a stream of 3,000 rows in chunks of 1,024, and a reader that wants rows 5 and 2,900:
//!
//! 1. The directory gives a [`Stream`], which says where the head is.
//! 2. The head gives a [`StreamIndex`], which says where chunks 0 and 2 are.
//! 3. With those bytes it becomes a [`LoadedStream`], which decodes any row of the two chunks. Row
//!    1,500 is an error, since nobody loaded its chunk.
//!
//! A reader that would rather not hold the bytes makes [`DecodedRows`] of the two rows instead.

mod bounds;
mod decoded;
mod index;
mod loaded;
mod rows;
mod section;
#[cfg(test)]
mod tests;
mod writer;
mod zones;

use std::ops::Range;

pub use crate::encoding::Effort;
use crate::error::{Error, invalid};
use crate::statistics::Statistics;
pub use bounds::{canonical, compare as compare_bounds};
pub use decoded::DecodedRows;
pub use index::{DictionaryPages, StreamIndex};
pub use loaded::LoadedStream;
pub use rows::StreamRows;
pub use section::Coverage;
pub use writer::{Encoded, Settings, encode};
pub use zones::{Zones, bounds_of};

/// The error for a row that a reader decodes without having loaded it.
#[cold]
pub fn not_loaded(row: usize) -> Error {
    invalid(format!("row {row} of a stream was not loaded, which is a fault in Dally"))
}

/// A stream's entry in its stripe's directory. Offsets count from the stripe's start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stream {
    /// The dictionaries and chunks.
    pub body: Range<u64>,
    /// Empty if there is no such stream.
    pub head: Range<u64>,
    /// The CRC32C of the head.
    pub head_checksum: u32,
    /// Bytes of zones after the head.
    pub zones_length: u32,
    /// How many values.
    pub rows: u32,
    /// Their decoded size; see [`Values::weight`](crate::values::Values::weight).
    pub weight: u32,
    /// Rows in which the outermost `Optional` has a value.
    pub present: u32,
    /// Rows in which some outer `Optional` has none.
    pub nulls: u32,
    /// Rows that are NaN.
    pub nans: u32,
    /// The least and the greatest value, as in [`Statistics`].
    pub bounds: Option<(Vec<u8>, Vec<u8>)>,
    /// For a key whose values are structs: the statistics of their fields, as they are stored.
    pub fields: Vec<u8>,
    /// Each chunk has two to this power of rows.
    pub chunk_shift: u8,
    /// A flat key's position in its map's order, or the number of entries in an overflow bucket.
    pub slot: u32,
    /// In a map that stores each distinct row once: how many those are. The stream then has a value
    /// for each of them, while all counts above are of the stripe's rows.
    pub distinct_rows: Option<u32>,
}

impl Stream {
    /// Whether anything was written.
    pub fn exists(&self) -> bool {
        !self.head.is_empty()
    }

    /// How many values its chunks hold.
    pub fn stored_rows(&self) -> usize {
        self.distinct_rows.unwrap_or(self.rows) as usize
    }

    /// Where the zones are.
    pub fn zones(&self) -> Range<u64> {
        self.head.end..self.head.end + u64::from(self.zones_length)
    }

    /// Bytes in the file.
    pub fn stored_bytes(&self) -> u64 {
        (self.body.end - self.body.start) + (self.zones().end - self.head.start)
    }

    /// What the entry says of the values.
    pub fn statistics(&self) -> Statistics<'_> {
        Statistics {
            rows: self.rows,
            nulls: self.nulls,
            present: Some(self.present),
            bounds: self.bounds.as_ref().map(|(min, max)| (&min[..], &max[..])),
        }
    }
}
