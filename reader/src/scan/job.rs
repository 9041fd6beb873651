//! The pieces of work that a scan's threads take from its queue.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use arrow_array::RecordBatch;
use dally_format::error::Result;
use dally_format::memory::Scratch;

use super::Plan;
use crate::stripe::{Opening, Progress, Stripe};

/// A file's place in the plan, and a stripe's place in the file.
pub(super) type Key = (usize, usize);

/// A result, or the panic that took its place.
pub(super) type Caught<T> = thread::Result<Result<T>>;

/// The two kinds of job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Reads, and runs filters.
    Open,
    /// Makes one batch from loaded bytes.
    Decode,
}

pub(super) enum Job {
    File(Key),
    Stage(Key, Box<Opening>),
    Batch(Key, Arc<Stripe>, usize),
}

#[expect(clippy::vec_box, reason = "each goes on in its box")]
pub(super) enum Done {
    File(Key, Caught<Vec<Box<Opening>>>),
    Stage(Key, Caught<Progress>),
    Batch(Key, usize, Caught<RecordBatch>),
}

impl Job {
    pub fn run(self, plan: &Plan, scratch: &mut Scratch) -> Done {
        fn caught<T>(work: impl FnOnce() -> Result<T>) -> Caught<T> {
            catch_unwind(AssertUnwindSafe(work))
        }
        match self {
            Self::File(key) => Done::File(key, caught(|| plan.stripes(key.0))),
            Self::Stage(key, opening) => Done::Stage(key, caught(|| opening.advance(plan))),
            Self::Batch(key, stripe, number) => Done::Batch(
                key,
                number,
                caught(|| stripe.record_batch(stripe.batch(number), scratch)),
            ),
        }
    }
}
