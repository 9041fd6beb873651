//! Planning, making and counting reads.

mod input;
mod requests;
mod stats;

pub(crate) use input::BufferedInput;
pub(crate) use requests::fetch;
pub(crate) use stats::Counters;
pub use stats::{IoCounts, IoStats};
