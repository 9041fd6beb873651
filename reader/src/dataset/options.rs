//! How a data set is opened.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use dally_format::error::Result;

use crate::profile::SourceProfile;
use crate::source::Source;

type Opener = dyn Fn(&str) -> Result<Arc<dyn Source>> + Send + Sync;

/// How a [`Dataset`](crate::Dataset) finds, opens and joins its files.
#[derive(Clone)]
#[must_use]
pub struct DatasetOptions {
    pub(super) unites_by_name: bool,
    pub(super) reads_folder_names: bool,
    pub(super) maps_files: bool,
    pub(super) version: Option<u64>,
    pub(super) opener: Option<Arc<Opener>>,
    #[cfg(feature = "object-store")]
    pub(super) store: dally_store::StoreOptions,
}

impl Default for DatasetOptions {
    fn default() -> Self {
        Self {
            unites_by_name: false,
            reads_folder_names: true,
            maps_files: false,
            version: None,
            opener: None,
            #[cfg(feature = "object-store")]
            store: Default::default(),
        }
    }
}

impl DatasetOptions {
    /// Whether the files' schemas may differ. If so, all footers are read at once: fields are
    /// matched by name, missing ones are null, and types are widened.
    ///
    /// By default the files must mean the same table: they may differ only in how Arrow holds the
    /// values, as `Utf8` does from `Utf8View`.
    pub fn union_by_name(self, union: bool) -> Self {
        Self { unites_by_name: union, ..self }
    }

    /// Whether `key=value` folders become columns. The default is true.
    pub fn hive_partitioning(self, hive: bool) -> Self {
        Self { reads_folder_names: hive, ..self }
    }

    /// Whether local files are memory-mapped; see [`MmapSource`](crate::MmapSource).
    pub fn mmap(self, mmap: bool) -> Self {
        Self { maps_files: mmap, ..self }
    }

    /// Reads this version of a versioned data set, and not its latest. Its folder must be the only
    /// path.
    pub fn version(self, version: u64) -> Self {
        Self { version: Some(version), ..self }
    }

    /// The settings for URLs.
    #[cfg(feature = "object-store")]
    pub fn store(self, store: dally_store::StoreOptions) -> Self {
        Self { store, ..self }
    }

    /// Reads from your own storage. Each path is then the name of one file, and nothing is listed.
    ///
    /// `open` is called, on any thread, whenever a file is needed, and the source is dropped after
    /// use. A name must keep its content. The first file's profile decides how far scans read ahead.
    ///
    /// ```
    /// # let _folder = dally_manual::enter_samples();
    /// use dally::{Dataset, DatasetOptions, FileSource};
    ///
    /// let options = DatasetOptions::default().opener(|day| FileSource::open(format!("{day}.dally")));
    /// let week = Dataset::open_with(["monday", "tuesday"], options)?;
    /// assert!(week.files().eq(["monday", "tuesday"]));
    /// # Ok::<(), dally::Error>(())
    /// ```
    pub fn opener<S: Source>(
        self,
        open: impl Fn(&str) -> Result<S> + Send + Sync + 'static,
    ) -> Self {
        let named = move |name: &str| -> Result<Arc<dyn Source>> {
            Ok(Arc::new(Named(name.to_owned(), open(name)?)))
        };
        Self { opener: Some(Arc::new(named)), ..self }
    }
}

impl fmt::Debug for DatasetOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("DatasetOptions");
        options.field("union_by_name", &self.unites_by_name);
        options.field("hive_partitioning", &self.reads_folder_names);
        options.field("version", &self.version);
        options.field("mmap", &self.maps_files).finish_non_exhaustive()
    }
}

/// A source that errors call by its name in the data set.
struct Named<S>(String, S);

impl<S: Source> Source for Named<S> {
    fn size(&self) -> io::Result<u64> {
        self.1.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        self.1.read(ranges)
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        self.1.read_each(ranges, take)
    }

    fn profile(&self) -> SourceProfile {
        self.1.profile()
    }

    fn is_prompt(&self) -> bool {
        self.1.is_prompt()
    }

    fn name(&self) -> String {
        self.0.clone()
    }
}
