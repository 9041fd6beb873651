//! Merging by decoding the rows and writing them anew, one partition after another.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use dally_format::blocks::PartitionIndex;
use dally_reader::Joined;
use dally_reader::blocks::RawStripes;
use dally_writer::{Framer, StripeBuilder};

use super::inputs::Inputs;
use super::remote::{remote_workers, small_and_remote};
use crate::{Batches, Partitioning, Result, Table, WriteOptions};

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
    inputs: Arc<Inputs>,
    joined: Joined,
    pieces: Pieces,
    /// Those that are open and come next, each with its partition and its input.
    opened: VecDeque<((u32, usize), Table)>,
    buffer_bytes: u64,
    /// The one being written.
    partition: u32,
    batches: Option<Batches>,
    stripe: StripeBuilder,
    pub framer: Framer<W>,
    pub index: Option<PartitionIndex>,
}

impl<W: Write> Rewriter<W> {
    pub fn new(
        inputs: Inputs,
        joined: Joined,
        buffer_bytes: u64,
        options: WriteOptions,
        sink: impl FnOnce() -> Result<W>,
    ) -> Result<Self> {
        let schema = joined.schema().clone();
        let keeps = |partitioning: &&Partitioning| {
            inputs.all.iter().all(|input| partitioning.survives_cast(&input.schema, &schema))
        };
        let index = inputs.partitioning().filter(keeps).cloned().map(PartitionIndex::new);
        let stripe = StripeBuilder::new(schema.clone(), options)?;
        let framer = Framer::new(sink()?, schema)?;
        let pieces = pieces(&inputs, index.is_some());
        let (opened, partition, batches) = Default::default();
        Ok(Self {
            inputs: Arc::new(inputs),
            joined,
            pieces,
            opened,
            buffer_bytes,
            partition,
            batches,
            stripe,
            framer,
            index,
        })
    }

    /// Opens the next piece, or fetches several small remote ones so that they share one wait.
    fn open_more(&mut self) -> Result<()> {
        let inputs = self.inputs.clone();
        let sizes = self.pieces.iter();
        let sizes = sizes.map(|((_, input), own)| inputs.all[*input].remote_bytes(own.as_deref()));
        let count = small_and_remote(sizes, self.buffer_bytes);
        let pieces: Vec<_> = (0..count.max(1)).map_while(|_| self.pieces.pop_first()).collect();
        let opened = remote_workers().map(pieces, move |((partition, input), stripes)| {
            let mut table = inputs.open(input)?;
            if let Some(stripes) = stripes {
                table = table.stripes(stripes)?;
            }
            Ok(((partition, input), if count > 1 { RawStripes(table).preload()? } else { table }))
        });
        self.opened = opened.collect::<Result<_>>()?;
        Ok(())
    }

    pub fn advance(&mut self) -> Result<Option<u64>> {
        loop {
            if let Some(batch) = self.batches.as_mut().and_then(Iterator::next).transpose()? {
                return self.write(&batch).map(|()| Some(batch.num_rows() as u64));
            }
            self.batches = None;
            if self.opened.is_empty() {
                self.open_more()?;
            }
            let Some(((partition, input), table)) = self.opened.pop_front() else {
                return self.end_stripe().map(|()| None);
            };
            if partition != self.partition {
                self.end_stripe()?;
                self.partition = partition;
            }
            let scan = self.joined.scan(input, &table)?;
            self.batches = Some(scan.memory(READ_AHEAD_BYTES).batches()?);
        }
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.stripe.check(batch)?;
        let mut done = 0;
        while self.stripe.fill(batch, &mut done)? {
            self.end_stripe()?;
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
