//! Where a file's bytes come from.

mod asynchronous;
mod file;
mod mmap;
#[cfg(feature = "object-store")]
mod object;

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use bytes::Bytes;

pub use self::asynchronous::AsyncSource;
pub(crate) use self::asynchronous::{AsyncRead, BoxFuture};
pub use self::file::{FileSource, file_source};
pub use self::mmap::MmapSource;
#[cfg(feature = "object-store")]
pub(crate) use self::object::ObjectSource;
use crate::profile::SourceProfile;

/// The bytes of one file. Implement it to read from your own storage.
///
/// Dally counts what it asks of any source, and checks all that comes back. Any method may block,
/// and may be called on several threads at once. For async storage, see [`AsyncSource`].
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
    /// should pass this call on. A source with latency should ask for all the ranges at once, and
    /// hand each over as soon as it and those before it have arrived.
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

    /// Whether reads return as soon as those of a local disk do, so that the threads that decode can
    /// make them. That saves a little time for each read, but a slow read then holds up other scans.
    /// By default, reads wait on threads of their own.
    fn is_prompt(&self) -> bool {
        false
    }

    /// The name that errors give the file.
    fn name(&self) -> String {
        "source".to_owned()
    }
}

/// The source of the file at a path or a URL.
#[cfg(feature = "object-store")]
pub fn source_at(
    place: &std::path::Path,
    store: &dally_store::StoreOptions,
) -> dally_format::error::Result<Box<dyn Source>> {
    let url = place.to_str().filter(|text| dally_store::is_url(text));
    Ok(match url.map(|url| (url, dally_store::local_path(url))) {
        None => Box::new(FileSource::open(place)?),
        Some((_, Some(path))) => Box::new(FileSource::open(path)?),
        Some((url, None)) => {
            Box::new(ObjectSource::open(&dally_store::Address::parse(url, store)?)?)
        }
    })
}

/// A source of either kind.
#[derive(Clone)]
pub(crate) enum AnySource {
    Blocking(Arc<dyn Source>),
    Async(Arc<dyn AsyncRead>),
}

impl AnySource {
    pub fn is_prompt(&self) -> bool {
        matches!(self, Self::Blocking(source) if source.is_prompt())
    }

    pub fn is_async(&self) -> bool {
        matches!(self, Self::Async(_))
    }

    /// Reads on this thread, uncounted.
    pub fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        match self {
            Self::Blocking(source) => source.read(ranges),
            Self::Async(source) => dally_runtime::block_on(source.read(ranges)),
        }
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

    fn is_prompt(&self) -> bool {
        true
    }

    fn name(&self) -> String {
        "bytes in memory".to_owned()
    }
}

macro_rules! source_behind {
    ($($pointer:ident),*) => {$(
        impl<S: Source + ?Sized> Source for $pointer<S> {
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

            fn is_prompt(&self) -> bool {
                S::is_prompt(self)
            }

            fn name(&self) -> String {
                S::name(self)
            }
        }
    )*};
}

source_behind!(Arc, Box);
