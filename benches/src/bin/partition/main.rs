//! Partitioned writing and reading back, against the usual shuffle at the same budget.

mod run;
mod shuffle;

use std::fs::File;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::writer::StreamWriter;
use clap::{Parser, ValueEnum};
use dally::WriteOptions;
use dally_benches::markdown::{self, megabytes, number, ratio};
use dally_benches::process::in_own_process;
use dally_benches::timing::medians;
use dally_workload::{FeatureTable, REFERENCE_ROWS};

use crate::run::{Job, Outcome, Spread, System};

const BATCH_ROWS: usize = 8192;

/// Partitions the feature table and TPC-H lineitem. Each run has a process of its own, whose peak
/// memory is reported; the time to read its input is left out. Needs Linux.
#[derive(Parser)]
struct Arguments {
    /// Rows of the feature table, or 0 to leave it out.
    #[arg(long, default_value_t = REFERENCE_ROWS)]
    rows: usize,
    /// The scale factor of lineitem, or 0 to leave it out.
    #[arg(long, default_value = "1")]
    scale: f64,
    /// The writers' budget.
    #[arg(long, default_value = "64")]
    memory_mib: usize,
    /// Runs of each case.
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// Which cases to run.
    #[arg(long, value_delimiter = ',', default_value = "even,many,skewed")]
    cases: Vec<Spread>,
    /// Does one run, described in JSON.
    #[arg(long, hide = true)]
    job: Option<String>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(job) = &arguments.job {
        let outcome = serde_json::from_str::<Job>(job)?.run()?;
        println!("{}", serde_json::to_string(&outcome)?);
        return Ok(());
    }
    if arguments.rows > 0 {
        compare("Feature table", "id", FeatureTable::new(arguments.rows, 1), &arguments)?;
    }
    if arguments.scale > 0.0 {
        compare("lineitem", "l_orderkey", dally_benches::lineitem(arguments.scale), &arguments)?;
    }
    Ok(())
}

fn compare(
    title: &str,
    key: &str,
    batches: impl Iterator<Item = RecordBatch>,
    arguments: &Arguments,
) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (input, whole_bytes) = prepare(folder.path(), batches)?;
    markdown::table(
        &format!("{title}, by {key}; unpartitioned, {} MB", megabytes(whole_bytes)),
        "Partitions | System | Write s | Read s | Speed-up | CPU s, write + read | File MB | \
         Of unpartitioned | Written of file | Peak MiB",
    );
    for &spread in &arguments.cases {
        let run = |system| {
            let (input, key, memory) = (input.clone(), key.to_owned(), arguments.memory_mib << 20);
            let outcome: Outcome = in_own_process(&Job { system, spread, input, key, memory })?;
            Ok((outcome.write.0 + outcome.read.0, outcome))
        };
        let systems = [System::Dally, System::Shuffle];
        let results = medians(arguments.runs.get(), systems, run)?;
        ensure!(results[0].1.rows == results[1].1.rows, "the partitions' rows differ");
        for (system, (seconds, outcome)) in systems.iter().zip(&results) {
            let name = spread.to_possible_value().context("every case has a name")?;
            markdown::row(&[
                format!("{}, {}", spread.partitions(), name.get_name()),
                format!("{system:?}"),
                number(outcome.write.0),
                number(outcome.read.0),
                ratio(results[1].0, *seconds),
                format!("{} + {}", number(outcome.write.1), number(outcome.read.1)),
                megabytes(outcome.file_bytes),
                ratio(outcome.file_bytes as f64, whole_bytes as f64),
                ratio(outcome.written_bytes as f64, outcome.file_bytes as f64),
                (outcome.peak_bytes >> 20).to_string(),
            ]);
        }
    }
    Ok(())
}

/// Saves the table as plain Arrow IPC. Returns that file, and the table's size as a Dally file.
fn prepare(folder: &Path, batches: impl Iterator<Item = RecordBatch>) -> Result<(PathBuf, u64)> {
    let (input, whole) = (folder.join("input.arrows"), folder.join("whole.dally"));
    let mut batches = batches.peekable();
    let schema = batches.peek().context("the table has no rows")?.schema();
    let mut arrow = StreamWriter::try_new_buffered(File::create(&input)?, &schema)?;
    let mut dally = dally::FileWriter::create(&whole, schema, WriteOptions::default())?;
    for batch in batches {
        dally.write(&batch)?;
        for start in (0..batch.num_rows()).step_by(BATCH_ROWS) {
            let rows = batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start));
            arrow.write(&shuffle::compact(&rows)?)?;
        }
    }
    arrow.into_inner()?.into_inner()?.sync_all()?;
    dally.finish()?;
    Ok((input, whole.metadata()?.len()))
}

/// The result of `work` for each of `count` items. Each thread has a state of its own.
fn on_all_cores<S, T: Send>(
    count: usize,
    state: impl Fn() -> Result<S> + Sync,
    work: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let serve = || -> Result<Vec<(usize, T)>> {
        let mut state = state()?;
        let items = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let items = items.take_while(|item| *item < count);
        items.map(|item| Ok((item, work(&mut state, item)?))).collect()
    };
    let cores = thread::available_parallelism()?.get();
    let mut done = thread::scope(|scope| -> Result<_> {
        let others: Vec<_> = (1..cores).map(|_| scope.spawn(serve)).collect();
        let mut done = serve()?;
        for other in others {
            done.extend(other.join().expect("the work does not panic")?);
        }
        Ok(done)
    })?;
    done.sort_by_key(|(item, _)| *item);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
