//! One open file.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::Bytes;
use dally_format::error::{Error, Result, invalid};
use dally_runtime::{Runtime, Task};

use crate::catalog::{OneFile, OpenFile};
use crate::coverage::KeyCoverage;
use crate::fetch::{Fetcher, Scope, read_footer};
use crate::file::{FileView, FooterReader};
use crate::io::{Counters, IoStats};
use crate::scan::Scan;
use crate::source::{AnySource, AsyncSource, FileSource, MmapSource, Source};

/// An open Dally file.
///
/// Opening reads only the footer. A table is cheap to clone, and any number of threads can scan it
/// at once.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// let table = dally::Table::open("features.dally")?;
/// assert_eq!(table.schema().field(0).name(), "id");
///
/// let most_common = &table.map_keys("pipeline_labels")?[0];
/// println!("{} of {} rows have {}", most_common.num_rows(), table.num_rows(), most_common.key());
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone)]
pub struct Table {
    pub(crate) view: FileView,
    pub(crate) source: AnySource,
    pub(crate) counters: Arc<Counters>,
}

impl Table {
    /// Opens a local file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_source(FileSource::open(path)?)
    }

    /// Opens a local file as a memory map; see [`MmapSource`] for what that cannot promise.
    pub fn open_mmap(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_source(MmapSource::open(path)?)
    }

    /// Opens an object at an `s3://`, `gs://`, `az://` or `http(s)://` URL. Reads fail once it has
    /// been replaced.
    #[cfg(feature = "object-store")]
    pub fn open_url(url: &str, store: &dally_store::StoreOptions) -> Result<Self> {
        if let Some(path) = dally_store::local_path(url) {
            return Self::open(path);
        }
        let address = dally_store::Address::parse(url, store)?;
        Self::from_source(crate::source::ObjectSource::open(&address)?)
    }

    /// Opens a file that is in memory.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        Self::from_source(bytes.into())
    }

    /// Opens a file on any source.
    pub fn from_source(source: impl Source) -> Result<Self> {
        let (source, counters): (Arc<dyn Source>, _) = (Arc::new(source), Arc::default());
        let file = read_footer(&source, &Scope::counting_in(&counters), |reader| reader)?;
        Ok(Self {
            view: FileView::whole(Arc::new(file)),
            source: AnySource::Blocking(source),
            counters,
        })
    }

    /// Opens a file on an async source, without blocking. It works on any executor.
    pub async fn from_async_source(source: impl AsyncSource) -> Result<Self> {
        let (name, counters) = (source.name(), Arc::default());
        let open = async {
            let reader = FooterReader::new(name.clone(), source.profile(), source.size().await?);
            let fetcher =
                Fetcher::new(AnySource::Async(Arc::new(source)), Scope::counting_in(&counters));
            let view = FileView::whole(Arc::new(fetcher.drive_async(reader).await?.1));
            Ok(Self { view, source: fetcher.source, counters })
        };
        open.await.map_err(|error: Error| error.context(&name))
    }

    /// As [`open`](Self::open), without blocking. It works on any executor.
    pub fn open_async<P: AsRef<Path>>(
        path: P,
    ) -> impl Future<Output = Result<Self>> + Send + use<P> {
        let path = path.as_ref().to_owned();
        async move { Task::start(&*Runtime::default().io_threads, || Self::open(path)).await }
    }

    /// As [`open_url`](Self::open_url), without blocking. It works on any executor.
    #[cfg(feature = "object-store")]
    pub fn open_url_async(
        url: &str,
        store: &dally_store::StoreOptions,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        let (url, store) = (url.to_owned(), store.clone());
        async move {
            Task::start(&*Runtime::default().io_threads, move || Self::open_url(&url, &store)).await
        }
    }

    /// The schema, as it was written.
    pub fn schema(&self) -> SchemaRef {
        self.view.file.footer.schema.clone()
    }

    /// How many rows.
    pub fn num_rows(&self) -> u64 {
        self.view.stripe_rows().sum()
    }

    /// How many stripes.
    pub fn num_stripes(&self) -> usize {
        self.view.stripes.len()
    }

    /// A table of only these stripes, in this order, that shares the open file.
    pub fn stripes(&self, stripes: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (name, count) = (&self.view.file.name, self.num_stripes());
        let missing =
            |stripe| invalid(format!("{name} has {count} stripes, so no stripe {stripe}"));
        let find =
            |stripe: usize| self.view.stripes.get(stripe).copied().ok_or_else(|| missing(stripe));
        let stripes = stripes.into_iter().map(find).collect::<Result<_>>()?;
        Ok(self.with_view(FileView { stripes, ..self.view.clone() }))
    }

    /// Starts to describe a scan, of all columns and rows unless it is told otherwise.
    pub fn scan(&self) -> Scan {
        Scan::new(Arc::new(self.catalog()))
    }

    /// The keys of a map, the most common first, each with how many rows have it.
    ///
    /// `map` is a column's name or a path through structs, as in [`Scan::columns`]. Keys that have
    /// streams of their own are counted from metadata; the others are read. [`Scan::map_keys`] can
    /// list fewer keys, or those of some rows.
    pub fn map_keys(&self, map: &str) -> Result<Vec<KeyCoverage>> {
        self.scan().map_keys(map)
    }

    /// What has been read since the file was opened, by all scans and clones.
    pub fn io_stats(&self) -> IoStats {
        self.counters.stats(&self.view.file.footer.schema)
    }

    pub(crate) fn catalog(&self) -> OneFile {
        OneFile { file: self.open_file(), schema: self.schema(), counters: self.counters.clone() }
    }

    /// A table that counts its own reads.
    pub(crate) fn of(OpenFile { view, source }: OpenFile) -> Self {
        Self { view, source, counters: Arc::default() }
    }

    pub(crate) fn open_file(&self) -> OpenFile {
        OpenFile { view: self.view.clone(), source: self.source.clone() }
    }

    pub(crate) fn with_view(&self, view: FileView) -> Self {
        Self { view, source: self.source.clone(), counters: self.counters.clone() }
    }

    pub(crate) fn fetcher(&self) -> Fetcher {
        Fetcher::new(self.source.clone(), Scope::counting_in(&self.counters))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = f.debug_struct("Table");
        table.field("name", &self.view.file.name).field("rows", &self.num_rows());
        table.field("stripes", &self.num_stripes()).finish_non_exhaustive()
    }
}
