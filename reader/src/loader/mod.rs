//! Feeding a training job with shuffled batches that can be resumed on any ranks and workers.
//!
//! The `population` is the rows that an epoch uses, and the `order` says which of them each place of
//! each global batch gets. Both follow from the data and the options alone, so no process needs to hear
//! from another, and a `state` is little more than a step. A worker reads the rows of many of its
//! batches at once (`loads`), and gathers each batch as Arrow (`mixer`) or as `tensors`.

mod loads;
mod mixer;
mod options;
mod order;
mod pinned;
mod population;
mod random;
mod state;
mod strict;
mod tensors;

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::error::{Result, invalid};

pub use self::loads::LoaderBatches;
use self::loads::{Share, Shuffler};
pub use self::mixer::Mixer;
pub use self::options::LoaderOptions;
use self::order::Order;
use self::pinned::Pinned;
use self::population::{Population, Rows};
pub use self::state::load_state_until;
pub use self::tensors::{Tensor, TensorBatch, TensorOptions};
use crate::io::IoStats;
use crate::projection::KeysAs;
use crate::scan::Scan;

/// One rank's batches of a scan, for training.
///
/// The sequence of *global* batches, each of which is the batches of all ranks at one step, depends
/// only on the data, the seed, the epoch and the global batch size. So a job can stop, and go on from
/// its [`state`](Self::state) with any other number of ranks and workers. A clone shares the rows that
/// were found, and has a position of its own.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use dally::{Loader, LoaderOptions, Table};
///
/// let scan = Table::open("features.dally")?.scan().columns(["score", "dense_features[3,17]"]);
/// let alone = Loader::new(&scan, LoaderOptions::new(20).seed(1))?;
/// let state = alone.state(3)?;
///
/// let mut second = Loader::new(&scan, LoaderOptions::new(10).seed(1).rank(1, 2))?;
/// second.load_state(&state)?;
/// assert_eq!(second.batches(0, 1)?.count() as u64, alone.num_batches() - 3);
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone)]
pub struct Loader {
    /// As it was given.
    scan: Scan,
    /// Of all rows of the pinned files.
    reading: Scan,
    options: LoaderOptions,
    files: Arc<Pinned>,
    population: Arc<Population>,
    epoch: u64,
    /// Those that the epoch uses.
    rows: Arc<Rows>,
    /// The global batches of the epoch that were used before.
    step: u64,
}

impl Loader {
    /// Starts at the first batch of epoch 0. This runs the scan's filters and predicates, once for all
    /// epochs. The scan must not choose rows by number, have a limit, be reversed or skip damage.
    pub fn new(scan: &Scan, mut options: LoaderOptions) -> Result<Self> {
        options.check()?;
        // So that a state fits whatever their order.
        options.samples.sort_by_cached_key(|(condition, rate)| format!("{condition} {rate}"));
        Self::of_files(scan, options, Pinned::all_of(scan)?)
    }

    fn of_files(scan: &Scan, options: LoaderOptions, files: Pinned) -> Result<Self> {
        let files = Arc::new(files);
        let own = scan.of_catalog(files.clone());
        own.schema()?;
        if let Some(choice) = own.choice_of_rows() {
            return Err(invalid(format!("a loader cannot take a scan that {choice}")));
        }
        if options.is_strict {
            strict::check_keys(&own)?;
        }
        let population = Arc::new(Population::find(&own, files.num_rows(), &options.samples)?);
        if let Some(at) = population.unmet_sample().filter(|_| options.is_strict) {
            return Err(invalid(format!("no row meets the condition {}", options.samples[at].0)));
        }
        let rows = population.sample(options.seed, 0);
        let (scan, reading) = (scan.clone(), own.unfiltered());
        Ok(Self { scan, reading, options, files, population, epoch: 0, rows, step: 0 })
    }

    /// The epoch that its batches belong to.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Moves to the start of another epoch. Naming the one that it is in keeps its position, so a
    /// loop over epochs goes on from a loaded state.
    pub fn set_epoch(&mut self, epoch: u64) {
        if epoch != self.epoch {
            self.rows = self.population.sample(self.options.seed, epoch);
            (self.epoch, self.step) = (epoch, 0);
        }
    }

    fn order(&self) -> Order {
        Order::new(&self.options, self.rows.count(), self.epoch)
    }

    /// How many batches are left of the epoch for this rank, over all its workers. Every rank has
    /// as many.
    pub fn num_batches(&self) -> u64 {
        self.order().steps() - self.step
    }

    /// The schema of [`batches`](Self::batches). Dictionaries that outgrow their keys get wider ones.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.reading.schema()
    }

    fn share(&self, scan: Scan, worker: usize, num_workers: usize) -> Result<Share> {
        if worker >= num_workers {
            return Err(invalid(format!("there is no worker {worker} among {num_workers}")));
        }
        Ok(Share {
            scan,
            order: self.order(),
            rows: self.rows.clone(),
            first_step: self.step.saturating_add(worker as u64),
            stride: num_workers as u64,
            memory: self.options.memory,
        })
    }

    /// One worker's batches, from the position to the end of the epoch. The rank's batches are those
    /// of its workers in turn, as a PyTorch `DataLoader` takes them.
    pub fn batches(&self, worker: usize, num_workers: usize) -> Result<LoaderBatches<RecordBatch>> {
        let shuffler: Shuffler<_> = Arc::new(mixer::shuffle);
        Ok(LoaderBatches::new(self.share(self.reading.clone(), worker, num_workers)?, shuffler))
    }

    /// The same batches as flat arrays of numbers, ready for a model. `options` may say more of how
    /// some columns are converted.
    pub fn tensors(
        &self,
        worker: usize,
        num_workers: usize,
        options: &[(&str, TensorOptions)],
    ) -> Result<LoaderBatches<TensorBatch>> {
        let scan = self.reading.clone().keys_as(KeysAs::Struct);
        let shuffler = tensors::shuffler(&*scan.schema()?, options)?;
        Ok(LoaderBatches::new(self.share(scan, worker, num_workers)?, shuffler))
    }

    /// What has been read of its files, by it and by all other scans of them.
    pub fn io_stats(&self) -> IoStats {
        self.files.io_stats()
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut loader = f.debug_struct("Loader");
        loader.field("options", &self.options).field("epoch", &self.epoch);
        loader.field("step", &self.step).finish_non_exhaustive()
    }
}
