//! Opens a Parquet file, and steps around two ways in which its reader loses data silently.

use std::fs::File;
use std::iter;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::Int96Type;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::Batches;
use crate::failure::{catch_panic, from_arrow};
use crate::terminal::quoted;

/// Encoded, and so several times less than in Arrow. A wide table needs more to be read quickly.
const BATCH_BYTES: i64 = 2 << 20;
const LEAST_COLUMN_BYTES: i64 = 4 << 10;
const MAX_BATCH_ROWS: i64 = 8192;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;
const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;

/// An open Parquet file.
pub struct Parquet {
    pub schema: SchemaRef,
    pub rows: u64,
    /// A panic of the codec comes out of these as an error.
    pub batches: Batches,
    /// What the batches do not keep of the file.
    pub notes: Vec<String>,
}

pub fn open(file: File) -> Result<Parquet> {
    let footer = Arc::new(recount(ParquetMetaDataReader::new().parse_and_finish(&file)?));
    let mut metadata = ArrowReaderMetadata::try_new(footer.clone(), ArrowReaderOptions::new())?;
    let leaves = 0..metadata.parquet_schema().num_columns();
    let overflows = leaves.map(|leaf| overflows_nanoseconds(&file, &footer, leaf));
    let overflows = overflows.collect::<Result<Vec<_>>>()?;
    if overflows.contains(&true) {
        let (schema, mut overflows) = (metadata.schema(), overflows.into_iter());
        let fields: Vec<_> = schema.fields().iter().map(|f| coarsen(f, &mut overflows)).collect();
        let schema = Schema::new_with_metadata(fields, schema.metadata().clone());
        let options = ArrowReaderOptions::new().with_schema(schema.into());
        metadata = ArrowReaderMetadata::try_new(footer.clone(), options)?;
    }

    let groups = footer.row_groups().iter();
    let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1));
    let batch_bytes =
        BATCH_BYTES.max(LEAST_COLUMN_BYTES * metadata.parquet_schema().num_columns() as i64);
    let batch_rows = (batch_bytes / row_bytes.fold(1, i64::max)).clamp(1, MAX_BATCH_ROWS);
    // The reader's own schema lacks the metadata.
    let (schema, rows) = (metadata.schema().clone(), footer.file_metadata().num_rows() as u64);
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    let mut reader = builder.with_batch_size(batch_rows as usize).build()?;
    let next = move || catch_panic(|| reader.next().transpose().map_err(from_arrow)).transpose();
    Ok(Parquet { schema, rows, batches: Box::new(iter::from_fn(next)), notes: Vec::new() })
}

/// Some old writers left the file's count of rows at zero, and the reader would believe it.
fn recount(footer: ParquetMetaData) -> ParquetMetaData {
    let file = footer.file_metadata();
    let rows = footer.row_groups().iter().map(|group| group.num_rows()).sum();
    if rows == file.num_rows() {
        return footer;
    }
    let (pairs, schema) = (file.key_value_metadata().cloned(), file.schema_descr_ptr());
    let file = FileMetaData::new(file.version(), rows, None, pairs, schema, None);
    ParquetMetaData::new(file, footer.row_groups().to_vec())
}

/// Whether a leaf has INT96 timestamps, such as Spark's 9999-12-31, that would wrap around.
fn overflows_nanoseconds(file: &File, footer: &ParquetMetaData, leaf: usize) -> Result<bool> {
    let column = footer.file_metadata().schema_descr().column(leaf);
    if column.physical_type() != Type::INT96 {
        return Ok(false);
    }
    let file = SerializedFileReader::new(file.try_clone()?)?;
    let (mut overflows, mut has_nanoseconds) = (false, false);
    for group in 0..file.num_row_groups() {
        let reader = file.get_row_group(group)?.get_column_reader(leaf)?;
        let mut reader = get_typed_column_reader::<Int96Type>(reader);
        loop {
            let (mut depths, mut repeats, mut values) = Default::default();
            let rows = MAX_BATCH_ROWS as usize;
            if reader.read_records(rows, Some(&mut depths), Some(&mut repeats), &mut values)?.0 == 0
            {
                break;
            }
            for words in values.iter().map(|value| value.data()) {
                let time = i128::from(i64::from(words[1]) << 32 | i64::from(words[0]));
                let days = i128::from(words[2] as i32) - JULIAN_DAY_OF_1970;
                overflows |= i64::try_from(days * NANOSECONDS_A_DAY + time).is_err();
                has_nanoseconds |= time % 1000 != 0;
            }
        }
    }
    ensure!(
        !(overflows && has_nanoseconds),
        "column {} has both nanoseconds and years outside 1677 to 2262, which no Arrow type holds",
        quoted(&column.path().string())
    );
    Ok(overflows)
}

/// `field`, with microseconds at each leaf for which `leaves` gives true.
fn coarsen(field: &FieldRef, leaves: &mut dyn Iterator<Item = bool>) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| coarsen(field, leaves)).collect()),
        List(item) => List(coarsen(item, leaves)),
        LargeList(item) => LargeList(coarsen(item, leaves)),
        FixedSizeList(item, size) => FixedSizeList(coarsen(item, leaves), *size),
        Map(entries, is_sorted) => Map(coarsen(entries, leaves), *is_sorted),
        leaf => match (leaves.next(), leaf) {
            (Some(true), Timestamp(TimeUnit::Nanosecond, zone)) => {
                Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            _ => leaf.clone(),
        },
    };
    Field::clone(field).with_data_type(data_type).into()
}
