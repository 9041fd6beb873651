//! Reads a Parquet file with the async reader, over a modelled network.
//!
//! Every row group is under way from the start, on a thread of its own, so that waiting and
//! decoding overlap as far as they can. The process's CPU affinity limits the decoding.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;

use anyhow::Result;
use futures::executor::{block_on, block_on_stream};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::async_reader::ParquetRecordBatchStreamBuilder;
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ParquetMetaDataReader;

use crate::network::Network;
use crate::protocol::Output;
use crate::read::{Options, Query};
use crate::store::StoredFile;

pub fn read(
    path: &Path,
    network: &Network,
    query: &Query,
    options: &Options,
    output: &mut Output,
) -> Result<()> {
    let tail_start = ideal_tail_start(&File::open(path)?, query, options)?;
    output.restart_clock();
    let mut file = StoredFile::open(File::open(path)?, tail_start, network, options)?;
    let metadata =
        block_on(ArrowReaderMetadata::load_async(&mut file, query.metadata_options(options)))?;
    let metadata = options.retype(metadata)?;
    if let Some(row) = options.after_row {
        scan(&file, &metadata, &Query::of_row(row), options, &mut Output::new(false))?;
        network.take_traffic();
        output.restart_clock();
    }
    scan(&file, &metadata, query, options, output)?;
    output.traffic = Some(network.take_traffic());
    Ok(())
}

/// The best footer hint there is: one request then brings all the metadata that the query uses.
fn ideal_tail_start(file: &File, query: &Query, options: &Options) -> Result<u64> {
    let size = file.metadata()?.len();
    let mut length = [0; 4];
    file.read_exact_at(&mut length, size - 8)?;
    let footer = size - 8 - u64::from(u32::from_le_bytes(length));

    let metadata = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let leaves = || metadata.row_groups().iter().flat_map(|group| group.columns());
    let data_end = leaves().map(|leaf| leaf.byte_range()).map(|(at, bytes)| at + bytes).max();
    let offset_indexes = leaves().filter_map(|leaf| leaf.offset_index_offset()).min();
    let filters = leaves().filter_map(|leaf| leaf.bloom_filter_offset()).min();
    let wanted = [
        offset_indexes.filter(|_| query.skips_rows()),
        filters.filter(|_| options.bloom && !query.conditions.is_empty()),
    ];
    let starts = wanted.into_iter().flatten().map(|start| start as u64);
    Ok(starts.filter(|&start| Some(start) >= data_end).fold(footer, u64::min))
}

fn scan(
    file: &StoredFile,
    metadata: &ArrowReaderMetadata,
    query: &Query,
    options: &Options,
    output: &mut Output,
) -> Result<()> {
    let keep = output.keep;
    let read_group = |group: usize| -> Result<Output> {
        let (mut file, mut part) = (file.clone(), Output::new(keep));
        for condition in query.conditions.iter().filter(|_| options.bloom) {
            if let Some(leaf) = condition.bloom_leaf(metadata.metadata().row_group(group))
                && condition
                    .is_ruled_out(block_on(Sbbf::read_from_column_chunk_async(leaf, &mut file))?)
            {
                return Ok(part);
            }
        }
        let reader = ParquetRecordBatchStreamBuilder::new_with_metadata(file, metadata.clone());
        for batch in block_on_stream(query.apply(reader, group, options)?.build()?) {
            part.push(batch?);
        }
        Ok(part)
    };
    let parts = thread::scope(|scope| {
        let groups = 0..metadata.metadata().num_row_groups();
        let groups = groups.filter(|&group| !query.skips_group(metadata.metadata(), group));
        let readers: Vec<_> = groups.map(|group| scope.spawn(move || read_group(group))).collect();
        let parts = readers.into_iter().map(|reader| reader.join().expect("a reader panicked"));
        parts.collect::<Result<Vec<_>>>()
    })?;
    for part in parts {
        output.rows += part.rows;
        output.batches.extend(part.batches);
    }
    Ok(())
}
