//! Changing a versioned data set, against a copy and a rewrite of it, and against Lance.

mod change;
mod files;

use std::fs::{self, File};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{Int64Array, RecordBatch, RecordBatchIterator};
use arrow_ipc::writer::StreamWriter;
use clap::Parser;
use dally::{Dataset, Versioned};
use dally_benches::markdown::{self, megabytes, milliseconds, ratio};
use dally_benches::process::{Cost, in_own_process};
use dally_benches::timing::medians;
use dally_workload::{FeatureTable, REFERENCE_ROWS};

use crate::change::{Change, Job};

/// Changes the feature table, each time in a process of its own. Needs Linux.
#[derive(Parser)]
struct Arguments {
    /// Rows of the table.
    #[arg(long, default_value_t = REFERENCE_ROWS)]
    rows: usize,
    /// Runs of each case.
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// A Python that has `pylance`, to run Lance too.
    #[arg(long)]
    python: Option<PathBuf>,
    /// Only show the memory of each change at ten times the rows.
    #[arg(long)]
    tenfold: bool,
    #[arg(long, hide = true)]
    job: Option<String>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(job) = &arguments.job {
        let cost = serde_json::from_str::<Job>(job)?.run()?;
        return Ok(serde_json::to_writer(std::io::stdout(), &cost)?);
    }
    let (folder, times) = (tempfile::tempdir()?, if arguments.tenfold { 10 } else { 1 });
    let original = folder.path().join("original");
    write(&original, arguments.rows, times)?;
    let data_set = Dataset::open([&original])?;
    let bytes = data_set.files().map(|file| Ok(fs::metadata(file)?.len())).sum::<Result<u64>>()?;
    let (rows, files) = (data_set.num_rows()?, data_set.files().count());
    println!("{rows} rows in {files} files, {} MB.", megabytes(bytes));
    if arguments.tenfold {
        return show_memory(&original);
    }
    compare(&original, bytes, arguments.runs.get())?;
    arguments
        .python
        .iter()
        .try_for_each(|python| lance(python, &original, arguments.runs.get()))?;
    files::compare(folder.path())
}

/// The table so many `times` over, with ids that go on counting.
fn write(folder: &Path, rows: usize, times: usize) -> Result<()> {
    let (distinct, mut ids) = (Vec::from_iter(FeatureTable::new(rows, 1)), 0..);
    let batches = (0..times).flat_map(|_| &distinct).map(|batch| {
        let mut columns = batch.columns().to_vec();
        columns[0] = Arc::new(Int64Array::from_iter_values(ids.by_ref().take(batch.num_rows())));
        RecordBatch::try_new(batch.schema(), columns)
    });
    Versioned::at(folder).append(RecordBatchIterator::new(batches, dally_workload::schema()))?;
    Ok(())
}

/// Files never change, so links make a data set of its own.
fn link_all(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        return Ok(fs::hard_link(from, to)?);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        link_all(&from.join(&name), &to.join(&name))
    })
}

fn run(original: &Path, change: Change) -> Result<Cost> {
    let folder = original.with_file_name("changed");
    link_all(original, &folder)?;
    let cost = in_own_process(&Job { folder: folder.clone(), change })?;
    fs::remove_dir_all(folder)?;
    Ok(cost)
}

fn compare(original: &Path, bytes: u64, runs: usize) -> Result<()> {
    let costs = medians(runs, Change::ALL, |change| {
        dally_benches::process::touch_free_memory(3 * bytes as usize);
        run(original, change).map(|cost| (cost.seconds, cost.peak_bytes))
    })?;
    markdown::table("Synced to disk", "Change | ms | Of a copy | A rewrite takes | Peak MB");
    for (change, (seconds, peak_bytes)) in Change::ALL.iter().zip(costs) {
        let [of_copy, rewrite] = [ratio(seconds, costs[0].0), ratio(costs[1].0, seconds)];
        let name = change.name().to_owned();
        markdown::row(&[name, milliseconds(seconds), of_copy, rewrite, megabytes(peak_bytes)]);
    }
    Ok(())
}

fn show_memory(original: &Path) -> Result<()> {
    markdown::table("Against the writer's budget of 671 MB", "Change | ms | Peak MB");
    for change in Change::ALL.into_iter().filter(|change| change.is_edit()) {
        let Cost { seconds, peak_bytes } = run(original, change)?;
        markdown::row(&[change.name().to_owned(), milliseconds(seconds), megabytes(peak_bytes)]);
    }
    Ok(())
}

fn lance(python: &Path, original: &Path, runs: usize) -> Result<()> {
    let (scan, rows) = (Dataset::open([original])?.scan(), original.with_file_name("rows.arrows"));
    let file = File::create(&rows)?;
    let mut writer = StreamWriter::try_new_buffered(&file, &*scan.schema()?)?;
    scan.batches()?.try_for_each(|batch| anyhow::Ok(writer.write(&batch?)?))?;
    writer.finish()?;
    markdown::table("Lance, which does not sync", "Change | ms");
    let mut command = Command::new(python);
    command.args(["-c", include_str!("in_lance.py")]).arg(&rows).arg(runs.to_string());
    let status = command.stdin(Stdio::null()).status()?;
    ensure!(status.success(), "Lance ended with {status}");
    Ok(())
}
