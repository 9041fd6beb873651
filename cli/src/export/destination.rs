//! Where output goes, compressed if its name says so.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Error, Result};
use dally::AtomicSink;
use dally::StoreOptions;
use flate2::write::GzEncoder;

use crate::failure::wrong_call;
use crate::format::{Compression, Format};
use crate::interrupt::{self, Postponed};
use crate::place;
use crate::terminal::Stdout;

const BUFFER_BYTES: usize = 64 << 10;

/// An output. A file takes its place when it is committed, and leaves nothing if it is dropped.
pub struct Destination {
    sink: BufWriter<Box<dyn Sink>>,
    name: String,
    is_stdout: bool,
    is_terminal: bool,
    has_failed: bool,
    /// Dropped after the sink, so that Ctrl-C waits for a temporary file to be removed.
    _postponed: Option<Postponed>,
}

trait Sink: Write + Send {
    fn commit(mut self: Box<Self>) -> Result<()> {
        Ok(self.flush()?)
    }
}

impl Sink for Stdout {}

impl Sink for File {}

impl Sink for AtomicSink {
    fn commit(self: Box<Self>) -> Result<()> {
        Ok((*self).commit()?)
    }
}

impl Sink for GzEncoder<Box<dyn Sink>> {
    fn commit(self: Box<Self>) -> Result<()> {
        self.finish()?.commit()
    }
}

impl Sink for zstd::Encoder<'static, Box<dyn Sink>> {
    fn commit(self: Box<Self>) -> Result<()> {
        self.finish()?.commit()
    }
}

impl Destination {
    /// `-` is standard output. A pipe or a device is written to directly.
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdout = path == "-" || path == "/dev/stdout";
        let name = if is_stdout { "standard output".into() } else { place::name(path) };
        if let Some(packing) = Compression::unsupported(path) {
            return Err(wrong_call(format_args!("cannot write .{packing}; use .gz or .zst")));
        }
        if Compression::of_path(path).is_some() && Format::of_path(path) == Some(Format::Dally) {
            return Err(wrong_call("a Dally file is compressed within; end its name in .dally"));
        }
        let is_special = is_special(path);
        let postponed = (!is_stdout && !is_special).then(interrupt::postpone);
        let (sink, is_terminal): (Box<dyn Sink>, _) = if is_stdout {
            (Box::new(Stdout), io::stdout().is_terminal())
        } else if is_special {
            let file = File::create(path).with_context(|| format!("cannot write {name}"))?;
            let is_terminal = file.is_terminal();
            (Box::new(file), is_terminal)
        } else {
            (Box::new(AtomicSink::create(path, &StoreOptions::default())?), false)
        };
        // Parquet compresses within, and a name such as part.parquet.zst only says how.
        let is_packed = Format::of_path(path) == Some(Format::Parquet);
        let sink: Box<dyn Sink> = match Compression::of_path(path).filter(|_| !is_packed) {
            Some(Compression::Gzip) => Box::new(GzEncoder::new(sink, Default::default())),
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(sink, 0)?;
                encoder.include_checksum(true)?;
                Box::new(encoder)
            }
            None => sink,
        };
        let sink = BufWriter::with_capacity(BUFFER_BYTES, sink);
        Ok(Self { sink, name, is_stdout, is_terminal, has_failed: false, _postponed: postponed })
    }

    /// Fails now if a file that is written last could not be made.
    pub fn expect_writable(path: &Path) -> Result<()> {
        // Opening and closing a pipe would end its reader.
        if is_special(path) { Ok(()) } else { Self::open(path).map(drop) }
    }

    /// Writes a small file in one step.
    pub fn save(path: &Path, text: &str) -> Result<()> {
        let mut out = Self::open(path)?;
        out.write_all(text.as_bytes()).map_err(|error| out.blame(error))?;
        out.commit()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_stdout(&self) -> bool {
        self.is_stdout
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// For output that is not text.
    pub fn refuse_terminal(&self) -> Result<()> {
        if self.is_terminal {
            return Err(wrong_call("this format is not text; redirect it, or name a file"));
        }
        Ok(())
    }

    /// Names the output in an error that came from it.
    pub fn blame(&self, error: impl Into<Error>) -> Error {
        if self.has_failed {
            error.into().context(format!("cannot write {}", self.name))
        } else {
            error.into()
        }
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush().map_err(|error| self.blame(error))?;
        interrupt::check()?;
        self.sink.into_parts().0.commit()
    }
}

/// Whether it is a pipe or a device.
fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        interrupt::check()?;
        self.sink.write(bytes).inspect_err(|_| self.has_failed = true)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush().inspect_err(|_| self.has_failed = true)
    }
}
