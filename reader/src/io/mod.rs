//! Asking for bytes without reading them.
//!
//! All of the reader that understands the format is written as [`Machine`]s, which say what they need
//! and are given it. The drivers that do the reading come down to this loop:
//!
//! ```text
//! loop {
//!     match machine.advance()? {
//!         Answer::Need(read) => machine.receive(fetch(&read)?)?,
//!         Answer::Ready(output) => return output,
//!     }
//! }
//! ```

mod merging;
mod read;
mod stats;

use bytes::Bytes;
use dally_format::error::Result;
use dally_memory::Scratch;

pub(crate) use self::read::{Purpose, Read, Wanted};
pub(crate) use self::stats::Counters;
pub use self::stats::{IoCounts, IoStats, PruningCounts};

/// Bytes, and the offset at which they start.
pub(crate) type Span = (u64, Bytes);

/// What a [`Machine`] has for its driver.
pub(crate) enum Answer<T> {
    /// It cannot go on until it has received these bytes.
    Need(Read),
    Ready(T),
}

/// Work that needs bytes, and does no I/O.
pub(crate) trait Machine {
    type Output;

    /// Goes as far as it can.
    fn advance(&mut self, scratch: &mut Scratch) -> Result<Answer<Self::Output>>;

    /// Takes the next spans of the read that it last needed. They may come all at once.
    fn receive(&mut self, spans: Vec<Span>, scratch: &mut Scratch) -> Result<()>;
}
