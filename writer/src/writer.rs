//! The public writers.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::error::{Error, Result};

use crate::{AtomicFile, Framer, StripeBuilder, WriteOptions};

/// Writes batches to any [`Write`], a stripe at a time.
///
/// The writer copies what it is given, and keeps no reference to a batch. The output is a Dally
/// file only after [`finish`](Self::finish). To write to a path, use a [`FileWriter`].
pub struct Writer<W: Write> {
    stripe: StripeBuilder,
    framer: Framer<W>,
    /// Rows may have been lost, so the file must never get its footer.
    failure: Option<Error>,
}

impl<W: Write> Writer<W> {
    /// Starts a file of this schema.
    pub fn new(sink: W, schema: SchemaRef, options: WriteOptions) -> Result<Self> {
        let stripe = StripeBuilder::new(schema.clone(), options.clone())?;
        Ok(Self { stripe, framer: Framer::for_writer(sink, schema, &options)?, failure: None })
    }

    /// Adds rows.
    ///
    /// A batch whose columns differ from the schema's is refused whole, and the writer can go on.
    /// After any other error, every later call fails.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.stripe.check(batch)?;
        self.guarded(|writer| {
            let mut done = 0;
            while writer.stripe.fill(batch, &mut done)? {
                writer.write_stripe()?;
            }
            Ok(())
        })
    }

    /// Ends the open stripe now, if it has rows, and flushes the sink.
    pub fn end_stripe(&mut self) -> Result<()> {
        self.guarded(|writer| writer.write_stripe().and_then(|()| writer.framer.flush()))
    }

    /// The bytes that the stripes written so far take. Rows that are still held, and the footer,
    /// do not count.
    pub fn bytes_written(&self) -> u64 {
        self.framer.bytes_written()
    }

    /// Adds a pair to the metadata of the file's schema, or replaces the one with this key. It can
    /// be called at any time before [`finish`](Self::finish), so it suits totals and offsets.
    pub fn insert_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.framer.insert_metadata(key.into(), value.into());
    }

    /// Writes the last stripe and the footer, and gives back the sink.
    pub fn finish(mut self) -> Result<W> {
        self.guarded(Self::write_stripe)?;
        self.framer.finish()
    }

    fn write_stripe(&mut self) -> Result<()> {
        if self.stripe.rows() == 0 {
            return Ok(());
        }
        self.framer.stripe(|sink| self.stripe.finish(sink))
    }

    fn guarded(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone().context("an earlier write failed"));
        }
        step(self).inspect_err(|error| self.failure = Some(error.clone()))
    }
}

impl<W: Write> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("failure", &self.failure).finish_non_exhaustive()
    }
}

/// Writes batches to a path, at which the file appears whole or not at all.
///
/// An old file stays in place until [`finish`](Self::finish). Dropping the writer discards the new,
/// unless it [syncs its stripes](WriteOptions::sync_stripes).
#[derive(Debug)]
pub struct FileWriter {
    writer: Writer<AtomicFile>,
    path: PathBuf,
}

impl FileWriter {
    /// Starts a file of this schema.
    pub fn create(
        path: impl AsRef<Path>,
        schema: SchemaRef,
        options: WriteOptions,
    ) -> Result<Self> {
        let (file, path) = (AtomicFile::for_writer(&path, &options)?, path.as_ref().to_owned());
        Ok(Self { writer: Writer::new(file, schema, options)?, path })
    }

    /// As [`Writer::write`].
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).map_err(|error| error.context(self.path.display()))
    }

    /// As [`Writer::end_stripe`].
    pub fn end_stripe(&mut self) -> Result<()> {
        self.writer.end_stripe().map_err(|error| error.context(self.path.display()))
    }

    /// As [`Writer::bytes_written`].
    pub fn bytes_written(&self) -> u64 {
        self.writer.bytes_written()
    }

    /// As [`Writer::insert_metadata`].
    pub fn insert_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.writer.insert_metadata(key, value);
    }

    /// Completes the file, syncs it and its folder to disk, and puts it in place.
    pub fn finish(self) -> Result<()> {
        self.writer.finish().map_err(|error| error.context(self.path.display()))?.commit()
    }
}
