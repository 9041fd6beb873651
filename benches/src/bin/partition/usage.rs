//! What the process has used, as Linux reports it. `merge` and `blocks` compile this file too.

use std::fs;

use anyhow::{Context, Result};
use dally_benches::timing::timed;

const TICKS_PER_SECOND: f64 = 100.0;

/// Processor time of all threads, those that have ended included.
fn cpu_seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit_once(')').context("/proc/self/stat has no name")?.1;
    let ticks = fields.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

/// The seconds that `work` takes, and the processor's.
pub fn measured(work: impl FnOnce() -> Result<()>) -> Result<(f64, f64)> {
    let start = cpu_seconds()?;
    let (seconds, ()) = timed(work)?;
    Ok((seconds, cpu_seconds()? - start))
}
