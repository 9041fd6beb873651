//! Time and peak memory as the table grows, and the writer's peak against its budget.

use std::fs::File;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use clap::Parser;
use dally::{Table, WriteOptions, Writer};
use dally_benches::markdown::{self, megabytes, number, ratio};
use dally_benches::process::{Cost, cost_of, in_own_process};
use dally_workload::FeatureTable;
use serde::{Deserialize, Serialize};

const MIB: usize = 1 << 20;
const BUDGETS_MIB: [usize; 3] = [32, 160, 640];
/// Larger tables repeat this many rows, so that generating them is neither timed nor counted.
const DISTINCT_ROWS: usize = 131_072;

/// Writes and scans the feature table at two sizes, each job in a process of its own. Linux only.
#[derive(Parser)]
struct Arguments {
    /// Rows in the smaller table. The budgets are tried on four times as many.
    #[arg(long, default_value = "131072")]
    rows: NonZero<usize>,
    /// The writer's budget at both sizes. The smaller table should fill several stripes.
    #[arg(long, default_value = "64")]
    budget_mib: usize,
    #[arg(long, hide = true)]
    job: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum Job {
    Write { path: PathBuf, rows: usize, budget: usize },
    Scan { path: PathBuf, rows: usize },
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(job) = arguments.job {
        let cost = serde_json::from_str::<Job>(&job)?.run()?;
        return Ok(serde_json::to_writer(std::io::stdout(), &cost)?);
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("features.dally");
    growth(&path, arguments.rows.get(), arguments.budget_mib)?;
    budgets(&path, 4 * arguments.rows.get())
}

fn growth(path: &Path, rows: usize, budget_mib: usize) -> Result<()> {
    let write_and_scan = |rows| -> Result<[Cost; 2]> {
        let write =
            in_own_process(&Job::Write { path: path.into(), rows, budget: budget_mib * MIB })?;
        Ok([write, in_own_process(&Job::Scan { path: path.into(), rows })?])
    };
    let (small, large) = (write_and_scan(rows)?, write_and_scan(10 * rows)?);
    markdown::table(
        &format!("{rows} rows and ten times as many, written with a budget of {budget_mib} MiB"),
        "Job | Small: s | Large: s | Time | Small: peak MB | Large: peak MB | Memory",
    );
    for ((job, small), large) in ["Write", "Scan"].into_iter().zip(small).zip(large) {
        markdown::row(&[
            job.to_owned(),
            number(small.seconds),
            number(large.seconds),
            ratio(large.seconds, small.seconds),
            megabytes(small.peak_bytes),
            megabytes(large.peak_bytes),
            ratio(large.peak_bytes as f64, small.peak_bytes as f64),
        ]);
    }
    Ok(())
}

fn budgets(path: &Path, rows: usize) -> Result<()> {
    markdown::table(
        &format!("The writer's peak, without its input, on {rows} rows"),
        "Budget MiB | Peak MiB | Peak to budget | Seconds | Stripes | File MB",
    );
    for mib in BUDGETS_MIB {
        let cost: Cost =
            in_own_process(&Job::Write { path: path.into(), rows, budget: mib * MIB })?;
        markdown::row(&[
            mib.to_string(),
            number(cost.peak_bytes as f64 / MIB as f64),
            ratio(cost.peak_bytes as f64, (mib * MIB) as f64),
            number(cost.seconds),
            Table::open(path)?.num_stripes().to_string(),
            megabytes(path.metadata()?.len()),
        ]);
    }
    Ok(())
}

impl Job {
    fn run(&self) -> Result<Cost> {
        match self {
            Self::Write { path, rows, budget } => {
                let distinct: Vec<_> = FeatureTable::new(DISTINCT_ROWS.min(*rows), 1).collect();
                let file = File::create(path)?;
                let cost = cost_of(|| write(&file, &distinct, *rows, *budget))?;
                // Write-back would otherwise slow the next job.
                file.sync_all()?;
                Ok(cost)
            }
            Self::Scan { path, rows } => cost_of(|| {
                let found = dally_benches::drain(&Table::open(path)?.scan())?;
                ensure!(found == *rows, "the scan gave {found} rows, not {rows}");
                Ok(())
            }),
        }
    }
}

fn write(file: &File, distinct: &[RecordBatch], rows: usize, budget: usize) -> Result<()> {
    let options = WriteOptions::default().memory(budget);
    let mut writer = Writer::new(file.try_clone()?, dally_workload::schema(), options)?;
    let mut missing = rows;
    for batch in distinct.iter().cycle() {
        let taken = batch.num_rows().min(missing);
        writer.write(&batch.slice(0, taken))?;
        missing -= taken;
        if missing == 0 {
            break;
        }
    }
    writer.finish()?;
    Ok(())
}
