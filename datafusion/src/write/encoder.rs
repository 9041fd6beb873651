//! Dally's blocking writer, for async code.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, channel};

use dally::{Bytes, WriteOptions, Writer};
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::error::Result;

use crate::error::{blocking, external};

/// Turns batches into the bytes of one file.
pub struct Encoder {
    writer: Writer<Pieces>,
    schema: SchemaRef,
    written: Receiver<Bytes>,
}

struct Pieces(Sender<Bytes>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(Bytes::copy_from_slice(bytes)).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Encoder {
    pub fn new(schema: SchemaRef, options: WriteOptions) -> Result<Self> {
        let (sender, written) = channel();
        let writer = Writer::new(Pieces(sender), schema.clone(), options).map_err(external)?;
        Ok(Self { writer, schema, written })
    }

    /// Adds rows, and gives the bytes of any stripe that they fill.
    pub async fn write(mut self, batch: RecordBatch) -> Result<(Self, Vec<Bytes>)> {
        blocking(move || {
            self.writer.write(&conform(&batch, &self.schema)?)?;
            let pieces = self.written.try_iter().collect();
            Ok((self, pieces))
        })
        .await
    }

    /// Gives the rest of the file.
    pub async fn finish(self) -> Result<Vec<Bytes>> {
        blocking(move || self.writer.finish().map(|_| self.written.try_iter().collect())).await
    }
}

/// DataFusion inserts rows whose types differ from the table's in encoding, names or nullability.
fn conform(batch: &RecordBatch, schema: &SchemaRef) -> dally::Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..Default::default() };
    let cast = |(array, to): (&ArrayRef, &FieldRef)| match array.data_type() == to.data_type() {
        true => Ok(array.clone()),
        false => cast_with_options(array, to.data_type(), &strict),
    };
    let columns =
        batch.columns().iter().zip(schema.fields()).map(cast).collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
