//! Arrow IPC streams and files.

use std::fs::File;
use std::io::{BufWriter, Seek};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::builder::GenericByteViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryViewType, ByteViewType, StringViewType};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::{Destination, Encoder};
use crate::dictionary::{self, Merged};
use crate::failure::from_arrow;
use crate::nested;

const SPOOL_FAILED: &str = "cannot keep the rows in a temporary file";

pub fn stream(out: Destination, schema: &Schema) -> Result<Box<dyn Encoder>> {
    Ok(Box::new(StreamWriter::try_new(out, schema).map_err(from_arrow)?))
}

pub fn file(out: Destination, schema: SchemaRef) -> Result<Box<dyn Encoder>> {
    let is_dictionary = |leaf: &Field| matches!(leaf.data_type(), DataType::Dictionary(..));
    let dictionaries = nested::leaves(&schema).into_iter().map(is_dictionary);
    let dictionaries: Vec<_> = dictionaries.map(|is_one| is_one.then(Merged::default)).collect();
    if dictionaries.iter().all(Option::is_none) {
        return Ok(Box::new(FileWriter::try_new(out, &schema).map_err(from_arrow)?));
    }
    let keyed = nested::map_leaves(&schema, |_, leaf| match is_dictionary(leaf) {
        true => leaf.clone().with_data_type(DataType::UInt32),
        false => leaf.clone(),
    });
    let spool = tempfile::tempfile().context(SPOOL_FAILED)?;
    let spool = StreamWriter::try_new_buffered(spool, &keyed).map_err(from_arrow)?;
    let is_ordered = nested::leaves(&schema).into_iter().map(Field::dict_is_ordered);
    let is_ordered = is_ordered.map(|is_ordered| is_ordered == Some(true)).collect();
    Ok(Box::new(SpooledFile { out, schema, keyed, spool, dictionaries, is_ordered }))
}

impl Encoder for StreamWriter<Destination> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write(&trim_batch(batch)?).map_err(from_arrow)
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        self.into_inner().map_err(from_arrow)
    }
}

impl Encoder for FileWriter<Destination> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write(&trim_batch(batch)?).map_err(from_arrow)
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        self.into_inner().map_err(from_arrow)
    }
}

fn trim_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    nested::convert_batch(batch, batch.schema_ref(), |_, leaf, _| Ok(trim(leaf)))
}

/// An array of views with only its own strings in its buffers, and any other array as it is.
///
/// Arrow writes those buffers whole with each batch, and they may hold a stripe's dictionaries.
fn trim(leaf: &ArrayRef) -> ArrayRef {
    match leaf.data_type() {
        DataType::Utf8View => trim_views::<StringViewType>(leaf),
        DataType::BinaryView => trim_views::<BinaryViewType>(leaf),
        _ => leaf.clone(),
    }
}

fn trim_views<T: ByteViewType>(leaf: &ArrayRef) -> ArrayRef {
    let views = leaf.as_byte_view::<T>();
    let held: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
    if held == views.total_buffer_bytes_used() {
        return leaf.clone();
    }
    // Arrow's `gc` would copy a string for each row that has it.
    let mut own = GenericByteViewBuilder::<T>::with_capacity(leaf.len()).with_deduplicate_strings();
    own.extend(views);
    Arc::new(own.finish())
}

/// A file has one dictionary for each field, ahead of the rows. It may add to that later, but
/// Polars does not read such a file, so the rows wait on disk until the dictionaries are whole.
struct SpooledFile {
    out: Destination,
    schema: SchemaRef,
    /// The schema of the spool, with bare keys for each dictionary.
    keyed: SchemaRef,
    spool: StreamWriter<BufWriter<File>>,
    /// These two have an item for each leaf.
    dictionaries: Vec<Option<Merged>>,
    is_ordered: Vec<bool>,
}

impl Encoder for SpooledFile {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let keyed = nested::convert_batch(batch, &self.keyed, |leaf, array, _| {
            let Some(merged) = &mut self.dictionaries[leaf] else { return Ok(trim(array)) };
            let keys = merged.add(array)?;
            ensure!(
                !self.is_ordered[leaf] || merged.keeps_order(),
                "its orders differ, and an Arrow file has one dictionary for each field, where a \
                 stream (.arrows) can have many"
            );
            Ok(keys)
        })?;
        self.spool.write(&keyed).map_err(from_arrow).context(SPOOL_FAILED)
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        let Self { out, schema, spool, dictionaries, .. } = *self;
        let schema = nested::map_leaves(&schema, |leaf, field| {
            let count = dictionaries[leaf].as_ref().map_or(0, Merged::len);
            match dictionary::capacity(field.data_type()) {
                Some(most) if count > most => super::widen_with_note(field),
                _ => field.clone(),
            }
        });
        let values = dictionaries.into_iter().zip(nested::leaves(&schema)).map(|(merged, leaf)| {
            merged.map(|merged| merged.values(nested::value_type(leaf.data_type()))).transpose()
        });
        let values = values.collect::<Result<Vec<_>>>()?;

        let spool = spool.into_inner().map_err(from_arrow).context(SPOOL_FAILED)?;
        let mut spool = spool.into_inner().context(SPOOL_FAILED)?;
        spool.rewind()?;
        let mut writer = FileWriter::try_new(out, &schema).map_err(from_arrow)?;
        for keyed in StreamReader::try_new_buffered(spool, None)? {
            let batch =
                nested::convert_batch(&keyed?, &schema, |leaf, array, to| match &values[leaf] {
                    Some(values) => dictionary::assemble(array, values, to.data_type()),
                    None => Ok(array.clone()),
                })?;
            writer.write(&batch).map_err(from_arrow)?;
        }
        writer.into_inner().map_err(from_arrow)
    }
}
