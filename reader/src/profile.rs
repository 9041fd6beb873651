//! What a request to a source costs.

/// What a request costs, which decides how reads are planned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct SourceProfile {
    pub(crate) is_remote: bool,
    pub(crate) max_gap: u64,
    pub(crate) max_request: u64,
}

impl SourceProfile {
    /// For disks and memory, where a request takes microseconds.
    pub fn local() -> Self {
        Self { is_remote: false, max_gap: 2 << 10, max_request: 1 << 30 }
    }

    /// For object stores, where it takes tens of milliseconds. Metadata is read in large pieces,
    /// and a scan has more stripes under way.
    pub fn remote() -> Self {
        Self { is_remote: true, max_gap: 1 << 20, max_request: 8 << 20 }
    }

    /// Ranges at most this far apart become one request. Set it to the bytes that could be read in
    /// the time that a request takes to start.
    pub fn max_gap(self, bytes: u64) -> Self {
        Self { max_gap: bytes, ..self }
    }

    /// A longer range is split into requests of at most this size.
    pub fn max_request(self, bytes: u64) -> Self {
        Self { max_request: bytes.max(1), ..self }
    }
}
