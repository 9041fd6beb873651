//! `pipeline_labels`: the small map that queries filter on.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, StringArray};
use rand::Rng;

use crate::maps::{Coverage, map_array};

/// A filter on a rare label removes 99.98% of the rows.
const RARE: f64 = 0.0002;
const TASKS: usize = 12;
/// The position of the label that comes in runs, and never by chance.
const BURST: i32 = 0;

#[derive(Clone, Debug)]
pub(crate) struct Labels {
    names: Vec<String>,
    coverage: Coverage,
    bursts: [Range<usize>; 2],
}

impl Labels {
    pub(crate) fn new(rows: usize, rng: &mut impl Rng) -> Self {
        let named = [("burst", 0.0), ("half", 0.5), ("percent", 0.01), ("scattered", RARE)];
        let (names, shares): (_, Vec<_>) = (named.into_iter())
            .map(|(name, share)| (name.to_owned(), share))
            .chain((0..TASKS).map(|task| (format!("task_{task:02}"), 0.3)))
            .unzip();
        let length = ((rows as f64 * RARE / 2.0).round() as usize).max(1);
        let bursts = [(); 2].map(|()| {
            let start = rng.random_range(0..rows.saturating_sub(length).max(1));
            start..start + length
        });
        Self { names, coverage: shares.into_iter().collect(), bursts }
    }

    pub(crate) fn column(&self, rows: Range<usize>, rng: &mut impl Rng) -> ArrayRef {
        let (mut lengths, mut keys) = (Vec::new(), Vec::new());
        for row in rows {
            let start = keys.len();
            if self.bursts.iter().any(|burst| burst.contains(&row)) {
                keys.push(BURST);
            }
            self.coverage.draw_row(&mut keys, rng);
            lengths.push(keys.len() - start);
        }
        let names = keys.iter().map(|&key| &self.names[key as usize]);
        let names = StringArray::from_iter_values(names);
        let values = keys.iter().map(|_| f32::from(rng.random::<f32>() < 0.2));
        map_array(lengths, Arc::new(names), Arc::new(Float32Array::from_iter_values(values)))
    }
}
