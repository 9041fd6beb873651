//! Reads a Parquet file with the async reader, over a modelled network.
//!
//! Every row group is under way from the start, on a thread of its own, so that waiting and
//! decoding overlap as far as they can. The process's CPU affinity limits the decoding.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use futures::executor::{block_on, block_on_stream};
use futures::future::{BoxFuture, FutureExt};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::async_reader::{AsyncFileReader, ParquetRecordBatchStreamBuilder};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use crate::link::Link;
use crate::protocol::{Output, Traffic};
use crate::read::{Options, Query};

/// As in `object_store` and in Dally's remote profile.
const MAX_GAP: u64 = 1 << 20;
/// As in Dally's remote profile. `object_store` would leave a large range to one connection.
const MAX_REQUEST: u64 = 8 << 20;
/// Enough to get the footer and the offset index in one request.
const FOOTER_HINT: usize = 1 << 20;

pub fn read(
    path: &Path,
    round_trip: Duration,
    query: &Query,
    options: &Options,
    output: &mut Output,
) -> Result<()> {
    let file = Arc::new(File::open(path)?);
    let mut input = Remote { file, link: Link::new(round_trip), traffic: Arc::default() };
    let metadata =
        block_on(ArrowReaderMetadata::load_async(&mut input, query.metadata_options(options)))?;
    let (metadata, keep) = (options.retype(metadata)?, output.keep);

    let read_group = |group: usize| -> Result<Output> {
        let reader =
            ParquetRecordBatchStreamBuilder::new_with_metadata(input.clone(), metadata.clone());
        let mut part = Output::new(keep);
        for batch in block_on_stream(query.apply(reader, group, options)?.build()?) {
            part.push(batch?);
        }
        Ok(part)
    };
    let parts = thread::scope(|scope| {
        let groups = 0..metadata.metadata().num_row_groups();
        let readers: Vec<_> = groups.map(|group| scope.spawn(move || read_group(group))).collect();
        let parts = readers.into_iter().map(|reader| reader.join().expect("a reader panicked"));
        parts.collect::<Result<Vec<_>>>()
    })?;
    for part in parts {
        output.rows += part.rows;
        output.batches.extend(part.batches);
    }
    output.traffic = Some(*input.traffic.lock().expect("counting does not panic"));
    Ok(())
}

#[derive(Clone)]
struct Remote {
    file: Arc<File>,
    link: Link,
    traffic: Arc<Mutex<Traffic>>,
}

impl Remote {
    fn fetch(&self, ranges: &[Range<u64>]) -> ParquetResult<Vec<Bytes>> {
        let spans = merge(ranges);
        let arrival = self.request(&spans);
        let read = |span: &Range<u64>| {
            let mut buffer = vec![0; (span.end - span.start) as usize];
            self.file.read_exact_at(&mut buffer, span.start)?;
            Ok(Bytes::from(buffer))
        };
        let buffers = spans.iter().map(read).collect::<ParquetResult<Vec<_>>>()?;
        thread::sleep(arrival.saturating_duration_since(Instant::now()));
        let slice = |range: &Range<u64>| {
            let span = spans.partition_point(|span| span.start <= range.start) - 1;
            let start = spans[span].start;
            buffers[span].slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(slice).collect())
    }

    fn request(&self, spans: &[Range<u64>]) -> Instant {
        let split = |span: &Range<u64>| {
            let end = span.end;
            span.clone().step_by(MAX_REQUEST as usize).map(move |at| at..end.min(at + MAX_REQUEST))
        };
        let requests: Vec<_> = spans.iter().flat_map(split).collect();
        let mut traffic = self.traffic.lock().expect("counting does not panic");
        traffic.requests += requests.len() as u64;
        traffic.bytes_read += spans.iter().map(|span| span.end - span.start).sum::<u64>();
        self.link.book(&requests)
    }
}

fn merge(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut spans = ranges.to_vec();
    spans.sort_unstable_by_key(|range| range.start);
    spans.dedup_by(|next, span| {
        let is_near = next.start <= span.end + MAX_GAP;
        if is_near {
            span.end = span.end.max(next.end);
        }
        is_near
    });
    spans
}

impl AsyncFileReader for Remote {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async move { Ok(self.fetch(&[range])?.remove(0)) }.boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        async move { self.fetch(&ranges) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        async move {
            let size = self.file.metadata()?.len();
            let reader = ParquetMetaDataReader::new().with_arrow_reader_options(options);
            let reader = reader.with_prefetch_hint(Some(FOOTER_HINT));
            Ok(Arc::new(reader.load_and_finish(self, size).await?))
        }
        .boxed()
    }
}
