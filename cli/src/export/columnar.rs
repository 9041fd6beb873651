//! Dally, Parquet and Arrow output.

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_ipc::writer::{DictionaryHandling, FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use super::dictionaries::Dictionaries;
use super::{Destination, Encoder};
use crate::failure::from_arrow;

const ROW_GROUP_BYTES: usize = 128 << 20;

impl Encoder for dally::Writer<Destination> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.write(batch)?)
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        Ok((*self).finish()?)
    }
}

impl Encoder for dally::PartitionedWriter<Destination> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.write(batch)?)
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        Ok((*self).finish()?)
    }
}

pub fn parquet(out: Destination, schema: SchemaRef) -> Result<ArrowWriter<Destination>> {
    // Readers other than Arrow's look for metadata here, as GeoParquet's do.
    let pairs =
        schema.metadata().iter().map(|(key, value)| KeyValue::new(key.into(), value.clone()));
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .set_key_value_metadata(Some(pairs.collect()));
    Ok(ArrowWriter::try_new(out, schema, Some(properties.build()))?)
}

impl Encoder for ArrowWriter<Destination> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.write(batch)?)
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        Ok(self.into_inner()?)
    }
}

pub fn arrow_stream(out: Destination, schema: &Schema) -> Result<StreamWriter<Destination>> {
    StreamWriter::try_new(out, schema).map_err(from_arrow)
}

impl Encoder for StreamWriter<Destination> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write(batch).map_err(from_arrow)
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        self.into_inner().map_err(from_arrow)
    }
}

pub struct ArrowFile {
    writer: FileWriter<Destination>,
    dictionaries: Dictionaries,
}

impl ArrowFile {
    pub fn new(out: Destination, schema: &Schema) -> Result<Self> {
        let options =
            IpcWriteOptions::default().with_dictionary_handling(DictionaryHandling::Delta);
        let writer = FileWriter::try_new_with_options(out, schema, options).map_err(from_arrow)?;
        Ok(Self { writer, dictionaries: Dictionaries::default() })
    }
}

impl Encoder for ArrowFile {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = self.dictionaries.unify(batch).context(
            "an Arrow file has one dictionary for each field, where a stream (.arrows) can have many",
        )?;
        self.writer.write(&batch).map_err(from_arrow)
    }

    fn finish(self: Box<Self>) -> Result<Destination> {
        self.writer.into_inner().map_err(from_arrow)
    }
}
