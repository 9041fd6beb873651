//! The public writers of partitioned files.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::blocks::{PartitionIndex, Partitioning};
use dally_format::error::{Error, Result, invalid};

use super::buffer::RowBuffer;
use super::direct::Direct;
use super::segments::{Segments, encode};
use super::sorted::SortedRows;
use crate::reservation::Reservation;
use crate::{AtomicFile, Framer, StripeBuilder, WriteOptions};

/// Writes rows to the partitions of one file, on any [`Write`].
///
/// When the buffered rows take seven eighths of [`WriteOptions::memory`], each partition's rows
/// go straight to the sink as a segment, so nothing is spilled or written twice. A partition's rows
/// keep their order, unless [`WriteOptions::sort_by`] sorts each segment. To write to a path, use a
/// [`PartitionedFileWriter`].
pub struct PartitionedWriter<W: Write> {
    options: WriteOptions,
    /// Checks batches, and holds no rows.
    checker: StripeBuilder,
    buffer: RowBuffer,
    reservation: Reservation,
    direct: Option<Arc<Direct>>,
    index: PartitionIndex,
    framer: Framer<W>,
    /// Rows may have been lost, so the file must never get its footer.
    failure: Option<Error>,
}

impl<W: Write> PartitionedWriter<W> {
    /// Starts a file of this schema.
    pub fn new(
        sink: W,
        schema: SchemaRef,
        partitioning: Partitioning,
        options: WriteOptions,
    ) -> Result<Self> {
        if options.syncs_stripes {
            return Err(invalid(
                "sync_stripes cannot be used with partitions, whose rows wait in memory",
            ));
        }
        let checker = StripeBuilder::new(schema.clone(), options.clone())?;
        if !partitioning.is_by_id() {
            partitioning.assign(&RecordBatch::new_empty(schema.clone()))?;
        }
        let buffer = RowBuffer::new(schema.clone(), options.budget());
        let (index, mut framer) = (
            PartitionIndex::new(partitioning),
            Framer::for_writer(sink, schema.clone(), &options)?,
        );
        let direct = Direct::new(&schema, framer.footer().fingerprint)
            .filter(|_| !options.has_extras())
            .map(Arc::new);
        let reservation = Reservation::new(&options);
        Ok(Self { options, checker, buffer, reservation, direct, index, framer, failure: None })
    }

