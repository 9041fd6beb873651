//! A writer's share of its context's memory.

use dally_runtime::{Account, Runtime};

use crate::WriteOptions;

/// Tells a shared budget what a writer holds. A writer never waits for memory: where there is none
/// to spare, it ends its stripe early.
pub(crate) struct Reservation {
    /// `None` if the context has no budget.
    account: Option<Account>,
    bytes: usize,
    /// A stripe of less than this is not worth ending.
    least_bytes: usize,
    is_crowded: bool,
}

impl Reservation {
    pub fn new(options: &WriteOptions) -> Self {
        let account = Runtime::of(&options.context).memory.as_ref().map(|budget| budget.open());
        Self { account, bytes: 0, least_bytes: options.budget() / 16, is_crowded: false }
    }

    /// Says that the writer now holds `bytes`.
    pub fn resize(&mut self, bytes: usize) {
        let Some(account) = &self.account else { return };
        let before = std::mem::replace(&mut self.bytes, bytes);
        self.is_crowded = bytes > before && !account.try_grow(bytes - before);
        if self.is_crowded {
            account.grow(bytes - before);
        } else if bytes < before {
            account.shrink(before - bytes);
        }
    }

    /// Whether the writer should give back what it holds.
    pub fn is_wanted_back(&self) -> bool {
        self.is_crowded && self.bytes >= self.least_bytes
    }
}
