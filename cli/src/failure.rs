//! How a run ends: its message and its exit status.

use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use anyhow::{Error, Result, anyhow};
use arrow_schema::ArrowError;

use crate::terminal;

/// A mistake in the call itself, whatever the files hold.
#[derive(Debug)]
struct WrongCall(String);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

/// An error that ends the run with status 2.
pub fn wrong_call(message: impl fmt::Display) -> Error {
    Error::new(WrongCall(message.to_string()))
}

/// Reports `error`. A closed pipe is no failure: its reader has all it wants.
pub fn report(error: &Error) -> ExitCode {
    if terminal::Stdout::is_closed() {
        return ExitCode::SUCCESS;
    }
    terminal::tell(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
}

/// Takes off the wrappers that would repeat the cause in a message.
pub fn from_arrow(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, cause) => cause.into(),
        ArrowError::ExternalError(cause) => anyhow!("{cause}"),
        ArrowError::ParquetError(message) => anyhow!(message),
        other => other.into(),
    }
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a Parquet or Arrow codec. They panic on some damaged files and on types that they lack.
pub fn catch_panic<T>(codec: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(codec));
    CATCHING.set(outer);
    outcome.unwrap_or_else(|payload| {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let cause = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no cause given");
        Err(anyhow!("damaged or unsupported data: {cause}"))
    })
}

/// Keeps the panics that [`catch_panic`] turns into errors off standard error.
pub fn silence_caught_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !CATCHING.get() {
            print(info);
        }
    }));
}
