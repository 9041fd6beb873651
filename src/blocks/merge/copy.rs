//! Merging by copying stripes, with one buffer being filled while the other is written.

use std::io::Write;
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use arrow_schema::SchemaRef;
use bytes::Bytes;
use dally_format::blocks::PartitionIndex;
use dally_format::metadata::StripeEntry;
use dally_reader::blocks::RawStripes;
use dally_writer::Framer;

use super::inputs::{Input, Inputs};
use super::remote::{remote_workers, small_and_remote};
use crate::Result;

/// Stripes that were read together, verified, each with its partition.
type Load = Vec<(StripeEntry, u32, Bytes)>;

pub(super) struct Copier<W: Write> {
    filler: Filler,
    framer: Framer<W>,
    pub index: Option<PartitionIndex>,
}

impl<W: Write> Copier<W> {
    pub fn new(
        inputs: Inputs,
        schema: SchemaRef,
        buffer_bytes: u64,
        sink: impl FnOnce() -> Result<W>,
    ) -> Result<Self> {
        let index = inputs.partitioning().cloned().map(PartitionIndex::new);
        let framer = Framer::new(sink()?, schema)?;
        Ok(Self { filler: Filler::start(inputs, buffer_bytes)?, framer, index })
    }

    pub fn advance(&mut self) -> Result<Option<u64>> {
        let Some(load) = self.filler.next_load()? else { return Ok(None) };
        for (entry, partition, bytes) in &load {
            self.framer.copy(*entry, bytes)?;
            self.index.iter_mut().for_each(|index| index.owners.push(*partition));
        }
        Ok(Some(load.iter().map(|(entry, ..)| u64::from(entry.rows)).sum()))
    }

    pub fn finish(mut self) -> Result<W> {
        self.index.iter().for_each(|index| index.write(self.framer.footer()));
        self.framer.finish()
    }
}

/// The background thread.
///
/// Its channel has no room, so it reads a load only once the one before the last has been written
/// and dropped. That hands the memory back to the pool from which the next read takes it.
struct Filler {
    loads: Option<Receiver<Load>>,
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Filler {
    fn start(inputs: Inputs, buffer_bytes: u64) -> Result<Self> {
        let ((sender, loads), is_stopped) = (sync_channel(0), Arc::<AtomicBool>::default());
        let stop = is_stopped.clone();
        let thread = thread::Builder::new().name("dally-merge".into());
        let thread = thread.spawn(move || fill(&inputs.into(), buffer_bytes, &sender, &stop))?;
        Ok(Self { loads: Some(loads), is_stopped, thread: Some(thread) })
    }

    /// The next load, unless all have been taken.
    fn next_load(&mut self) -> Result<Option<Load>> {
        if let Some(load) = self.loads.as_ref().and_then(|loads| loads.recv().ok()) {
            return Ok(Some(load));
        }
        let ended = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        ended.unwrap_or_else(|panic| resume_unwind(panic)).map(|()| None)
    }
}

impl Drop for Filler {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.loads = None;
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn fill(
    inputs: &Arc<Inputs>,
    buffer_bytes: u64,
    loads: &SyncSender<Load>,
    stop: &AtomicBool,
) -> Result<()> {
    let mut next = 0;
    while next < inputs.all.len() && !stop.load(Ordering::Relaxed) {
        let sizes = inputs.all[next..].iter().map(|input| input.remote_bytes(None));
        let count = small_and_remote(sizes, buffer_bytes);
        if count > 1 {
            let inputs = inputs.clone();
            let parts = remote_workers().map(next..next + count, move |input| {
                let stripes = RawStripes(inputs.open(input)?);
                load(&inputs.all[input], &stripes, 0..stripes.0.num_stripes())
            });
            let parts = parts.collect::<Result<Vec<_>>>()?;
            if loads.send(parts.into_iter().flatten().collect()).is_err() {
                return Ok(());
            }
        } else {
            let stripes = RawStripes(inputs.open(next)?);
            for range in reads(&stripes, buffer_bytes) {
                if loads.send(load(&inputs.all[next], &stripes, range)?).is_err() {
                    return Ok(());
                }
            }
        }
        next += count.max(1);
    }
    Ok(())
}

fn load(input: &Input, stripes: &RawStripes, range: Range<usize>) -> Result<Load> {
    let owner = |stripe: usize| input.owners.get(stripe).copied().unwrap_or(0);
    let parts = range.clone().zip(stripes.read(range)?);
    Ok(parts.map(|(stripe, bytes)| (*stripes.entry(stripe), owner(stripe), bytes)).collect())
}

/// All stripes at once if they fit the buffer, and otherwise one by one, except that tiny
/// neighbours, such as a partitioned file's, share a read.
fn reads(stripes: &RawStripes, buffer_bytes: u64) -> Vec<Range<usize>> {
    let total = stripes.entries().fold(0, |sum, entry| entry.length.saturating_add(sum));
    let most = if total <= buffer_bytes { total } else { buffer_bytes / 8 };
    let (mut reads, mut bytes) = (Vec::<Range<usize>>::new(), 0u64);
    for (stripe, entry) in stripes.entries().enumerate() {
        bytes = bytes.saturating_add(entry.length);
        match reads.last_mut() {
            Some(last) if bytes <= most => last.end += 1,
            _ => {
                reads.push(stripe..stripe + 1);
                bytes = entry.length;
            }
        }
    }
    reads
}
