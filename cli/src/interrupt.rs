//! Ctrl-C. While an unfinished file exists, a signal stops the work through an error, so that
//! destructors remove the file. At other times, and at a second Ctrl-C, it ends the process at once.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

static END_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub fn install() -> io::Result<()> {
    // Handlers run in this order, so the first Ctrl-C only arms the second.
    let was_pressed = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(SIGINT, was_pressed.clone())?;
    flag::register(SIGINT, was_pressed)?;
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup()) {
        flag::register_conditional_default(signal, END_AT_ONCE.clone())?;
        flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
    }
    // Once handled, a limit on a file's size fails the write, as a full disk does.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(())
}

/// SIGHUP, unless it is ignored, as under `nohup`.
#[cfg(target_os = "linux")]
fn hangup() -> Option<i32> {
    use signal_hook::consts::SIGHUP;
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    let ignored = u128::from_str_radix(mask.trim(), 16).ok()?;
    (ignored & (1 << (SIGHUP - 1)) == 0).then_some(SIGHUP)
}

/// Elsewhere safe code cannot tell whether it is ignored, and a handler would undo `nohup`.
#[cfg(not(target_os = "linux"))]
fn hangup() -> Option<i32> {
    None
}

/// While this lives, a signal only makes [`check`] fail.
pub struct Postponed {
    outermost: bool,
}

pub fn postpone() -> Postponed {
    Postponed { outermost: END_AT_ONCE.swap(false, SeqCst) }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        END_AT_ONCE.fetch_or(self.outermost, SeqCst);
    }
}

pub fn check() -> io::Result<()> {
    if SIGNAL.load(SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("interrupted")) }
}

/// Dies of the postponed signal, if one came, so that a calling shell stops too.
pub fn resume() -> io::Result<()> {
    match SIGNAL.load(SeqCst) {
        0 => Ok(()),
        signal => low_level::emulate_default_handler(signal as i32),
    }
}
