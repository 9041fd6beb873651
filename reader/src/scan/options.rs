//! The settings of a scan that do not change its result.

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
    pub batch_bytes: usize,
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
            batch_bytes: 4 << 20,
            batch_rows: 1 << 16,
            memory: 512 << 20,
            prefetch: 20,
        }
    }
}

impl Options {
    /// A power of two if bytes decide, so that batches end where chunks do.
    pub fn batch_rows_for(&self, row_bytes: f64) -> usize {
        let fitting = ((self.batch_bytes as f64 / row_bytes) as usize).max(1);
        if fitting >= self.batch_rows { self.batch_rows } else { 1 << fitting.ilog2() }
    }
}
