//! Writing a Dally file to an object store.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::error::Result;
use dally_store::{StoreOptions, Upload};
use dally_writer::{WriteOptions, Writer};

/// Writes batches to a URL, at which the file appears whole or not at all.
///
/// Parts are uploaded as they fill. An old object stays in place until [`finish`](Self::finish).
/// If the upload fails or the writer is dropped, the upload is aborted.
#[derive(Debug)]
pub struct ObjectWriter {
    writer: Writer<Upload>,
    name: String,
}

impl ObjectWriter {
    /// Starts a file of this schema.
    pub fn create(
        url: &str,
        schema: SchemaRef,
        options: WriteOptions,
        store: &StoreOptions,
    ) -> Result<Self> {
        let upload = Upload::create(url, store)?;
        let name = upload.address().to_string();
        Ok(Self { writer: Writer::new(upload, schema, options)?, name })
    }

    /// As [`Writer::write`].
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).map_err(|error| error.context(&self.name))
    }

    /// As [`Writer::end_stripe`].
    pub fn end_stripe(&mut self) -> Result<()> {
        self.writer.end_stripe().map_err(|error| error.context(&self.name))
    }

    /// Completes the file and the upload.
    pub fn finish(self) -> Result<()> {
        self.writer.finish().and_then(Upload::commit).map_err(|error| error.context(&self.name))
    }
}
