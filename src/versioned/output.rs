//! The files that one writer makes, which are removed again unless they are kept.

use std::collections::HashSet;
use std::io::{self, Write};

use arrow_schema::Schema;
use dally_format::error::to_io;
use dally_format::metadata::manifest::{DATA, DataFile, FileList};

use super::storage::{Storage, Target};
use crate::Result;

pub(super) struct Output {
    pub storage: Storage,
    /// What the names of its files start with.
    stem: String,
    count: u64,
    /// The paths of those that are not kept.
    loose: Vec<String>,
    /// The names of those whose folders have not been synced.
    unsynced: Vec<String>,
}

/// A new file in the folder of data.
pub(super) struct Sink {
    pub target: Target,
    path: String,
    name: String,
    storage: Storage,
}

/// The `key=value` folders of a file, each followed by `/`.
pub(super) fn folder_of(file: &DataFile) -> &str {
    &file.path[..file.path.rfind('/').map_or(0, |at| at + 1)]
}

impl Output {
    pub fn new(storage: Storage, stem: String) -> Self {
        Self { storage, stem, count: 0, loose: Vec::new(), unsynced: Vec::new() }
    }

    fn start(&mut self, folder: &str, extension: &str) -> Result<Sink> {
        let path = format!("{folder}{}.{}.{extension}", self.stem, self.count);
        let name = format!("{DATA}/{path}");
        self.count += 1;
        let target = self.storage.create(&name)?;
        self.loose.push(path.clone());
        self.unsynced.push(name.clone());
        Ok(Sink { target, path, name, storage: self.storage.clone() })
    }

    /// Starts a Dally file in a partition's `folder`.
    pub fn create(&mut self, folder: &str) -> Result<Sink> {
        self.start(folder, "dally")
    }

    pub fn write_list(&mut self, files: &[DataFile]) -> Result<FileList> {
        let mut sink = self.start("", "list")?;
        let (list, bytes) = FileList::write(sink.path.clone(), files)?;
        sink.write_all(&bytes)?;
        sink.complete().map(|_| list)
    }

    /// Makes the names of the files last, as their contents do already.
    pub fn sync(&mut self) -> Result<()> {
        self.storage.sync_names(self.unsynced.drain(..))
    }

    pub fn keep<'a>(&mut self, paths: impl Iterator<Item = &'a str>) {
        let paths: HashSet<&str> = paths.collect();
        self.loose.retain(|path| !paths.contains(path.as_str()));
    }

    pub fn keep_all(&mut self) {
        self.loose.clear();
    }

    /// Removes those that are not kept. What this fails to remove, a vacuum will.
    pub fn discard(&mut self) {
        _ = self
            .loose
            .drain(..)
            .try_for_each(|path| self.storage.remove(&format!("{DATA}/{path}")));
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.discard();
    }
}

impl Sink {
    fn complete(self) -> Result<(Storage, String)> {
        let Self { target, path, name, storage } = self;
        storage.on("finish", &name, || target.finish())?;
        Ok((storage, path))
    }

    /// Completes a Dally file, and gives its entry for a data set with this schema.
    pub fn finish(self, schema: &Schema) -> Result<DataFile> {
        let (storage, path) = self.complete()?;
        storage.read()?.describe(path, schema)
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = || Ok(self.target.write(bytes)?);
        self.storage.on("write", &self.name, write).map_err(to_io)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
