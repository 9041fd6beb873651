//! The traits that callers rely on. A private field can take one away unnoticed.

use std::fmt::{Debug, Display};
use std::fs::File;
use std::iter::FusedIterator;

use dally::*;
use futures_util::stream::FusedStream;

/// Compiles only if each of the types has all the bounds.
macro_rules! assert_bounds {
    ([$($bounds:tt)*]: $($type:ty),* $(,)?) => {
        const _: fn() = || {
            fn has_bounds<T: $($bounds)*>() {}
            $(has_bounds::<$type>();)*
        };
    };
}

assert_bounds!([Clone + Debug + Send + Sync + Unpin + 'static]:
    BlockScan, BlockStream, Column, Damage, Dataset, DatasetOptions, Error, Expr, IoStats,
    KeyCoverage, LazyBatch, MapKey, Merge, Partitioning, Partitions, Scan, SourceProfile, Split,
    Table, WriteOptions, CancelToken, Context, Explanation, PruningCounts, Loader, LoaderOptions,
    TensorBatch, TensorOptions,
);
assert_bounds!([Debug + Send + Sync + Unpin + 'static]:
    BatchStream, Batches, BlockDecoder, BlockReader<File>, FileSource, FileWriter, LazyBatchStream,
    LazyBatches, MmapSource, PartitionedFileWriter, PartitionedWriter<File>, Writer<File>,
);
assert_bounds!([Debug + Send + 'static]: LoaderBatches<TensorBatch>, Merging);
assert_bounds!([Copy + Debug + Eq + Send + Sync]: ErrorKind, IoCounts, IoMode, KeysAs, MapLayout);
assert_bounds!([std::panic::UnwindSafe + std::panic::RefUnwindSafe]: Error, WriteOptions);
assert_bounds!([Display]: Column, Damage, Expr, MapKey);
assert_bounds!([std::error::Error]: Error);
assert_bounds!([FusedIterator]: Batches, BlockReader<File>, LazyBatches);
assert_bounds!([FusedStream]: BatchStream, LazyBatchStream);
#[cfg(feature = "object-store")]
assert_bounds!([Debug + Send + 'static]: AtomicSink, StoreOptions);
