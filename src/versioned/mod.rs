//! Changing a versioned data set.
//!
//! A change takes a `lease`, writes new files (`output`, `appender`), and then has `commit` create the
//! next manifest. If another writer was quicker, it works out the manifest again on top of that one,
//! without writing again what it has (`rewrite`). `storage` hides whether all this is on a disk.

mod append;
mod appender;
mod commit;
mod compact;
mod edits;
mod history;
pub(crate) mod job;
mod lease;
mod output;
mod rewrite;
mod settings;
mod storage;
mod vacuum;
mod waiting;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{fmt, io};

use arrow_array::RecordBatchReader;

pub use self::append::{NewRows, rows_of};
pub use self::history::Version;
use self::settings::Choices;
use self::storage::{Observer, Storage};
pub use self::vacuum::Vacuumed;
use crate::{Column, DatasetOptions, Expr, Result, WriteOptions};

type Tuning = Arc<dyn Fn(WriteOptions) -> WriteOptions + Send + Sync>;

/// A folder of Dally files that changes by atomic commits, on a disk or in a store.
///
/// Each change gives the number of the version that it made, or of the latest if there was nothing
/// to do. [`Dataset::open`](crate::Dataset::open) of the folder reads one version. Any number of
/// processes may write at once: the versions are as if they had taken turns, and a change that cannot
/// follow another's fails with [`ErrorKind::Conflict`](crate::ErrorKind::Conflict).
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use dally::{Dataset, Expr, NewRows, Table, Versioned};
///
/// let log = Versioned::at("log");
/// assert_eq!(log.append(NewRows::files([Table::open("monday.dally")]))?, 1);
/// let before = Dataset::open(["log"])?;
///
/// assert_eq!(log.delete(Expr::column("id").eq(7))?, 2);
/// assert_eq!(Dataset::open(["log"])?.scan().count()?, before.scan().count()? - 1);
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Versioned {
    folder: PathBuf,
    #[cfg(feature = "object-store")]
    store: crate::StoreOptions,
    choices: Choices,
    tuning: Option<Tuning>,
    token: Option<String>,
    read_version: Option<u64>,
    file_bytes: u64,
    memory: usize,
    patience: Duration,
    observer: Option<Observer>,
    /// Whether the store has shown that it honours conditions.
    is_trusted: Arc<AtomicBool>,
}

