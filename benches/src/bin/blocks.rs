//! Decoding a block stream directly, against the detour that it replaces and zstd Arrow IPC.

use std::hint::black_box;
use std::num::NonZero;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{
    ArrayRef, Float64Array, Int64Array, RecordBatch, RecordBatchIterator, StringArray,
};
use arrow_ipc::CompressionType;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_select::concat::concat_batches;
use clap::Parser;
use dally::{BlockScan, BlockStream, Bytes, Table, WriteOptions, Writer};
use dally_benches::markdown::{self, megabytes, milliseconds, ratio};
use dally_benches::process::measured;
use dally_benches::timing::medians;
use dally_workload::FeatureTable;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// Decodes streams that are in memory, on one thread. Needs Linux.
#[derive(Parser)]
struct Arguments {
    /// Scales every table. At 1 each has about 200 MB in Arrow.
    #[arg(long, default_value = "1")]
    scale: f64,
    /// Runs of each case.
    #[arg(long, default_value = "5")]
    runs: NonZero<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Buffers,
    Read,
    /// Decode, export over the C interface, import, and copy out of the exporter's memory.
    Detour,
    Ipc,
}

const ROUTES: [(Route, &str); 4] = [
    (Route::Read, "Direct, from a `Read`"),
    (Route::Buffers, "Direct, from buffers"),
    (Route::Detour, "Decode, export, import, copy"),
    (Route::Ipc, "zstd Arrow IPC"),
];

fn main() -> Result<()> {
    let Arguments { scale, runs } = Arguments::parse();
    let rows = |all: f64| (all * scale).ceil() as usize;
    compare("4 columns", scalars(4, rows(6e6), 8192), runs)?;
    compare("1,000 columns", scalars(1000, rows(24e3), 1024), runs)?;
    compare("The feature table", FeatureTable::new(rows(49_152.0), 1).collect(), runs)?;
    let small = FeatureTable::new(rows(49_152.0), 1).flat_map(|batch| {
        let rows = batch.num_rows();
        (0..rows).step_by(64).map(move |start| batch.slice(start, 64.min(rows - start)))
    });
    compare("The feature table", small.collect(), runs)
}

/// Ids, counts, prices and labels in turn.
fn scalars(columns: usize, rows: usize, block_rows: usize) -> Vec<RecordBatch> {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut column = |number: usize, rows: usize| -> ArrayRef {
        let mut draw = |most: i64| (0..rows).map(|_| rng.random_range(0..most)).collect::<Vec<_>>();
        match number % 4 {
            0 => Arc::new(Int64Array::from(draw(1 << 40))),
            1 => Arc::new(Int64Array::from(draw(1000))),
            2 => Arc::new(Float64Array::from_iter_values(
                draw(100_000).iter().map(|cents| *cents as f64 / 100.0),
            )),
            _ => Arc::new(StringArray::from_iter_values(
                draw(50).iter().map(|label| format!("label{label}")),
            )),
        }
    };
    let batch = |start: usize| {
        let named = |number| (format!("c{number}"), column(number, block_rows.min(rows - start)));
        RecordBatch::try_from_iter((0..columns).map(named)).expect("the columns are equally long")
    };
    (0..rows).step_by(block_rows).map(batch).collect()
}

/// The same blocks as a block stream and as an IPC stream.
fn encode(batches: &[RecordBatch]) -> Result<(Vec<Bytes>, Vec<u8>)> {
    let schema = batches.first().context("the table has no rows")?.schema();
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD))?;
    let options = options.try_with_compression_level(Some(1))?;
    let mut ipc = StreamWriter::try_new_with_options(Vec::new(), &schema, options)?;
    let mut dally = Writer::new(Vec::new(), schema, WriteOptions::default())?;
    for batch in batches {
        ipc.write(batch)?;
        dally.write(batch)?;
        dally.end_stripe()?;
    }
    let stream = BlockStream::new(&Table::from_bytes(dally.finish()?)?)?;
    Ok((stream.blocks().collect::<Result<_, _>>()?, ipc.into_inner()?))
}

fn compare(title: &str, batches: Vec<RecordBatch>, runs: NonZero<usize>) -> Result<()> {
    let (blocks, ipc) = encode(&batches)?;
    let (rows, block_rows) =
        (batches.iter().map(RecordBatch::num_rows).sum::<usize>(), batches[0].num_rows());
    let stream = Bytes::from(blocks.concat());
    drop(batches);
    let run = |(route, name)| {
        measured(|| {
            let decoded = decode(route, &blocks, &stream, &ipc)?;
            ensure!(decoded == rows, "{name} gave {decoded} rows, not {rows}");
            Ok(())
        })
    };
    let times = medians(runs.get(), ROUTES, run)?;
    let title = format!("{title}, {rows} rows in blocks of {block_rows}");
    markdown::table(&title, "Route | ms | Of the first | CPU ms | Stream MB");
    for ((route, name), (seconds, cpu)) in ROUTES.into_iter().zip(times) {
        markdown::row(&[
            name.to_owned(),
            milliseconds(seconds),
            ratio(seconds, times[0].0),
            milliseconds(cpu),
            megabytes(if route == Route::Ipc { ipc.len() } else { stream.len() } as u64),
        ]);
    }
    Ok(())
}

fn decode(route: Route, blocks: &[Bytes], stream: &Bytes, ipc: &[u8]) -> Result<usize> {
    let (scan, mut decoder) = (BlockScan::new().threads(1), BlockScan::new().threads(1).decoder());
    let count = |batch: RecordBatch| black_box(batch).num_rows();
    match route {
        Route::Buffers => {
            let mut rows = 0;
            for block in blocks {
                decoder.push(block.clone())?;
                while let Some(batch) = decoder.next_batch()? {
                    rows += count(batch);
                }
            }
            Ok(decoder.finish().map(|()| rows)?)
        }
        Route::Read => scan.read(&stream[..])?.map(|batch| Ok(count(batch?))).sum(),
        Route::Detour => {
            let reader = scan.read(std::io::Cursor::new(stream.clone()))?;
            let schema = reader.schema();
            let batches = RecordBatchIterator::new(reader.map(|batch| Ok(batch?)), schema.clone());
            let imported =
                RecordBatchStreamReader::try_new(FFI_ArrowArrayStream::new(Box::new(batches)))?;
            // Joining one batch would only share its buffers.
            let copy = |batch: RecordBatch| concat_batches(&schema, [&batch, &batch.slice(0, 0)]);
            imported.map(|batch| Ok(count(copy(batch?)?))).sum()
        }
        Route::Ipc => StreamReader::try_new(ipc, None)?.map(|batch| Ok(count(batch?))).sum(),
    }
}
