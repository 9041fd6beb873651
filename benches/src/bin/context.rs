//! The peak memory of many scans that share one context.

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;

use anyhow::{Result, ensure};
use clap::Parser;
use dally::{Context, FileSource, Table, WriteOptions};
use dally_benches::latency::SlowSource;
use dally_benches::markdown::{self, number, ratio};
use dally_benches::network::Network;
use dally_benches::process::{Cost, cost_of, in_own_process};
use dally_workload::FeatureTable;
use serde::{Deserialize, Serialize};

const MIB: usize = 1 << 20;
const ROUND_TRIP_MS: u64 = 30;

/// Scans the whole feature table on many threads at once, with and without a shared budget. Each
/// case has a process of its own. Linux only.
#[derive(Parser)]
struct Arguments {
    /// Rows in the table.
    #[arg(long, default_value = "524288")]
    rows: NonZero<usize>,
    /// How many scans run at once.
    #[arg(long, default_value = "16")]
    scans: usize,
    /// The context's budget.
    #[arg(long, default_value = "256")]
    budget_mib: usize,
    #[arg(long, hide = true)]
    job: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Job {
    path: PathBuf,
    scans: usize,
    is_remote: bool,
    budget: Option<usize>,
}

fn main() -> Result<()> {
    let Arguments { rows, scans, budget_mib, job } = Arguments::parse();
    if let Some(job) = job {
        let job: Job = serde_json::from_str(&job)?;
        return Ok(serde_json::to_writer(std::io::stdout(), &cost_of(|| job.run())?)?);
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("features.dally");
    dally_benches::write(&path, FeatureTable::new(rows.get(), 1), WriteOptions::default())?;
    markdown::table(
        &format!("{scans} scans of {rows} rows, with a budget of {budget_mib} MiB and with none"),
        "Source | Peak MiB | Peak to budget | Seconds | No budget: peak MiB | No budget: seconds",
    );
    for (source, is_remote) in [("Local file", false), ("Modelled network", true)] {
        let run = |budget| in_own_process(&Job { path: path.clone(), scans, is_remote, budget });
        let (shared, unbounded): (Cost, Cost) = (run(Some(budget_mib * MIB))?, run(None)?);
        let peak_mib = |cost: &Cost| cost.peak_bytes as f64 / MIB as f64;
        markdown::row(&[
            source.to_owned(),
            number(peak_mib(&shared)),
            ratio(peak_mib(&shared), budget_mib as f64),
            number(shared.seconds),
            number(peak_mib(&unbounded)),
            number(unbounded.seconds),
        ]);
    }
    Ok(())
}

impl Job {
    fn run(&self) -> Result<()> {
        let context = self.budget.map_or_else(Context::default, |b| Context::default().memory(b));
        let network = Network::new(ROUND_TRIP_MS, None);
        let scan = || -> Result<()> {
            let table = match self.is_remote {
                true => {
                    Table::from_source(SlowSource::new(FileSource::open(&self.path)?, &network))?
                }
                false => Table::open(&self.path)?,
            };
            let found = dally_benches::drain(&table.scan().context(&context))?;
            ensure!(found as u64 == table.num_rows(), "a scan gave {found} rows");
            Ok(())
        };
        thread::scope(|scope| {
            let threads = Vec::from_iter((0..self.scans).map(|_| scope.spawn(scan)));
            threads.into_iter().try_for_each(|thread| thread.join().expect("scans do not panic"))
        })
    }
}
