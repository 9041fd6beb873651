//! Which copy of its rows a scan would read, and why.

use std::sync::Arc;

use dally_format::pick::Pick;

use crate::column::{ResolvedColumn, StripeDirectory};
use crate::file::BufferedInput;
use crate::query::{IoMode, Query};
use crate::selection::Selection;
use crate::stripe::cost_of_columns;

/// How a scan chooses between the columns and the row copy, in the stripes that have one and are
/// not pruned.
// The hidden figures are the cost model's, which may change. Costs are in bytes, and count each
// request as the bytes that its wait is worth.
#[derive(Clone, Debug, Default)]
pub struct RowCopyExplanation {
    stripes: u64,
    chosen: u64,
    copy_cost: f64,
    columns_cost: u64,
    most_rows: u64,
}

impl RowCopyExplanation {
    /// Those stripes.
    pub fn num_stripes(&self) -> u64 {
        self.stripes
    }

    /// How many of them are read from the copy, if all rows that are not pruned pass the filter.
    pub fn num_chosen(&self) -> u64 {
        self.chosen
    }

    /// What those rows cost from the copy. It is `None` if a stripe has too many for that.
    #[doc(hidden)]
    pub fn copy_cost(&self) -> Option<u64> {
        self.copy_cost.is_finite().then_some(self.copy_cost as u64)
    }

    /// What they cost from the columns.
    #[doc(hidden)]
    pub fn columns_cost(&self) -> u64 {
        self.columns_cost
    }

    /// Up to about how many scattered rows may pass in a stripe for the copy to cost less.
    #[doc(hidden)]
    pub fn most_rows(&self) -> u64 {
        self.most_rows / self.stripes.max(1)
    }

    /// Adds a stripe in which pruning leaves these `rows`, if it has a copy.
    pub(super) fn add(
        &mut self,
        query: &Query,
        (stripe, input): (&StripeDirectory, &BufferedInput),
        columns: &[Arc<ResolvedColumn>],
        rows: &Selection,
    ) {
        let Some(copy) = stripe.row_copy(input).filter(|_| !rows.is_empty()) else { return };
        let (is_eager, is_whole) =
            (query.options.io == IoMode::Eager, query.may_copy_whole_rows(&stripe.view));
        let of_streams =
            |rows: Pick| cost_of_columns(input, columns.iter().map(|own| &**own), rows) as f64;
        let of_columns = |rows: Pick| match is_whole && copy.beats_all_columns(rows) {
            true => copy.cost_of_all_columns(rows),
            false => of_streams(rows),
        };
        let is_chosen = |rows: Pick| {
            let is_cheaper = || !is_eager && copy.cost(rows) < of_columns(rows);
            query.output.row_copy.unwrap_or_else(is_cheaper)
        };
        let (mut most, mut too_many) = (0, stripe.rows() + 1);
        while most + 1 < too_many {
            let count = most.midpoint(too_many);
            let spread = Vec::from_iter((0..count).map(|at| (at * stripe.rows() / count) as u32));
            *if is_chosen(Pick::rows(&spread)) { &mut most } else { &mut too_many } = count;
        }
        self.stripes += 1;
        self.chosen += u64::from(is_chosen(rows.pick()));
        self.copy_cost += copy.cost(rows.pick());
        self.columns_cost += of_columns(rows.pick()) as u64;
        self.most_rows += most as u64;
    }
}
