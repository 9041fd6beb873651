//! Eager against deferred I/O, over selectivity.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::builder::{Float32Builder, MapBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use clap::Parser;
use dally::{Expr, FileSource, IoMode, LazyBatch, Scan, Table, WriteOptions};
use dally_benches::latency::SlowSource;
use dally_benches::markdown::{self, megabytes, milliseconds, ratio};
use dally_benches::network::Network;
use dally_benches::timing::{medians, timed};
use dally_workload::FeatureTable;
use rand::rngs::SmallRng;
use rand::{SeedableRng, seq::SliceRandom};

const SHARES: [f64; 6] = [0.0, 0.0002, 0.01, 0.1, 0.5, 1.0];
const STRIPES: usize = 4;
/// A map added to the feature table. Each of its keys numbers the rows, in order or shuffled.
const RANKS: &str = "ranks";
const PLACEMENTS: [&str; 2] = ["clustered", "scattered"];

/// Reads all columns of the feature table's rows that pass a filter on a map key. Pruning is off.
#[derive(Parser)]
struct Arguments {
    /// Rows in the table.
    #[arg(long, default_value = "131072")]
    rows: NonZero<usize>,
    /// Runs of each scan.
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// The slow source's round trip.
    #[arg(long, default_value = "30")]
    latency_ms: u64,
    /// The connections of each slow source.
    #[arg(long, value_delimiter = ',', default_value = "16,64")]
    connections: Vec<NonZero<usize>>,
    /// Leave out the local file.
    #[arg(long)]
    remote_only: bool,
}

#[derive(Clone, Copy, Debug)]
enum Filter {
    Pushed,
    Remaining,
}

struct Case {
    path: PathBuf,
    network: Option<Network>,
    filter: Filter,
    placement: &'static str,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("features.dally");
    write_table(&path, arguments.rows.get())?;
    println!("{} rows, {} MB.", arguments.rows, megabytes(path.metadata()?.len()));

    let remote =
        SlowSource::new(FileSource::open(&path)?, &Network::new(arguments.latency_ms, None));
    let opening = Table::from_source(remote)?.io_stats().total();
    println!("Requests to open it remotely: {}.", opening.requests());

    let network = |count: &NonZero<usize>| Network::new(arguments.latency_ms, Some(count.get()));
    let local = (!arguments.remote_only).then_some(None);
    for network in local.into_iter().chain(arguments.connections.iter().map(network).map(Some)) {
        let source = network.as_ref().map_or("local file".to_owned(), Network::to_string);
        for filter in [Filter::Pushed, Filter::Remaining] {
            markdown::table(
                &format!("{filter:?} filter; {source}"),
                "Rows | Share | Eager ms | Deferred ms | Speed-up | Eager MB | Deferred MB | \
                 Eager requests | Deferred requests",
            );
            for placement in PLACEMENTS {
                let case = Case { path: path.clone(), network: network.clone(), filter, placement };
                SHARES.iter().try_for_each(|&share| case.compare(share, &arguments))?;
            }
        }
    }
    Ok(())
}

fn write_table(path: &Path, rows: usize) -> Result<()> {
    ensure!(rows <= 1 << f32::MANTISSA_DIGITS, "{rows} rows cannot be numbered with floats");
    let mut shuffled: Vec<usize> = (0..rows).collect();
    shuffled.shuffle(&mut SmallRng::seed_from_u64(1));
    let mut ranks = shuffled.into_iter().enumerate();
    let batches = FeatureTable::new(rows, 1).map(|batch| {
        let mut map = MapBuilder::new(None, StringBuilder::new(), Float32Builder::new());
        for (in_order, shuffled) in ranks.by_ref().take(batch.num_rows()) {
            for (key, rank) in PLACEMENTS.into_iter().zip([in_order, shuffled]) {
                map.keys().append_value(key);
                map.values().append_value(rank as f32);
            }
            map.append(true).expect("every key has a value");
        }
        let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
        let columns = names.zip(batch.columns().iter().cloned());
        RecordBatch::try_from_iter(columns.chain([(RANKS, Arc::new(map.finish()) as ArrayRef)]))
            .expect("the columns are equally long")
    });
    dally_benches::write(path, batches, WriteOptions::default().stripe_rows(rows.div_ceil(STRIPES)))
}

impl Case {
    fn compare(&self, share: f64, arguments: &Arguments) -> Result<()> {
        let wanted = (share * arguments.rows.get() as f64).round() as usize;
        // Local scans are short, so noise weighs more on them.
        let runs = arguments.runs.get() * if self.network.is_some() { 1 } else { 3 };
        let scan_with = |mode| {
            timed(|| {
                let table = self.open()?;
                let rows = dally_benches::drain(&self.scan(&table, wanted)?.io(mode))?;
                ensure!(rows == wanted, "{mode:?} gave {rows} rows, not {wanted}");
                Ok(table.io_stats().total())
            })
        };
        let [(eager, eager_io), (deferred, deferred_io)] =
            medians(runs, [IoMode::Eager, IoMode::Deferred], scan_with)?;
        markdown::row(&[
            self.placement.to_owned(),
            format!("{}%", share * 100.0),
            milliseconds(eager),
            milliseconds(deferred),
            ratio(eager, deferred),
            megabytes(eager_io.bytes_read()),
            megabytes(deferred_io.bytes_read()),
            eager_io.requests().to_string(),
            deferred_io.requests().to_string(),
        ]);
        Ok(())
    }

    fn open(&self) -> dally::Result<Table> {
        let file = FileSource::open(&self.path)?;
        match &self.network {
            Some(network) => Table::from_source(SlowSource::new(file, network)),
            None => Table::from_source(file),
        }
    }

    fn scan(&self, table: &Table, rows: usize) -> Result<Scan> {
        let (scan, key) = (table.scan().prune(false), self.placement);
        Ok(match self.filter {
            Filter::Pushed => scan.filter(Expr::parse(&format!("{RANKS}['{key}'] < {rows}"))?),
            Filter::Remaining => scan.predicate([RANKS], move |batch| below(batch, key, rows)),
        })
    }
}

fn below(batch: &LazyBatch, key: &str, limit: usize) -> dally::Result<BooleanArray> {
    let column = batch.column(RANKS)?;
    let map = column.as_map();
    let (keys, ranks) = (map.keys().as_string::<i32>(), map.values().as_primitive::<Float32Type>());
    let passes = |entry| keys.value(entry) == key && ranks.value(entry) < limit as f32;
    let rows = map.value_offsets().windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
    Ok(rows.map(|mut entries| entries.any(passes)).collect::<Vec<_>>().into())
}
