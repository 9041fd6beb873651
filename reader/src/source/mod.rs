//! Where a file's bytes come from.

mod file;
mod mmap;
#[cfg(feature = "object-store")]
mod object;

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use bytes::Bytes;

pub use self::file::{FileSource, file_source};
pub use self::mmap::MmapSource;
#[cfg(feature = "object-store")]
pub(crate) use self::object::ObjectSource;

/// The bytes of one file. Implement it to read from your own storage.
///
/// Dally counts what it asks of any source, and checks all that comes back. Any method may block,
/// and may be called on several threads at once.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use std::io;
/// use std::ops::Range;
///
/// use dally::{Bytes, FileSource, Source, SourceProfile, Table};
///
/// /// A file on a mount where each request is slow to start.
/// struct Mounted(FileSource);
///
/// impl Source for Mounted {
///     fn size(&self) -> io::Result<u64> {
///         self.0.size()
///     }
///
///     fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
///         self.0.read(ranges)
///     }
///
///     fn profile(&self) -> SourceProfile {
///         SourceProfile::remote().max_gap(256 << 10)
///     }
/// }
///
/// let table = Table::from_source(Mounted(FileSource::open("features.dally")?))?;
/// assert_eq!(table.scan().take(&[7, 3])?.num_rows(), 2);
/// # Ok::<(), dally::Error>(())
/// ```
pub trait Source: Send + Sync + 'static {
    /// The file's length.
    fn size(&self) -> io::Result<u64>;

    /// One batched read: all the bytes of each range, in order.
    ///
    /// The ranges ascend, lie within the file and are already merged by the
    /// [profile](Self::profile). A source with latency should fetch them at the same time.
    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>>;

    /// As [`read`](Self::read), but hands each range to `take`, in order, until that breaks.
    ///
    /// Dally uses it where it drops each range after decoding it. The default reads them all first.
    /// Reading one at a time takes less memory and stays in cache, so a source that wraps another
    /// should pass this call on.
    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        _ = self.read(ranges)?.into_iter().try_for_each(take);
        Ok(())
    }

    /// What a request costs.
    fn profile(&self) -> SourceProfile {
        SourceProfile::local()
    }

    /// The name that errors give the file.
    fn name(&self) -> String {
        "source".to_owned()
    }
}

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
    /// and reads wait on threads of their own.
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

impl Source for Bytes {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let slice = |range: &Range<u64>| {
            let is_inside = range.start <= range.end && range.end <= self.len() as u64;
            let slice = is_inside.then(|| self.slice(range.start as usize..range.end as usize));
            slice.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
        };
        ranges.iter().map(slice).collect()
    }

    fn name(&self) -> String {
        "bytes in memory".to_owned()
    }
}

impl<S: Source + ?Sized> Source for Arc<S> {
    fn size(&self) -> io::Result<u64> {
        S::size(self)
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        S::read(self, ranges)
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        S::read_each(self, ranges, take)
    }

    fn profile(&self) -> SourceProfile {
        S::profile(self)
    }

    fn name(&self) -> String {
        S::name(self)
    }
}
