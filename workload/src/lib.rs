//! Generates the synthetic tables of Dally's demo and benchmarks: the [`FeatureTable`], the
//! [`ImpressionTable`] and the [`TraceTable`].
//!
//! The feature table imitates a recommender's training log: a few scalars, a small label map that
//! queries filter on, and two wide feature maps that hold nearly all the bytes (about 4 kB a row).
//!
//! | Key of `pipeline_labels` | Rows that have it |
//! |---|---|
//! | `burst` | 0.02%, in two runs |
//! | `scattered` | 0.02% |
//! | `percent` | 1% |
//! | `half` | 50% |
//! | `task_00` to `task_11` | 30% each |
//!
//! ```
//! let batches: Vec<_> = dally_workload::FeatureTable::new(100, 1).collect();
//! assert_eq!(batches[0].num_rows(), 100);
//! assert_eq!(batches[0].schema(), dally_workload::schema());
//! ```

#![forbid(unsafe_code)]

mod dense;
mod impressions;
mod labels;
mod maps;
mod scalars;
mod sparse;
mod traces;

use std::sync::{Arc, LazyLock};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::dense::DenseFeatures;
pub use crate::impressions::ImpressionTable;
use crate::labels::Labels;
use crate::sparse::SparseFeatures;
pub use crate::traces::TraceTable;

/// Rows in the reference table, which takes about 2 GB in Arrow.
pub const REFERENCE_ROWS: usize = 524_288;
/// The keys of `dense_features` are `0..DENSE_KEYS`.
pub const DENSE_KEYS: usize = 200;
/// The keys of `sparse_features` are `0..SPARSE_KEYS`.
pub const SPARSE_KEYS: usize = 300;

const BATCH_ROWS: usize = 8192;

/// The schema of a [`FeatureTable`].
pub fn schema() -> SchemaRef {
    static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
        use DataType::*;
        let map = |key, value| Map(maps::entries_field(key, value), false);
        let columns = [
            ("id", Int64),
            ("ts", Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
            ("user_id", Int64),
            ("country", Utf8),
            ("score", Float32),
            ("pipeline_labels", map(Utf8, Float32)),
            ("dense_features", map(Int32, Float32)),
            ("sparse_features", map(Int32, List(sparse::item_field()))),
        ];
        let fields = columns.map(|(name, data_type)| Field::new(name, data_type, true));
        Arc::new(Schema::new(fields.to_vec()))
    });
    SCHEMA.clone()
}

/// The feature table, as an iterator of 8,192-row batches.
#[derive(Clone, Debug)]
pub struct FeatureTable {
    rows: usize,
    next_row: usize,
    rng: SmallRng,
    labels: Labels,
    dense: DenseFeatures,
    sparse: SparseFeatures,
}

impl FeatureTable {
    /// Draws each feature's coverage and distribution; the iterator then draws rows from them.
    ///
    /// One build gives the same table for the same arguments.
    pub fn new(rows: usize, seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let dense = DenseFeatures::new(&mut rng);
        let sparse = SparseFeatures::new(&mut rng);
        let labels = Labels::new(rows, &mut rng);
        Self { rows, next_row: 0, rng, labels, dense, sparse }
    }
}

impl Iterator for FeatureTable {
    type Item = RecordBatch;

    fn next(&mut self) -> Option<RecordBatch> {
        let count = BATCH_ROWS.min(self.rows - self.next_row);
        if count == 0 {
            return None;
        }
        let rows = self.next_row..self.next_row + count;
        self.next_row = rows.end;
        let mut columns = scalars::columns(rows.clone(), &mut self.rng);
        columns.push(self.labels.column(rows, &mut self.rng));
        columns.push(self.dense.column(count, &mut self.rng));
        columns.push(self.sparse.column(count, &mut self.rng));
        Some(RecordBatch::try_new(schema(), columns).expect("the columns follow the schema"))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let batches = (self.rows - self.next_row).div_ceil(BATCH_ROWS);
        (batches, Some(batches))
    }
}

/// Spreads small ids over 63 bits, as hashed entity ids are.
fn scramble(id: u64) -> i64 {
    let mixed = (id + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 31)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (mixed >> 1) as i64
}

/// Draws how many trials it takes to succeed once.
#[derive(Clone, Copy, Debug)]
struct Geometric {
    scale: f32,
}

impl Geometric {
    fn with_mean(mean: f32) -> Self {
        Self { scale: 1.0 / (1.0 - 1.0 / mean).ln() }
    }

    /// By inversion: one logarithm, where `rand_distr` loops.
    fn sample(self, rng: &mut impl rand::Rng) -> usize {
        ((1.0 - rng.random::<f32>()).ln() * self.scale) as usize + 1
    }
}

#[cfg(test)]
mod tests;
