//! Decoding a block stream from any `Read`.

use std::fmt;
use std::io::Read;
use std::iter::FusedIterator;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::error::{Error, Result};

use super::BlockDecoder;
use super::assembler::Assembler;

/// Small blocks are read until they have this many bytes, so that several decode at once.
const READ_AHEAD_BYTES: usize = 4 << 20;

/// The batches of a block stream.
///
/// No batch is empty. If the stream is damaged or cut short, the last item is the error: check
/// every item, as the rows after it never come.
#[must_use]
pub struct BlockReader<R> {
    reader: R,
    decoder: BlockDecoder,
    schema: SchemaRef,
    has_ended: bool,
}

impl<R: Read> BlockReader<R> {
    pub(super) fn new(mut decoder: BlockDecoder, mut reader: R) -> Result<Self> {
        loop {
            if let Some(schema) = decoder.schema() {
                return Ok(Self { reader, decoder, schema, has_ended: false });
            }
            decoder.feed(|assembler| assembler.read_from(&mut reader))?;
        }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while !self.has_ended {
            if let Some(batch) = self.decoder.next_batch()? {
                return Ok(Some(batch));
            }
            self.has_ended = self.decoder.feed(|assembler| fill(assembler, &mut self.reader))?;
        }
        Ok(None)
    }
}

/// Reads more blocks, or else makes sure that nothing follows the last and returns true.
fn fill(assembler: &mut Assembler, reader: &mut impl Read) -> Result<bool> {
    if assembler.missing().is_none() {
        let mut surplus = Vec::new();
        let read = reader.take(1).read_to_end(&mut surplus);
        read.map_err(|error| Error::from(error).context("cannot read the block stream"))?;
        return assembler.push(surplus.into()).map(|()| true);
    }
    let mut bytes = 0;
    while bytes < READ_AHEAD_BYTES && assembler.missing().is_some() {
        bytes += assembler.read_from(reader)?;
    }
    Ok(false)
}

impl<R: Read> Iterator for BlockReader<R> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().inspect_err(|_| self.has_ended = true).transpose()
    }
}

impl<R: Read> FusedIterator for BlockReader<R> {}

impl<R> fmt::Debug for BlockReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockReader").field("decoder", &self.decoder).finish_non_exhaustive()
    }
}
