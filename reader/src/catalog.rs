//! The files that a scan reads.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::SchemaRef;
use dally_format::error::{Result, invalid};
use dally_format::metadata::manifest::FileBounds;
use dally_runtime::Workers;

use crate::fetch::{Fetcher, Scope};
use crate::file::FileView;
use crate::io::Counters;
use crate::source::AnySource;

/// Where all footers or directories are needed, how many remote ones are read at once.
const REMOTE_READS_AT_ONCE: usize = 64;

/// Some stripes of a file, and the source of their bytes.
#[derive(Clone)]
pub(crate) struct OpenFile {
    pub view: FileView,
    pub source: AnySource,
}

impl OpenFile {
    pub fn fetcher(&self, scope: &Scope) -> Fetcher {
        Fetcher::new(self.source.clone(), scope.clone())
    }
}

/// The threads that read metadata from storage which `is_remote`, or is not.
pub(crate) fn metadata_workers(scope: &Scope, is_remote: bool) -> Workers {
    scope.runtime.io_workers(if is_remote { REMOTE_READS_AT_ONCE } else { 1 })
}

/// The threads that go through stripes' directories, and read a little data beside those.
pub(crate) fn stripe_workers(scope: &Scope, is_remote: bool, threads: usize) -> Workers {
    if is_remote { metadata_workers(scope, true) } else { scope.runtime.workers(threads) }
}

/// Files in order, seen through one schema.
pub(crate) trait Catalog: Send + Sync {
    fn schema(&self) -> &SchemaRef;

    /// How many files.
    fn files(&self) -> usize;

    /// What errors call a file.
    fn name(&self, file: usize) -> String;

    /// How many stripes to expect of a file that is not open yet.
    fn stripes_a_file(&self) -> usize {
        1
    }

    /// Whether reads wait so long that many should be under way.
    fn is_remote(&self) -> bool;

    /// Whether [`Self::open`] never waits for long.
    fn opens_promptly(&self) -> bool;

    /// What all scans have read.
    fn counters(&self) -> &Arc<Counters>;

    /// The columns that `key=value` folders name. Their text may be compared with numbers.
    fn folder_columns(&self) -> &[usize] {
        &[]
    }

    /// The one value that a column has in all of a file, if that is known without opening it.
    fn constant(&self, _file: usize, _column: usize) -> Option<ArrayRef> {
        None
    }

    /// The bounds of a file's columns, if they are known without opening it.
    fn bounds(&self, _file: usize) -> Option<&FileBounds> {
        None
    }

    /// What is still known of a file that has been opened before, if opening it again takes work.
    fn known(&self, _file: usize) -> Option<FileView> {
        None
    }

    /// Opens a file, unless it is open.
    fn open(&self, file: usize, scope: &Scope) -> Result<OpenFile>;

    /// Which version it is, if it is of a versioned data set.
    fn version(&self) -> Option<u64> {
        None
    }

    /// The same for another version.
    fn at_version(&self, _version: u64) -> Result<Arc<dyn Catalog>> {
        Err(invalid("it is not a versioned data set"))
    }

    /// Whether [`Self::rows`] reads nothing.
    fn knows_rows(&self) -> bool {
        false
    }

    /// How many rows a file has.
    fn rows(&self, file: usize, scope: &Scope) -> Result<u64> {
        Ok(self.open(file, scope)?.view.stripe_rows().sum())
    }
}

/// The rows of each file.
pub(crate) fn rows_of_each(catalog: &Arc<dyn Catalog>, scope: &Scope) -> Result<Vec<u64>> {
    let waits = catalog.is_remote() && !catalog.knows_rows();
    let (workers, files) = (metadata_workers(scope, waits), 0..catalog.files());
    let (catalog, scope) = (catalog.clone(), scope.clone());
    workers.map(files, move |file| catalog.rows(file, &scope)).collect()
}

/// Reads the footers of remote files together, for work that then opens each in its turn.
pub(crate) fn read_footers(catalog: &Arc<dyn Catalog>, scope: &Scope) -> Result<()> {
    let (workers, files) = (metadata_workers(scope, true), 0..catalog.files());
    let (catalog, scope) = (catalog.clone(), scope.clone());
    workers.map(files, move |file| catalog.open(file, &scope).map(drop)).collect()
}

