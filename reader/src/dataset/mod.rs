//! Many files as one table.
//!
//! Paths are listed once (`listing`, `remote`, `walk`). Each file is a `member`, which is opened
//! when a scan reaches it and leaves its footer behind. `fit` says whether its schema belongs
//! to the table, `origins` where it has each column, and `unify` which types hold several files'.
//! `join` applies the same rules to the files of a merge or a conversion.
//!
//! A versioned data set is not listed: its `log` has a manifest for each `version`, which names the
//! files. `intake` fits new rows to its schema.

mod engine;
mod family;
mod files;
mod fit;
mod footers;
mod hive;
mod intake;
mod join;
mod listing;
mod location;
mod log;
mod meaning;
mod member;
mod options;
mod origins;
mod partition;
mod paths;
mod pattern;
#[cfg(feature = "object-store")]
mod remote;
mod split;
mod unify;
mod version;
#[cfg(feature = "object-store")]
mod walk;

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use dally_format::blocks::Partitioning;
use dally_format::error::{Result, invalid};
use dally_runtime::{Runtime, Task};

pub use self::engine::{Located, has_plain_files, locate, locate_files, scan_as, stripe_ranges};
use self::files::Files;
pub use self::hive::folder_values;
pub use self::intake::{FolderNames, intake};
pub use self::join::{FolderUse, Joined, Joiner};
pub use self::log::{Log, Snapshot};
pub use self::options::DatasetOptions;
pub use self::paths::PathOrUrl;
use self::paths::owned;
pub use self::pattern::folder_takes;
pub use self::split::Split;
pub use self::unify::unify_schemas;
pub use self::version::outcomes;
use crate::catalog::{Catalog, rows_of_each};
use crate::coverage::KeyCoverage;
use crate::fetch::Scope;
use crate::io::IoStats;
use crate::scan::Scan;

/// Dally files that are read as one table.
///
/// Opening lists the files and reads the first sound footer. Scans open the others as they near
/// them, and leave their footers for the next scan; no file stays open. A file that is replaced after it
/// was first read is an error, so [`refresh`](Self::refresh) the data set to see changes.
///
/// The folder of a versioned data set stands for one of its versions, whatever is committed later.
/// Opening it reads a manifest and no file.
///
/// A data set is cheap to clone, and any number of threads can scan it at once.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use dally::{Dataset, Expr, Table};
///
/// let events = Dataset::open(["events/"])?;
/// let first_day = events.scan().filter(Expr::column("day").eq("2024-05-01"));
/// assert_eq!(first_day.count()?, Table::open("events/day=2024-05-01/0.dally")?.num_rows());
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone)]
pub struct Dataset(Arc<Files>);

impl Dataset {
    /// Opens files, folders, globs and, with the `object-store` feature, URLs.
    ///
    /// They are read in the order given, and the files of each in the order of their paths. A
    /// folder stands for the `.dally` files at any depth in it. Folders and wildcards leave out
    /// names that start with `.` or `_`.
    pub fn open(paths: impl IntoIterator<Item = impl PathOrUrl>) -> Result<Self> {
        Self::open_with(paths, DatasetOptions::default())
    }

    /// As [`open`](Self::open), with options.
    pub fn open_with(
        paths: impl IntoIterator<Item = impl PathOrUrl>,
        options: DatasetOptions,
    ) -> Result<Self> {
        Ok(Self(Arc::new(Files::open(&owned(paths), options)?)))
    }

    /// As [`open_with`](Self::open_with), without blocking. It works on any executor.
    pub fn open_async<I: IntoIterator<Item: PathOrUrl>>(
        paths: I,
        options: DatasetOptions,
    ) -> impl Future<Output = Result<Self>> + Send + use<I> {
        let paths = owned(paths);
        async move {
            Task::start(&*Runtime::default().io_threads, move || Self::open_with(paths, options))
                .await
        }
    }

    /// Which version it reads, if it is a versioned data set.
    pub fn version(&self) -> Option<u64> {
        Catalog::version(&*self.0)
    }

    /// Moves on to the latest version, or lists the paths again if there are no versions.
    ///
    /// Its clones, and the scans that were made of it, go on reading what they did.
    pub fn refresh(&mut self) -> Result<()> {
        let options = self.0.shared.options.clone();
        self.0 = Arc::new(match &self.0.version {
            Some((log, version)) => match log.expect_latest()? {
                latest if latest == *version => return Ok(()),
                latest => Files::of_version(log, log.snapshot(None, latest)?, options)?,
            },
            None if self.0.paths.is_empty() => return Err(invalid("a split cannot be refreshed")),
            None => Files::open(&self.0.paths, options)?,
        });
        Ok(())
    }

    /// The files' columns, followed by those that `key=value` folders make.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    /// The path or URL of each file, in the order in which they are read.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.members.iter().map(|member| member.name.as_str())
    }

    /// How many rows. Unless a manifest says, this reads all footers, the first time.
    pub fn num_rows(&self) -> Result<u64> {
        let files: Arc<dyn Catalog> = self.0.clone();
        Ok(rows_of_each(&files, &Scope::counting_in(&self.0.counters))?.into_iter().sum())
    }

    /// Starts to describe a scan, of all columns and rows unless it is told otherwise. Rows are
    /// numbered through all files.
    pub fn scan(&self) -> Scan {
        Scan::new(self.0.clone())
    }

    /// How the first file is partitioned, which gives the number of partitions. With `None` there
    /// is one.
    ///
    /// No other file is read: [`scan_partition`](Self::scan_partition) checks each against this.
    pub fn partitioning(&self) -> Result<Option<Partitioning>> {
        self.0.partitioning()
    }

    /// As [`scan`](Self::scan), of one partition of every file. Rows are numbered within it.
    ///
    /// The scan fails at a file that is partitioned unlike the first, or whose keys a union by
    /// name has widened to a type that hashes differently, as from integers to floats.
    pub fn scan_partition(&self, partition: usize) -> Scan {
        partition::scan(self.0.clone(), partition)
    }

    /// As [`Table::map_keys`](crate::Table::map_keys), over all files.
    pub fn map_keys(&self, map: &str) -> Result<Vec<KeyCoverage>> {
        self.scan().map_keys(map)
    }

    /// What has been read of the files since they were listed, by all scans and clones.
    pub fn io_stats(&self) -> IoStats {
        self.0.counters.stats(&self.0.schema)
    }

    /// Divides the rows, in order, into pieces that take about `bytes` in their file.
    ///
    /// A piece is at least one stripe and at most one file. This reads all footers.
    pub fn splits(&self, bytes: u64) -> Result<Vec<Split>> {
        split::splits(&self.0, bytes)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut dataset = f.debug_struct("Dataset");
        dataset.field("files", &self.files().len()).field("version", &self.version());
        if let Some(first) = self.files().next() {
            dataset.field("first", &first);
        }
        dataset.finish_non_exhaustive()
    }
}
