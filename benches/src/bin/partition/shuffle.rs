//! The usual shuffle: zstd Arrow IPC, with spill files and a final merge.
//!
//! It holds the caller's batches without a copy, compresses at level 1 on every core with reused
//! contexts, writes the schema once, and merges its last rows from memory.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_ipc::CompressionType;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_schema::SchemaRef;
use arrow_select::interleave::interleave_record_batch;
use dally::Partitioning;

use crate::on_all_cores;

const BATCH_ROWS: usize = 8192;

pub struct Shuffle {
    path: PathBuf,
    schema: SchemaRef,
    partitioning: Partitioning,
    memory: usize,
    batches: Vec<RecordBatch>,
    /// For each partition, the batch and the row of each of its rows.
    rows: Vec<Vec<(usize, usize)>>,
    held_bytes: usize,
    /// Each file, and the length of each partition in it.
    spills: Vec<(File, Vec<u64>)>,
}

/// The finished file, and its index.
pub struct Shuffled {
    path: PathBuf,
    schema: Vec<u8>,
    partitions: Vec<Range<u64>>,
}

fn buffer_bytes(array: &dyn Array) -> usize {
    let data = array.to_data();
    let children = data.child_data().iter().map(|child| buffer_bytes(&make_array(child.clone())));
    data.buffers().iter().map(|buffer| buffer.len()).chain(children).sum()
}

/// IPC would otherwise write every buffer that a view points into.
pub fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let compact = |array: &ArrayRef| match array.as_string_view_opt() {
        Some(views) => Arc::new(views.gc()),
        None => array.clone(),
    };
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect())?)
}

impl Shuffle {
    pub fn new(path: &Path, schema: SchemaRef, partitioning: Partitioning, memory: usize) -> Self {
        let (path, rows) = (path.to_owned(), vec![Vec::new(); partitioning.count()]);
        let (batches, held_bytes, spills) = Default::default();
        Self { path, schema, partitioning, memory, batches, rows, held_bytes, spills }
    }

    pub fn write(&mut self, batch: &RecordBatch, ids: Option<&[u32]>) -> Result<()> {
        let ids = ids.map_or_else(|| self.partitioning.assign(batch), |ids| Ok(ids.to_vec()))?;
        for (row, id) in ids.into_iter().enumerate() {
            self.rows[id as usize].push((self.batches.len(), row));
        }
        self.held_bytes += batch.columns().iter().map(|array| buffer_bytes(array)).sum::<usize>();
        self.held_bytes += size_of::<(usize, usize)>() * batch.num_rows();
        self.batches.push(batch.clone());
        if self.held_bytes >= self.memory { self.spill() } else { Ok(()) }
    }

    fn encoder(&self) -> Result<StreamWriter<Vec<u8>>> {
        let options =
            IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD))?;
        let options = options.try_with_compression_level(Some(1))?;
        Ok(StreamWriter::try_new_with_options(Vec::new(), &self.schema, options)?)
    }

    /// The messages of each partition's buffered rows.
    fn encode(&mut self) -> Result<Vec<Vec<u8>>> {
        let batches: Vec<_> = self.batches.iter().collect();
        let encode = |encoder: &mut StreamWriter<Vec<u8>>, partition: usize| {
            encoder.get_mut().clear();
            for rows in self.rows[partition].chunks(BATCH_ROWS) {
                encoder.write(&compact(&interleave_record_batch(&batches, rows)?)?)?;
            }
            Ok(std::mem::take(encoder.get_mut()))
        };
        let encoded = on_all_cores(self.rows.len(), || self.encoder(), encode)?;
        self.rows.iter_mut().for_each(Vec::clear);
        (self.batches, self.held_bytes) = Default::default();
        Ok(encoded)
    }

    fn spill(&mut self) -> Result<()> {
        let encoded = self.encode()?;
        let mut file = BufWriter::new(tempfile::tempfile_in(self.path.with_file_name(""))?);
        encoded.iter().try_for_each(|bytes| file.write_all(bytes))?;
        let mut file = file.into_inner()?;
        file.rewind()?;
        self.spills.push((file, encoded.iter().map(|bytes| bytes.len() as u64).collect()));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Shuffled> {
        let (mut out, mut partitions) = (File::create(&self.path)?, Vec::new());
        for (partition, last) in self.encode()?.into_iter().enumerate() {
            let start = out.stream_position()?;
            for (spill, lengths) in &self.spills {
                io::copy(&mut spill.take(lengths[partition]), &mut out)?;
            }
            out.write_all(&last)?;
            partitions.push(start..out.stream_position()?);
        }
        let schema = self.encoder()?.get_ref().clone();
        Ok(Shuffled { path: self.path, schema, partitions })
    }
}

impl Shuffled {
    /// Decodes one partition, and counts its rows.
    pub fn read(&self, partition: usize) -> Result<usize> {
        let (mut file, place) = (File::open(&self.path)?, &self.partitions[partition]);
        file.seek(SeekFrom::Start(place.start))?;
        let stream = self.schema.chain(BufReader::new(file.take(place.end - place.start)));
        StreamReader::try_new(stream, None)?.map(|batch| Ok(batch?.num_rows())).sum()
    }
}
