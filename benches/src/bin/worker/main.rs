//! Dally's side of the peer benchmark. `benches/peers/run` drives it.

mod protocol;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use clap::Parser;
use dally::{Expr, FileSource, IoMode, Table, Writer};
use dally_benches::latency::{Link, SlowSource};
use dally_workload::FeatureTable;
use serde::Deserialize;

use protocol::{Engine, Output, Traffic};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    /// All columns if empty.
    columns: Vec<String>,
    /// For the maps that are not wanted whole.
    keys: BTreeMap<String, Vec<i64>>,
    #[serde(rename = "where")]
    filter: String,
}

impl Query {
    fn projection(&self) -> impl Iterator<Item = String> {
        self.columns.iter().map(|name| match self.keys.get(name) {
            Some(keys) => format!("{name}{keys:?}"),
            None => name.clone(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReadOptions {
    eager: bool,
    mapped: bool,
    no_prune: bool,
    /// Read over a modelled network.
    round_trip_ms: Option<u64>,
}

impl ReadOptions {
    fn open(&self, path: &Path) -> dally::Result<Table> {
        match self.round_trip_ms {
            Some(ms) => {
                let link = Link::new(Duration::from_millis(ms));
                Table::from_source(SlowSource::new(FileSource::open(path)?, &link))
            }
            None if self.mapped => Table::open_mmap(path),
            None => Table::open(path),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WriteOptions {
    compact: bool,
    stripe_rows: Option<usize>,
}

struct Dally {
    threads: usize,
}

impl Engine for Dally {
    type Query = Query;
    type ReadOptions = ReadOptions;
    type WriteOptions = WriteOptions;

    fn read(
        &self,
        path: &Path,
        query: &Query,
        options: &ReadOptions,
        output: &mut Output,
    ) -> Result<()> {
        let table = options.open(path)?;
        let mut scan = table.scan().threads(self.threads).prune(!options.no_prune);
        if !query.columns.is_empty() {
            scan = scan.columns(query.projection());
        }
        if !query.filter.is_empty() {
            scan = scan.filter(Expr::parse(&query.filter)?);
        }
        if options.eager {
            scan = scan.io(IoMode::Eager);
        }
        for batch in scan.batches()? {
            output.push(batch?);
        }
        if options.round_trip_ms.is_some() {
            let total = table.io_stats().total();
            output.traffic =
                Some(Traffic { bytes_read: total.bytes_read(), requests: total.requests() });
        }
        Ok(())
    }

    /// To a plain file, as the peers write: none of them waits for the disk.
    fn write(&self, path: &Path, table: &[RecordBatch], options: &WriteOptions) -> Result<()> {
        let mut settings =
            dally::WriteOptions::default().threads(self.threads).compact(options.compact);
        if let Some(rows) = options.stripe_rows {
            settings = settings.stripe_rows(rows);
        }
        let mut writer = Writer::new(File::create(path)?, table[0].schema(), settings)?;
        table.iter().try_for_each(|batch| writer.write(batch))?;
        writer.finish()?;
        Ok(())
    }
}

#[derive(Parser)]
enum Command {
    /// Answers requests on standard input.
    Serve { threads: usize },
    /// Writes the feature table as an Arrow file.
    Features { rows: usize, path: PathBuf },
    /// Writes TPC-H lineitem as an Arrow file.
    Lineitem { scale: f64, path: PathBuf },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Serve { threads } => protocol::serve(&Dally { threads }),
        Command::Features { rows, path } => save(FeatureTable::new(rows, 1), &path),
        Command::Lineitem { scale, path } => save(dally_benches::lineitem(scale), &path),
    }
}

fn save(batches: impl Iterator<Item = RecordBatch>, path: &Path) -> Result<()> {
    let mut batches = batches.peekable();
    let schema = batches.peek().context("the table has no rows")?.schema();
    let mut writer = FileWriter::try_new_buffered(File::create(path)?, &schema)?;
    batches.try_for_each(|batch| writer.write(&batch))?;
    Ok(writer.finish()?)
}
