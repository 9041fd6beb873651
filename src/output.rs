//! A file on a disk or in a store that appears whole or not at all.

use std::io::{self, Write};
use std::path::Path;

use dally_format::error::Result;
use dally_store::{StoreOptions, Upload, is_url};
use dally_writer::AtomicFile;

/// Takes the place of its target when committed, and is discarded otherwise.
#[derive(Debug)]
pub struct Output(Target);

#[derive(Debug)]
enum Target {
    File(AtomicFile),
    /// With the name that errors give it.
    Object(Box<Upload>, String),
}

impl Output {
    /// Starts a file at a path or a URL.
    pub fn create(target: impl AsRef<Path>, store: &StoreOptions) -> Result<Self> {
        let target = target.as_ref();
        let Some(url) = target.to_str().filter(|text| is_url(text)) else {
            return Ok(Self(Target::File(AtomicFile::create(target)?)));
        };
        if let Some(path) = dally_store::local_path(url) {
            return Ok(Self(Target::File(AtomicFile::create(path)?)));
        }
        let upload = Upload::create(url, store)?;
        let name = upload.address().to_string();
        Ok(Self(Target::Object(Box::new(upload), name)))
    }

    /// Puts the file in place.
    pub fn commit(self) -> Result<()> {
        match self.0 {
            Target::File(file) => file.commit(),
            Target::Object(upload, name) => upload.commit().map_err(|error| error.context(name)),
        }
    }

    fn sink(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Target::File(file) => file,
            Target::Object(upload, _) => upload,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink().flush()
    }
}
