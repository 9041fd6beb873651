//! Global state that a forked child makes anew.

use std::sync::OnceLock;

/// A lazily made value that is never shared with a parent process, whose threads and held locks
/// a child cannot use.
pub struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    process: u32,
    value: T,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    /// Holds nothing yet.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// This process's value.
    pub fn get(&self, make: impl Fn() -> T) -> &T {
        let process = std::process::id();
        let mut slot = self;
        loop {
            let new = || Box::new(Generation { process, value: make(), child: Self::new() });
            let generation = slot.0.get_or_init(new);
            if generation.process == process {
                return &generation.value;
            }
            slot = &generation.child;
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}