/// Some files of another catalog, or some of their stripes. It is a catalog too.
pub(crate) trait Subset: Send + Sync {
    fn all(&self) -> &dyn Catalog;

    fn num_files(&self) -> usize;

    /// A file's number in [`Self::all`].
    fn number(&self, file: usize) -> usize;

    /// Leaves out the other stripes of a file.
    fn narrow(&self, file: usize, whole: OpenFile) -> Result<OpenFile>;

    /// Whether [`Self::narrow`] leaves every file as it is.
    fn has_whole_files(&self) -> bool {
        false
    }

    /// The rows of each file, if they have been counted.
    fn counted_rows(&self) -> Option<&[u64]> {
        None
    }

    /// The same subset of another version.
    fn of_version(&self, _version: u64) -> Result<Arc<dyn Catalog>> {
        Err(invalid("its files have been chosen already"))
    }
}

impl<S: Subset> Catalog for S {
    fn schema(&self) -> &SchemaRef {
        self.all().schema()
    }

    fn files(&self) -> usize {
        self.num_files()
    }

    fn name(&self, file: usize) -> String {
        self.all().name(self.number(file))
    }

    fn stripes_a_file(&self) -> usize {
        self.all().stripes_a_file()
    }

    fn is_remote(&self) -> bool {
        self.all().is_remote()
    }

    fn opens_promptly(&self) -> bool {
        self.all().opens_promptly()
    }

    fn counters(&self) -> &Arc<Counters> {
        self.all().counters()
    }

    fn folder_columns(&self) -> &[usize] {
        self.all().folder_columns()
    }

    fn constant(&self, file: usize, column: usize) -> Option<ArrayRef> {
        self.all().constant(self.number(file), column)
    }

    fn bounds(&self, file: usize) -> Option<&FileBounds> {
        self.all().bounds(self.number(file))
    }

    fn known(&self, file: usize) -> Option<FileView> {
        self.has_whole_files().then(|| self.all().known(self.number(file)))?
    }

    fn open(&self, file: usize, scope: &Scope) -> Result<OpenFile> {
        self.narrow(file, self.all().open(self.number(file), scope)?)
    }

    fn version(&self) -> Option<u64> {
        self.all().version()
    }

    fn at_version(&self, version: u64) -> Result<Arc<dyn Catalog>> {
        self.of_version(version)
    }

    fn knows_rows(&self) -> bool {
        self.counted_rows().is_some() || self.has_whole_files() && self.all().knows_rows()
    }

    fn rows(&self, file: usize, scope: &Scope) -> Result<u64> {
        match self.counted_rows() {
            Some(rows) => Ok(rows[file]),
            None if self.has_whole_files() => self.all().rows(self.number(file), scope),
            None => Ok(self.open(file, scope)?.view.stripe_rows().sum()),
        }
    }
}

/// Some stripes of some files of another catalog.
pub(crate) struct SomeStripes {
    pub all: Arc<dyn Catalog>,
    /// Each file's number there, and those of its stripes.
    pub files: Vec<(usize, Vec<usize>)>,
}

impl Subset for SomeStripes {
    fn all(&self) -> &dyn Catalog {
        &*self.all
    }

    fn num_files(&self) -> usize {
        self.files.len()
    }

    fn number(&self, file: usize) -> usize {
        self.files[file].0
    }

    fn narrow(&self, file: usize, mut whole: OpenFile) -> Result<OpenFile> {
        whole.view.stripes = self.files[file].1[..].into();
        Ok(whole)
    }
}

/// A catalog of one open file.
pub(crate) struct OneFile {
    pub file: OpenFile,
    pub schema: SchemaRef,
    pub counters: Arc<Counters>,
}

impl Catalog for OneFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn files(&self) -> usize {
        1
    }

    fn name(&self, _: usize) -> String {
        self.file.view.file.name.clone()
    }

    fn is_remote(&self) -> bool {
        self.file.view.file.profile.is_remote
    }

    fn opens_promptly(&self) -> bool {
        true
    }

    fn counters(&self) -> &Arc<Counters> {
        &self.counters
    }

    fn open(&self, _: usize, _: &Scope) -> Result<OpenFile> {
        Ok(self.file.clone())
    }
}
