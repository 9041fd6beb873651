//! What one column or one key costs in a wide table and in a narrow one.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::builder::{Float32Builder, MapBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int32Array, RecordBatch};
use clap::Parser;
use dally::{Table, WriteOptions};
use dally_benches::markdown::{self, milliseconds, number, ratio};
use dally_benches::timing::{medians, timed};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::Geometric;

const NARROW: usize = 100;
const COLUMNS: usize = 10_000;
const KEYS: usize = 20_000;
/// Key `k` is in one row of `k + 1`. Both tables have these keys in the same rows.
const MEASURED_KEYS: [(&str, usize); 4] =
    [("Common", 1), ("Middling", 499), ("Rare", KEYS - 1), ("Absent", KEYS)];
const HEADER: &str = "Read | Values | Among 100: ms | kB | Wide: ms | kB | Time | Bytes";

/// Reads one column of 10,000 and one key of 20,000, and the same among 100.
#[derive(Parser)]
struct Arguments {
    /// Rows in the tables of many columns. With many more, the wide one has more stripes.
    #[arg(long, default_value = "4096")]
    column_rows: NonZero<usize>,
    /// Rows in the tables of many keys.
    #[arg(long, default_value = "524288")]
    key_rows: NonZero<usize>,
    /// Runs of each read.
    #[arg(long, default_value = "101")]
    runs: NonZero<usize>,
}

/// Seconds, then bytes read.
type Cost = (f64, u64);

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let folder = tempfile::tempdir()?;
    let (narrow, wide) = (folder.path().join("narrow.dally"), folder.path().join("wide.dally"));
    columns([&narrow, &wide], arguments.column_rows.get(), arguments.runs.get())?;
    keys([&narrow, &wide], arguments.key_rows.get(), arguments.runs.get())
}

fn columns(paths: [&Path; 2], rows: usize, runs: usize) -> Result<()> {
    // The measured column is in the middle of both tables.
    for (path, count) in paths.into_iter().zip([NARROW, COLUMNS]) {
        let table = ((COLUMNS - count) / 2..(COLUMNS + count) / 2).map(|column| {
            let mut rng = SmallRng::seed_from_u64(column as u64);
            let values = (0..rows).map(|_| rng.random_range(0..1_000_000));
            (format!("c{column}"), Arc::new(Int32Array::from_iter_values(values)) as ArrayRef)
        });
        dally_benches::write(path, [RecordBatch::try_from_iter(table)?], WriteOptions::default())?;
    }
    let name = format!("c{}", COLUMNS / 2);
    let read = |table: &Table| {
        ensure!(dally_benches::drain(&table.scan().columns([&name]))? == rows, "rows are missing");
        Ok(())
    };
    let schema_alone = |path| timed(|| Ok(open_with_schema(path)?.io_stats().total().bytes_read()));
    // Finding a name searches the schema, so this one goes by place.
    let by_place = |table: &Table| {
        let before = table.io_stats().total().bytes_read();
        let column = dally::Column::at(table.schema().index_of(&name)?);
        let (seconds, found) = timed(|| dally_benches::drain(&table.scan().select([column])))?;
        ensure!(found == rows, "rows are missing");
        Ok((seconds, table.io_stats().total().bytes_read() - before))
    };
    markdown::table(&format!("One column of {COLUMNS}, {rows} rows"), HEADER);
    report("Opening, with the schema", 0, medians(runs, paths, schema_alone)?);
    let just_opened = medians(runs, paths, |path| by_place(&open_with_schema(path)?))?;
    report("The column, by its place, just after opening", rows, just_opened);
    let [narrow, wide] = paths.map(open_with_schema);
    report(
        "The same, in a table that stays open",
        rows,
        medians(runs, [&narrow?, &wide?], by_place)?,
    );
    report("Both, by its name", rows, medians(runs, paths, |path| open_and(path, read))?);
    Ok(())
}

fn keys(paths: [&Path; 2], rows: usize, runs: usize) -> Result<()> {
    let beyond = MEASURED_KEYS.iter().map(|&(_, key)| key).filter(|k| (NARROW..KEYS).contains(k));
    let narrow = (0..NARROW - beyond.clone().count()).chain(beyond);
    dally_benches::write(paths[0], [zipf_table(narrow, rows)?], WriteOptions::default())?;
    dally_benches::write(paths[1], [zipf_table(0..KEYS, rows)?], WriteOptions::default())?;

    markdown::table(&format!("One key of {KEYS}, {rows} rows, opening included"), HEADER);
    for (kind, key) in MEASURED_KEYS {
        let wanted = if key < KEYS { entries_of(key, rows).count() } else { 0 };
        let read = |table: &Table| {
            let mut found = 0;
            for batch in table.scan().columns([format!("m['{}']", key_name(key))]).batches()? {
                let batch = batch?;
                let offsets = batch.column(0).as_map().value_offsets();
                found += (offsets[batch.column(0).len()] - offsets[0]) as usize;
            }
            ensure!(found == wanted, "key {key} has {found} values, not {wanted}");
            Ok(())
        };
        report(kind, wanted, medians(runs, paths, |path| open_and(path, read))?);
    }
    Ok(())
}

fn key_name(key: usize) -> String {
    format!("key_{key:05}")
}

/// The rows that have the key, and its values there.
fn entries_of(key: usize, rows: usize) -> impl Iterator<Item = (usize, f32)> {
    let mut rng = SmallRng::seed_from_u64(key as u64);
    let gaps = Geometric::new(1.0 / (key + 1) as f64).expect("a probability");
    let mut next = 0;
    std::iter::from_fn(move || {
        let row = next + rng.sample(gaps) as usize;
        next = row + 1;
        (row < rows).then(|| (row, rng.random()))
    })
}

fn zipf_table(keys: impl Iterator<Item = usize>, rows: usize) -> Result<RecordBatch> {
    let mut table = vec![Vec::new(); rows];
    for key in keys {
        entries_of(key, rows).for_each(|(row, value)| table[row].push((key, value)));
    }
    let names: Vec<_> = (0..KEYS).map(key_name).collect();
    let mut map = MapBuilder::new(None, StringBuilder::new(), Float32Builder::new());
    for row in table {
        for (key, value) in row {
            map.keys().append_value(&names[key]);
            map.values().append_value(value);
        }
        map.append(true)?;
    }
    Ok(RecordBatch::try_from_iter([("m", Arc::new(map.finish()) as ArrayRef)])?)
}

fn open_with_schema(path: &Path) -> Result<Table> {
    let table = Table::open(path)?;
    std::hint::black_box(table.schema());
    Ok(table)
}

fn open_and(path: &Path, read: impl Fn(&Table) -> Result<()>) -> Result<Cost> {
    timed(|| {
        let table = Table::open(path)?;
        read(&table)?;
        Ok(table.io_stats().total().bytes_read())
    })
}

fn report(what: &str, values: usize, [narrow, wide]: [Cost; 2]) {
    markdown::row(&[
        what.to_owned(),
        values.to_string(),
        milliseconds(narrow.0),
        number(narrow.1 as f64 / 1e3),
        milliseconds(wide.0),
        number(wide.1 as f64 / 1e3),
        ratio(wide.0, narrow.0),
        ratio(wide.1 as f64, narrow.1 as f64),
    ]);
}
