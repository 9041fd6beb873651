//! Dally output.

use anyhow::Result;
use arrow_array::RecordBatch;

use super::{Destination, Encoder};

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
