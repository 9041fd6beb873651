//! Opening a file through the session's object store.

use std::any::Any;
use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use dally::internal::file_source;
use dally::{Bytes, Source, SourceProfile, Table};
use datafusion::common::{HashMap, Result};
use datafusion::error::DataFusionError;
use datafusion::execution::cache::cache_manager::{
    CachedFileMetadataEntry, FileMetadata, FileMetadataCache,
};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, GetResult, GetResultPayload, ObjectMeta, ObjectStore};
use tokio::runtime::Handle;

use super::metrics::Metrics;
use crate::error::blocking;

/// As much of a remote file's end as Dally reads to open it.
const TAIL_BYTES: u64 = 256 << 10;
/// How many requests of one batched read are under way at once.
const REQUESTS_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Storage {
    store: Arc<dyn ObjectStore>,
    cache: Option<Arc<FileMetadataCache>>,
    metrics: Metrics,
}

impl Storage {
    pub fn new(store: Arc<dyn ObjectStore>, cache: Option<Arc<FileMetadataCache>>) -> Self {
        Self { store, cache, metrics: Metrics::default() }
    }

    pub fn counted_in(self, metrics: Metrics) -> Self {
        Self { metrics, ..self }
    }

    /// The first request is for the file's end. A local store answers it with the open file, which
    /// Dally then reads by itself.
    pub async fn open(&self, object: &ObjectMeta) -> Result<Table> {
        if let Some(tail) = self.cached_tail(object) {
            return self.open_remote(object, tail).await;
        }
        let range = object.size.saturating_sub(TAIL_BYTES)..object.size;
        let answer = get(&*self.store, object, range).await.map_err(changed)?;
        if let GetResultPayload::File(file, path) = answer.payload {
            return self.open_source(file_source(file, path.display().to_string())).await;
        }
        let tail = answer.bytes().await?;
        let table = self.open_remote(object, tail.clone()).await?;
        if let Some(cache) = &self.cache {
            let entry = CachedFileMetadataEntry::new(object.clone(), Arc::new(Tail(tail)));
            cache.put(&object.location, entry);
        }
        Ok(table)
    }

    fn cached_tail(&self, object: &ObjectMeta) -> Option<Bytes> {
        let entry = self.cache.as_ref()?.get(&object.location).filter(|own| own.meta == *object)?;
        entry.file_metadata.as_any().downcast_ref::<Tail>().map(|tail| tail.0.clone())
    }

    async fn open_remote(&self, object: &ObjectMeta, tail: Bytes) -> Result<Table> {
        let (store, object, runtime) = (self.store.clone(), object.clone(), Handle::current());
        self.open_source(Remote { store, object, tail, runtime }).await
    }

    async fn open_source(&self, source: impl Source) -> Result<Table> {
        let source = Counted(source, self.metrics.clone());
        blocking(move || Table::from_source(source)).await
    }
}

/// Fails if the object is no longer the one that was listed, by which the query was planned.
async fn get(
    store: &dyn ObjectStore,
    object: &ObjectMeta,
    range: Range<u64>,
) -> object_store::Result<GetResult> {
    // A weak tag never matches.
    let if_match = object.e_tag.clone().filter(|tag| !tag.starts_with("W/"));
    let (range, version) = ((!range.is_empty()).then(|| range.into()), object.version.clone());
    store
        .get_opts(&object.location, GetOptions { if_match, version, range, ..Default::default() })
        .await
}

fn changed(error: object_store::Error) -> DataFusionError {
    match error {
        object_store::Error::Precondition { .. } => DataFusionError::from(error)
            .context("a file has changed since it was listed; create its table again"),
        other => other.into(),
    }
}

/// The last bytes of a remote file.
struct Tail(Bytes);

impl FileMetadata for Tail {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn memory_size(&self) -> usize {
        self.0.len()
    }

    fn extra_info(&self) -> HashMap<String, String> {
        HashMap::new()
    }
}

/// Requests run on the query's runtime, while a thread of Dally's waits for them.
struct Remote {
    store: Arc<dyn ObjectStore>,
    object: ObjectMeta,
    tail: Bytes,
    runtime: Handle,
}

impl Source for Remote {
    fn size(&self) -> io::Result<u64> {
        Ok(self.object.size)
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        if let [range] = ranges
            && range.end == self.object.size
            && range.end - range.start == self.tail.len() as u64
        {
            return Ok(vec![self.tail.clone()]);
        }
        let (store, object, ranges) = (self.store.clone(), self.object.clone(), ranges.to_vec());
        let fetching = self.runtime.spawn(async move {
            let fetch = |range| async { get(&*store, &object, range).await?.bytes().await };
            stream::iter(ranges).map(fetch).buffered(REQUESTS_AT_ONCE).try_collect().await
        });
        Ok(futures::executor::block_on(fetching)??)
    }

    fn profile(&self) -> SourceProfile {
        SourceProfile::remote()
    }

    fn name(&self) -> String {
        self.object.location.to_string()
    }
}

struct Counted<S>(S, Metrics);

impl<S: Source> Source for Counted<S> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let pieces = self.0.read(ranges)?;
        self.1.bytes_scanned.add(pieces.iter().map(Bytes::len).sum());
        self.1.read_requests.add(pieces.len());
        Ok(pieces)
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        self.0.read_each(ranges, &mut |piece| {
            self.1.bytes_scanned.add(piece.len());
            self.1.read_requests.add(1);
            take(piece)
        })
    }

    fn profile(&self) -> SourceProfile {
        self.0.profile()
    }

    fn is_prompt(&self) -> bool {
        self.0.is_prompt()
    }

    fn name(&self) -> String {
        self.0.name()
    }
}
