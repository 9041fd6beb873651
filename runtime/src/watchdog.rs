//! A thread that looks at a waiting line, since nothing else happens once all holders are idle.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use dally_memory::PerProcess;

const TICK: Duration = Duration::from_millis(50);

pub(crate) trait Watched: Send + Sync + 'static {
    fn watchdog(&self) -> &Watchdog;

    /// Does what has fallen due, and says whether anybody still waits.
    fn tick(&self) -> bool;
}

#[derive(Default)]
pub(crate) struct Watchdog {
    is_running: PerProcess<AtomicBool>,
}

/// Has `watched` tick until nobody waits. Call it after joining the line.
pub(crate) fn watch<W: Watched>(watched: &Arc<W>) {
    if is_running(&**watched).swap(true, SeqCst) {
        return;
    }
    let (own, builder) = (Arc::downgrade(watched), thread::Builder::new());
    if builder.name("dally-watchdog".into()).spawn(move || run(&own)).is_err() {
        is_running(&**watched).store(false, SeqCst);
    }
}

fn is_running(watched: &impl Watched) -> &AtomicBool {
    watched.watchdog().is_running.get(AtomicBool::default)
}

fn run(watched: &Weak<impl Watched>) {
    loop {
        thread::sleep(TICK);
        let Some(watched) = watched.upgrade() else { return };
        if watched.tick() {
            continue;
        }
        // Somebody may have joined the line, and found this thread still running.
        is_running(&*watched).store(false, SeqCst);
        if !watched.tick() || is_running(&*watched).swap(true, SeqCst) {
            return;
        }
    }
}
