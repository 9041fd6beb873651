//! Merging by decoding the rows and writing them anew, one partition after another.

use std::collections::BTreeMap;
use std::io::Write;

use arrow_array::RecordBatch;
use dally_format::blocks::PartitionIndex;
use dally_reader::{scan_as, unify_schemas};
use dally_writer::{Framer, StripeBuilder};

use super::inputs::Inputs;
use crate::{Batches, Partitioning, Result, WriteOptions};

/// Encoding is the slower half, so reading far ahead would only take memory.
const READ_AHEAD_BYTES: usize = 64 << 20;

/// What is left to read: by partition and then by input, that input's stripes, or `None` for all.
type Pieces = BTreeMap<(u32, usize), Option<Vec<usize>>>;

fn pieces(inputs: &Inputs, keeps_partitions: bool) -> Pieces {
    if !keeps_partitions {
        return (0..inputs.all.len()).map(|input| ((0, input), None)).collect();
    }
    let mut pieces = Pieces::new();
    for (number, input) in inputs.all.iter().enumerate() {
        for (stripe, owner) in input.owners.iter().enumerate() {
            pieces.entry((*owner, number)).or_default().get_or_insert_default().push(stripe);
        }
    }
    pieces
}

pub(super) struct Rewriter<W: Write> {
    inputs: Inputs,
    pieces: Pieces,
    /// The one being written.
    partition: u32,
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
        let pieces = pieces(&inputs, index.is_some());
        Ok(Self { inputs, pieces, partition: 0, batches: None, stripe, framer, index })
    }

    pub fn advance(&mut self) -> Result<Option<u64>> {
        loop {
            if let Some(batch) = self.batches.as_mut().and_then(Iterator::next).transpose()? {
                return self.write(&batch).map(|()| Some(batch.num_rows() as u64));
            }
            self.batches = None;
            let Some(((partition, input), stripes)) = self.pieces.pop_first() else {
                return self.end_stripe().map(|()| None);
            };
            if partition != self.partition {
                self.end_stripe()?;
                self.partition = partition;
            }
            let mut table = self.inputs.open(input)?;
            if let Some(stripes) = stripes {
                table = table.stripes(stripes)?;
            }
            let scan = scan_as(&table, self.framer.footer().schema.clone())?;
            self.batches = Some(scan.memory(READ_AHEAD_BYTES).batches()?);
        }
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
            self.index.iter_mut().for_each(|index| index.owners.push(self.partition));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<W> {
        self.index.iter().for_each(|index| index.write(self.framer.footer()));
        self.framer.finish()
    }
}
