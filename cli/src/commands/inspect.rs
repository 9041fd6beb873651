//! `dally inspect`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::internal::inspect::Contents;

use crate::tables::{self, JoinOptions};
use crate::view::contents::Report;
use crate::{place, progress, terminal};

const EXAMPLES: &str = "Examples:
  dally inspect places.dally
  dally inspect places.dally --json | jq '.columns[] | {name, bytes}'";

/// Show a file's schema, stripes and partitions, and where its bytes go
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    /// A Dally file, or files, folders, globs and URLs to sum up
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// List every key, stripe and partition, and not just the first few
    #[arg(long)]
    all: bool,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let (files, mut contents) = (tables::list(&self.paths)?, Contents::default());
        let is_alone = files.len() == 1;
        let no_hive = is_alone && place::is_same(&files[0], &self.paths[0]);
        let join = JoinOptions { union_by_name: !is_alone, no_hive, at_version: None };
        let schema = join.open(&self.paths, false)?.schema();
        let progress = progress::bar("Reading", files.len() as u64);
        for file in &files {
            contents.add(&tables::open_file(file)?)?;
            progress.inc(1);
        }
        progress.finish_and_clear();
        let report = Report { schema, contents };
        Ok(terminal::say(if self.json { report.json() } else { report.text(self.all) })?)
    }
}
