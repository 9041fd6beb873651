//! Reading the rows of many batches at once, while those of the load before are in use.

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::error::{Error, ErrorKind, Result};
use dally_memory::Claim;
use dally_runtime::OrderedMap;

use super::order::{Draw, Order, Place};
use super::population::Rows;
use crate::scan::Scan;

/// A load has about this many rows, unless a window of the shuffle has more.
const USUAL_ROWS: u64 = 1 << 18;
const MOST_ROWS: u64 = 1 << 24;
/// What a row of a load takes beside its values: its number, twice, and its place.
const ROW_BYTES: usize = 40;

/// The rows of a load as they are read, in the order of the table.
pub(super) struct Reading<'a> {
    pub schema: SchemaRef,
    pub batches: &'a mut dyn Iterator<Item = Result<RecordBatch>>,
    /// Where each goes among the load's batches.
    pub places: &'a [Place],
    /// The rows of each of those.
    pub sizes: &'a [usize],
}

/// The rows of a load, which become its batches one by one.
pub(super) struct Load<T> {
    pub bytes: usize,
    pub batches: Box<dyn Iterator<Item = Result<T>> + Send>,
}

pub(super) type Shuffler<T> = Arc<dyn Fn(Reading) -> Result<Load<T>> + Send + Sync>;

/// What one worker is to read.
pub(super) struct Share {
    /// Of all rows.
    pub scan: Scan,
    pub order: Order,
    pub rows: Arc<Rows>,
    pub first_step: u64,
    pub stride: u64,
    pub memory: usize,
}

struct Progress {
    /// The first of the next load, which starts only when the one before is done.
    step: AtomicU64,
    /// What the last load took for each row. Zero until the first is done.
    row_bytes: AtomicUsize,
    is_stopped: AtomicBool,
}

impl Share {
    /// Two loads are held at once. The rest of the budget is for the scan, and for idle buffers.
    fn load_bytes(&self) -> usize {
        self.memory / 16 * 5
    }

    /// The steps of the load that starts at `first`. The first load has one, and shows what rows take.
    fn steps(&self, first: u64, row_bytes: usize) -> Vec<u64> {
        let (lanes, window) = (self.order.lanes(0), self.order.window_steps());
        let batch_rows = (lanes.end - lanes.start).max(1);
        let fitting = (self.load_bytes().checked_div(row_bytes).unwrap_or(0) as u64).min(MOST_ROWS);
        let most = (fitting / batch_rows).max(1).saturating_mul(self.stride);
        let end = first + most.min(window.max(USUAL_ROWS / batch_rows));
        let end = Some(end - end % window).filter(|whole| *whole > first).unwrap_or(end);
        (first..end.min(self.order.steps())).step_by(self.stride as usize).collect()
    }

    /// Reads the next load. If its rows are much larger than those before, it tries again with fewer.
    fn load<T>(&self, shuffler: &Shuffler<T>, progress: &Progress) -> Result<Load<T>> {
        loop {
            let steps = self.steps(progress.step.load(Relaxed), progress.row_bytes.load(Relaxed));
            let Draw { mut rows, places } = self.order.draw(&steps);
            self.rows.number(&mut rows);
            let batches = self.scan.clone().within_memory(self.memory / 8).rows(rows).batches()?;
            let most = if steps.len() > 1 { self.load_bytes() / 4 * 5 } else { usize::MAX };
            let (schema, mut bytes, mut rows) = (batches.schema(), 0, 0);
            let batches = &mut batches.map(|batch| {
                let batch = batch?;
                (bytes, rows) = (bytes + batch.get_array_memory_size(), rows + batch.num_rows());
                match bytes > most || progress.is_stopped.load(Relaxed) {
                    true => Err(Error::new(ErrorKind::Cancelled, "the load was given up")),
                    false => Ok(batch),
                }
            });
            let sizes = Vec::from_iter(steps.iter().map(|step| self.order.lanes(*step).count()));
            let load = shuffler(Reading { schema, batches, places: &places, sizes: &sizes });
            let held = load.as_ref().map_or(0, |load| load.bytes);
            progress.row_bytes.store(ROW_BYTES + bytes.max(held) / rows.max(1), Relaxed);
            if bytes <= most {
                progress.step.store(steps[steps.len() - 1].saturating_add(self.stride), Relaxed);
                return load;
            }
        }
    }
}

/// One worker's batches of an epoch, which another thread reads ahead.
///
/// If reading fails, its last item is the error.
#[must_use]
pub struct LoaderBatches<T> {
    /// `None` after the last batch or an error.
    loads: Option<OrderedMap<Result<Load<T>>>>,
    current: Option<Load<T>>,
    progress: Arc<Progress>,
    /// Keeps one load's memory for the next.
    _claim: Claim,
}

impl<T: 'static> LoaderBatches<T> {
    pub(super) fn new(share: Share, shuffler: Shuffler<T>) -> Self {
        let (step, end) = (share.first_step.into(), share.order.steps());
        let progress = Arc::new(Progress { step, row_bytes: 0.into(), is_stopped: false.into() });
        let (own, seen, _claim) =
            (progress.clone(), progress.clone(), Claim::new(share.load_bytes()));
        let turns = std::iter::from_fn(move || (seen.step.load(Relaxed) < end).then_some(()));
        let workers = share.scan.scope().runtime.io_workers(2);
        let loads = workers.map(turns, move |()| share.load(&shuffler, &own)).ahead(1);
        Self { loads: Some(loads), current: None, progress, _claim }
    }

    fn advance(&mut self) -> Result<Option<T>> {
        loop {
            if let Some(batch) = self.current.as_mut().and_then(|load| load.batches.next()) {
                return batch.map(Some);
            }
            // Taking the next load starts the one after that.
            self.current = None;
            let Some(load) = self.loads.as_mut().and_then(Iterator::next) else { return Ok(None) };
            self.current = Some(load?);
        }
    }
}

impl<T: 'static> Iterator for LoaderBatches<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let next = self.advance().transpose();
        if !matches!(next, Some(Ok(_))) {
            self.progress.is_stopped.store(true, Relaxed);
            (self.loads, self.current) = (None, None);
        }
        next
    }
}

impl<T: 'static> FusedIterator for LoaderBatches<T> {}

impl<T> Drop for LoaderBatches<T> {
    fn drop(&mut self) {
        self.progress.is_stopped.store(true, Relaxed);
    }
}

impl<T> fmt::Debug for LoaderBatches<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoaderBatches").finish_non_exhaustive()
    }
}
