//! The settings of a loader.

use dally_format::error::{Result, invalid};

use crate::expr::Expr;

/// The most rows in a rank's batch, and in a run.
const MOST_ROWS: usize = 1 << 24;

/// How a [`Loader`](crate::Loader) orders and divides rows.
#[derive(Clone, Debug)]
#[must_use]
pub struct LoaderOptions {
    pub(super) batch_rows: usize,
    pub(super) seed: Option<u64>,
    pub(super) rank: usize,
    pub(super) world_size: usize,
    pub(super) run_rows: usize,
    pub(super) drops_last: bool,
    pub(super) samples: Vec<(Expr, f64)>,
    pub(super) is_strict: bool,
    pub(super) memory: usize,
}

impl LoaderOptions {
    /// For batches of this many rows on each rank, from 1 to 2<sup>24</sup>.
    pub fn new(batch_size: usize) -> Self {
        Self {
            batch_rows: batch_size,
            seed: None,
            rank: 0,
            world_size: 1,
            run_rows: 2048,
            drops_last: true,
            samples: Vec::new(),
            is_strict: false,
            memory: 1 << 30,
        }
    }

    /// Shuffles anew in each epoch. It must be the same on all ranks. Without one, rows keep their order.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Which of `world_size` shares of each global batch this loader gives, from 0.
    pub fn rank(self, rank: usize, world_size: usize) -> Self {
        Self { rank, world_size, ..self }
    }

    /// How many neighbouring rows the shuffle reads together. The default is 2,048. Longer runs take
    /// fewer requests and more memory. With 1, each row is drawn by itself, which suits a row copy.
    pub fn run_rows(self, rows: usize) -> Self {
        Self { run_rows: rows, ..self }
    }

    /// Whether to leave out the rows that do not fill a last global batch, as it does by default.
    /// Otherwise the ranks share them evenly, and one may get an empty batch.
    pub fn drop_last(self, drop_last: bool) -> Self {
        Self { drops_last: drop_last, ..self }
    }

    /// Keeps each row for which `condition` is true with the chance `rate`, drawn anew in each epoch.
    /// Where several such conditions hold, their rates multiply. This needs a seed.
    pub fn sample(mut self, condition: Expr, rate: f64) -> Self {
        self.samples.push((condition, rate));
        self
    }

    /// Whether to refuse columns that name a map key which no file has, and a sample's condition that
    /// no row meets. The default is false.
    pub fn strict(self, strict: bool) -> Self {
        Self { is_strict: strict, ..self }
    }

    /// The bytes that each worker may hold. The default is 1 GiB. Less makes it read the same runs
    /// several times, and never changes a batch. Less than about 128 MiB may be passed.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    pub(super) fn global_batch_rows(&self) -> u64 {
        self.batch_rows as u64 * self.world_size as u64
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { rank, world_size, .. } = *self;
        for (name, value) in [
            ("batch_size", self.batch_rows),
            ("world_size", world_size),
            ("run_rows", self.run_rows),
        ] {
            if !(1..=MOST_ROWS).contains(&value) {
                return Err(invalid(format!("{name} must be from 1 to {MOST_ROWS}, not {value}")));
            }
        }
        if rank >= world_size {
            return Err(invalid(format!("there is no rank {rank} in a world of {world_size}")));
        }
        match self.samples.iter().find(|(_, rate)| !(0.0..=1.0).contains(rate)) {
            Some((_, rate)) => Err(invalid(format!("a sample's rate is from 0 to 1, not {rate}"))),
            None if self.seed.is_none() && !self.samples.is_empty() => {
                Err(invalid("sampling needs a seed"))
            }
            None => Ok(()),
        }
    }
}
