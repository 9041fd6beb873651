//! Dally's side of the peer benchmark. `benches/peers/run` drives it.

mod protocol;
mod query;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use clap::Parser;
use dally::{FileSource, IoMode, Table, Writer};
use dally_workload::{FeatureTable, ImpressionTable, TraceTable};
use serde::Deserialize;

use dally_benches::latency::SlowSource;
use dally_benches::network::{self, Network};
use protocol::{Engine, Output};
use query::Query;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReadOptions {
    eager: bool,
    mapped: bool,
    no_prune: bool,
    /// Read over a modelled network.
    round_trip_ms: Option<u64>,
    connections: Option<usize>,
    /// Neither time nor count opening the table and reading this row first.
    after_row: Option<u64>,
}

impl ReadOptions {
    fn open(&self, path: &Path, network: Option<Network>) -> dally::Result<Table> {
        match network {
            Some(network) => Table::from_source(SlowSource::new(FileSource::open(path)?, &network)),
            None if self.mapped => Table::open_mmap(path),
            None => Table::open(path),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WriteOptions {
    any_key_order: bool,
    compact: bool,
    index: Vec<String>,
    row_copy: bool,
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
        let network = options.round_trip_ms.map(|ms| Network::new(ms, options.connections));
        let take_traffic = || network.as_ref().map(Network::take_traffic);
        let table = options.open(path, network.clone())?;
        if let Some(row) = options.after_row {
            dally_benches::drain(&table.scan().rows([row]).threads(self.threads))?;
            take_traffic();
            output.restart_clock();
        }
        let mut scan = query.apply(table.scan())?.threads(self.threads).prune(!options.no_prune);
        if options.eager {
            scan = scan.io(IoMode::Eager);
        }
        for batch in scan.batches()? {
            output.push(batch?);
        }
        output.traffic = take_traffic();
        Ok(())
    }

    /// To a plain file, as the peers write: none of them waits for the disk.
    fn write(&self, path: &Path, table: &[RecordBatch], options: &WriteOptions) -> Result<()> {
        let mut settings = dally::WriteOptions::default()
            .threads(self.threads)
            .compact(options.compact)
            .any_key_order(options.any_key_order)
            .row_copy(options.row_copy)
            .index(options.index.iter().map(String::as_str));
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
    Features { rows: usize, seed: u64, path: PathBuf },
    /// Writes the impression table as an Arrow file.
    Impressions { rows: usize, seed: u64, path: PathBuf },
    /// Writes the trace table as an Arrow file.
    Traces { rows: usize, seed: u64, shuffled: f64, path: PathBuf },
    /// Writes TPC-H lineitem as an Arrow file.
    Lineitem { scale: f64, path: PathBuf },
    /// Prints the bytes that one column takes in a Dally file.
    ColumnBytes { path: PathBuf, column: String },
    /// Prints the rows of each stripe of a Dally file.
    StripeRows { path: PathBuf },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Serve { threads } => protocol::serve(&Dally { threads }),
        Command::Features { rows, seed, path } => save(FeatureTable::new(rows, seed), &path),
        Command::Impressions { rows, seed, path } => save(ImpressionTable::new(rows, seed), &path),
        Command::Traces { rows, seed, shuffled, path } => {
            save(TraceTable::new(rows, seed, shuffled), &path)
        }
        Command::Lineitem { scale, path } => save(dally_benches::lineitem(scale), &path),
        Command::ColumnBytes { path, column } => {
            let explanation = Table::open(path)?.scan().columns([column]).explain()?;
            println!("{}", explanation.columns().iter().map(|c| c.stored_bytes()).sum::<u64>());
            Ok(())
        }
        Command::StripeRows { path } => {
            let table = Table::open(path)?;
            for stripe in 0..table.num_stripes() {
                println!("{}", table.stripes([stripe])?.num_rows());
            }
            Ok(())
        }
    }
}

fn save(batches: impl Iterator<Item = RecordBatch>, path: &Path) -> Result<()> {
    let mut batches = batches.peekable();
    let schema = batches.peek().context("the table has no rows")?.schema();
    let mut writer = FileWriter::try_new_buffered(File::create(path)?, &schema)?;
    batches.try_for_each(|batch| writer.write(&batch))?;
    Ok(writer.finish()?)
}
