//! A running scan, as a `Stream`.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::error::Result;
use dally_runtime::Task;
use futures_core::{FusedStream, Stream};

use super::Scan;
use crate::driver::{Output, Run, Runner};
use crate::io::IoStats;
use crate::lazy::LazyBatch;
use crate::query::Delivery;

struct Polled {
    /// Until `numbering` is done, that of a run with no files.
    runner: Runner,
    /// To number rows takes the footer of every file.
    numbering: Option<Task<Result<Run>>>,
    has_ended: bool,
}

impl Polled {
    fn new(scan: &Scan, delivery: Delivery) -> Result<Self> {
        if !scan.numbers_rows() {
            let runner = Runner::new(scan.prepare(delivery)?);
            return Ok(Self { runner, numbering: None, has_ended: false });
        }
        let (empty, scan) = (scan.prepare_without_files(delivery)?, scan.clone());
        let executor = empty.scope.executor(empty.catalog.opens_promptly());
        let numbering = Some(Task::start(executor, move || scan.prepare(delivery)));
        Ok(Self { runner: Runner::new(empty), numbering, has_ended: false })
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Output>>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let next = ready!(self.advance(context));
        self.has_ended = !matches!(next, Some(Ok(_)));
        Poll::Ready(next)
    }

    fn advance(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Output>>> {
        if let Some(numbering) = &mut self.numbering {
            if let Some(cancelled) = self.runner.poll_cancelled(context.waker()) {
                return Poll::Ready(Some(Err(cancelled)));
            }
            self.runner = Runner::new(ready!(Pin::new(numbering).poll(context))?);
            self.numbering = None;
        }
        self.runner.poll_next(context.waker())
    }
}

macro_rules! polled_scan {
    ($(#[$doc:meta])* $name:ident yields $item:ty, from $variant:ident) => {
        $(#[$doc])*
        ///
        /// It works on any executor, and never blocks or decodes on the thread that polls it. No
        /// batch is empty. If the scan fails, its last item is the error: check every item, as the
        /// rows after it never come. Dropping it cancels the reads that it had planned.
        #[must_use]
        pub struct $name(Polled);

        impl $name {
            pub(super) fn new(scan: &Scan) -> Result<Self> {
                Polled::new(scan, Delivery::$variant).map(Self)
            }

            /// The schema of every batch.
            pub fn schema(&self) -> SchemaRef {
                self.0.runner.run().query.output.schema.clone()
            }

            /// What this scan and its batches have read so far.
            pub fn io_stats(&self) -> IoStats {
                self.0.runner.run().io_stats()
            }
        }

        impl Stream for $name {
            type Item = Result<$item>;

            fn poll_next(
                mut self: Pin<&mut Self>,
                context: &mut Context<'_>,
            ) -> Poll<Option<Self::Item>> {
                self.0.poll(context).map_ok(|output| match output {
                    Output::$variant(batch) => batch,
                    _ => unreachable!("a run delivers one kind of batch"),
                })
            }
        }

        impl FusedStream for $name {
            fn is_terminated(&self) -> bool {
                self.0.has_ended
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

polled_scan! {
    /// The batches of a scan, for async code.
    BatchStream yields RecordBatch, from Decoded
}

polled_scan! {
    /// The lazy batches of a scan, for async code. Load their columns with
    /// [`LazyBatch::columns_async`].
    LazyBatchStream yields LazyBatch, from Lazy
}
