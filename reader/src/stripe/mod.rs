//! One stripe on its way through a scan.
//!
//! An [`Opening`] reads the directory, runs the filters over the whole stripe and loads the
//! columns that are not deferred. The [`Stripe`] that it leaves gives the batches.

mod columns;
mod condition;
mod evaluate;
mod opening;
mod pivot;
mod selection;
mod sieve;

pub(crate) use columns::Stripe;
pub(crate) use condition::{Kind, Pushed};
pub(crate) use opening::{Opening, Progress};
pub(crate) use selection::Selection;
pub(crate) use sieve::known_outcome;
