//! The same SQL on Dally and on Parquet, in one process: `cargo bench --features bench`.
//!
//! Name queries after `--` to run only those, or `prepare` to write the files and time nothing.

mod contenders;
mod files;
mod queries;

use anyhow::{Result, ensure};
use dally_benches::markdown::{self, megabytes, milliseconds, ratio};
use dally_benches::timing::{medians, timed};
use tokio::runtime::Runtime;

use self::contenders::Contender;
use self::queries::Query;

/// As in DataFusion's own command line.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Parquet's settings are tried up to three times each, for about this many seconds.
const TRIAL_SECONDS: f64 = 1.5;
/// The final runs of Parquet take about this long together, but there are 3 to 21.
const FINAL_SECONDS: f64 = 6.0;

fn main() -> Result<()> {
    let names: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let mut queries = queries::all();
    if names == ["prepare"] {
        return queries.iter().try_for_each(|query| query.table.files().map(drop));
    }
    let is_known = |name: &String| queries.iter().any(|query| query.name == name);
    ensure!(names.iter().all(is_known), "the queries are q2, keys, tpch1 and tpch6");
    queries.retain(|query| names.is_empty() || names.iter().any(|name| name == query.name));

    let runtime = Runtime::new()?;
    let header =
        "Query | Dally ms | Parquet ms | Speed-up | Dally MB | Parquet MB | Parquet's best";
    markdown::table("DataFusion on Dally and on Parquet", header);
    queries.iter().try_for_each(|query| compare(query, &runtime))
}

fn compare(query: &Query, runtime: &Runtime) -> Result<()> {
    let (dally, candidates) = runtime.block_on(contenders::for_query(query))?;
    let run = |contender: &Contender| timed(|| runtime.block_on(contender.drain(&query.sql)));
    let mut trials = Vec::new();
    for candidate in &candidates {
        let mut seconds = vec![run(candidate)?.0];
        while seconds.len() < 3 && seconds.iter().sum::<f64>() < TRIAL_SECONDS {
            seconds.push(run(candidate)?.0);
        }
        let least = seconds.into_iter().fold(f64::INFINITY, f64::min);
        eprintln!("{}: {} ms with {}", query.name, milliseconds(least), candidate.name);
        trials.push((least, candidate));
    }
    trials.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (seconds, parquet) = trials[0];

    let answer = |contender: &Contender| runtime.block_on(contender.answer(&query.sql));
    let (found, expected) = (answer(&dally)?, answer(parquet)?);
    ensure!(found.columns() == expected.columns(), "{}: the answers differ", query.name);
    let rows = expected.num_rows();
    drop((found, expected));

    let runs = ((FINAL_SECONDS / seconds) as usize).clamp(3, 21) | 1;
    let [ours, theirs] = medians(runs, [&dally, parquet], run)?;
    ensure!(rows > 0 && ours.1.rows == rows && theirs.1.rows == rows, "{}: wrong rows", query.name);
    markdown::row(&[
        query.name.into(),
        milliseconds(ours.0),
        milliseconds(theirs.0),
        ratio(theirs.0, ours.0),
        megabytes(ours.1.bytes),
        megabytes(theirs.1.bytes),
        parquet.name.clone(),
    ]);
    Ok(())
}
