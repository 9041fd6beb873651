//! The settings of a scan.

use crate::projection::Strings;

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

/// Which copy of its rows a scan reads, in a stripe that has two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadFrom {
    /// The streams of the columns.
    Columns,
    /// The blocks of whole rows.
    RowCopy,
}

/// The form in which a scan's batches are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    Decoded,
    Lazy,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub io: IoMode,
    pub strings: Option<Strings>,
    pub prunes: bool,
    /// Whether to read from a stripe's row copy. `None` leaves it to the cost model.
    pub row_copy: Option<bool>,
    /// If so, only the columns are read, so that damage elsewhere loses no rows.
    pub skips_damage: bool,
    pub is_reversed: bool,
    pub limit: Option<u64>,
    pub threads: usize,
    /// `None` leaves it to the cost model.
    pub batch_bytes: Option<usize>,
    pub batch_rows: usize,
    pub memory: usize,
    pub prefetch: Option<usize>,
}

impl Options {
    /// The most files and stripes under way. Small remote ones each keep just one connection busy.
    pub fn prefetch(&self, is_remote: bool) -> usize {
        self.prefetch.unwrap_or(if is_remote { 64 } else { 20 })
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            io: IoMode::Deferred,
            strings: None,
            prunes: true,
            row_copy: None,
            skips_damage: false,
            is_reversed: false,
            limit: None,
            threads: 0,
            batch_bytes: None,
            batch_rows: 1 << 16,
            memory: 512 << 20,
            prefetch: None,
        }
    }
}
