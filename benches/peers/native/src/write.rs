//! Writes zstd Parquet with a page index, encoding row groups in parallel.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Result;
use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::{Compression, Encoding, Type, ZstdLevel};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use rayon::prelude::*;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    group_rows: usize,
    page_bytes: usize,
    /// Dotted paths of the leaves that get no dictionary, which a reader must load whole.
    #[serde(default)]
    plain_leaves: Vec<String>,
    /// Give each leaf the encoding that makes its first row group smallest.
    #[serde(default)]
    smallest: bool,
}

pub fn write(path: &Path, table: &[RecordBatch], options: &Options) -> Result<()> {
    let groups: Vec<_> = row_groups(table, options.group_rows).into_iter().enumerate().collect();
    let chosen = if options.smallest { smallest(&groups[0].1, options)? } else { Vec::new() };
    let settings = properties(options, &chosen);
    let writer = ArrowWriter::try_new(File::create(path)?, table[0].schema(), settings)?;
    let (mut file, factory) = writer.into_serialized_writer()?;

    // One wave of row groups goes to the file while the next is encoded.
    let mut encoded = Vec::new();
    for wave in groups.chunks(rayon::current_num_threads()) {
        let encode_wave = || {
            wave.par_iter()
                .map(|(index, batches)| encode(factory.create_column_writers(*index)?, batches))
                .collect::<Result<Vec<_>>>()
        };
        let (appended, next) = rayon::join(|| append(&mut file, encoded), encode_wave);
        appended?;
        encoded = next?;
    }
    append(&mut file, encoded)?;
    file.close()?;
    Ok(())
}

/// The leaves that are smaller in some other encoding than with a dictionary.
fn smallest(sample: &[RecordBatch], options: &Options) -> Result<Vec<(ColumnPath, Encoding)>> {
    let chunks = |chosen: &[_]| -> Result<Vec<ColumnChunkMetaData>> {
        let settings = properties(options, chosen);
        let mut writer = ArrowWriter::try_new(io::sink(), sample[0].schema(), settings)?;
        sample.iter().try_for_each(|batch| writer.write(batch))?;
        Ok(writer.close()?.row_group(0).columns().to_vec())
    };
    let leaves = chunks(&[])?;
    let mut best: Vec<_> = leaves.iter().map(|leaf| (leaf.compressed_size(), None)).collect();
    for encoding in [Encoding::PLAIN, Encoding::BYTE_STREAM_SPLIT, Encoding::DELTA_BINARY_PACKED] {
        let choice = |leaf: &ColumnChunkMetaData| {
            let suits = match leaf.column_type() {
                Type::INT32 | Type::INT64 => true,
                Type::FLOAT | Type::DOUBLE => encoding != Encoding::DELTA_BINARY_PACKED,
                _ => false,
            };
            (leaf.column_path().clone(), if suits { encoding } else { Encoding::PLAIN })
        };
        let tried: Vec<_> = leaves.iter().map(choice).collect();
        for ((best, chunk), choice) in best.iter_mut().zip(chunks(&tried)?).zip(tried) {
            if chunk.compressed_size() < best.0 {
                *best = (chunk.compressed_size(), Some(choice));
            }
        }
    }
    Ok(best.into_iter().filter_map(|(_, choice)| choice).collect())
}

fn properties(options: &Options, chosen: &[(ColumnPath, Encoding)]) -> Option<WriterProperties> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_data_page_size_limit(options.page_bytes);
    for leaf in &options.plain_leaves {
        let path = ColumnPath::new(leaf.split('.').map(String::from).collect());
        properties = properties.set_column_dictionary_enabled(path, false);
    }
    for (path, encoding) in chosen {
        properties = properties
            .set_column_dictionary_enabled(path.clone(), false)
            .set_column_encoding(path.clone(), *encoding);
    }
    Some(properties.build())
}

fn row_groups(table: &[RecordBatch], group_rows: usize) -> Vec<Vec<RecordBatch>> {
    let mut groups: Vec<Vec<RecordBatch>> = Vec::new();
    let mut written = 0;
    for batch in table {
        let mut start = 0;
        while start < batch.num_rows() {
            let rows = (group_rows - written % group_rows).min(batch.num_rows() - start);
            groups.resize_with(written / group_rows + 1, Vec::new);
            groups[written / group_rows].push(batch.slice(start, rows));
            start += rows;
            written += rows;
        }
    }
    groups
}

fn encode(
    mut writers: Vec<ArrowColumnWriter>,
    batches: &[RecordBatch],
) -> Result<Vec<ArrowColumnChunk>> {
    for batch in batches {
        let mut writers = writers.iter_mut();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (leaf, writer) in compute_leaves(field, column)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
    }
    writers.into_iter().map(|writer| Ok(writer.close()?)).collect()
}

fn append(file: &mut SerializedFileWriter<File>, groups: Vec<Vec<ArrowColumnChunk>>) -> Result<()> {
    for chunks in groups {
        let mut group = file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close()?;
    }
    Ok(())
}
