//! What a file holds, and whether it is sound.

mod bounds;
mod contents;
mod frame;
mod indexes;
mod row_copy;
mod statistics;
mod streams;
mod summary;
mod verify;

pub use self::contents::{
    Contents, FieldContents, FileContents, KeyContents, LookupContents, Stored, TypedKey,
};
pub use self::streams::{LOOKUP_PARTS, column_ranges, indexed, source, within_column};
pub use self::summary::{Summary, summarize};
pub use self::verify::verify;
