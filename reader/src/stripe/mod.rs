//! One stripe on its way through a scan, with no I/O and no threads.
//!
//! A [`StripeReader`] takes it from its entry in the footer to the [`StripeRows`] that give batches.

mod evaluate;
mod filtering;
mod operands;
mod pivot;
mod reader;
mod rows;
#[cfg(test)]
mod tests;

pub(crate) use reader::{Milestone, StripeReader};
pub(crate) use rows::{StripeRows, cost_of_columns};
