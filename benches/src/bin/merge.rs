//! Merging by copying, against a plain copy and a rewrite; and what double buffering gains.

use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZero;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use dally::{Bytes, FileSource, Merge, Source, Table, WriteOptions};
use dally_benches::markdown::{self, megabytes, milliseconds, ratio};
use dally_benches::process::{measured, touch_free_memory};
use dally_benches::timing::{medians, timed};
use dally_workload::{FeatureTable, REFERENCE_ROWS};

/// Merges the feature table from many files. Needs Linux.
#[derive(Parser)]
struct Arguments {
    /// Rows in all, in batches of 8,192.
    #[arg(long, default_value_t = REFERENCE_ROWS)]
    rows: usize,
    /// Batches in each input.
    #[arg(long, default_value = "2")]
    batches: NonZero<usize>,
    /// Runs of each case.
    #[arg(long, default_value = "5")]
    runs: NonZero<usize>,
    /// How fast the slow source reads and the slow sink writes.
    #[arg(long, default_value = "200")]
    slow_mb_per_second: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    /// By the kernel, as `cp` does.
    Copy,
    Merge,
    Rewrite,
}

fn main() -> Result<()> {
    let (arguments, folder) = (Arguments::parse(), tempfile::tempdir()?);
    let (mut batches, mut inputs) = (FeatureTable::new(arguments.rows, 1).peekable(), Vec::new());
    while batches.peek().is_some() {
        let path = folder.path().join(format!("{}.dally", inputs.len()));
        let own = batches.by_ref().take(arguments.batches.get());
        dally_benches::write(&path, own, WriteOptions::default())?;
        inputs.push(path);
    }
    let bytes = inputs.iter().map(|path| Ok(path.metadata()?.len())).sum::<Result<u64>>()?;
    println!("{} inputs, {} MB.", inputs.len(), megabytes(bytes));
    for syncs in [false, true] {
        compare_methods((&inputs, bytes), &folder.path().join("output"), syncs, &arguments)?;
    }
    compare_buffering(&inputs, &arguments)
}

fn compare_methods(
    (inputs, bytes): (&[PathBuf], u64),
    output: &Path,
    syncs: bool,
    arguments: &Arguments,
) -> Result<()> {
    let run = |method| {
        touch_free_memory(4 * bytes as usize);
        let times = measured(|| {
            let (mut file, merge) = (File::create(output)?, Merge::paths(inputs));
            match method {
                Method::Copy => {
                    for input in inputs {
                        io::copy(&mut File::open(input)?, &mut file)?;
                    }
                }
                Method::Merge => _ = merge.write_to(&file)?,
                Method::Rewrite => _ = merge.rewrite(WriteOptions::default()).write_to(&file)?,
            }
            Ok(if syncs { file.sync_all() } else { Ok(()) }?)
        })?;
        if method != Method::Copy {
            let rows = Table::open(output)?.num_rows();
            ensure!(rows == arguments.rows as u64, "{method:?} wrote {rows} rows");
        }
        fs::remove_file(output)?;
        Ok(times)
    };
    let methods = [Method::Copy, Method::Merge, Method::Rewrite];
    let times = medians(arguments.runs.get(), methods, run)?;
    let title = if syncs { "Synced to disk" } else { "To the page cache" };
    markdown::table(title, "Method | ms | Of a copy | Of a merge | CPU ms");
    for (method, (seconds, cpu)) in methods.iter().zip(times) {
        markdown::row(&[
            format!("{method:?}"),
            milliseconds(seconds),
            ratio(seconds, times[0].0),
            ratio(seconds, times[1].0),
            milliseconds(cpu),
        ]);
    }
    Ok(())
}

/// A source or a sink that takes this many seconds for each byte.
struct Slow<T>(T, f64);

impl<T> Slow<T> {
    fn wait(&self, bytes: u64) {
        std::thread::sleep(Duration::from_secs_f64(bytes as f64 * self.1));
    }
}

impl Source for Slow<FileSource> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        self.wait(ranges.iter().map(|range| range.end - range.start).sum());
        self.0.read(ranges)
    }
}

impl Write for Slow<io::Sink> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait(bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn compare_buffering(inputs: &[PathBuf], arguments: &Arguments) -> Result<()> {
    let pace = 1e-6 / arguments.slow_mb_per_second;
    let open = move |path: &PathBuf| FileSource::open(path).map(|file| Slow(file, pace));
    let run = |is_double| {
        timed(|| {
            let mut sink = Slow(io::sink(), pace);
            if is_double {
                let merge =
                    Merge::new(inputs.to_vec(), move |path| Table::from_source(open(path)?));
                return Ok(merge.write_to(sink).map(drop)?);
            }
            // The least that a merge with one buffer could do: it checks nothing.
            for source in inputs.iter().map(open) {
                let source = source?;
                sink.write_all(&source.read(std::slice::from_ref(&(0..source.size()?)))?[0])?;
            }
            Ok(())
        })
    };
    let [(single, ()), (double, ())] = medians(arguments.runs.get().min(3), [false, true], run)?;
    markdown::table(
        &format!("Reading and writing at {} MB/s each", arguments.slow_mb_per_second),
        "One buffer, ms | Two buffers, ms | Speed-up",
    );
    markdown::row(&[milliseconds(single), milliseconds(double), ratio(single, double)]);
    Ok(())
}
