//! What a process has used, as Linux reports it, and jobs in processes of their own.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::timing::timed;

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

/// A virtual machine's host may take free memory away. Whichever method came first would then pay
/// for getting it back, several times what it costs to fill.
pub fn touch_free_memory(bytes: usize) {
    drop(std::hint::black_box(vec![1u8; bytes]));
}

fn reported(file: &str, name: &str) -> Result<u64> {
    let text = fs::read_to_string(file)?;
    let figure = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(figure.with_context(|| format!("{file} has no {name}"))?.parse()?)
}

/// The bytes of a counter of memory, such as `VmHWM:`.
pub fn memory(counter: &str) -> Result<u64> {
    Ok(reported("/proc/self/status", counter)? << 10)
}

/// What some work took.
#[derive(Serialize, Deserialize)]
pub struct Cost {
    /// On the clock.
    pub seconds: f64,
    /// Resident memory above what the process held before, which includes the work's input.
    pub peak_bytes: u64,
}

/// Does `work`, which must be all that the process is doing.
pub fn cost_of(work: impl FnOnce() -> Result<()>) -> Result<Cost> {
    fs::write("/proc/self/clear_refs", "5").context("cannot reset the peak of resident memory")?;
    let before = memory("VmRSS:")?;
    let (seconds, ()) = timed(work)?;
    Ok(Cost { seconds, peak_bytes: memory("VmHWM:")?.saturating_sub(before) })
}

/// The bytes that the process has written, to any file.
pub fn written_bytes() -> Result<u64> {
    reported("/proc/self/io", "wchar:")
}

/// Runs this program with `--job` and `job` as JSON, and reads the JSON that it prints. In a new
/// process, no memory is left over from an earlier job.
pub fn in_own_process<T: DeserializeOwned>(job: &impl Serialize) -> Result<T> {
    let output = Command::new(std::env::current_exe()?)
        .args(["--job", &serde_json::to_string(job)?])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "a job ended with {}", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}
