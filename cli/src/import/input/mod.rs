//! One input, which can be read more than once.

mod spool;

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail};
use arrow_array::RecordBatch;
use dally::internal::InputFile;
use dally_store::{Address, Object, StoreOptions};
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use self::spool::{Spool, Spooled};
use crate::format::{Compression, Format};
use crate::place;

const DOWNLOAD_BYTES: u64 = 8 << 20;
const DOWNLOADS_AT_ONCE: usize = 4;
/// An input is known by this many of its first bytes.
const HEAD_BYTES: usize = 512;
/// The most that `zstd --long` writes. A decoder takes only the window that its file asks for.
const MAX_ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub format: Format,
    /// Bytes as stored, which is what `progress` counts.
    pub size: u64,
    pub progress: ProgressBar,
    /// One row, with the values of its `key=value` folders.
    pub folders: Option<RecordBatch>,
    /// Set if it belongs to a versioned data set. It is then read through this alone.
    pub versioned: Option<InputFile>,
    location: Location,
    compression: Option<Compression>,
    /// It has nothing but white space, and so shows no format.
    is_blank: bool,
}

#[derive(Clone)]
enum Location {
    Path(PathBuf),
    Copy(Spooled),
}

/// Opens the files of one import. `format` overrides what their names and contents say.
pub fn open_all(
    files: &[InputFile],
    format: Option<Format>,
    progress: &ProgressBar,
) -> Result<Vec<Input>> {
    let mut spool = Spool::default();
    let open = |file: &InputFile| Input::new(file, format, progress.clone(), &mut spool);
    let mut inputs = files.iter().map(open).collect::<Result<Vec<_>>>()?;

    // An empty `part-00001` would count as CSV, and could not be joined with parts of JSON.
    let shown = inputs.iter().find(|input| !input.is_blank).map(|input| input.format);
    if let Some(format) = shown.filter(|format| format.is_text()) {
        let blanks = inputs.iter_mut().filter(|input| input.is_blank && input.format.is_text());
        blanks.for_each(|input| input.format = format);
    }
    Ok(inputs)
}

impl Input {
    fn new(
        file: &InputFile,
        format: Option<Format>,
        progress: ProgressBar,
        spool: &mut Spool,
    ) -> Result<Self> {
        let path = file.path.as_path();
        let name = if path == "-" { "standard input".into() } else { place::name(path) };
        let mut input = Self {
            name: name.clone(),
            format: Format::Dally,
            size: file.listed_bytes().unwrap_or(0),
            progress,
            folders: None,
            versioned: file.schema.is_some().then(|| file.clone()),
            location: Location::Path(path.into()),
            compression: None,
            is_blank: false,
        };
        if input.versioned.is_none() {
            input.location = Location::of(path, spool).context(name.clone())?;
            input.identify(format.or(Format::of_path(path)), spool).context(name)?;
        }
        Ok(input)
    }

    fn identify(&mut self, named: Option<Format>, spool: &mut Spool) -> Result<()> {
        self.compression = Compression::of_content(&head(self.stored()?)?);
        let head = head(self.decompress(self.stored()?)?)?;
        if let Some(advice) = advice_on_packing(&head) {
            bail!("this is {advice}");
        }
        // Byte-order marks and the zero bytes of UTF-16 are no content either.
        let is_filler = |byte: &u8| b" \t\r\n\0\xEF\xBB\xBF\xFE\xFF".contains(byte);
        self.is_blank = head.len() < HEAD_BYTES && head.iter().all(is_filler);
        self.format = match (named, Format::of_content(&head)) {
            // Both kinds of Arrow IPC go by the same extensions.
            (Some(Format::Arrow | Format::Arrows), Format::Arrow) => Format::Arrow,
            (Some(Format::Arrow | Format::Arrows), _) => Format::Arrows,
            (Some(named), _) => named,
            (None, found) => found,
        };
        let seeks = !self.format.is_text() && self.format != Format::Arrows;
        if seeks && self.compression.is_some() {
            self.location = Location::copy(self.decompress(self.stored()?)?, spool)?;
            self.compression = None;
        }
        self.size = match &self.location {
            Location::Path(path) => fs::metadata(path)?.len(),
            Location::Copy(copy) => copy.len(),
        };
        Ok(())
    }

