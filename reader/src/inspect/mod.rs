//! What a file holds, whether it is sound, and how a scan would read it.

mod contents;
mod explain;
mod streams;
mod summary;
mod verify;

pub use self::contents::{Contents, FieldContents, FileContents, KeyContents, Stored};
pub use self::explain::{Explanation, Reading, explain};
pub use self::streams::{column_ranges, source};
pub use self::summary::{Summary, summarize};
pub use self::verify::verify;
