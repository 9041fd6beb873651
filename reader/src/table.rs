//! One open file.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::Bytes;
use dally_format::error::{Result, invalid};

use crate::catalog::{FileView, OneFile};
use crate::file::OpenFile;
use crate::io::Counters;
use crate::{Damage, FileSource, IoStats, KeyCoverage, MmapSource, Scan, Source};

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
        let counters = Arc::<Counters>::default();
        let file = OpenFile::open(Arc::new(source), &counters)?;
        Ok(Self { view: FileView::whole(Arc::new(file)), counters })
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
        let (name, count) = (self.view.file.source.name(), self.num_stripes());
        let missing =
            |stripe| invalid(format!("{name} has {count} stripes, so no stripe {stripe}"));
        let find =
            |stripe: usize| self.view.stripes.get(stripe).copied().ok_or_else(|| missing(stripe));
        let stripes = stripes.into_iter().map(find).collect::<Result<_>>()?;
        Ok(Self {
            view: FileView { stripes, ..self.view.clone() },
            counters: self.counters.clone(),
        })
    }

    /// Starts to describe a scan, of all columns and rows unless it is told otherwise.
    pub fn scan(&self) -> Scan {
        Scan::new(Arc::new(self.catalog()))
    }

    /// The keys of a map, the most common first, each with how many rows have it.
    ///
    /// `map` is a column's name or a path through structs, as in [`Scan::columns`]. Keys that have
    /// streams of their own are counted from metadata; the others are read.
    pub fn map_keys(&self, map: &str) -> Result<Vec<KeyCoverage>> {
        crate::coverage::map_keys(&self.catalog(), map)
    }

    /// Reads every byte, checks every checksum and decodes every value. A sound table gives an
    /// empty list; an error means that the check could not be finished.
    ///
    /// It holds one stripe in memory for each core.
    pub fn verify(&self) -> Result<Vec<Damage>> {
        crate::inspect::verify(self, |_| {})
    }

    /// What has been read since the file was opened, by all scans and clones.
    pub fn io_stats(&self) -> IoStats {
        self.counters.stats(&self.view.file.footer.schema)
    }

    pub(crate) fn catalog(&self) -> OneFile {
        OneFile { view: self.view.clone(), schema: self.schema(), counters: self.counters.clone() }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = f.debug_struct("Table");
        table.field("name", &self.view.file.source.name()).field("rows", &self.num_rows());
        table.field("stripes", &self.num_stripes()).finish_non_exhaustive()
    }
}
