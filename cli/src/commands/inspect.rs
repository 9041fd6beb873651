//! `dally inspect`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::internal::inspect::Contents;

use crate::query::open_table;
use crate::terminal;
use crate::view::contents::Report;

const EXAMPLES: &str = "Examples:
  dally inspect places.dally
  dally inspect places.dally --json | jq '.columns[] | {name, bytes}'";

/// Show a file's schema and stripes, and where its bytes go
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    /// A Dally file
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// List every key and stripe, and not just the first few
    #[arg(long)]
    all: bool,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let table = open_table(&self.path, false)?;
        let mut contents = Contents::default();
        contents.add(&table)?;
        let report = Report { schema: table.schema(), contents };
        Ok(terminal::say(if self.json { report.json() } else { report.text(self.all) })?)
    }
}
