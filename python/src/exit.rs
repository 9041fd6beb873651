//! Keeping other threads out of the interpreter as it exits.
//!
//! From then on CPython ends any thread that asks for the GIL, which under Rust's frames crashes the
//! process, and it frees what that thread was using. So whatever calls Python or pyarrow, or may
//! release their memory, is a [`Visit`]. The exit waits for those under way, and allows no more.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{process, thread};

use pyo3::prelude::*;

pub const EXITING: &str = "the scan was stopped as Python exited";

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// A process's id above the number of its visits. A fork inherits no visitor, and so no count.
static VISITS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static OWN_VISITS: Cell<u32> = const { Cell::new(0) };
}

fn visits_here(visits: u64) -> u32 {
    if visits >> 32 == u64::from(process::id()) { visits as u32 } else { 0 }
}

/// While it lasts, the interpreter does not start to finalise.
pub struct Visit {
    process: u32,
    on_one_thread: PhantomData<*const ()>,
}

impl Visit {
    /// `None` if Python is exiting, unless it is waiting for this thread or exiting on it.
    pub fn start() -> Option<Self> {
        let process = process::id();
        let one_more = |visits| u64::from(process) << 32 | u64::from(visits_here(visits) + 1);
        VISITS.update(SeqCst, SeqCst, one_more);
        let is_nested = OWN_VISITS.replace(OWN_VISITS.get() + 1) > 0;
        let visit = Self { process, on_one_thread: PhantomData };
        (is_nested || !IS_EXITING.load(SeqCst)).then_some(visit)
    }

    /// For a thread that Python has called. One that comes too late is a daemon, and stops here.
    pub fn or_stop(py: Python<'_>) -> Self {
        Self::start().unwrap_or_else(|| {
            loop {
                py.detach(thread::park);
            }
        })
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        OWN_VISITS.set(OWN_VISITS.get() - 1);
        if self.process == process::id() {
            VISITS.fetch_sub(1, SeqCst);
        }
    }
}

/// Takes the GIL for `work`, on any thread, unless Python is exiting.
pub fn attach<T>(work: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    let _visit = Visit::start()?;
    Python::try_attach(work)
}

/// An `atexit` function. It acts when it is dropped, after all of them have run, so that the others
/// can still scan. One that was cleared, as in a worker of `multiprocessing`, does nothing.
#[pyclass(module = "dally._native")]
struct LastHook {
    was_called: bool,
}

#[pymethods]
impl LastHook {
    fn __call__(&mut self) {
        self.was_called = true;
    }
}

impl Drop for LastHook {
    fn drop(&mut self) {
        if self.was_called {
            Python::try_attach(wait_for_visits);
        }
    }
}

/// Ctrl-C ends the wait, since a predicate may never return.
fn wait_for_visits(py: Python<'_>) {
    IS_EXITING.store(true, SeqCst);
    // This thread goes on to drop what is left.
    let own = OWN_VISITS.replace(OWN_VISITS.get() + 1);
    while visits_here(VISITS.load(SeqCst)) > own && py.check_signals().is_ok() {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}

pub fn register(py: Python<'_>) -> PyResult<()> {
    py.import("atexit")?.call_method1("register", (LastHook { was_called: false },)).map(drop)
}
