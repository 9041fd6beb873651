//! What a file holds and how a scan would read it.

mod contents;
mod explain;
mod streams;

pub use self::contents::{Contents, FieldContents, FileContents, KeyContents, Stored};
pub use self::explain::{Explanation, Reading, explain};
pub use self::streams::{column_ranges, source};
