//! `dally convert` on clean CSV, beside `arrow-csv` feeding the same writer.
//!
//! ```sh
//! cargo bench -p dally-cli --bench csv_import [-- ROWS]
//! ```
//!
//! The baseline is handed the schema, so it reads the file once, and it parses on one thread while
//! it writes on another. The command also starts a process, and reads everything a first time to
//! find the types.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;
use dally::{FileWriter, Table, WriteOptions};

const ROUNDS: usize = 5;

fn write_sample(path: &Path, rows: u64) -> Result<()> {
    const CITIES: [&str; 5] = ["Lisbon", "Nairobi", "São Paulo", "Osaka", "\"Austin, TX\""];
    let (mut out, mut state) = (BufWriter::new(File::create(path)?), 1u64);
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 24) % bound
    };
    writeln!(out, "id,user,city,amount,score,quantity,paid,day,at,comment")?;
    for id in 0..rows {
        let city = CITIES[below(5) as usize];
        write!(out, "{id},{},{city},{}.{:02},", below(1 << 36), below(5000), below(100))?;
        let quantity = if below(10) == 0 { String::new() } else { below(50).to_string() };
        write!(out, "0.{:06},{quantity},{},", below(1_000_000), below(2) == 0)?;
        let day = format!("2026-{:02}-{:02}", 1 + below(12), 1 + below(28));
        write!(out, "{day},{day}T{:02}:{:02}:{:02},", below(24), below(60), below(60))?;
        writeln!(out, "order {:x} left at gate {}", below(1 << 32), below(40))?;
    }
    Ok(out.flush()?)
}

fn with_command(csv: &Path, output: &Path) -> Result<()> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dally"));
    let ran = command.arg("convert").args([csv, output]).output()?;
    ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    Ok(())
}

fn with_arrow(csv: &Path, output: &Path, schema: SchemaRef) -> Result<()> {
    let reader = arrow_csv::ReaderBuilder::new(schema.clone()).with_header(true);
    let mut reader = reader.with_batch_size(8192).build(File::open(csv)?)?;
    let (sender, batches) = sync_channel(2);
    thread::spawn(move || reader.try_for_each(|batch| sender.send(batch).ok()));
    let mut writer = FileWriter::create(output, schema, WriteOptions::default())?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?)
}

fn read(path: &Path) -> Result<RecordBatch> {
    let table = Table::open(path)?;
    let batches = table.scan().batches()?.collect::<Result<Vec<_>, _>>()?;
    Ok(concat_batches(&table.schema(), &batches)?)
}

fn main() -> Result<()> {
    // `cargo test --benches` runs this without `--bench`.
    let usual = if std::env::args().any(|word| word == "--bench") { 2_000_000 } else { 1000 };
    let rows = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(usual);
    let folder = tempfile::tempdir()?;
    let [csv, ours, theirs] =
        ["rows.csv", "ours.dally", "theirs.dally"].map(|name| folder.path().join(name));
    write_sample(&csv, rows)?;

    let (mut command, mut baseline) = (f64::MAX, f64::MAX);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        with_command(&csv, &ours)?;
        command = command.min(start.elapsed().as_secs_f64());
        let (schema, start) = (Table::open(&ours)?.schema(), Instant::now());
        with_arrow(&csv, &theirs, schema)?;
        baseline = baseline.min(start.elapsed().as_secs_f64());
    }
    ensure!(read(&ours)? == read(&theirs)?, "the two tables differ");

    println!("{rows} rows, {} MB of CSV, best of {ROUNDS}", fs::metadata(&csv)?.len() / 1_000_000);
    println!("arrow-csv and the writer  {baseline:.3} s");
    println!("dally convert             {command:.3} s");
    println!("ratio                     {:.2} (the target is at most 1.5)", command / baseline);
    Ok(())
}
