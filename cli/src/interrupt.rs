//! Ctrl-C. While an unfinished file exists, a signal stops the work through an error, so that
//! destructors remove the file. At other times it ends the process at once.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

static END_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub fn install() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, END_AT_ONCE.clone())?;
        flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
    }
    Ok(())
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
