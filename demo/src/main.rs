//! Writes a table of machine-learning features, and then asks it for a few rows and a few keys.
//!
//! It uses only the library, so it builds much sooner than the `dally` command. Its one argument
//! is the number of rows.

use std::env;
use std::path::Path;
use std::time::Instant;

use dally::{Error, Expr, FileWriter, IoMode, Result, Scan, Table, WriteOptions};
use dally_workload::{DENSE_KEYS, FeatureTable, SPARSE_KEYS};

const ROWS: usize = 131_072;
const STRIPE_ROWS: usize = 32_768;
const SEED: u64 = 1;

fn main() -> Result<()> {
    let rows = env::args().nth(1).map_or(Ok(ROWS), |text| text.parse()).map_err(Error::external)?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("features.dally");
    write(&path, rows)?;
    println!(
        "A synthetic table of {rows} rows, {:.0} MB on disk, with a small map of labels and two\n\
         maps of {DENSE_KEYS} and {SPARSE_KEYS} features. An eager scan reads all its columns and \
         then filters.\nA deferred scan reads the label first, and then only the chunks with rows \
         that passed.",
        megabytes(path.metadata()?.len()),
    );

    let table = Table::open(&path)?;
    for label in ["burst", "scattered"] {
        let condition = format!("pipeline_labels['{label}'] IS NOT NULL");
        println!("\nAll columns where {condition}");
        let scan = table.scan().filter(Expr::parse(&condition)?);
        report("eager", &scan.clone().io(IoMode::Eager))?;
        report("deferred", &scan)?;
    }
    println!("\nAll rows of dense_features");
    report("every key", &table.scan().columns(["dense_features"]))?;
    report("two keys", &table.scan().columns(["dense_features[3,17]"]))
}

fn write(path: &Path, rows: usize) -> Result<()> {
    let options = WriteOptions::default().stripe_rows(STRIPE_ROWS);
    let mut writer = FileWriter::create(path, dally_workload::schema(), options)?;
    for batch in FeatureTable::new(rows, SEED) {
        writer.write(&batch)?;
    }
    writer.finish()
}

/// Runs a scan twice, so that the time is that of a warm process, and prints what it cost.
fn report(name: &str, scan: &Scan) -> Result<()> {
    scan.batches()?.try_for_each(|batch| batch.map(drop))?;
    let (start, mut batches, mut rows) = (Instant::now(), scan.batches()?, 0);
    for batch in &mut batches {
        rows += batch?.num_rows();
    }
    let milliseconds = 1e3 * start.elapsed().as_secs_f64();
    let read = megabytes(batches.io_stats().total().bytes_read());
    println!("  {name:<9} {rows:>7} rows {read:>8.2} MB read {milliseconds:>7.1} ms");
    Ok(())
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}
