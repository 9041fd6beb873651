//! What prefetch gains on many small remote files, and what it costs on local ones.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;
use dally::{Dataset, DatasetOptions, FileSource, WriteOptions};
use dally_benches::latency::SlowSource;
use dally_benches::markdown::{megabytes, milliseconds, ratio, row, table};
use dally_benches::network::Network;
use dally_benches::timing::{medians, timed};
use dally_benches::{drain, write};
use dally_workload::FeatureTable;

/// Scans many small files of the feature table with prefetch and without. Opening is included.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 200)]
    files: usize,
    /// Rows in each file.
    #[arg(long, default_value_t = 256)]
    rows: usize,
    /// What a remote request takes to start.
    #[arg(long, default_value_t = 30)]
    latency_ms: u64,
    /// Runs of each remote case, of which the median is shown. Local cases get five times as many.
    #[arg(long, default_value_t = 3)]
    runs: usize,
}

fn write_files(folder: &Path, arguments: &Arguments) -> Result<Vec<PathBuf>> {
    let write_file = |file: usize| {
        let path = folder.join(format!("{file:05}.dally"));
        write(&path, FeatureTable::new(arguments.rows, file as u64), WriteOptions::default())?;
        Ok(path)
    };
    (0..arguments.files).map(write_file).collect()
}

fn main() -> Result<()> {
    let (arguments, folder) = (Arguments::parse(), tempfile::tempdir()?);
    let paths = write_files(folder.path(), &arguments)?;
    let network = Network::new(arguments.latency_ms, None);
    let slow = move |name: &str| Ok(SlowSource::new(FileSource::open(name)?, &network));
    let storages = [
        (format!("{} ms", arguments.latency_ms), DatasetOptions::default().opener(slow), 0, 1),
        ("local".to_owned(), DatasetOptions::default(), 0, 5),
        // With no second thread to gain from, any cost of prefetch shows.
        ("local, one thread".to_owned(), DatasetOptions::default(), 1, 5),
    ];

    table(
        &format!("Prefetch over {} files of {} rows", arguments.files, arguments.rows),
        "Storage | Columns | None, ms | Prefetch, ms | Speed-up | Requests | MB",
    );
    for (storage, options, threads, repeats) in storages {
        for columns in [None, Some("id, score")] {
            let run = |prefetches: bool| {
                timed(|| {
                    let dataset = Dataset::open_with(&paths, options.clone())?;
                    let all = dataset.scan().threads(threads);
                    let scan = columns.map_or(all.clone(), |some| all.columns([some]));
                    let rows = drain(&if prefetches { scan } else { scan.prefetch(0) })?;
                    ensure!(rows == arguments.files * arguments.rows, "the scan gave {rows} rows");
                    Ok(dataset.io_stats().total())
                })
            };
            let [(without, same), (with, read)] =
                medians(repeats * arguments.runs, [false, true], run)?;
            ensure!(read == same, "prefetch read {read:?}, and not {same:?}");
            row(&[
                storage.clone(),
                columns.unwrap_or("all").to_owned(),
                milliseconds(without),
                milliseconds(with),
                ratio(without, with),
                read.requests().to_string(),
                megabytes(read.bytes_read()),
            ]);
        }
    }
    Ok(())
}
