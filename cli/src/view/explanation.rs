//! A scan's plan, in words.

use dally::IoMode;
use dally::internal::inspect::Explanation;

use super::grid::Grid;
use crate::units::{count, counted, size};

pub fn text(plan: &Explanation, mode: IoMode, prunes: bool) -> String {
    let mut reads = Grid::new(["column", ">at most", "read", "why"]);
    for operand in plan.operands.iter().filter(|operand| !operand.is_shared) {
        reads.push([&operand.name, &size(operand.bytes), "eager", "the filter tests it"]);
    }
    for column in &plan.columns {
        let (when, why) = match (mode, plan.operands.is_empty(), column.is_shared) {
            (_, _, true) => ("eager", "the filter tests it, and its values are reused"),
            (IoMode::Eager, ..) => ("eager", "--io eager reads it whole"),
            (_, true, _) => ("eager", "no filter can rule out its rows"),
            _ => ("deferred", "needed only for the rows that pass"),
        };
        reads.push([&column.name, &size(column.bytes), when, why]);
    }
    format!("{reads}\n\nPruned: {}.\nBatches: {}.", pruned(plan, prunes), batches(plan))
}

fn pruned(plan: &Explanation, prunes: bool) -> String {
    let of = |part: usize, whole: usize, noun| {
        format!("{} of {}", count(part as u64), counted(whole as u64, noun))
    };
    let mut parts = Vec::new();
    if plan.files > 1 {
        parts.push(of(plan.pruned_files, plan.files, "file") + " by path");
    }
    let cause = if prunes { " by statistics" } else { ", as --no-prune ignores statistics" };
    parts.push(of(plan.pruned_stripes, plan.stripes, "stripe") + cause);
    if plan.pruned_rows > 0 {
        parts.push(format!(
            "{} of the {} left by zones",
            count(plan.pruned_rows),
            counted(plan.rows, "row")
        ));
    }
    parts.join("; ")
}

fn batches(plan: &Explanation) -> String {
    if plan.rows == 0 {
        return "none".into();
    }
    let [batch, row] =
        [plan.batch_rows as f64, 1.0].map(|rows| size((rows * plan.row_bytes).ceil() as u64));
    format!("up to {} and about {batch}, at {row} a row", counted(plan.batch_rows, "row"))
}
