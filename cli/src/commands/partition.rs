//! `dally partition`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::Partitioning;

use super::convert::transfer;
use crate::export::{self, ExportOptions, Form, StorageOptions};
use crate::failure::wrong_call;
use crate::import::ImportOptions;
use crate::overwrite;

const EXAMPLES: &str = "Examples:
  dally partition log.dally by-user.dally --by user_id --partitions 200 --memory 64MiB
  dally scan by-user.dally --partition 7";

/// Divide rows among partitions by the hash of key columns, all in one Dally file
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Partition {
    /// Anything that convert takes
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The file or URL to write or replace
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The key column, or several with commas between
    #[arg(long, value_name = "COLUMN", required = true, value_delimiter = ',')]
    by: Vec<String>,
    /// How many partitions
    #[arg(long, value_name = "N")]
    partitions: usize,
    /// Replace OUT even if it looks like one more input
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    storage: StorageOptions,
    #[command(flatten)]
    import: ImportOptions,
}

impl Partition {
    pub fn run(self) -> Result<()> {
        export::expect_dally(&self.output)?;
        if !self.overwrite {
            overwrite::refuse_forgotten_output(&self.inputs, &self.output)?;
        }
        let partitioning = Partitioning::by_hash(self.by, self.partitions).map_err(wrong_call)?;
        let export = ExportOptions { storage: self.storage, ..ExportOptions::default() };
        transfer(&self.inputs, self.import, &self.output, Form::Partitioned(partitioning), &export)
    }
}
