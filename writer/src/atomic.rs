//! Replacing a file in one step.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dally_format::error::{Error, Result, invalid};
use tempfile::NamedTempFile;

/// A hidden file that takes the place of its target when committed, and is removed otherwise.
#[derive(Debug)]
pub struct AtomicFile {
    file: NamedTempFile,
    target: PathBuf,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl AtomicFile {
    /// Starts a file that is to be at `path`, or wherever a link at `path` leads.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::beside(path)
            .map_err(|error| error.context(format!("cannot write {}", path.display())))
    }

    fn beside(path: &Path) -> Result<Self> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(invalid("it is not a regular file"));
        }
        // Opening it here gives the usual permissions, and errors without the hidden name.
        let open = |path: &Path| File::options().write(true).create_new(true).open(path);
        let mut builder = tempfile::Builder::new();
        let file = builder.prefix(".dally-").suffix(".tmp").make_in(folder_of(&target), open)?;
        old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        Ok(Self { file, target })
    }

    /// Syncs the file, puts it in place, and syncs its folder.
    pub fn commit(self) -> Result<()> {
        let Self { file, target } = self;
        let replace = || -> io::Result<()> {
            file.as_file().sync_all()?;
            file.persist(&target)?;
            if cfg!(unix) { File::open(folder_of(&target))?.sync_all() } else { Ok(()) }
        };
        replace().map_err(|error| Error::from(error).context(target.display()))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
