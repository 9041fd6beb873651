//! Running a scan: all its I/O and all its scheduling.
//!
//! A [`Run`] lists the files to read. The `queue` holds those and their stripes, and says which `job`
//! may start, as far as its `window`, `budget` and `limit` allow. The [`Runner`] has the caller and
//! the context's threads do those jobs, and hands over the batches in order.

mod budget;
mod chosen_rows;
mod job;
mod limit;
mod opening;
mod queue;
mod run;
mod runner;
mod window;

pub(crate) use chosen_rows::ChosenRows;
pub(crate) use opening::{Opening, Stripes};
pub(crate) use queue::Output;
pub(crate) use run::{DamageReport, Predicate, Run};
pub(crate) use runner::Runner;
