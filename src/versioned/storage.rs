//! The few things that a writer asks of a disk or a store. Names are paths within the data set.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use dally_format::metadata::manifest::{DATA, DataFile, Manifest};
use dally_reader::Log;
use dally_writer::WriteBehind;

use crate::{Error, Result, Table};

/// Names a recent version. A store lists its latest version first, but a disk must list them all.
const HINT: &str = "_writers/latest";
/// Fewer versions are listed in no time.
const FIRST_HINTED: u64 = 256;

pub(super) type Observer = Arc<dyn Fn(&str) -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Storage {
    pub log: Log,
    pub observer: Option<Observer>,
}

/// A file that is being written.
pub(super) enum Target {
    File(File, WriteBehind),
    #[cfg(feature = "object-store")]
    Object(Box<dally_store::Upload>),
}

/// Makes the folders on the way, again if a vacuum removes one that it finds empty.
fn create_new(path: &Path) -> io::Result<File> {
    let mut created = File::create_new(path);
    for _ in 0..10 {
        if !created.as_ref().is_err_and(is_missing) {
            break;
        }
        let folders = path.parent().map_or(Ok(()), fs::create_dir_all);
        created = folders.and_then(|()| File::create_new(path));
    }
    created
}

fn is_missing(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// False if there is such a file already.
fn is_first<T>(created: io::Result<T>) -> io::Result<bool> {
    match created {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        created => created.map(|_| true),
    }
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Adds the files at any depth in `folder`, each after `prefix`. They may vanish meanwhile.
fn walk(folder: &Path, prefix: &str, found: &mut Vec<(String, u64)>) -> io::Result<()> {
    let unless_gone = |error| if is_missing(&error) { Ok(()) } else { Err(error) };
    let mut visit = |entry: fs::DirEntry| {
        let (Ok(name), own) = (entry.file_name().into_string(), entry.metadata()?) else {
            return Ok(());
        };
        if own.is_dir() {
            return walk(&entry.path(), &format!("{prefix}{name}/"), found);
        }
        found.push((format!("{prefix}{name}"), own.len()));
        Ok(())
    };
    match fs::read_dir(folder) {
        Ok(mut entries) => entries.try_for_each(|entry| visit(entry?).or_else(unless_gone)),
        Err(error) => unless_gone(error),
    }
}

impl Storage {
    /// Fails for plain HTTP, whose client sends no conditions.
    pub fn for_writing(self) -> Result<Self> {
        match &self.log {
            #[cfg(feature = "object-store")]
            Log::Store(root) if root.is_web() => Err(root.without_conditions().context(root)),
            _ => Ok(self),
        }
    }

    pub fn step(&self, what: &str) -> io::Result<()> {
        self.observer.as_ref().map_or(Ok(()), |observer| observer(what))
    }

    /// One step on the file `name`, whose errors say so.
    pub fn on<T>(&self, what: &str, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let done = self.step(what).map_err(Error::from).and_then(|()| work());
        done.map_err(|error| error.context(format!("cannot {what} {}", self.log.name_of(name))))
    }

    /// The log, for one step that reads it.
    pub fn read(&self) -> Result<&Log> {
        Ok(self.step("read").map(|()| &self.log)?)
    }

    /// A version that exists and is likely to be the latest, or 0 if there is none.
    pub fn recent_version(&self) -> Result<u64> {
        let hinted = self.on_disk().and_then(|root| {
            let version = fs::read_to_string(root.join(HINT)).ok()?.parse().ok()?;
            root.join(Manifest::path(version)).exists().then_some(version)
        });
        hinted.map_or_else(|| Ok(self.read()?.latest()?.unwrap_or(0)), Ok)
    }

    /// Spares the next writer a listing. Nothing relies on this being written, or being true.
    pub fn hint(&self, version: u64) {
        if let Some(root) = self.on_disk().filter(|_| version >= FIRST_HINTED) {
            let file =
                File::options().write(true).create(true).truncate(false).open(root.join(HINT));
            _ = file.and_then(|mut file| file.write_all(format!("{version:012}").as_bytes()));
        }
    }

    pub fn files(&self, manifest: &Manifest) -> Result<Vec<DataFile>> {
        self.read()?.files(manifest)
    }

    pub fn open(&self, file: &DataFile) -> Result<Table> {
        self.step("open")?;
        self.log.open(file)
    }

    pub fn is_remote(&self) -> bool {
        !matches!(self.log, Log::Disk { .. })
    }

    /// The files at any depth in `folder`, each with its path from there and its size.
    pub fn list(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        self.on("list", folder, || match &self.log {
            Log::Disk { absolute, .. } => {
                let mut found = Vec::new();
                Ok(walk(&absolute.join(folder), "", &mut found).map(|()| found)?)
            }
            #[cfg(feature = "object-store")]
            Log::Store(root) => {
                let objects = root.join(folder)?.list()?.into_iter();
                Ok(objects.map(|(path, object)| (path, object.size())).collect())
            }
        })
    }

    /// Starts a file under a name that no other writer would choose.
    pub fn create(&self, name: &str) -> Result<Target> {
        self.on("create", name, || match &self.log {
            Log::Disk { absolute, .. } => {
                Ok(Target::File(create_new(&absolute.join(name))?, WriteBehind::default()))
            }
            #[cfg(feature = "object-store")]
            Log::Store(root) => {
                Ok(Target::Object(dally_store::Upload::at(root.join(name)?)?.into()))
            }
        })
    }

    /// Makes an empty file, and says whether there was none before.
    pub fn mark(&self, name: &str) -> Result<bool> {
        self.on("create", name, || match &self.log {
            Log::Disk { absolute, .. } => Ok(is_first(create_new(&absolute.join(name)))?),
            #[cfg(feature = "object-store")]
            Log::Store(root) => root.join(name)?.put_if_absent(Bytes::new()),
        })
    }

    /// Removes a file if it is there, and then the partition's folders that this leaves empty.
    pub fn remove(&self, name: &str) -> Result<()> {
        let removed = self.on("remove", name, || match &self.log {
            Log::Disk { absolute, .. } => {
                let (path, data) = (absolute.join(name), absolute.join(DATA));
                fs::remove_file(&path)?;
                let is_partition = |folder: &&Path| folder.starts_with(&data) && *folder != data;
                _ = path.ancestors().skip(1).take_while(is_partition).try_for_each(fs::remove_dir);
                Ok(())
            }
            #[cfg(feature = "object-store")]
            Log::Store(root) => root.join(name)?.delete(),
        });
        removed.or_else(|error| error.io_error().is_some_and(is_missing).then_some(()).ok_or(error))
    }

    /// Makes it last on a disk that these files have their names, or have lost them.
    pub fn sync_names(&self, names: impl Iterator<Item = impl AsRef<Path>>) -> Result<()> {
        let Some(root) = self.on_disk() else { return Ok(()) };
        let mut folders = BTreeSet::new();
        names
            .for_each(|name| folders.extend(name.as_ref().ancestors().skip(1).map(Path::to_owned)));
        folders.iter().try_for_each(|folder| {
            self.on("sync", &folder.to_string_lossy(), || Ok(sync_folder(&root.join(folder))?))
        })
    }

    fn on_disk(&self) -> Option<&Path> {
        match &self.log {
            Log::Disk { absolute, .. } => Some(absolute),
            #[cfg(feature = "object-store")]
            Log::Store(_) => None,
        }
    }

    /// Gets `bytes` ready to be [published](Self::publish). On a disk they go in the file `draft`.
    pub fn prepare(&self, draft: &str, bytes: &[u8]) -> Result<()> {
        let Some(root) = self.on_disk() else { return Ok(()) };
        self.on("write", draft, || {
            let mut file = create_new(&root.join(draft))?;
            Ok(file.write_all(bytes).and_then(|()| file.sync_all())?)
        })
    }

    /// Makes the file `name` appear whole, unless there is one, and says whether it did.
    pub fn publish(&self, name: &str, draft: &str, bytes: Bytes) -> Result<bool> {
        #[cfg(not(feature = "object-store"))]
        drop(bytes);
        self.on("publish", name, || match &self.log {
            Log::Disk { absolute, .. } => {
                let path = absolute.join(name);
                let folder = path.parent().unwrap_or(absolute);
                if !folder.is_dir() {
                    fs::create_dir_all(folder)?;
                    // The data set's own folder may be new, and those around it. Some are not ours.
                    absolute.ancestors().skip(1).for_each(|around| _ = sync_folder(around));
                }
                Ok(is_first(fs::hard_link(absolute.join(draft), &path))?)
            }
            #[cfg(feature = "object-store")]
            Log::Store(root) => root.join(name)?.put_if_absent(bytes),
        })
    }
}

impl Target {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file, behind) => behind.write(file, bytes),
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.write(bytes),
        }
    }

    /// About what it takes to keep it open, with a framer around it.
    pub fn memory(&self) -> usize {
        match self {
            Self::File(..) => 1 << 20,
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.memory(),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::File(file, _) => Ok(file.sync_all()?),
            #[cfg(feature = "object-store")]
            Self::Object(upload) => upload.commit(),
        }
    }
}
