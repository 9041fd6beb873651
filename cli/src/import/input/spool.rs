//! Temporary copies of inputs that cannot be read twice, such as pipes and URLs.
//!
//! The files have no names, and so cannot be left behind. In return each must stay open, so all
//! copies after the first few follow one another in the last file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

const MAX_FILES: usize = 16;

/// The temporary files of one import.
#[derive(Default)]
pub struct Spool(Vec<SharedFile>);

impl Spool {
    /// Keeps all that `write` writes.
    pub fn add(&mut self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Spooled> {
        if self.0.len() < MAX_FILES {
            let file = tempfile::tempfile().context("cannot make a temporary file")?;
            self.0.push(SharedFile(Arc::new(file.into())));
        }
        let mut file = self.0[self.0.len() - 1].clone();
        let start = file.len()?;
        write(&mut file)?;
        Ok(Spooled { range: start..file.len()?, file })
    }
}

/// The bytes of one copy that are yet to be read.
#[derive(Clone)]
pub struct Spooled {
    file: SharedFile,
    range: Range<u64>,
}

impl Spooled {
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// A file with these bytes and no others, for a reader that seeks.
    pub fn to_file(&self) -> io::Result<File> {
        let mut file;
        if self.len() == self.file.len()? {
            file = self.file.lock().try_clone()?;
        } else {
            file = tempfile::tempfile()?;
            io::copy(&mut self.clone(), &mut file)?;
        }
        file.rewind()?;
        Ok(file)
    }
}

impl Read for Spooled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.range.start))?;
        let length = (&*file).take(self.len()).read(buffer)?;
        self.range.start += length as u64;
        Ok(length)
    }
}

/// Each use seeks first, since the copies in a file share its cursor.
#[derive(Clone)]
struct SharedFile(Arc<Mutex<File>>);

impl SharedFile {
    fn lock(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.lock().metadata()?.len())
    }
}

impl Write for SharedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = self.lock();
        file.seek(SeekFrom::End(0))?;
        file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