    /// The bytes as stored, for a reader that seeks.
    pub fn file(&self) -> io::Result<File> {
        match &self.location {
            Location::Path(path) => File::open(path),
            Location::Copy(copy) => copy.to_file(),
        }
    }

    /// The bytes as stored, from their start.
    fn stored(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.location {
            Location::Path(path) => Box::new(File::open(path)?),
            Location::Copy(copy) => Box::new(copy.clone()),
        })
    }

    /// Puts its name on an error. Dally's own errors have it already.
    pub fn blame(&self, error: Error) -> Error {
        let is_named = error.to_string().starts_with(&format!("{}: ", self.name));
        if is_named { error } else { error.context(self.name.clone()) }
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
        self.decompress(self.progress.wrap_read(self.stored()?))
    }

    fn decompress(&self, stored: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self.compression {
            None => Box::new(BufReader::new(stored)),
            Some(Compression::Gzip) => Box::new(MultiGzDecoder::new(stored)),
            Some(Compression::Zstd) => {
                let mut decoder = zstd::Decoder::new(stored)?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }
}

impl Location {
    fn of(path: &Path, spool: &mut Spool) -> Result<Self> {
        if path == "-" {
            return Self::copy(io::stdin().lock(), spool);
        }
        if let Some(url) = place::url(path) {
            return Self::download(url, spool);
        }
        if fs::metadata(path)?.is_file() {
            Ok(Self::Path(path.into()))
        } else {
            Self::copy(File::open(path)?, spool)
        }
    }

    fn download(url: &str, spool: &mut Spool) -> Result<Self> {
        let (object, _) = Object::open(&Address::parse(url, &StoreOptions::default())?, 1)?;
        let starts = (0..object.size()).step_by(DOWNLOAD_BYTES as usize);
        let ranges: Vec<_> = starts.map(|at| at..object.size().min(at + DOWNLOAD_BYTES)).collect();
        let copy = spool.add(|copy| {
            for some in ranges.chunks(DOWNLOADS_AT_ONCE) {
                for bytes in object.read(some)? {
                    copy.write_all(&bytes).context("cannot copy it to a temporary file")?;
                }
            }
            Ok(())
        });
        copy.map(Self::Copy)
    }

    fn copy(mut bytes: impl Read, spool: &mut Spool) -> Result<Self> {
        let copy = spool.add(|copy| {
            io::copy(&mut bytes, copy).map(drop).context("cannot copy it to a temporary file")
        });
        copy.map(Self::Copy)
    }
}

/// What a file is that starts with `head` and may hold a table, but cannot be read as it is.
fn advice_on_packing(head: &[u8]) -> Option<&'static str> {
    let at = |start: usize, bytes: &[u8]| head.get(start..).is_some_and(|r| r.starts_with(bytes));
    // The name of a zip archive's first member starts here.
    let is_workbook = ["[Content_Types]", "_rels/", "docProps/", "xl/", "mimetype"]
        .iter()
        .any(|name| at(30, name.as_bytes()));
    Some(match head {
        [b'P', b'K', 3, 4, ..] if !is_workbook => "a zip archive; unpack it first",
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
            "a workbook; save the table as CSV first"
        }
        _ if at(0, b"\xFD7zXZ\0") => "compressed with xz; pipe it in with `xz -dc`",
        _ if at(0, b"BZh") && at(4, b"1AY&SY") => {
            "compressed with bzip2; pipe it in with `bzip2 -dc`"
        }
        _ if at(0, b"\x04\x22\x4D\x18") => "compressed with lz4; pipe it in with `lz4 -dc`",
        _ if at(0, b"7z\xBC\xAF\x27\x1C") => "a 7z archive; unpack it first",
        _ if Format::of_content(head).is_text()
            && (at(257, b"ustar\0") || at(257, b"ustar  \0")) =>
        {
            "a tar archive; unpack it first"
        }
        _ => return None,
    })
}

fn head(bytes: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}
