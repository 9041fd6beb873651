//! Eager beside deferred.

use std::cmp::Reverse;
use std::time::Duration;

use dally::{IoCounts, IoStats};

use super::grid::Grid;
use crate::units::{count, counted, ratio, size};

const MOST_COLUMNS: usize = 20;
const LESS: [&str; 2] = ["less", "more"];

/// What one scan gave and cost.
pub struct Run {
    pub rows: u64,
    pub time: Duration,
    pub io: IoStats,
}

/// `files` has the size of each file.
pub fn text(eager: &Run, deferred: &Run, files: &[u64]) -> String {
    let mut totals = Grid::new(["", ">eager", ">deferred", ""]);
    let [before, after] = [eager, deferred].map(|run| run.time.as_secs_f64() * 1000.0);
    let speed = ratio(before, after, ["faster", "slower"]);
    totals.push(["time", &format!("{before:.1} ms"), &format!("{after:.1} ms"), &speed]);
    let mut add = |name, number: fn(&IoCounts) -> u64, show: fn(u64) -> String, words| {
        let [before, after] = [eager, deferred].map(|run| number(&run.io.total()));
        totals.push([
            name,
            &show(before),
            &show(after),
            &ratio(before as f64, after as f64, words),
        ]);
    };
    add("bytes read", IoCounts::bytes_read, size, LESS);
    add("requests", IoCounts::requests, count, ["fewer", "more"]);
    add("batched reads", IoCounts::loads, count, ["fewer", "more"]);

    let pairs = eager.io.columns().zip(deferred.io.columns().map(|(_, counts)| counts));
    let mut pairs: Vec<_> =
        pairs.filter(|((_, a), b)| a.bytes_read() + b.bytes_read() > 0).collect();
    pairs.sort_by_key(|((_, before), _)| Reverse(before.bytes_read()));
    let mut columns = Grid::new(["column", ">eager", ">deferred", "", ">requests"]);
    for ((name, before), after) in pairs.iter().take(MOST_COLUMNS) {
        let change = ratio(before.bytes_read() as f64, after.bytes_read() as f64, LESS);
        let requests = format!("{} → {}", count(before.requests()), count(after.requests()));
        columns.push([
            name,
            &size(before.bytes_read()),
            &size(after.bytes_read()),
            &change,
            &requests,
        ]);
    }

    let whole: u64 = files.iter().sum();
    let [before, after] =
        [eager, deferred].map(|run| ratio(whole as f64, run.io.total().bytes_read() as f64, LESS));
    let mut text = format!(
        "Both give {}.\n\n{totals}\n\nAgainst the {} of {}, eager reads {before} and deferred \
         {after}.\n\n",
        counted(eager.rows, "row"),
        size(whole),
        if files.len() == 1 { "the whole file" } else { "all the files" },
    );
    if pairs.is_empty() {
        return text + "The metadata, or what came with it, was enough: no column was read.";
    }
    text += &columns.to_string();
    if let Some(more @ 1..) = pairs.len().checked_sub(MOST_COLUMNS) {
        text += &format!("\nand {}", counted(more as u64, "smaller column"));
    }
    text
}
