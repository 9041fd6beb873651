//! A local file as a memory map.

use std::io;
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use dally_format::error::{Error, Result};
use dally_memory::map_file;

use super::{FileSource, Source};

/// A local file, mapped into memory.
///
/// It saves a copy when the file is cached. Use it only on files that nothing changes in place:
/// if a mapped file is cut short while its bytes are in use, or its disk fails, the system ends
/// the process. Dally's own writers replace a file, which is safe.
#[derive(Debug)]
pub struct MmapSource {
    file: FileSource,
    bytes: Bytes,
}

impl MmapSource {
    /// Maps the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let file = FileSource::open(path)?;
        let failed = |error| Error::from(error).context(format!("cannot map {}", file.name()));
        // SAFETY: no program can rule out another's writes. This type states the condition, and is
        // never the default.
        #[expect(unsafe_code, reason = "the one place where a caller's word is taken")]
        let bytes = unsafe { map_file(&file.file) }.map_err(failed)?;
        Ok(Self { bytes, file })
    }
}

impl Source for MmapSource {
    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        if self.file.size()? < self.bytes.size()? {
            let cause = "the file was cut short while it was mapped";
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
        }
        self.bytes.read(ranges)
    }

    fn is_prompt(&self) -> bool {
        true
    }

    fn name(&self) -> String {
        self.file.name()
    }
}