fn texts(names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<Vec<String>> {
    Some(names.into_iter().map(|name| name.as_ref().to_owned()).collect())
}

impl Versioned {
    /// The data set in a folder or, with the `object-store` feature, at a URL. Nothing is read yet,
    /// and the first append or overwrite makes it.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        Self {
            folder: folder.as_ref().to_owned(),
            #[cfg(feature = "object-store")]
            store: Default::default(),
            choices: Choices::default(),
            tuning: None,
            token: None,
            read_version: None,
            file_bytes: 256 << 20,
            memory: 640 << 20,
            patience: Duration::from_secs(24 * 3600),
            observer: None,
            is_trusted: Arc::default(),
        }
    }

    /// The settings for a URL.
    #[cfg(feature = "object-store")]
    pub fn store(self, store: crate::StoreOptions) -> Self {
        Self { store, is_trusted: Arc::default(), ..self }
    }

    /// Gives each value of these columns files of its own, in `key=value` folders. The first commit
    /// settles this, and to name other columns later is an error.
    pub fn partition_by(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.choices.partition_by = texts(columns);
        self
    }

    /// As [`WriteOptions::row_copy`]. The next append, overwrite or compaction records it in the data
    /// set, so that later writers do the same.
    pub fn row_copy(mut self, row_copy: bool) -> Self {
        self.choices.has_row_copy = Some(row_copy);
        self
    }

    /// As [`WriteOptions::index`], and recorded like the [row copy](Self::row_copy).
    pub fn index(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.choices.indexed = texts(columns);
        self
    }

    /// As [`WriteOptions::sort_by`], and recorded like the [row copy](Self::row_copy).
    pub fn sort_by(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.choices.sorted_by = texts(columns);
        self
    }

    /// Changes the other options with which appends, overwrites and compactions encode rows, as in
    /// `|options| options.compact(true)`. These are not recorded. This replaces any earlier function.
    pub fn tune(self, tune: impl Fn(WriteOptions) -> WriteOptions + Send + Sync + 'static) -> Self {
        Self { tuning: Some(Arc::new(tune)), ..self }
    }

    /// A file ends with the stripe that takes it to this size. The default is 256 MiB.
    pub fn file_bytes(self, bytes: u64) -> Self {
        Self { file_bytes: bytes, ..self }
    }

    /// The bytes that an append, an overwrite or a compaction may hold, however many partitions it
    /// writes. The default is 640 MiB.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// How long after its start a [vacuum](Self::vacuum) takes a writer for dead, after which that
    /// writer can no longer commit. The default is 24 hours.
    pub fn abandon_after(self, age: Duration) -> Self {
        Self { patience: age, ..self }
    }

    /// The same data set, for one change that is to happen once however often it is tried.
    ///
    /// If a commit had this token, a change does nothing and gives that commit's version, or fails if
    /// that was a change of another kind. The latest 1,000
    /// tokens are remembered, even past a vacuum, and each has at most 128 bytes.
    pub fn with_token(&self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    /// The same data set, for an [`add`](Self::add) of data that was computed from this version.
    ///
    /// The add is a conflict unless the data set still has the files of that version, in their order.
    pub fn with_version(&self, version: u64) -> Self {
        Self { read_version: Some(version), ..self.clone() }
    }

    /// Adds rows, which come from any [`RecordBatchReader`] or from [files](NewRows::files).
    ///
    /// The first rows give the data set its schema. Later ones are matched to it by name: a missing
    /// column is null, and a type may differ as long as no value changes.
    pub fn append<'a>(&self, rows: impl Into<NewRows<'a>>) -> Result<u64> {
        append::append(self, rows.into(), None)
    }

    /// Deletes the rows that pass `filter` and appends `rows`, in one commit. The new rows need not
    /// pass it.
    pub fn overwrite<'a>(&self, rows: impl Into<NewRows<'a>>, filter: Expr) -> Result<u64> {
        append::append(self, rows.into(), Some(&filter))
    }

    /// Deletes the rows that pass `filter`. Earlier versions have them until a [vacuum](Self::vacuum).
    pub fn delete(&self, filter: Expr) -> Result<u64> {
        edits::delete(self, &filter)
    }

    /// Adds or replaces columns and map keys in all files, as [`Edit::add`](crate::Edit::add) does in
    /// one. Without a key column, rows are matched in the order in which a scan gives them, and
    /// [`with_version`](Self::with_version) must say which version that scan read.
    pub fn add(&self, data: impl RecordBatchReader, on: Option<&str>) -> Result<u64> {
        edits::add(self, data, on)
    }

    /// Drops columns and map keys from all files, as [`Edit::drop`](crate::Edit::drop) does from one.
    pub fn drop(&self, names: impl IntoIterator<Item = impl Into<Column>>) -> Result<u64> {
        edits::drop(self, names.into_iter().map(Into::into).collect())
    }

    /// Joins neighbouring small files of each partition, and makes full stripes of their rows. If this
    /// changes the row copy, the indexes or the sorting, it writes all files anew.
    pub fn compact(&self) -> Result<u64> {
        compact::compact(self)
    }

    /// The number of the latest version, unless there is none yet.
    pub fn version(&self) -> Result<Option<u64>> {
        self.storage()?.read()?.latest()
    }

    /// The versions that no vacuum has removed, the oldest first.
    pub fn history(&self) -> Result<Vec<Version>> {
        history::history(&self.storage()?)
    }

    /// Removes all but the latest `keep` versions, and the files that none of those has.
    ///
    /// What a writer under way needs stays. Readers do not announce themselves, so one that is still
    /// reading a removed version may fail.
    pub fn vacuum(&self, keep: u64) -> Result<Vacuumed> {
        vacuum::vacuum(self, keep)
    }

    fn reading(&self) -> DatasetOptions {
        let options = DatasetOptions::default();
        #[cfg(feature = "object-store")]
        let options = options.store(self.store.clone());
        options
    }

    fn storage(&self) -> Result<Storage> {
        let log = dally_reader::Log::at(&self.folder, &self.reading())?;
        Ok(Storage { log, observer: self.observer.clone() })
    }
}

/// Has `observer` told before each step on storage, such as `read`, `write`, `publish` or `remove`. Its
/// error becomes that of the step.
pub fn with_steps(
    data_set: Versioned,
    observer: impl Fn(&str) -> io::Result<()> + Send + Sync + 'static,
) -> Versioned {
    Versioned { observer: Some(Arc::new(observer)), ..data_set }
}

/// The version in which an `operation` with the data set's token was committed, if it was. A caller asks
/// before it opens its inputs, which may be gone by the time that it is tried again.
pub fn already_done(data_set: &Versioned, operation: &str) -> Result<Option<u64>> {
    let Some(token) = &data_set.token else { return Ok(None) };
    let storage = data_set.storage()?;
    let Some(mut version) = storage.read()?.latest()? else { return Ok(None) };
    loop {
        if let Some(head) = storage.read()?.manifest(version)? {
            return commit::version_with(&head, token, operation);
        }
        // A vacuum has removed it meanwhile.
        match storage.read()?.latest()? {
            Some(latest) if latest > version => version = latest,
            _ => return Ok(None),
        }
    }
}

impl fmt::Debug for Versioned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = dally_format::error::without_secrets(&self.folder.to_string_lossy());
        let mut versioned = f.debug_struct("Versioned");
        versioned.field("folder", &folder).field("token", &self.token).finish_non_exhaustive()
    }
}
