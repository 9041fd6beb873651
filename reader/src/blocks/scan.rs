//! The public description of what to decode from block streams.

use std::fmt;
use std::io::Read;
use std::sync::Arc;

use dally_format::error::Result;
use dally_runtime::Context;

use super::{BlockDecoder, BlockReader};
use crate::expr::Expr;
use crate::projection::{Column, KeysAs, Strings};
use crate::scan::Scan;
use crate::table::Table;

/// What to decode from a block stream: all columns and rows, unless it is told otherwise.
///
/// It is checked against a stream's schema when that arrives, and can serve any number of streams.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// # let stream = dally::BlockStream::open("features.dally", 0)?;
/// use dally::{BlockScan, Expr};
///
/// let scan = BlockScan::new().columns(["score"]).filter(Expr::column("id").lt(10));
/// let batches = scan.read(stream)?.collect::<dally::Result<Vec<_>>>()?;
/// assert_eq!((batches[0].num_rows(), batches[0].num_columns()), (10, 1));
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct BlockScan {
    settings: Vec<Arc<dyn Fn(Scan) -> Scan + Send + Sync>>,
}

impl BlockScan {
    /// All columns and rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Scan::columns`].
    pub fn columns(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let columns: Vec<_> = columns.into_iter().map(|text| text.as_ref().to_owned()).collect();
        self.with(move |scan| scan.columns(&columns))
    }

    /// As [`Scan::select`].
    pub fn select(self, columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        self.with(move |scan| scan.select(columns.iter().cloned()))
    }

    /// As [`Scan::keys_as`].
    pub fn keys_as(self, form: KeysAs) -> Self {
        self.with(move |scan| scan.keys_as(form))
    }

    /// As [`Scan::strings`].
    pub fn strings(self, form: Strings) -> Self {
        self.with(move |scan| scan.strings(form))
    }

    /// As [`Scan::filter`].
    pub fn filter(self, condition: Expr) -> Self {
        self.with(move |scan| scan.filter(condition.clone()))
    }

    /// As [`Scan::context`].
    pub fn context(self, context: &Context) -> Self {
        let context = context.clone();
        self.with(move |scan| scan.context(&context))
    }

    /// As [`Scan::threads`].
    pub fn threads(self, threads: usize) -> Self {
        self.with(move |scan| scan.threads(threads))
    }

    /// As [`Scan::batch_bytes`].
    pub fn batch_bytes(self, bytes: usize) -> Self {
        self.with(move |scan| scan.batch_bytes(bytes))
    }

    /// As [`Scan::batch_rows`].
    pub fn batch_rows(self, rows: usize) -> Self {
        self.with(move |scan| scan.batch_rows(rows))
    }

    /// Starts to decode the stream that `reader` gives, and reads as far as its schema.
    ///
    /// `reader` must end where the stream does. If more follows, limit it with [`Read::take`].
    pub fn read<R: Read>(&self, reader: R) -> Result<BlockReader<R>> {
        BlockReader::new(self.decoder(), reader)
    }

    /// Starts to decode a stream whose bytes you will hand over.
    pub fn decoder(&self) -> BlockDecoder {
        BlockDecoder::new(self.clone())
    }

    fn with(mut self, setting: impl Fn(Scan) -> Scan + Send + Sync + 'static) -> Self {
        self.settings.push(Arc::new(setting));
        self
    }

    pub(super) fn of(&self, table: &Table) -> Scan {
        self.settings.iter().fold(table.scan().of_blocks(), |scan, setting| setting(scan))
    }
}

impl fmt::Debug for BlockScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockScan").finish_non_exhaustive()
    }
}
