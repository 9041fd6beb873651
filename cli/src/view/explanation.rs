//! A scan's explanation, in words.

use dally::{Explanation, IoMode, RowCopyExplanation};

use super::grid::Grid;
use crate::terminal::printable;
use crate::units::{count, counted, size};

/// `ruling` is the flag that settles which copy is read, if one does.
pub fn text(explanation: &Explanation, mode: IoMode, prunes: bool, ruling: Option<&str>) -> String {
    let mut reads = Grid::new(["column", ">at most", "read", "why"]);
    for operand in explanation.operands().iter().filter(|operand| !operand.is_reused()) {
        reads.push([operand.name(), &size(operand.stored_bytes()), "eager", "the filter tests it"]);
    }
    for column in explanation.columns() {
        let (when, why) = match (mode, explanation.operands().is_empty(), column.is_reused()) {
            (_, _, true) => ("eager", "the filter tests it, and its values are reused"),
            (IoMode::Eager, ..) => ("eager", "--io eager reads it whole"),
            (_, true, _) => ("eager", "no filter can rule out its rows"),
            _ => ("deferred", "needed only for the rows that pass"),
        };
        reads.push([column.name(), &size(column.stored_bytes()), when, why]);
    }
    let mut lines = vec![format!("{reads}\n"), format!("Pruned: {}.", pruned(explanation, prunes))];
    let indexed = explanation.operands().iter().filter(|operand| operand.is_indexed());
    let indexed = Vec::from_iter(indexed.map(|operand| printable(operand.name())));
    lines.extend((!indexed.is_empty()).then(|| format!("Indexes: {}.", indexed.join(", "))));
    let is_filtered = !explanation.operands().is_empty();
    lines.extend(
        explanation.row_copy().map(|own| format!("Copy: {}.", copy(own, is_filtered, ruling))),
    );
    lines.push(format!("Batches: {}.", batches(explanation)));
    lines.join("\n")
}

fn copy(copy: &RowCopyExplanation, is_filtered: bool, ruling: Option<&str>) -> String {
    let (chosen, stripes) = (copy.num_chosen(), copy.num_stripes());
    let which = match chosen {
        0 => "the columns".into(),
        _ => {
            format!("the row copy in {} of {} with one", count(chosen), counted(stripes, "stripe"))
        }
    };
    let why = match (ruling, copy.copy_cost()) {
        (Some(flag), _) => return format!("{which}, because of {flag}"),
        (_, Some(cost)) => {
            let (copy, columns) = (size(cost), size(copy.columns_cost()));
            format!(
                "the rows that are left cost {copy} from the row copy and {columns} from the columns"
            )
        }
        (_, None) => "too many rows are left for the row copy".into(),
    };
    if !is_filtered || chosen == stripes || copy.most_rows() == 0 {
        return format!("{which}, as {why}");
    }
    let few = counted(copy.most_rows(), "scattered row");
    format!(
        "{which}, as {why}; but the row copy wherever the filter passes at most about {few} of a stripe"
    )
}

fn pruned(explanation: &Explanation, prunes: bool) -> String {
    let of = |part: u64, whole: u64, noun| format!("{} of {}", count(part), counted(whole, noun));
    let mut parts = Vec::new();
    if explanation.num_files() > 1 {
        parts.push(of(explanation.pruned().files(), explanation.num_files(), "file") + " by path");
    }
    let or_indexes = explanation.operands().iter().any(|operand| operand.is_indexed());
    let or_indexes = if or_indexes { " or indexes" } else { "" };
    let cause = match prunes {
        true => &format!(" by statistics{or_indexes}"),
        false => ", as --no-prune ignores statistics",
    };
    parts.push(of(explanation.pruned().stripes(), explanation.num_stripes(), "stripe") + cause);
    if explanation.pruned().rows() > 0 {
        parts.push(format!(
            "{} of the {} left by zones{or_indexes}",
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
