//! Rows that wait until there are enough to give each partition a stripe worth having.

use std::collections::HashMap;
use std::mem;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_select::interleave::interleave_record_batch;
use arrow_select::take::take_record_batch;
use dally_format::limits::MAX_WEIGHT;
use dally_format::values::{is_indirect, weigh};
use dally_reader::FolderNames;

use super::appender::Appender;
use crate::Result;

/// What an array or a partition takes beside its rows.
const OVERHEAD_BYTES: usize = 256;
/// With fewer rows of a partition in each batch, it is quicker to gather from many batches at once.
const LONG_RUN_ROWS: usize = 256;

/// The number of a batch, and of a row in it.
type Place = (usize, usize);

pub(super) struct Waiting {
    pub names: FolderNames,
    batches: Vec<RecordBatch>,
    /// By folder: how many other folders had a row before its first, and its rows.
    partitions: HashMap<String, (usize, Vec<Place>)>,
    bytes: usize,
    most_bytes: usize,
}

fn weight(batch: &RecordBatch) -> usize {
    let each = batch.columns().iter().map(|array| weigh(array, 0..array.len()) + OVERHEAD_BYTES);
    each.fold(size_of::<Place>() * batch.num_rows(), usize::saturating_add)
}

impl Waiting {
    pub fn new(names: FolderNames, memory: usize) -> Self {
        // Whatever is gathered from them then has offsets that fit 32 bits.
        let most_bytes = memory.clamp(8, MAX_WEIGHT / 4);
        Self { names, batches: Vec::new(), partitions: HashMap::new(), bytes: 0, most_bytes }
    }

    pub fn push(&mut self, batch: &RecordBatch, appender: &mut Appender) -> Result<()> {
        if self.names.columns().next().is_none() {
            return appender.write("", batch);
        }
        let rows = batch.num_rows();
        let step = (rows / weight(batch).div_ceil(self.most_bytes / 8)).max(1);
        for start in (0..rows).step_by(step) {
            self.hold(batch.slice(start, step.min(rows - start)))?;
            if self.bytes >= self.most_bytes {
                self.flush(appender)?;
            }
        }
        Ok(())
    }

    fn hold(&mut self, batch: RecordBatch) -> Result<()> {
        let values = Vec::from_iter(self.names.columns().map(|at| batch.column(at).clone()));
        for (folder, rows) in self.names.group(&values, batch.num_rows())? {
            if !self.partitions.contains_key(&folder) {
                self.names.check(&folder, &values, rows[0] as usize)?;
                self.bytes += folder.len() + OVERHEAD_BYTES;
            }
            let (turn, number) = (self.partitions.len(), self.batches.len());
            let (_, places) = self.partitions.entry(folder).or_insert((turn, Vec::new()));
            places.extend(rows.iter().map(|row| (number, *row as usize)));
        }
        self.bytes += weight(&batch);
        self.batches.push(batch);
        Ok(())
    }

    /// Hands over all rows. The partition whose stripe is open goes first, and so fills it further.
    pub fn flush(&mut self, appender: &mut Appender) -> Result<()> {
        let (batches, bytes) = (mem::take(&mut self.batches), mem::take(&mut self.bytes));
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let step = (rows / bytes.div_ceil(self.most_bytes / 8).max(1)).max(1);
        let mut partitions = Vec::from_iter(self.partitions.drain());
        partitions.sort_unstable_by_key(|(folder, (turn, _))| (*folder != appender.folder, *turn));
        for (folder, (_, places)) in partitions {
            for places in places.chunks(step) {
                gather(&batches, places, |batch| appender.write(&folder, &batch))?;
            }
        }
        Ok(())
    }
}

/// Gives `take` the rows at `places`, which ascend.
fn gather(
    batches: &[RecordBatch],
    places: &[Place],
    mut take: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let runs = Vec::from_iter(places.chunk_by(|a, b| a.0 == b.0));
    // The dictionaries of several batches may have more values than their keys can count.
    let can_mix = !batches[0].columns().iter().any(|array| is_indirect(array.data_type()));
    if can_mix && runs.len() > 1 && places.len() < LONG_RUN_ROWS * runs.len() {
        let sources = Vec::from_iter(runs.iter().map(|run| &batches[run[0].0]));
        let numbered = runs.iter().enumerate();
        let places = numbered.flat_map(|(source, run)| run.iter().map(move |own| (source, own.1)));
        return take(interleave_record_batch(&sources, &Vec::from_iter(places))?);
    }
    for run in runs {
        let ((number, first), (_, last)) = (run[0], run[run.len() - 1]);
        take(if last - first + 1 == run.len() {
            batches[number].slice(first, run.len())
        } else {
            let rows = UInt32Array::from_iter_values(run.iter().map(|own| own.1 as u32));
            take_record_batch(&batches[number], &rows)?
        })?;
    }
    Ok(())
}
