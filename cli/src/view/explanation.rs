//! A scan's explanation, in words.

use dally::{Explanation, IoMode};

use super::grid::Grid;
use crate::units::{count, counted, size};

pub fn text(explanation: &Explanation, mode: IoMode, prunes: bool) -> String {
    let mut reads = Grid::new(["column", ">at most", "read", "why"]);
    for operand in explanation.operands().iter().filter(|operand| !operand.is_shared()) {
        reads.push([operand.name(), &size(operand.stored_bytes()), "eager", "the filter tests it"]);
    }
    for column in explanation.columns() {
        let (when, why) = match (mode, explanation.operands().is_empty(), column.is_shared()) {
            (_, _, true) => ("eager", "the filter tests it, and its values are reused"),
            (IoMode::Eager, ..) => ("eager", "--io eager reads it whole"),
            (_, true, _) => ("eager", "no filter can rule out its rows"),
            _ => ("deferred", "needed only for the rows that pass"),
        };
        reads.push([column.name(), &size(column.stored_bytes()), when, why]);
    }
    format!(
        "{reads}\n\nPruned: {}.\nBatches: {}.",
        pruned(explanation, prunes),
        batches(explanation)
    )
}

fn pruned(explanation: &Explanation, prunes: bool) -> String {
    let of = |part: u64, whole: u64, noun| format!("{} of {}", count(part), counted(whole, noun));
    let mut parts = Vec::new();
    if explanation.num_files() > 1 {
        parts.push(of(explanation.pruned().files(), explanation.num_files(), "file") + " by path");
    }
    let cause = if prunes { " by statistics" } else { ", as --no-prune ignores statistics" };
    parts.push(of(explanation.pruned().stripes(), explanation.num_stripes(), "stripe") + cause);
    if explanation.pruned().rows() > 0 {
        parts.push(format!(
            "{} of the {} left by zones",
            count(explanation.pruned().rows()),
            counted(explanation.num_rows(), "row")
        ));
    }
    parts.join("; ")
}

fn batches(explanation: &Explanation) -> String {
    if explanation.num_rows() == 0 {
        return "none".into();
    }
    let [batch, row] = [explanation.batch_rows() as f64, 1.0]
        .map(|rows| size((rows * explanation.row_bytes()).ceil() as u64));
    format!("up to {} and about {batch}, at {row} a row", counted(explanation.batch_rows(), "row"))
}
