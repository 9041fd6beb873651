//! Chooses the leaves that are written in some other encoding than a dictionary.

use std::io;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::Schema;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Encoding, Type};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;

pub fn alp_for_floats(schema: &Schema) -> Result<Vec<(ColumnPath, Encoding)>> {
    let schema = ArrowSchemaConverter::new().convert(schema)?;
    let is_float = |kind| matches!(kind, Type::FLOAT | Type::DOUBLE);
    let floats = schema.columns().iter().filter(|leaf| is_float(leaf.physical_type()));
    Ok(floats.map(|leaf| (leaf.path().clone(), Encoding::ALP)).collect())
}

/// Writes the sample in each encoding, and gives each leaf the one that made it smallest.
pub fn smallest(
    sample: &[RecordBatch],
    delta_text: bool,
    properties: impl Fn(&[(ColumnPath, Encoding)]) -> WriterProperties,
) -> Result<Vec<(ColumnPath, Encoding)>> {
    let chunks = |chosen: &[_]| -> Result<Vec<ColumnChunkMetaData>> {
        let settings = Some(properties(chosen));
        let mut writer = ArrowWriter::try_new(io::sink(), sample[0].schema(), settings)?;
        sample.iter().try_for_each(|batch| writer.write(batch))?;
        Ok(writer.close()?.row_group(0).columns().to_vec())
    };
    let leaves = chunks(&[])?;
    let mut best: Vec<_> = leaves.iter().map(|leaf| (leaf.compressed_size(), None)).collect();
    for round in 0..3 {
        let choice = |leaf: &ColumnChunkMetaData| {
            (leaf.column_path().clone(), candidates(leaf.column_type(), delta_text)[round])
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

fn candidates(kind: Type, delta_text: bool) -> [Encoding; 3] {
    use Encoding::*;
    match kind {
        Type::INT32 | Type::INT64 => [PLAIN, BYTE_STREAM_SPLIT, DELTA_BINARY_PACKED],
        Type::FLOAT | Type::DOUBLE => [PLAIN, BYTE_STREAM_SPLIT, ALP],
        Type::BYTE_ARRAY if delta_text => [PLAIN, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY],
        _ => [PLAIN; 3],
    }
}
