//! Positional reads from a local file.

use std::fs::{self, File};
use std::io;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use bytes::Bytes;
use dally_format::error::{Error, Result, invalid};
use dally_memory::Buf;

use super::Source;

/// A local file, read with positional reads. This is what [`Table::open`](crate::Table::open) uses.
///
/// It keeps the file open, so it goes on reading the old data if the path is replaced or removed.
#[derive(Debug)]
pub struct FileSource {
    pub(super) file: File,
    name: String,
}

impl FileSource {
    /// Opens the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let open = || -> Result<File> {
            // Opening a pipe would wait for a writer.
            match fs::metadata(path)? {
                found if found.is_file() => Ok(File::open(path)?),
                found if found.is_dir() => Err(invalid("it is a folder, not a file")),
                _ => Err(invalid("it is not a regular file")),
            }
        };
        let file = open().map_err(|error: Error| error.context(format!("cannot open {name}")))?;
        Ok(Self { file, name })
    }
}

/// A source for a file that is open already, which errors call `name`.
pub fn file_source(file: File, name: String) -> FileSource {
    FileSource { file, name }
}

#[cfg(unix)]
fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, bytes, offset)
}

#[cfg(windows)]
fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, bytes, offset)
}

fn fill(file: &File, mut bytes: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match read_at(file, bytes, offset) {
            Ok(0) => {
                let cause = "the file was cut short while it was being read";
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
            }
            Ok(count) => (bytes, offset) = (&mut bytes[count..], offset + count as u64),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// If scattered ranges are not cached, asks the disk for all at once. Read in turn, each would wait
/// alone, and the kernel would take them for a sequence and fetch all that lies between.
#[cfg(target_os = "linux")]
fn announce(file: &File, ranges: &[Range<u64>]) {
    use rustix::fs::{Advice, fadvise};
    use rustix::io::{Errno, ReadWriteFlags, preadv2};

    const LEAST_RANGES: usize = 8;
    let is_cold = |range: &Range<u64>| {
        let mut byte = [0];
        let probe = &mut [io::IoSliceMut::new(&mut byte)];
        preadv2(file, probe, range.start, ReadWriteFlags::NOWAIT) == Err(Errno::AGAIN)
    };
    if ranges.len() >= LEAST_RANGES
        && [1, 2].iter().any(|third| is_cold(&ranges[third * ranges.len() / 3]))
    {
        for range in ranges {
            let bytes = std::num::NonZero::new(length(range) as u64);
            _ = bytes.map(|bytes| fadvise(file, range.start, Some(bytes), Advice::WillNeed));
        }
    }
}

fn length(range: &Range<u64>) -> usize {
    range.end.saturating_sub(range.start) as usize
}

impl Source for FileSource {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        #[cfg(target_os = "linux")]
        announce(&self.file, ranges);
        let mut buffer = Buf::new();
        buffer.reserve(ranges.iter().map(length).sum());
        for range in ranges {
            fill(&self.file, buffer.grow(length(range)), range.start)?;
        }
        let mut all = buffer.into_bytes();
        Ok(ranges.iter().map(|range| all.split_to(length(range))).collect())
    }

    fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> io::Result<()> {
        // Asked for the same size, the pool lends the same memory each time.
        let most = ranges.iter().map(length).max().unwrap_or(0);
        for range in ranges {
            let mut buffer = Buf::new();
            buffer.reserve(most);
            fill(&self.file, buffer.grow(length(range)), range.start)?;
            if take(buffer.into_bytes()).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn is_prompt(&self) -> bool {
        true
    }

    fn name(&self) -> String {
        self.name.clone()
    }
}
