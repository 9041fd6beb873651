//! What a request to a source costs.

/// A read waits until all its requests fit, and few reads have more than 64. So with this bound, at
/// least 64 are in flight while any read waits.
const REMOTE_CONCURRENCY: usize = 128;

/// What a request costs, which decides how reads are planned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct SourceProfile {
    pub(crate) is_remote: bool,
    pub(crate) max_gap: u64,
    pub(crate) max_request: u64,
    pub(crate) concurrency: usize,
    /// Whether ranges within `max_gap` may stay apart, where that saves bytes or time.
    pub(crate) weighs_bytes: bool,
    /// How many stripes are expected to read at the same time, if a scan has said so.
    pub(crate) stripes_at_once: Option<usize>,
}

impl SourceProfile {
    /// For disks and memory, where a request takes microseconds.
    pub fn local() -> Self {
        Self {
            is_remote: false,
            max_gap: 2 << 10,
            max_request: 1 << 30,
            weighs_bytes: false,
            ..Self::remote()
        }
    }

    /// For object stores, where it takes tens of milliseconds. Metadata is read in large pieces,
    /// and a scan has more stripes under way.
    ///
    /// Gaps of up to 32 KiB are read through. So are those of up to 1 MiB, smallest first, while a
    /// read has more than its share of the requests. Long ranges are split to use idle connections.
    pub fn remote() -> Self {
        Self {
            is_remote: true,
            max_gap: 1 << 20,
            max_request: 8 << 20,
            concurrency: REMOTE_CONCURRENCY,
            weighs_bytes: true,
            stripes_at_once: None,
        }
    }

    /// Ranges at most this far apart become one request, however few requests a read has. Set it to
    /// the bytes that could be read in the time that a request takes to start.
    pub fn max_gap(self, bytes: u64) -> Self {
        Self { max_gap: bytes, weighs_bytes: false, ..self }
    }

    /// A longer range is split into requests of at most this size.
    pub fn max_request(self, bytes: u64) -> Self {
        Self { max_request: bytes.max(1), ..self }
    }

    /// The most requests that one scan has in flight to a [remote](Self::remote) source, at least
    /// one. The default is 128. The bound of the scan's context holds as well.
    pub fn concurrency(self, requests: usize) -> Self {
        Self { concurrency: requests.max(1), ..self }
    }
}
