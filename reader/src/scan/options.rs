//! The settings of a scan that do not change its result.

use arrow_schema::Schema;
use dally_format::values::array_count;

const BATCH_BYTES: usize = 4 << 20;
/// Making an array and handing it to another library costs about as much as decoding this much.
const ARRAY_BYTES: usize = 16 << 10;

/// When a scan reads a stripe's columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IoMode {
    /// After the filters, and only for the rows that survive. In a lazy batch, at first use.
    #[default]
    Deferred,
    /// All of them whole, in one batched read, when the stripe opens.
    Eager,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub io: IoMode,
    pub prunes: bool,
    pub threads: usize,
    pub batch_bytes: Option<usize>,
    pub batch_rows: usize,
    pub memory: usize,
    pub prefetch: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            io: IoMode::Deferred,
            prunes: true,
            threads: 0,
            batch_bytes: None,
            batch_rows: 1 << 16,
            memory: 512 << 20,
            prefetch: 20,
        }
    }
}

impl Options {
    /// The size of a batch of this schema.
    pub fn batch_bytes_for(&self, schema: &Schema) -> usize {
        self.batch_bytes.unwrap_or_else(|| {
            let arrays: usize =
                schema.fields().iter().map(|one| array_count(one.data_type())).sum();
            (arrays * ARRAY_BYTES).min(self.memory / 4).max(BATCH_BYTES)
        })
    }

    /// A power of two if bytes decide, so that batches end where chunks do.
    pub fn batch_rows_for(&self, batch_bytes: usize, row_bytes: f64) -> usize {
        if row_bytes == 0.0 {
            return self.batch_rows;
        }
        let fitting = ((batch_bytes as f64 / row_bytes) as usize).max(1);
        if fitting >= self.batch_rows { self.batch_rows } else { 1 << fitting.ilog2() }
    }
}
