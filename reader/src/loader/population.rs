//! The rows that pass a scan's filters, and the sample of them that an epoch uses.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use dally_format::bits::{Bits, ones_of};
use dally_format::checksum::Digest;
use dally_format::error::Result;

use super::random::{Key, Purpose};
use crate::expr::Expr;
use crate::scan::Scan;

/// How many words of a bitmap share one count of the rows before them.
const BLOCK_WORDS: usize = 16;

/// Some rows of a table.
pub(super) enum Rows {
    All(u64),
    Some {
        bits: Bits,
        /// How many there are before each block, and in all.
        before: Vec<u64>,
    },
}

impl Rows {
    fn of(bits: Bits) -> Self {
        let mut before = vec![0];
        for block in bits.words().chunks(BLOCK_WORDS) {
            let count: u32 = block.iter().map(|word| word.count_ones()).sum();
            before.push(before[before.len() - 1] + u64::from(count));
        }
        Self::Some { bits, before }
    }

    /// Those that `scan` gives of a table of so many.
    fn passing(scan: Scan, rows: u64) -> Result<Bits> {
        let mut bits = Bits::filled(false, rows as usize);
        for batch in scan.only_row_numbers().batches()? {
            let numbers = batch?.column(0).as_primitive::<UInt64Type>().values().clone();
            numbers.iter().for_each(|row| bits.set(*row as usize));
        }
        Ok(bits)
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::All(count) => *count,
            Self::Some { before, .. } => before[before.len() - 1],
        }
    }

    /// Turns ascending positions among these rows into their numbers in the table.
    pub fn number(&self, positions: &mut [u64]) {
        let Self::Some { bits, before } = self else { return };
        for run in positions.chunk_by_mut(|a, b| b - a <= 64 * BLOCK_WORDS as u64) {
            let block = before.partition_point(|count| *count <= run[0]) - 1;
            let words = (block * BLOCK_WORDS..).zip(&bits.words()[block * BLOCK_WORDS..]);
            let mut rows =
                words.flat_map(|(at, word)| ones_of(*word).map(move |bit| 64 * at + bit));
            let mut next = before[block];
            for position in run {
                let skipped = *position - std::mem::replace(&mut next, *position + 1);
                *position =
                    rows.nth(skipped as usize).expect("a position is below the count") as u64;
            }
        }
    }
}

pub(super) struct Population {
    passing: Arc<Rows>,
    table_rows: usize,
    /// The rows that meet each sample's condition, and its rate.
    samples: Vec<(Bits, f64)>,
}

impl Population {
    /// Runs the filters of a scan of so many `rows`.
    pub fn find(scan: &Scan, rows: u64, samples: &[(Expr, f64)]) -> Result<Self> {
        let passing = match scan.is_filtered() {
            true => Rows::of(Rows::passing(scan.clone(), rows)?),
            false => Rows::All(rows),
        };
        let meeting = |(condition, rate): &(Expr, f64)| {
            Ok((Rows::passing(scan.without_predicates().filter(condition.clone()), rows)?, *rate))
        };
        let samples = samples.iter().map(meeting).collect::<Result<_>>()?;
        Ok(Self { passing: passing.into(), table_rows: rows as usize, samples })
    }

    pub fn count(&self) -> u64 {
        self.passing.count()
    }

    /// The first sample whose condition no row meets.
    pub fn unmet_sample(&self) -> Option<usize> {
        self.samples.iter().position(|(bits, _)| bits.count() == 0)
    }

    /// Tells it from one of other rows.
    pub fn checksum(&self) -> u32 {
        let mut digest = Digest::default();
        let passing = match &*self.passing {
            Rows::Some { bits, .. } if bits.count() < bits.len() => Some(bits),
            _ => None,
        };
        for bits in passing.into_iter().chain(self.samples.iter().map(|(bits, _)| bits)) {
            for words in bits.words().chunks(1024) {
                digest.update(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())));
            }
        }
        digest.value()
    }

    /// The rows that an epoch uses.
    pub fn sample(&self, seed: Option<u64>, epoch: u64) -> Arc<Rows> {
        let Some(seed) = seed.filter(|_| !self.samples.is_empty()) else {
            return self.passing.clone();
        };
        let key = Key::of(seed, epoch, Purpose::Sampling);
        let is_kept = |row: usize| {
            let passes =
                if let Rows::Some { bits, .. } = &*self.passing { bits.get(row) } else { true };
            let rates = self.samples.iter().filter(|(bits, _)| bits.get(row)).map(|(_, rate)| rate);
            passes && key.at(row as u64).fraction() < rates.product()
        };
        Rows::of((0..self.table_rows).map(is_kept).collect()).into()
    }
}
