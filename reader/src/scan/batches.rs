//! A running scan, as an iterator.

use std::fmt;
use std::iter::FusedIterator;
use std::task::Poll;
use std::time::Instant;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use dally_format::error::Result;

use crate::driver::{Output, Run, Runner};
use crate::io::IoStats;
use crate::lazy::LazyBatch;

/// A running scan, for a caller that must look up now and then, as for a signal.
#[doc(hidden)]
pub trait NextBefore: Iterator {
    /// As `next`, but `Pending` once `deadline` has passed and the job in hand is done. With no
    /// deadline it is always `Ready`. After an error, every later call gives the error again.
    fn next_before(&mut self, deadline: Option<Instant>) -> Poll<Option<Self::Item>>;
}

macro_rules! running_scan {
    ($(#[$doc:meta])* $name:ident yields $item:ty, from $variant:ident) => {
        $(#[$doc])*
        ///
        /// No batch is empty. If the scan fails, its last item is the error: check every item, as
        /// the rows after it never come. Dropping it cancels the reads that it had planned.
        #[must_use]
        pub struct $name {
            runner: Runner,
            has_ended: bool,
        }

        impl $name {
            pub(super) fn new(run: Run) -> Self {
                Self { runner: Runner::new(run), has_ended: false }
            }

            /// The schema of every batch.
            pub fn schema(&self) -> SchemaRef {
                self.runner.run().query.output.schema.clone()
            }

            /// What this scan and its batches have read so far.
            pub fn io_stats(&self) -> IoStats {
                self.runner.run().io_stats()
            }
        }

        impl Iterator for $name {
            type Item = Result<$item>;

            fn next(&mut self) -> Option<Self::Item> {
                if self.has_ended {
                    return None;
                }
                let Poll::Ready(next) = self.next_before(None) else {
                    unreachable!("only a scan with a deadline is left pending")
                };
                self.has_ended = !matches!(next, Some(Ok(_)));
                next
            }
        }

        impl FusedIterator for $name {}

        impl NextBefore for $name {
            fn next_before(&mut self, deadline: Option<Instant>) -> Poll<Option<Self::Item>> {
                self.runner.next_before(deadline).map_ok(|output| match output {
                    Output::$variant(batch) => batch,
                    _ => unreachable!("a run delivers one kind of batch"),
                })
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

running_scan! {
    /// The batches of a scan, which other threads decode ahead of the caller.
    Batches yields RecordBatch, from Decoded
}

impl Batches {
    /// The same batches as Arrow's own kind of reader, whose errors wrap Dally's.
    pub fn into_reader(self) -> Box<dyn RecordBatchReader + Send> {
        let schema = self.schema();
        Box::new(RecordBatchIterator::new(self.map(|batch| Ok(batch?)), schema))
    }
}

running_scan! {
    /// The lazy batches of a scan. If one of them fails to load a column, the scan fails too.
    LazyBatches yields LazyBatch, from Lazy
}
