//! Interleaved runs and their medians.

use std::time::Instant;

use anyhow::{Result, ensure};

/// The seconds that `work` takes, and its result.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    let result = work()?;
    Ok((start.elapsed().as_secs_f64(), result))
}

/// Runs the cases in turn, so that a drift in the machine's speed touches all, and gives each
/// case's median run. `run` returns its seconds and whatever else it found.
pub fn medians<C: Copy, T, const N: usize>(
    runs: usize,
    cases: [C; N],
    mut run: impl FnMut(C) -> Result<(f64, T)>,
) -> Result<[(f64, T); N]> {
    ensure!(runs > 0, "a median takes at least one run");
    let mut samples = cases.map(|_| Vec::new());
    for round in 0..runs {
        for case in (0..N).map(|turn| (round + turn) % N) {
            samples[case].push(run(cases[case])?);
        }
    }
    Ok(samples.map(|mut samples| {
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        samples.swap_remove(runs / 2)
    }))
}
