//! Flat maps: turning streams of keys back into rows of entries.
//!
//! Each common key has a stream and a slot, its position in the stripe's order of keys. The other
//! entries are in overflow buckets, where each carries an *anchor* (one more than the slot of the
//! last flat entry before it in its row, or zero) and an *ordinal* (its position among the row's
//! overflow entries). The order stream lists the slots of each row that departs from slot order.
//! So any subset of keys can be put in its written order without reading the others.

mod interleave;
mod merge;
mod rebuild;
mod row_index;

pub use rebuild::{Entries, Sources};
pub use row_index::RowIndex;
