//! Flat maps: turning streams of keys back into rows of entries.
//!
//! Each common key has a stream, and the other entries are in overflow buckets. There are two ways
//! to put a row together again, and the writer chooses one for each map and stripe.
//!
//! - Where rows have many of the keys and agree on their order, each key has a *slot*, its position
//!   in that order. `by_presence` transposes the keys' bitmaps, which costs by rows times keys.
//! - Otherwise each row has a *key list*, which names the stream of each of its entries.
//!   `by_lists` follows those, which costs by the entry.

mod by_lists;
mod by_presence;
mod interleave;
mod key_lists;
mod merge;
mod rare;
mod row_index;
mod size;
mod sources;

pub use key_lists::{KeyLists, NOT_READ, Postings};
pub use rare::RareStreams;
pub use row_index::RowIndex;
pub use size::MapSize;
pub use sources::{Entries, KeyChoice, Order, Sources};
