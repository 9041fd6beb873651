//! Merging by decoding the rows and writing them anew, one partition after another.

use std::io::Write;

use arrow_array::RecordBatch;
use dally_format::blocks::PartitionIndex;
use dally_reader::{scan_as, unify_schemas};
use dally_writer::{Framer, StripeBuilder};

use super::inputs::Inputs;
use crate::{Batches, Partitioning, Result, WriteOptions};

/// Encoding is the slower half, so reading far ahead would only take memory.
const READ_AHEAD_BYTES: usize = 64 << 20;

pub(super) struct Rewriter<W: Write> {
    inputs: Inputs,
    /// The partition being written, and the next input to read it from.
    partition: usize,
    input: usize,
    batches: Option<Batches>,
    stripe: StripeBuilder,
    framer: Framer<W>,
    index: Option<PartitionIndex>,
}

impl<W: Write> Rewriter<W> {
    pub fn new(
        inputs: Inputs,
        options: WriteOptions,
        sink: impl FnOnce() -> Result<W>,
    ) -> Result<Self> {
        let named = inputs.all.iter().map(|input| (input.name.as_str(), input.schema.clone()));
        let schema = unify_schemas(&named.collect::<Vec<_>>())?;
        let keeps = |partitioning: &&Partitioning| {
            inputs.all.iter().all(|input| partitioning.survives_cast(&input.schema, &schema))
        };
        let index = inputs.partitioning().filter(keeps).cloned().map(PartitionIndex::new);
        let stripe = StripeBuilder::new(schema.clone(), options)?;
        let framer = Framer::new(sink()?, schema)?;
        Ok(Self { inputs, partition: 0, input: 0, batches: None, stripe, framer, index })
    }

    pub fn advance(&mut self) -> Result<Option<u64>> {
        let partitions = self.index.as_ref().map_or(1, |index| index.partitioning.count());
        while self.partition < partitions {
            if let Some(batch) = self.batches.as_mut().and_then(Iterator::next).transpose()? {
                return self.write(&batch).map(|()| Some(batch.num_rows() as u64));
            }
            self.batches = None;
            if self.input == self.inputs.all.len() {
                self.end_stripe()?;
                (self.partition, self.input) = (self.partition + 1, 0);
                continue;
            }
            let table = self.inputs.open(self.input)?;
            let table = if self.index.is_some() { table.partition(self.partition)? } else { table };
            let scan =
                scan_as(&table, self.framer.footer().schema.clone())?.memory(READ_AHEAD_BYTES);
            (self.batches, self.input) = (Some(scan.batches()?), self.input + 1);
        }
        Ok(None)
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.stripe.check(batch)?;
        let mut done = 0;
        while done < batch.num_rows() {
            match self.stripe.push(batch, done)? {
                0 => self.end_stripe()?,
                taken => done += taken,
            }
        }
        Ok(())
    }

    fn end_stripe(&mut self) -> Result<()> {
        if self.stripe.rows() > 0 {
            self.framer.stripe(|sink| self.stripe.finish(sink))?;
            self.index.iter_mut().for_each(|index| index.owners.push(self.partition as u32));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<W> {
        self.index.iter().for_each(|index| index.write(self.framer.footer()));
        self.framer.finish()
    }
}
