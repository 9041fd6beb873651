//! A Parquet file behind the modelled network.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::Result;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use crate::network::{Network, wait_for};
use crate::read::Options;

/// As in `object_store`.
const DEFAULT_MAX_GAP: u64 = 1 << 20;
/// `object_store` would leave a large range to one connection.
const DEFAULT_MAX_REQUEST: u64 = 8 << 20;

#[derive(Clone)]
pub struct StoredFile {
    file: Arc<File>,
    network: Network,
    max_gap: u64,
    max_request: u64,
    /// The end of the file, which is fetched once.
    tail: Bytes,
    tail_start: u64,
}

impl StoredFile {
    /// Fetches everything from `tail_start` on.
    pub fn open(file: File, tail_start: u64, network: &Network, options: &Options) -> Result<Self> {
        let size = file.metadata()?.len();
        let empty = Self {
            file: Arc::new(file),
            network: network.clone(),
            max_gap: options.max_gap.unwrap_or(DEFAULT_MAX_GAP),
            max_request: options.max_request.unwrap_or(DEFAULT_MAX_REQUEST),
            tail: Bytes::new(),
            tail_start: size,
        };
        Ok(Self { tail: empty.fetch_one(tail_start..size)?, tail_start, ..empty })
    }

    fn fetch_one(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.fetch(&[range])?.remove(0))
    }

    fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let spans = self.spans(ranges);
        let split = |span: &Range<u64>| {
            let (end, step) = (span.end, self.max_request);
            span.clone().step_by(step as usize).map(move |at| at..end.min(at + step))
        };
        let arrivals = self.network.book(&spans.iter().flat_map(split).collect::<Vec<_>>());
        let read = |span: &Range<u64>| {
            let mut buffer = vec![0; (span.end - span.start) as usize];
            self.file.read_exact_at(&mut buffer, span.start)?;
            Ok(Bytes::from(buffer))
        };
        let buffers = spans.iter().map(read).collect::<io::Result<Vec<_>>>()?;
        wait_for(&arrivals);
        let slice = |range: &Range<u64>| {
            let (buffer, start) = if range.start >= self.tail_start {
                (&self.tail, self.tail_start)
            } else {
                let span = spans.partition_point(|span| span.start <= range.start) - 1;
                (&buffers[span], spans[span].start)
            };
            buffer.slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(slice).collect())
    }

    /// The ranges that are not in the tail, merged where they are near.
    fn spans(&self, ranges: &[Range<u64>]) -> Vec<Range<u64>> {
        let mut spans = ranges.to_vec();
        spans.retain(|range| range.start < self.tail_start);
        spans.sort_unstable_by_key(|range| range.start);
        spans.dedup_by(|next, span| {
            let is_near = next.start <= span.end + self.max_gap;
            if is_near {
                span.end = span.end.max(next.end);
            }
            is_near
        });
        spans
    }
}

impl AsyncFileReader for StoredFile {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        async move { self.fetch_one(range) }.boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>>> {
        async move { self.fetch(&ranges) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>>> {
        async move {
            let size = self.tail_start + self.tail.len() as u64;
            let reader = ParquetMetaDataReader::new().with_arrow_reader_options(options);
            Ok(Arc::new(reader.load_and_finish(self, size).await?))
        }
        .boxed()
    }
}
