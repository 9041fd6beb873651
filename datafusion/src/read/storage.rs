//! Opening a file through the session's object store.

use std::any::Any;
use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use dally::internal::file_source;
use dally::{AsyncSource, Bytes, Source, SourceProfile, Table};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{HashMap, Result};
use datafusion::error::DataFusionError;
use datafusion::execution::cache::cache_manager::{
    CachedFileMetadataEntry, FileMetadata, FileMetadataCache,
};
use futures::future::try_join_all;
use object_store::{GetOptions, GetResult, GetResultPayload, ObjectMeta, ObjectStore};
use tokio::runtime::Handle;

use super::metrics::Metrics;
use crate::error::{blocking, external};

/// As much of a remote file's end as Dally reads to open it.
const TAIL_BYTES: u64 = 256 << 10;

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
            let file = Local(file_source(file, path.display().to_string()), self.metrics.clone());
            return blocking(move || Table::from_source(file)).await;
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
        let remote = Remote { store, object, tail, runtime, metrics: self.metrics.clone() };
        Table::from_async_source(remote).await.map_err(external)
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

/// A file in a store that answers with bytes.
struct Remote {
    store: Arc<dyn ObjectStore>,
    object: ObjectMeta,
    tail: Bytes,
    runtime: Handle,
    metrics: Metrics,
}

impl Remote {
    /// As a task of the query's runtime, so that it goes on while the scan is not polled, and any
    /// thread can wait for it. Dropping it ends the requests.
    fn fetch(&self, ranges: Vec<Range<u64>>) -> SpawnedTask<object_store::Result<Vec<Bytes>>> {
        let (store, object) = (self.store.clone(), self.object.clone());
        let _runtime = self.runtime.enter();
        SpawnedTask::spawn(async move {
            let fetch = |range| async { get(&*store, &object, range).await?.bytes().await };
            // Dally bounds the requests that it asks for at once.
            try_join_all(ranges.into_iter().map(fetch)).await
        })
    }
}

impl AsyncSource for Remote {
    async fn size(&self) -> io::Result<u64> {
        Ok(self.object.size)
    }

    async fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let tail = self.object.size.saturating_sub(self.tail.len() as u64)..self.object.size;
        let pieces = match ranges {
            [range] if *range == tail => vec![self.tail.clone()],
            _ => self.fetch(ranges.to_vec()).await??,
        };
        pieces.iter().for_each(|piece| self.metrics.record_read(piece.len()));
        Ok(pieces)
    }

    fn name(&self) -> String {
        self.object.location.to_string()
    }
}

/// A file on a disk, whose reads are counted.
struct Local<S>(S, Metrics);

impl<S: Source> Source for Local<S> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let pieces = self.0.read(ranges)?;
        pieces.iter().for_each(|piece| self.1.record_read(piece.len()));
        Ok(pieces)
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        self.0.read_each(ranges, &mut |piece| {
            self.1.record_read(piece.len());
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
