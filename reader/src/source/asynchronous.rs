//! Sources that wait without a thread.

use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;

use crate::profile::SourceProfile;

/// As [`Source`](super::Source), for storage that you reach from async code.
///
/// The task that polls a scan's [stream](crate::Scan::stream) polls its reads too, so they may use
/// that task's runtime, and no thread waits for them. Decoding happens on other threads. Blocking
/// calls such as [`batches`](crate::Scan::batches) poll them on the calling thread.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use std::io;
/// use std::ops::Range;
///
/// use dally::{AsyncSource, Bytes, Table};
///
/// /// Stands for a client of your storage service.
/// struct Blob(Bytes);
///
/// impl AsyncSource for Blob {
///     async fn size(&self) -> io::Result<u64> {
///         Ok(self.0.len() as u64)
///     }
///
///     async fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
///         let slice = |range: &Range<u64>| self.0.slice(range.start as usize..range.end as usize);
///         Ok(ranges.iter().map(slice).collect())
///     }
/// }
///
/// let blob = Blob(std::fs::read("features.dally")?.into());
/// # dally_runtime::block_on(async {
/// let table = Table::from_async_source(blob).await?;
/// # assert!(table.num_rows() > 0);
/// # Ok::<(), dally::Error>(())
/// # })?;
/// # Ok::<(), dally::Error>(())
/// ```
pub trait AsyncSource: Send + Sync + 'static {
    /// The file's length.
    fn size(&self) -> impl Future<Output = io::Result<u64>> + Send;

    /// One batched read: all the bytes of each range, in order.
    ///
    /// The ranges ascend, lie within the file and are already merged by the
    /// [profile](Self::profile). Fetch them at the same time. A read that is no longer wanted is
    /// dropped.
    fn read(&self, ranges: &[Range<u64>]) -> impl Future<Output = io::Result<Vec<Bytes>>> + Send;

    /// What a request costs. The default is [`SourceProfile::remote`].
    fn profile(&self) -> SourceProfile {
        SourceProfile::remote()
    }

    /// The name that errors give the file.
    fn name(&self) -> String {
        "source".to_owned()
    }
}

impl<S: AsyncSource> AsyncSource for Arc<S> {
    fn size(&self) -> impl Future<Output = io::Result<u64>> + Send {
        S::size(self)
    }

    fn read(&self, ranges: &[Range<u64>]) -> impl Future<Output = io::Result<Vec<Bytes>>> + Send {
        S::read(self, ranges)
    }

    fn profile(&self) -> SourceProfile {
        S::profile(self)
    }

    fn name(&self) -> String {
        S::name(self)
    }
}

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The part of an [`AsyncSource`] that is needed once its file is open, as a trait object.
pub(crate) trait AsyncRead: Send + Sync {
    fn read<'a>(&'a self, ranges: &'a [Range<u64>]) -> BoxFuture<'a, io::Result<Vec<Bytes>>>;
}

impl<S: AsyncSource> AsyncRead for S {
    fn read<'a>(&'a self, ranges: &'a [Range<u64>]) -> BoxFuture<'a, io::Result<Vec<Bytes>>> {
        Box::pin(AsyncSource::read(self, ranges))
    }
}
