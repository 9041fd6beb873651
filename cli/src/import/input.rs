//! One input, which can be read more than once.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::RecordBatch;
use dally_store::{Address, Object, StoreOptions};
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use crate::format::{Compression, Format};
use crate::place;

const DOWNLOAD_BYTES: u64 = 8 << 20;
const DOWNLOADS_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub format: Format,
    /// Bytes as stored, which is what `progress` counts.
    pub size: u64,
    pub progress: ProgressBar,
    /// One row, with the values of its `key=value` folders.
    pub folders: Option<RecordBatch>,
    location: Location,
    compression: Option<Compression>,
}

#[derive(Clone)]
enum Location {
    Path(PathBuf),
    /// A copy in a temporary file that has no name, and so cannot be left behind.
    Copy(Arc<File>),
}

impl Input {
    pub fn new(path: &Path, format: Option<Format>, progress: ProgressBar) -> Result<Self> {
        let name = if path == "-" { "standard input".into() } else { place::name(path) };
        let open = || {
            let mut input = Self {
                name: name.clone(),
                format: Format::Csv,
                size: 0,
                progress,
                folders: None,
                location: Location::of(path)?,
                compression: None,
            };
            input.identify(format.or(Format::of_path(path)))?;
            anyhow::Ok(input)
        };
        open().context(name)
    }

    fn identify(&mut self, named: Option<Format>) -> Result<()> {
        self.compression = Compression::of_content(&head(self.file()?)?);
        let head = head(self.decompress(self.file()?)?)?;
        if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xD0\xCF\x11\xE0") {
            bail!("this is a workbook or a zip archive; save the table as CSV first");
        }
        self.format = match (named, Format::of_content(&head)) {
            // Both kinds of Arrow IPC go by the same extensions.
            (Some(Format::Arrow | Format::Arrows), Format::Arrow) => Format::Arrow,
            (Some(Format::Arrow | Format::Arrows), _) => Format::Arrows,
            (Some(named), _) => named,
            (None, found) => found,
        };
        let seeks = !self.format.is_text() && self.format != Format::Arrows;
        if seeks && self.compression.is_some() {
            self.location = Location::copy(self.decompress(self.file()?)?)?;
            self.compression = None;
        }
        self.size = self.file()?.metadata()?.len();
        Ok(())
    }

    /// The bytes as stored, from their start.
    pub fn file(&self) -> io::Result<File> {
        match &self.location {
            Location::Path(path) => File::open(path),
            Location::Copy(copy) => {
                let mut file = copy.try_clone()?;
                file.rewind()?;
                Ok(file)
            }
        }
    }

    /// `None` for a temporary copy.
    pub fn path(&self) -> Option<&Path> {
        match &self.location {
            Location::Path(path) => Some(path),
            Location::Copy(_) => None,
        }
    }

    /// The decompressed bytes, from their start. Reading them moves the progress bar.
    pub fn reader(&self) -> io::Result<Box<dyn Read + Send>> {
        self.decompress(self.progress.wrap_read(self.file()?))
    }

    fn decompress(&self, stored: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self.compression {
            None => Box::new(BufReader::new(stored)),
            Some(Compression::Gzip) => Box::new(MultiGzDecoder::new(stored)),
            Some(Compression::Zstd) => Box::new(zstd::Decoder::new(stored)?),
        })
    }
}

impl Location {
    fn of(path: &Path) -> Result<Self> {
        if path == "-" {
            return Self::copy(io::stdin().lock());
        }
        if let Some(url) = place::url(path) {
            return Self::download(url);
        }
        if fs::metadata(path)?.is_file() {
            Ok(Self::Path(path.into()))
        } else {
            Self::copy(File::open(path)?)
        }
    }

    fn download(url: &str) -> Result<Self> {
        let (object, _) = Object::open(&Address::parse(url, &StoreOptions::default())?, 1)?;
        let starts = (0..object.size()).step_by(DOWNLOAD_BYTES as usize);
        let ranges: Vec<_> = starts.map(|at| at..object.size().min(at + DOWNLOAD_BYTES)).collect();
        let mut copy = tempfile::tempfile().context("cannot make a temporary file")?;
        for some in ranges.chunks(DOWNLOADS_AT_ONCE) {
            for bytes in object.read(some)? {
                copy.write_all(&bytes).context("cannot copy it to a temporary file")?;
            }
        }
        Ok(Self::Copy(copy.into()))
    }

    fn copy(mut bytes: impl Read) -> Result<Self> {
        let mut copy = tempfile::tempfile().context("cannot make a temporary file")?;
        io::copy(&mut bytes, &mut copy).context("cannot copy it to a temporary file")?;
        Ok(Self::Copy(copy.into()))
    }
}

fn head(bytes: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(512).read_to_end(&mut head)?;
    Ok(head)
}
