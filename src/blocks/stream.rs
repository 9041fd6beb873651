//! A table's scattered stripes as one stream of bytes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use dally_format::blocks::head;
use dally_format::error::to_io;
use dally_reader::blocks::RawStripes;

use crate::{Result, Table};

/// How much is fetched at once to serve reads of any size.
const LOCAL_WINDOW_BYTES: u64 = 1 << 20;
const REMOTE_WINDOW_BYTES: u64 = 8 << 20;

/// A partition, or any other table, as one seekable stream of bytes that carries its schema.
///
/// The stream is a first block that lists the others, and then each segment just as it lies in the
/// file. Nothing is decoded or checked on the way: the [`BlockScan`](crate::BlockScan) that
/// receives it checks every byte.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use dally::{BlockScan, BlockStream, Table};
///
/// let partition = Table::open("users.dally")?.partition(7)?;
/// let mut sent = Vec::new();
/// BlockStream::new(&partition)?.write_to(&mut sent)?;
///
/// let mut rows = 0;
/// for batch in BlockScan::new().columns(["id"]).read(&sent[..])? {
///     rows += batch?.num_rows() as u64;
/// }
/// assert_eq!(rows, partition.num_rows());
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BlockStream {
    stripes: RawStripes,
    head: Bytes,
    /// Where in the stream each block ends, the head first.
    ends: Arc<[u64]>,
    /// The file that `stripes` are in, for the kernel to send from.
    #[cfg_attr(not(all(unix, feature = "writer")), expect(dead_code))]
    file: Option<Arc<File>>,
    position: u64,
    /// Bytes that were fetched ahead, in order, and where the first of them starts.
    window: (u64, VecDeque<Bytes>),
}

impl BlockStream {
    /// The stream of all of `table`, which may be one [partition](Table::partition).
    pub fn new(table: &Table) -> Result<Self> {
        let stripes = RawStripes(table.clone());
        let entries: Vec<_> = stripes.entries().copied().collect();
        let head = Bytes::from(head::write(stripes.footer(), &entries)?);
        let lengths = [head.len() as u64].into_iter().chain(entries.iter().map(|one| one.length));
        let add = |end: &mut u64, length| {
            *end = end.saturating_add(length);
            Some(*end)
        };
        let ends = lengths.scan(0, add).collect();
        Ok(Self { stripes, head, ends, file: None, position: 0, window: Default::default() })
    }

    /// The stream of one partition of a local file, which `send_to` can leave to the kernel.
    pub fn open(path: impl AsRef<Path>, partition: usize) -> Result<Self> {
        let path = path.as_ref();
        let file = path.is_file().then(|| File::open(path).ok()).flatten();
        let stream = Self::new(&Table::open(path)?.partition(partition)?)?;
        // If the path was replaced meanwhile, the table is of another file.
        Ok(Self { file: file.filter(|file| is_at(file, path)).map(Arc::new), ..stream })
    }

    /// The length in bytes.
    pub fn size(&self) -> u64 {
        self.ends[self.ends.len() - 1]
    }

    /// The whole stream, block by block, whatever the position.
    ///
    /// From a [mapped](Table::open_mmap) file or one in memory, no segment is copied. From any
    /// other, each is read when the iterator reaches it.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Result<Bytes>> + Send + use<> {
        let (stripes, head) = (self.stripes.clone(), self.head.clone());
        (0..self.ends.len()).map(move |block| match block.checked_sub(1) {
            None => Ok(head.clone()),
            Some(stripe) => {
                let entry = stripes.entry(stripe);
                stripes.read_range(entry.range())
            }
        })
    }

    /// Writes the stream from its position to its end, and says how many bytes that was.
    ///
    /// After an error the position is just past the last byte written, so that a sink that would
    /// have blocked can be tried again.
    pub fn write_to(&mut self, sink: &mut impl Write) -> Result<u64> {
        let start = self.position;
        while self.position < self.size() {
            self.write_some(sink)?;
        }
        sink.flush()?;
        Ok(self.position - start)
    }

    /// As [`write_to`](Self::write_to), for a socket, a pipe or a file.
    ///
    /// On Linux, with the `writer` feature, the kernel sends the segments of a stream that came from
    /// [`open`](Self::open), and they never enter the process. Otherwise they are written as usual.
    #[cfg(unix)]
    pub fn send_to(&mut self, sink: &mut (impl Write + std::os::fd::AsFd)) -> Result<u64> {
        let start = self.position;
        #[cfg(feature = "writer")]
        if let Some(file) = self.file.clone() {
            while self.position < self.ends[0] {
                self.write_some(sink)?;
            }
            sink.flush()?;
            while let Some(range) = self.file_ranges(self.position, u64::MAX).next() {
                match dally_writer::send_range(&file, range, sink.as_fd())? {
                    Some(sent @ 1..) => self.position += sent as u64,
                    // The usual way will work, or name the cause.
                    _ => break,
                }
            }
        }
        self.write_to(sink)?;
        Ok(self.position - start)
    }

    fn write_some(&mut self, sink: &mut impl Write) -> Result<()> {
        match sink.write(self.ahead()?) {
            Ok(0) => return Err(io::Error::from(io::ErrorKind::WriteZero).into()),
            Ok(written) => self.position += written as u64,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Where in the file the stream's bytes from `start` to `end` are. `start` is past the head.
    fn file_ranges(&self, start: u64, end: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        let (stripes, ends) = (self.stripes.clone(), self.ends.clone());
        let first = ends.partition_point(|block_end| *block_end <= start);
        (first..ends.len()).map_while(move |block| {
            let (from, offset) = (ends[block - 1], stripes.entry(block - 1).offset);
            let within = |at: u64| offset + (at.clamp(from, ends[block]) - from);
            (from < end).then(|| within(start)..within(end))
        })
    }

    /// Some bytes from the position on. There are none only at the end.
    fn ahead(&mut self) -> Result<&[u8]> {
        let position = self.position;
        if position < self.ends[0] || position >= self.size() {
            return Ok(&self.head[position.min(self.ends[0]) as usize..]);
        }
        let (start, parts) = &mut self.window;
        while let Some(passed) = parts.pop_front_if(|part| *start + part.len() as u64 <= position) {
            *start += passed.len() as u64;
        }
        if parts.is_empty() || position < *start {
            let is_remote = self.stripes.is_remote();
            let bytes = if is_remote { REMOTE_WINDOW_BYTES } else { LOCAL_WINDOW_BYTES };
            let ranges: Vec<_> =
                self.file_ranges(position, position.saturating_add(bytes)).collect();
            self.window = (position, self.stripes.read_ranges(&ranges)?.into());
        }
        Ok(&self.window.1[0][(position - self.window.0) as usize..])
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |found: io::Result<std::fs::Metadata>| found.ok().map(|it| (it.dev(), it.ino()));
    identity(file.metadata()).is_some_and(|own| Some(own) == identity(path.metadata()))
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    false
}

impl Read for BlockStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.ahead().map_err(to_io)?.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for BlockStream {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(by) => self.size().checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        let outside =
            || io::Error::new(io::ErrorKind::InvalidInput, "cannot seek before the start");
        self.position = position.ok_or_else(outside)?;
        Ok(self.position)
    }
}
