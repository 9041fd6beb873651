//! `dally dataset compact`, `history` and `vacuum`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, Utc};
use clap::Args;
use dally::{Version, Versioned};
use serde_json::json;

use super::Once;
use super::append::Writing;
use crate::units::{count, counted, size};
use crate::view::grid::Grid;
use crate::{terminal, view};

#[derive(Args)]
pub struct Compact {
    /// The data set's folder or URL
    folder: PathBuf,
    #[command(flatten)]
    once: Once,
    #[command(flatten)]
    writing: Writing,
}

impl Compact {
    pub fn run(self) -> Result<()> {
        self.once.commit(&self.folder, |data_set| self.writing.apply(data_set).compact())
    }
}

#[derive(Args)]
pub struct History {
    /// The data set's folder or URL
    folder: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn time(version: &Version) -> String {
    DateTime::<Utc>::from(version.time()).to_rfc3339_opts(SecondsFormat::Secs, true)
}

impl History {
    pub fn run(self) -> Result<()> {
        let versions = Versioned::at(&self.folder).history()?;
        if self.json {
            let entry = |version: &Version| {
                json!({
                    "version": version.number(),
                    "time": time(version),
                    "operation": version.operation(),
                    "files": version.num_files(),
                    "rows": version.num_rows(),
                    "token": version.token(),
                })
            };
            return Ok(terminal::say(view::json(&versions.iter().map(entry).collect()))?);
        }
        let mut grid = Grid::new([">version", "time", "operation", ">files", ">rows", "token"]);
        for version in &versions {
            let (files, rows) = (count(version.num_files()), count(version.num_rows()));
            let (number, token) = (version.number().to_string(), version.token().unwrap_or(""));
            grid.push([&number, &time(version), version.operation(), &files, &rows, token]);
        }
        Ok(terminal::say(grid)?)
    }
}

#[derive(Args)]
pub struct Vacuum {
    /// The data set's folder or URL
    folder: PathBuf,
    /// How many of the latest versions stay
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    keep: u64,
    /// Take a writer that began this long ago for dead, so that it can no longer commit
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = humantime::parse_duration)]
    abandon_after: Duration,
}

impl Vacuum {
    pub fn run(self) -> Result<()> {
        let data_set = Versioned::at(&self.folder).abandon_after(self.abandon_after);
        let done = data_set.vacuum(self.keep)?;
        if done.writers_under_way() > 0 {
            terminal::tell(format_args!(
                "note: kept what {} may need; if none is running, give --abandon-after 0s",
                counted(done.writers_under_way(), "unfinished writer")
            ));
        }
        let (versions, files) =
            (counted(done.num_versions(), "version"), counted(done.num_files(), "file"));
        Ok(terminal::say(format_args!(
            "Removed {versions} and {files}, {}.",
            size(done.num_bytes())
        ))?)
    }
}
