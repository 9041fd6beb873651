//! `sparse_features`: a list of ids for each key.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, ListArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef};
use rand::Rng;
use rand_distr::Beta;

use crate::maps::{Coverage, map_array};
use crate::{Geometric, SPARSE_KEYS, scramble};

pub(crate) fn item_field() -> FieldRef {
    Arc::new(Field::new_list_field(DataType::Int64, true))
}

#[derive(Clone, Debug)]
struct Feature {
    length: Geometric,
    /// Ids are log-uniform below 2 to this power, so a few are common and most are rare.
    vocabulary_bits: f64,
    hashed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct SparseFeatures {
    coverage: Coverage,
    features: Vec<Feature>,
}

impl SparseFeatures {
    pub(crate) fn new(rng: &mut impl Rng) -> Self {
        let share = Beta::new(0.7, 2.8).expect("both parameters are positive");
        let coverage = (0..SPARSE_KEYS).map(|_| rng.sample(share)).collect();
        let features = (0..SPARSE_KEYS).map(|_| Feature {
            length: Geometric::with_mean(rng.random_range(1.0..11.0)),
            vocabulary_bits: rng.random_range(1.5..7.0) * std::f64::consts::LOG2_10,
            hashed: rng.random_bool(0.3),
        });
        Self { coverage, features: features.collect() }
    }

    pub(crate) fn column(&self, rows: usize, rng: &mut impl Rng) -> ArrayRef {
        let (lengths, keys) = self.coverage.draw(rows, rng);
        let features = || keys.iter().map(|&key| &self.features[key as usize]);
        let offsets =
            OffsetBuffer::from_lengths(features().map(|feature| feature.length.sample(rng)));
        let mut ids = Vec::with_capacity(offsets.lengths().sum());
        for (feature, length) in features().zip(offsets.lengths()) {
            ids.extend((0..length).map(|_| {
                let id = (feature.vocabulary_bits * rng.random::<f64>()).exp2() as u32;
                if feature.hashed { scramble(id.into()) } else { id.into() }
            }));
        }
        let lists = ListArray::new(item_field(), offsets, Arc::new(Int64Array::from(ids)), None);
        map_array(lengths, Arc::new(Int32Array::from(keys)), Arc::new(lists))
    }
}
