//! Reads a local Parquet file: metadata once, then row groups spread over the threads.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::bloom_filter::Sbbf;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use crate::protocol::Output;
use crate::read::{Options, Query};

pub fn read(path: &Path, query: &Query, options: &Options, output: &mut Output) -> Result<()> {
    let file = File::open(path)?;
    if options.mapped {
        // SAFETY: nothing changes the benchmark's files while a worker reads them.
        let map = unsafe { memmap2::Mmap::map(&file)? };
        scan(Bytes::from_owner(map), query, options, output)
    } else {
        let size = file.metadata()?.len();
        scan(Positional { file: Arc::new(file), size, position: 0 }, query, options, output)
    }
}

fn scan(
    input: impl ChunkReader + Clone + 'static,
    query: &Query,
    options: &Options,
    output: &mut Output,
) -> Result<()> {
    let metadata =
        options.retype(ArrowReaderMetadata::load(&input, query.metadata_options(options))?)?;
    let read_group = |group: usize| -> Result<Output> {
        let mut part = Output::new(output.keep);
        if query.skips_group(metadata.metadata(), group) {
            return Ok(part);
        }
        for condition in query.conditions.iter().filter(|_| options.bloom) {
            if let Some(leaf) = condition.bloom_leaf(metadata.metadata().row_group(group))
                && condition.is_ruled_out(Sbbf::read_from_column_chunk(leaf, &input)?)
            {
                return Ok(part);
            }
        }
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(input.clone(), metadata.clone());
        for batch in query.apply(reader, group, options)?.build()? {
            part.push(query.finish(batch?, options)?);
        }
        Ok(part)
    };
    let groups = (0..metadata.metadata().num_row_groups()).into_par_iter().with_max_len(1);
    for part in groups.map(read_group).collect::<Result<Vec<_>>>()? {
        output.rows += part.rows;
        output.batches.extend(part.batches);
    }
    Ok(())
}

/// A file read with `pread`. The crate's own reader for `File` duplicates the descriptor and
/// seeks for every page, which is slower and cannot be shared between threads.
#[derive(Clone)]
struct Positional {
    file: Arc<File>,
    size: u64,
    position: u64,
}

impl Read for Positional {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Length for Positional {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Positional {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let mut buffer = vec![0; length];
        self.file.read_exact_at(&mut buffer, start)?;
        Ok(buffer.into())
    }
}
