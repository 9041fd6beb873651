//! A file around its stripes: the prologue before them, a mark after each, and the footer.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::metadata::landmarks::{MARK_BYTES, write_mark, write_prologue};
use dally_format::metadata::{BoundsWriter, Directory, Footer, StripeEntry};

use crate::{WriteOptions, Written};

const BUFFER_BYTES: usize = 256 << 10;

/// Cuts long writes. For those Linux takes huge pages, and finding them can triple a write's time.
struct InPieces<W>(W);

impl<W: Write> Write for InPieces<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(&bytes[..bytes.len().min(BUFFER_BYTES)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes stripes one after another, wherever their bytes come from, and lists them in a footer.
pub struct Framer<W: Write> {
    sink: BufWriter<InPieces<W>>,
    offset: u64,
    footer: Footer,
    nodes: usize,
    bounds: BoundsWriter,
    flushes_stripes: bool,
}

impl<W: Write> Framer<W> {
    /// Starts a file.
    pub fn new(sink: W, schema: SchemaRef) -> Result<Self> {
        Self::like(sink, &Footer::new(schema)?)
    }

    /// Starts a file for a writer that has these options.
    pub(crate) fn for_writer(sink: W, schema: SchemaRef, options: &WriteOptions) -> Result<Self> {
        let mut framer =
            Self { flushes_stripes: options.syncs_stripes, ..Self::new(sink, schema)? };
        framer.flush_if_asked().map(|()| framer)
    }

    /// Starts a file that can take the stripes of the one with this footer.
    pub fn like(sink: W, other: &Footer) -> Result<Self> {
        let footer = Footer { summary: Default::default(), ..other.with_stripes(Vec::new()) };
        let (nodes, prologue) = (footer.layout().nodes(), write_prologue(&footer)?);
        let mut sink = BufWriter::with_capacity(BUFFER_BYTES, InPieces(sink));
        sink.write_all(&prologue)?;
        let (offset, bounds) = (prologue.len() as u64, BoundsWriter::new(nodes));
        Ok(Self { sink, offset, footer, nodes, bounds, flushes_stripes: false })
    }

    /// The footer so far.
    pub fn footer(&mut self) -> &mut Footer {
        &mut self.footer
    }

    /// The bytes of the file so far, some of which may wait in a buffer.
    pub fn bytes_written(&self) -> u64 {
        self.offset
    }

    /// Sets a pair in the schema's metadata, on which no stripe depends.
    pub fn insert_metadata(&mut self, key: String, value: String) {
        Arc::make_mut(&mut self.footer.schema).metadata.insert(key, value);
    }

    /// Adds the stripe that `write` writes and describes.
    pub fn stripe(&mut self, write: impl FnOnce(&mut dyn Write) -> Result<Written>) -> Result<()> {
        let Written { entry, directory } = write(&mut self.sink)?;
        let (entry, mut extents) =
            (StripeEntry { offset: self.offset, ..entry }, Extents::default());
        extents.extend([(entry.tail(entry.directory_length).start, directory.into())]);
        let header = Directory::read(&entry, &extents, self.footer.fingerprint, self.nodes)?;
        self.bounds.add(&entry, &header, &extents)?;
        let summary = &mut self.footer.summary;
        summary.indexed.extend(header.lookups.indexes.iter().map(|index| index.subject.clone()));
        summary.has_row_copy |= header.lookups.row_copy.is_some();
        self.sink.write_all(&write_mark(&entry))?;
        self.offset += entry.length + MARK_BYTES as u64;
        self.footer.stripes.push(entry);
        self.flush_if_asked()
    }

    fn flush_if_asked(&mut self) -> Result<()> {
        if self.flushes_stripes { self.flush() } else { Ok(()) }
    }

    /// Adds a stripe that is in memory.
    pub fn copy(&mut self, entry: StripeEntry, bytes: &[u8]) -> Result<()> {
        let directory = bytes[entry.tail(entry.directory_length).start as usize..].to_vec();
        self.stripe(|sink| Ok(sink.write_all(bytes).map(|()| Written { entry, directory })?))
    }

    /// Hands the stripes so far to the sink.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.sink.flush()?)
    }

    /// Writes the stripes' bounds and the footer, and gives back the sink.
    pub fn finish(mut self) -> Result<W> {
        let (pages, bounds) = self.bounds.finish(self.offset).unzip();
        self.footer.summary.bounds = bounds;
        let written = self.footer.write().and_then(|footer| {
            self.sink.write_all(pages.unwrap_or_default().items())?;
            self.sink.write_all(&footer)?;
            self.flush()
        });
        // Dropping the buffer would try again, and could finish a file that was reported failed.
        let (InPieces(sink), _) = self.sink.into_parts();
        written.map(|()| sink)
    }
}
