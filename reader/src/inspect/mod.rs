//! What a file holds, and whether it is sound.

mod contents;
mod streams;
mod summary;
mod verify;

pub use self::contents::{Contents, FieldContents, FileContents, KeyContents, Stored};
pub use self::streams::{column_ranges, source};
pub use self::summary::{Summary, summarize};
pub use self::verify::verify;
