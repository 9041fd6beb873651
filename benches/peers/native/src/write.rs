//! Writes Parquet with a page index, encoding row groups in parallel.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{BloomFilterPosition, EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use rayon::prelude::*;
use serde::Deserialize;

use crate::encodings;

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
    /// Let `smallest` try the delta encodings of text too.
    #[serde(default)]
    delta_text: bool,
    /// Encode every float with ALP.
    #[serde(default)]
    alp: bool,
    /// Dotted paths of the leaves that get a Bloom filter.
    #[serde(default)]
    bloom_leaves: Vec<String>,
    /// Put the filters before the page index, where one request can fetch both.
    #[serde(default)]
    bloom_at_end: bool,
    /// No zstd.
    #[serde(default)]
    uncompressed: bool,
    #[serde(default)]
    no_statistics: bool,
}

/// A lookup that asks a hundred row groups then seldom reads one in vain.
const BLOOM_FALSE_POSITIVES: f64 = 0.002;

pub fn write(path: &Path, table: &[RecordBatch], options: &Options) -> Result<()> {
    let groups: Vec<_> = row_groups(table, options.group_rows).into_iter().enumerate().collect();
    let chosen = if options.smallest {
        encodings::smallest(&groups[0].1, options.delta_text, |tried| properties(options, tried))?
    } else if options.alp {
        encodings::alp_for_floats(table[0].schema_ref())?
    } else {
        Vec::new()
    };
    let settings = Some(properties(options, &chosen));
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

fn properties(options: &Options, chosen: &[(ColumnPath, Encoding)]) -> WriterProperties {
    let path = |leaf: &String| ColumnPath::new(leaf.split('.').map(String::from).collect());
    let mut properties = WriterProperties::builder().set_data_page_size_limit(options.page_bytes);
    if !options.uncompressed {
        properties = properties.set_compression(Compression::ZSTD(ZstdLevel::default()));
    }
    if options.no_statistics {
        properties = properties.set_statistics_enabled(EnabledStatistics::None);
    }
    if options.bloom_at_end {
        properties = properties.set_bloom_filter_position(BloomFilterPosition::End);
    }
    for leaf in &options.plain_leaves {
        properties = properties.set_column_dictionary_enabled(path(leaf), false);
    }
    for leaf in &options.bloom_leaves {
        properties = properties.set_column_bloom_filter_fpp(path(leaf), BLOOM_FALSE_POSITIVES);
    }
    for (path, encoding) in chosen {
        properties = properties
            .set_column_dictionary_enabled(path.clone(), false)
            .set_column_encoding(path.clone(), *encoding);
    }
    properties.build()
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
