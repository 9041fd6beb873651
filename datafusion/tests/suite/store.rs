//! A store in memory that answers late, counts, and fails when told to.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

#[derive(Debug, Default)]
pub struct TestStore {
    inner: InMemory,
    pub gets: AtomicUsize,
    /// Uploads in parts that were neither completed nor aborted.
    pub open_uploads: Arc<AtomicUsize>,
    /// The length of each part of such uploads.
    pub parts: Arc<Mutex<Vec<usize>>>,
    /// Counts down with each read or whole write, and the one that finds it at one fails.
    pub fuse: AtomicIsize,
    /// While it is set, a request that comes is never answered.
    pub is_stalled: AtomicBool,
    /// Each such request holds a clone.
    stalled: Arc<()>,
}

impl TestStore {
    /// The same objects, out of reach of the requests that are under way here.
    pub fn fork(&self) -> Self {
        Self { inner: self.inner.fork(), ..Self::default() }
    }

    pub fn stalled_requests(&self) -> usize {
        Arc::strong_count(&self.stalled) - 1
    }

    async fn request(&self) -> Result<()> {
        if self.is_stalled.load(SeqCst) {
            let _counted = self.stalled.clone();
            std::future::pending::<()>().await;
        }
        // The request needs the runtime again, which a blocked worker could not give.
        tokio::task::yield_now().await;
        match self.fuse.fetch_sub(1, SeqCst) {
            1 => Err(Error::Generic { store: "test", source: "the fuse blew".into() }),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for TestStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("test store")
    }
}

#[async_trait]
impl ObjectStore for TestStore {
    async fn put_opts(
        &self,
        path: &Path,
        bytes: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.request().await?;
        self.inner.put_opts(path, bytes, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.open_uploads.fetch_add(1, SeqCst);
        let inner = self.inner.put_multipart_opts(path, options).await?;
        Ok(Box::new(TestUpload(inner, self.open_uploads.clone(), self.parts.clone())))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        if !options.head {
            self.gets.fetch_add(1, SeqCst);
            self.request().await?;
        }
        self.inner.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

#[derive(Debug)]
struct TestUpload(Box<dyn MultipartUpload>, Arc<AtomicUsize>, Arc<Mutex<Vec<usize>>>);

#[async_trait]
impl MultipartUpload for TestUpload {
    fn put_part(&mut self, bytes: PutPayload) -> UploadPart {
        self.2.lock().unwrap().push(bytes.content_length());
        self.0.put_part(bytes)
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.1.fetch_sub(1, SeqCst);
        self.0.complete().await
    }

    async fn abort(&mut self) -> Result<()> {
        self.1.fetch_sub(1, SeqCst);
        self.0.abort().await
    }
}
