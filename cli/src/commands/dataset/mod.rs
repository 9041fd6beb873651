//! `dally dataset`.

mod append;
mod edit;
mod upkeep;

use std::path::Path;

use anyhow::{Context, Result};
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use clap::{Args, Subcommand};
use dally::Versioned;
use dally::internal::{already_done, with_steps};

use crate::import::Import;
use crate::{interrupt, terminal};

const EXAMPLES: &str = "Examples:
  dally dataset append events/ monday.jsonl --partition-by day
  dally dataset overwrite events/ monday.jsonl --where \"day = '2026-01-05'\"
  dally dataset add events/ labels.parquet --on id
  dally dataset drop features.dally \"label,dense[3,17]\"
  dally dataset delete s3://bucket/events/ --where \"user_id = 7\"
  dally scan events/ --at-version 2";

/// Change a versioned data set by atomic commits, or edit one file
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Dataset {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Add rows, and make the data set if there is none
    Append(append::Append),
    /// Delete the rows that meet a condition and add others, in one commit
    Overwrite(append::Overwrite),
    /// Delete the rows that meet a condition
    Delete(edit::Delete),
    /// Add or replace columns and map keys, and copy the rest
    Add(edit::Add),
    /// Drop columns and map keys, and copy the rest
    Drop(edit::Drop),
    /// Join the small files of each partition
    Compact(upkeep::Compact),
    /// List the versions
    History(upkeep::History),
    /// Remove old versions, and the files that only they have
    Vacuum(upkeep::Vacuum),
}

impl Dataset {
    pub fn run(self) -> Result<()> {
        match self.action {
            Action::Append(command) => command.run(None),
            Action::Overwrite(command) => command.run(),
            Action::Delete(command) => command.run(),
            Action::Add(command) => command.run(),
            Action::Drop(command) => command.run(),
            Action::Compact(command) => command.run(),
            Action::History(command) => command.run(),
            Action::Vacuum(command) => command.run(),
        }
    }
}

#[derive(Args)]
struct Once {
    /// Do nothing if a commit had this token, so that the command can safely be run again
    #[arg(long, value_name = "TEXT")]
    token: Option<String>,
}

impl Once {
    fn data_set(&self, folder: &Path) -> Versioned {
        self.token.iter().fold(Versioned::at(folder), |own, token| own.with_token(token))
    }

    /// Whether this `operation` was committed before. If so, it prints that version.
    fn is_done(&self, folder: &Path, operation: &str) -> Result<bool> {
        let version = already_done(&self.data_set(folder), operation)?;
        Ok(version.map(terminal::say_if_heard).transpose()?.is_some())
    }

    /// Makes a `change` to the data set in `folder`, and prints its version.
    fn commit(
        &self,
        folder: &Path,
        change: impl FnOnce(Versioned) -> dally::Result<u64>,
    ) -> Result<()> {
        // Ctrl-C stops the work, but neither a commit that has begun nor the cleaning up.
        let _postponed = interrupt::postpone();
        let stop =
            |step: &str| if matches!(step, "open" | "write") { interrupt::check() } else { Ok(()) };
        let version = change(with_steps(self.data_set(folder), stop))?;
        terminal::say_if_heard(version).with_context(|| format!("version {version} is committed"))
    }
}

fn reader(import: Import) -> impl RecordBatchReader + Send + 'static {
    let failed = |error: anyhow::Error| ArrowError::ExternalError(format!("{error:#}").into());
    RecordBatchIterator::new(import.batches.map(move |batch| batch.map_err(failed)), import.schema)
}
