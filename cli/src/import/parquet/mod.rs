//! Reads a Parquet file as the tool that wrote it would.
//!
//! The `parquet` crate decodes the pages. Left to itself it drops the months of an interval, the
//! order of a category and the zone of Spark's timestamps, so each column has a [`Column`] that
//! says what to ask the crate for and what to make of the answer.

mod column;
mod footer;
mod int96;
mod spark;
mod variant;

use std::fs::File;
use std::iter;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::ParquetMetaData;

use self::column::Column;
use self::footer::Footer;
pub use self::int96::Int96Needs;
use super::Batches;
use crate::failure::{catch_panic, from_arrow};
use crate::{dictionary, logical_types, nested};

/// Encoded, and so several times less than in Arrow. A wide table needs more to be read quickly.
const BATCH_BYTES: i64 = 2 << 20;
const LEAST_COLUMN_BYTES: i64 = 4 << 10;
const MAX_BATCH_ROWS: i64 = 8192;

/// An open Parquet file.
pub struct Parquet {
    pub schema: SchemaRef,
    pub rows: u64,
    /// A panic of the codec comes out of these as an error.
    pub batches: Batches,
    /// What the batches do not keep of the file.
    pub notes: Vec<String>,
}

pub fn open(file: File, needs: &mut Int96Needs) -> Result<Parquet> {
    let mut notes = Vec::new();
    let footer = Footer::read(&file, &mut notes)?;
    let mut columns = column::plan(&file, &footer, needs, &mut notes)?;

    let decoded = nested::map_leaves(&footer.schema, |leaf, field| {
        field.clone().with_data_type(columns[leaf].decoded.clone())
    });
    let as_bytes = |leaf: usize| columns[leaf].decoded == column::INTERVAL_BYTES;
    let parquet = Arc::new(footer.with_intervals_as_bytes(as_bytes)?);
    let mut options = ArrowReaderOptions::new();
    if decoded != footer.schema {
        options = options.with_schema(decoded);
    }
    let metadata = ArrowReaderMetadata::try_new(parquet, options)?;
    let reader = Reader { file: Arc::new(file), metadata };
    widen_outgrown_keys(&reader, &mut columns)?;

    let shredded = imported_schema(&footer, &columns);
    let schema = variant::unshredded_schema(&shredded);
    let (rows, to) = (footer.parquet.file_metadata().num_rows() as u64, schema.clone());
    let mut batches = reader.batches(ProjectionMask::all()).map(move |batch| {
        let batch = nested::convert_batch(&batch?, &shredded, |leaf, array, _| {
            columns[leaf].convert(array)
        });
        variant::unshred(batch?, &to)
    });
    let next = move || catch_panic(|| batches.next().transpose()).transpose();
    Ok(Parquet { schema, rows, batches: Box::new(iter::from_fn(next)), notes })
}

fn imported_schema(footer: &Footer, columns: &[Column]) -> SchemaRef {
    fn visit(field: &Field, next: &mut usize, columns: &[Column], in_variant: &[bool]) -> Field {
        let first = *next;
        if nested::is_leaf(field.data_type()) {
            *next += 1;
            return columns[first].field.clone();
        }
        let field = nested::map_children(field, |child| visit(child, next, columns, in_variant));
        match field.data_type() {
            DataType::Struct(parts) if in_variant[first] && !parts[0].data_type().is_nested() => {
                logical_types::record_variant(field)
            }
            _ => field,
        }
    }
    let (mut next, in_variant) = (0, footer.parts_of_variants());
    let fields = footer.schema.fields().iter();
    let fields: Vec<_> =
        fields.map(|field| visit(field, &mut next, columns, &in_variant)).collect();
    Arc::new(Schema::new_with_metadata(fields, spark::after_rebasing(footer.schema.metadata())))
}

/// A writer that merged several dictionaries may have declared keys too narrow for them all.
fn widen_outgrown_keys(reader: &Reader, columns: &mut [Column]) -> Result<()> {
    let capacity = |column: &Column| dictionary::capacity(column.field.data_type());
    let narrow: Vec<_> =
        (0..columns.len()).filter(|&at| capacity(&columns[at]).is_some()).collect();
    if narrow.is_empty() {
        return Ok(());
    }
    // The crate reads the keys and values of a map together or not at all.
    let schema = reader.metadata.parquet_schema();
    let mask =
        ProjectionMask::roots(schema, narrow.iter().map(|&at| schema.get_column_root_idx(at)));
    let read: Vec<_> = (0..columns.len()).filter(|&leaf| mask.leaf_included(leaf)).collect();
    for batch in reader.batches(mask) {
        let batch = batch?;
        nested::convert_batch(&batch, batch.schema_ref(), |number, array, _| {
            let column = &mut columns[read[number]];
            if capacity(column).is_some_and(|most| array.as_any_dictionary().values().len() > most)
            {
                column.field = dictionary::widen(&column.field);
            }
            Ok(array.clone())
        })?;
    }
    Ok(())
}

#[derive(Clone)]
struct Reader {
    file: Arc<File>,
    metadata: ArrowReaderMetadata,
}

impl Reader {
    fn batches(&self, mask: ProjectionMask) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let groups: Vec<_> = (0..self.metadata.metadata().num_row_groups()).collect();
        // In a batch that spans two row groups, the crate rebuilds a dictionary from the rows.
        let is_dictionary = |leaf: &&Field| matches!(leaf.data_type(), DataType::Dictionary(..));
        let runs = match nested::leaves(self.metadata.schema()).iter().any(is_dictionary) {
            true => groups.into_iter().map(|group| vec![group]).collect(),
            false => vec![groups],
        };
        let (reader, rows) = (self.clone(), batch_rows(self.metadata.metadata()));
        runs.into_iter().flat_map(move |groups| {
            let batches = reader.row_groups(groups, mask.clone(), rows);
            batches.unwrap_or_else(|error| Box::new(iter::once(Err(error))))
        })
    }

    fn row_groups(&self, groups: Vec<usize>, mask: ProjectionMask, rows: usize) -> Result<Batches> {
        let (file, metadata) = (self.file.try_clone()?, self.metadata.clone());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        let builder = builder.with_row_groups(groups).with_projection(mask).with_batch_size(rows);
        Ok(Box::new(builder.build()?.map(|batch| batch.map_err(from_arrow))))
    }
}

fn batch_rows(parquet: &ParquetMetaData) -> usize {
    let groups = parquet.row_groups().iter();
    let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1));
    let columns = parquet.file_metadata().schema_descr().num_columns() as i64;
    let batch_bytes = BATCH_BYTES.max(LEAST_COLUMN_BYTES * columns);
    (batch_bytes / row_bytes.fold(1, i64::max)).clamp(1, MAX_BATCH_ROWS) as usize
}
