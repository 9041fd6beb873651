//! Replacing a file in one step.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dally_format::error::{Error, Result, invalid};
use dally_format::metadata::manifest::refuse_immutable;
use tempfile::NamedTempFile;

use crate::{WriteBehind, WriteOptions};

/// A hidden file that takes the place of its target when committed, and is removed otherwise.
///
/// For a writer that syncs its stripes, it is named after its target, and stays once it is flushed.
#[derive(Debug)]
pub struct AtomicFile {
    file: NamedTempFile,
    target: PathBuf,
    syncs: bool,
    behind: WriteBehind,
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder_of(path))?.sync_all() } else { Ok(()) }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl AtomicFile {
    /// Starts a file that is to be at `path`, or wherever a link at `path` leads.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::for_writer(path, &WriteOptions::default())
    }

    /// As [`Self::create`], for a writer with these options.
    pub fn for_writer(path: impl AsRef<Path>, options: &WriteOptions) -> Result<Self> {
        let path = path.as_ref();
        Self::beside(path, options.syncs_stripes)
            .map_err(|error| error.context(format!("cannot write {}", path.display())))
    }

    fn beside(path: &Path, syncs: bool) -> Result<Self> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        refuse_immutable(path).and_then(|()| refuse_immutable(&target))?;
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(invalid("it is not a regular file"));
        }
        // Opening it here gives the usual permissions, and errors without the hidden name.
        let open = |path: &Path| File::options().write(true).create_new(true).open(path);
        let (mut builder, name) =
            (tempfile::Builder::new(), target.file_name().unwrap_or_default());
        match syncs {
            true => builder.prefix(name).rand_bytes(0).suffix(".unfinished"),
            false => builder.prefix(".dally-").suffix(".tmp"),
        };
        let file =
            builder.make_in(folder_of(&target), open).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists if syncs => invalid(format!(
                    "{}.unfinished is there; if its writer has ended, recover it and remove it",
                    name.display()
                )),
                _ => error.into(),
            })?;
        old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        if syncs {
            sync_folder_of(&target)?;
        }
        Ok(Self { file, target, syncs, behind: WriteBehind::default() })
    }

    /// Syncs the file, puts it in place, and syncs its folder.
    pub fn commit(self) -> Result<()> {
        let Self { file, target, .. } = self;
        let replace = || -> io::Result<()> {
            file.as_file().sync_all()?;
            file.persist(&target)?;
            sync_folder_of(&target)
        };
        replace().map_err(|error| Error::from(error).context(target.display()))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.behind.write(self.file.as_file(), bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.syncs {
            return Ok(());
        }
        self.file.disable_cleanup(true);
        self.file.as_file().sync_data()
    }
}
