//! The `dally` command.

#![forbid(unsafe_code)]

mod background;
mod commands;
mod dictionary;
mod export;
mod failure;
mod format;
mod import;
mod interrupt;
mod logical_types;
mod nested;
mod overwrite;
mod place;
mod progress;
mod query;
mod spelling;
mod tables;
mod terminal;
mod units;
mod view;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let call = commands::Call::parse();
    failure::silence_caught_panics();
    let outcome = interrupt::install().map_err(Into::into).and_then(|()| call.run());
    match interrupt::resume().map_err(Into::into).and(outcome) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => failure::report(&error),
    }
}