    /// Adds rows to a file that is partitioned [by hash](Partitioning::by_hash).
    ///
    /// A batch whose columns differ from the schema's is refused whole, and the writer can go on.
    /// After any other error, every later call fails.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.checker.check(batch)?;
        self.add(batch, &self.index.partitioning.assign(batch)?)
    }

    /// Adds rows to a file that is partitioned [by id](Partitioning::by_id), with one id for each.
    ///
    /// With an id out of range the batch is refused whole, and the writer can go on.
    pub fn write_with_ids(&mut self, batch: &RecordBatch, ids: &[u32]) -> Result<()> {
        self.checker.check(batch)?;
        let (count, rows) = (self.index.partitioning.count(), batch.num_rows());
        if !self.index.partitioning.is_by_id() {
            return Err(invalid("the file is partitioned by hash, so it takes no ids"));
        }
        if ids.len() != rows {
            return Err(invalid(format!("there are {} ids for {rows} rows", ids.len())));
        }
        if let Some(row) = ids.iter().position(|id| *id as usize >= count) {
            let (id, last) = (ids[row], count - 1);
            return Err(invalid(format!("row {row} has id {id}, but partitions are 0 to {last}")));
        }
        self.add(batch, ids)
    }

    /// Writes the buffered rows now, and flushes the sink.
    pub fn flush(&mut self) -> Result<()> {
        self.guarded(|writer| writer.write_segments().and_then(|()| writer.framer.flush()))
    }

    /// The bytes that the segments written so far take. Rows that are still held, and the footer,
    /// do not count.
    pub fn bytes_written(&self) -> u64 {
        self.framer.bytes_written()
    }

    /// Adds a pair to the metadata of the file's schema, or replaces the one with this key. It can
    /// be called at any time before [`finish`](Self::finish), so it suits totals and offsets.
    pub fn insert_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.framer.insert_metadata(key.into(), value.into());
    }

    /// Writes the last segments, the index and the footer, and gives back the sink.
    pub fn finish(mut self) -> Result<W> {
        self.guarded(Self::write_segments)?;
        self.index.write(self.framer.footer());
        self.framer.finish()
    }

    fn add(&mut self, batch: &RecordBatch, ids: &[u32]) -> Result<()> {
        self.guarded(|writer| {
            let mut done = 0;
            while done < batch.num_rows() {
                done += writer.buffer.push(batch, done, ids)?;
                let held = writer.buffer.capacity();
                writer.reservation.resize(held);
                if held >= writer.options.budget() / 8 * 7 || writer.reservation.is_wanted_back() {
                    writer.write_segments()?;
                }
            }
            Ok(())
        })
    }

    fn write_segments(&mut self) -> Result<()> {
        let schema = self.framer.footer().schema.clone();
        let rows = SortedRows::new(&mut self.buffer, schema, &self.options.workers())?;
        encode(rows, &self.direct, &self.options, |Segments { bytes, entries }| {
            let mut rest = &bytes[..];
            for (partition, entry) in entries {
                let stripe;
                (stripe, rest) = rest.split_at(entry.length as usize);
                self.framer.copy(entry, stripe)?;
                self.index.owners.push(partition);
            }
            Ok(())
        })?;
        self.reservation.resize(0);
        Ok(())
    }

    fn guarded(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone().context("an earlier write failed"));
        }
        step(self).inspect_err(|error| self.failure = Some(error.clone()))
    }
}

impl<W: Write> fmt::Debug for PartitionedWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut writer = f.debug_struct("PartitionedWriter");
        writer.field("partitioning", &self.index.partitioning);
        writer.field("failure", &self.failure).finish_non_exhaustive()
    }
}

/// Writes a partitioned file to a path, at which it appears whole or not at all.
///
/// An old file stays in place until [`finish`](Self::finish). Dropping the writer discards the new.
#[derive(Debug)]
pub struct PartitionedFileWriter {
    writer: PartitionedWriter<AtomicFile>,
    path: PathBuf,
}

impl PartitionedFileWriter {
    /// Starts a file of this schema.
    pub fn create(
        path: impl AsRef<Path>,
        schema: SchemaRef,
        partitioning: Partitioning,
        options: WriteOptions,
    ) -> Result<Self> {
        let (file, path) = (AtomicFile::for_writer(&path, &options)?, path.as_ref().to_owned());
        Ok(Self { writer: PartitionedWriter::new(file, schema, partitioning, options)?, path })
    }

    /// As [`PartitionedWriter::write`].
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).map_err(|error| error.context(self.path.display()))
    }

    /// As [`PartitionedWriter::write_with_ids`].
    pub fn write_with_ids(&mut self, batch: &RecordBatch, ids: &[u32]) -> Result<()> {
        self.writer.write_with_ids(batch, ids).map_err(|error| error.context(self.path.display()))
    }

    /// As [`PartitionedWriter::flush`].
    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(|error| error.context(self.path.display()))
    }

    /// As [`PartitionedWriter::bytes_written`].
    pub fn bytes_written(&self) -> u64 {
        self.writer.bytes_written()
    }

    /// As [`PartitionedWriter::insert_metadata`].
    pub fn insert_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.writer.insert_metadata(key, value);
    }

    /// Completes the file, syncs it and its folder to disk, and puts it in place.
    pub fn finish(self) -> Result<()> {
        self.writer.finish().map_err(|error| error.context(self.path.display()))?.commit()
    }
}
