//! Decoding a block stream from the caller's buffers.

use std::fmt;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use dally_format::error::{Error, Result, invalid};

use super::BlockScan;
use super::assembler::Assembler;
use crate::scan::Batches;

/// Decodes a block stream from buffers that you hand it. It does no I/O.
///
/// [`push`](Self::push) bytes, take [`next_batch`](Self::next_batch) until there is none, and
/// repeat; when the bytes end, call [`finish`](Self::finish). After an error in the stream,
/// every later call gives the error again.
pub struct BlockDecoder {
    scan: BlockScan,
    pub(super) assembler: Assembler,
    schema: Option<SchemaRef>,
    batches: Option<Batches>,
    /// A batch that `finish` found untaken.
    untaken: Option<RecordBatch>,
    failure: Option<Error>,
}

impl BlockDecoder {
    pub(super) fn new(scan: BlockScan) -> Self {
        let (assembler, schema, batches, untaken, failure) = Default::default();
        Self { scan, assembler, schema, batches, untaken, failure }
    }

    /// Takes the stream's next bytes, cut anywhere, and checks each block that they complete.
    ///
    /// A block that lies whole in one buffer is decoded where it is. To lend a buffer of your own
    /// type, use [`Bytes::from_owner`].
    pub fn push(&mut self, bytes: impl Into<Bytes>) -> Result<()> {
        self.feed(|assembler| assembler.push(bytes.into()))
    }

    /// The schema of every batch, once the stream's first block has come.
    pub fn schema(&self) -> Option<SchemaRef> {
        self.schema.clone()
    }

    /// The next batch, or `None` if the blocks so far have no more.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.guarded(|decoder| {
            if let Some(batch) = decoder.untaken.take() {
                return Ok(Some(batch));
            }
            loop {
                if let Some(batch) = decoder.batches.as_mut().and_then(Iterator::next) {
                    return batch.map(Some);
                }
                decoder.batches = None;
                if !decoder.assembler.has_blocks() {
                    return Ok(None);
                }
                decoder.start_scan()?;
            }
        })
    }

    /// Fails unless the whole stream has been pushed and all its batches have been taken. Only this
    /// can tell that it was cut short.
    ///
    /// If batches are left, none is lost: take them and call this again.
    pub fn finish(&mut self) -> Result<()> {
        self.feed(|assembler| assembler.missing().map_or(Ok(()), |_| Err(assembler.cut_short())))?;
        self.untaken = self.next_batch()?;
        if self.untaken.is_some() {
            return Err(invalid(
                "the block stream has batches left; call next_batch until it gives None, then finish",
            ));
        }
        Ok(())
    }

    pub(super) fn feed<T>(&mut self, feed: impl FnOnce(&mut Assembler) -> Result<T>) -> Result<T> {
        self.guarded(|decoder| {
            let fed = feed(&mut decoder.assembler)?;
            if decoder.schema.is_none() && decoder.assembler.has_head() {
                decoder.start_scan()?;
            }
            Ok(fed)
        })
    }

    fn start_scan(&mut self) -> Result<()> {
        let table = self.assembler.take_table();
        self.batches = table.map(|table| self.scan.of(&table).batches()).transpose()?;
        self.schema = self.batches.as_ref().map(Batches::schema);
        Ok(())
    }

    fn guarded<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        step(self).inspect_err(|error| self.failure = Some(error.clone()))
    }
}

impl fmt::Debug for BlockDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockDecoder").field("failure", &self.failure).finish_non_exhaustive()
    }
}
