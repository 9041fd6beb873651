//! `dense_features`: a float for each key.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int32Array};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::DENSE_KEYS;
use crate::maps::{Coverage, map_array};

#[derive(Clone, Copy, Debug)]
enum Kind {
    Count,
    Price,
    Score,
}

#[derive(Clone, Debug)]
pub(crate) struct DenseFeatures {
    coverage: Coverage,
    kinds: Vec<Kind>,
}

impl DenseFeatures {
    pub(crate) fn new(rng: &mut impl Rng) -> Self {
        let coverage = (0..DENSE_KEYS).map(|_| rng.random_range(0.05..0.95)).collect();
        let kinds = [Kind::Count, Kind::Price, Kind::Score];
        let kinds = (0..DENSE_KEYS).map(|_| kinds[rng.random_range(0..kinds.len())]).collect();
        Self { coverage, kinds }
    }

    pub(crate) fn column(&self, rows: usize, rng: &mut impl Rng) -> ArrayRef {
        let (lengths, keys) = self.coverage.draw(rows, rng);
        let values = Float32Array::from_iter_values(keys.iter().map(|&key| {
            let raw = (1.0 + rng.sample::<f64, _>(StandardNormal)).exp();
            // All three forms, then an index: cheaper than a branch on the key's kind.
            let (count, price) = (f64::from(raw as u32), f64::from((raw * 100.0 + 0.5) as u32));
            [count, price / 100.0, raw][self.kinds[key as usize] as usize] as f32
        }));
        map_array(lengths, Arc::new(Int32Array::from(keys)), Arc::new(values))
    }
}
