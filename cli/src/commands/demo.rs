//! `dally demo`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use dally::{FileWriter, WriteOptions};
use dally_workload::{DENSE_KEYS, FeatureTable, SPARSE_KEYS};

use super::compare::Compare;
use crate::query::Query;
use crate::units::{counted, size};
use crate::{background, export, interrupt, progress, terminal};

const STRIPE_ROWS: usize = 32_768;
const SEED: u64 = 1;
const QUERIES: [(&str, &str); 2] = [
    ("rows that lie together", "pipeline_labels['burst'] IS NOT NULL"),
    ("scattered rows", "pipeline_labels['scattered'] IS NOT NULL"),
];

const EXAMPLES: &str = "Examples:
  dally demo
  dally demo --rows 500000 --output features.dally";

/// Make a table of machine-learning features, and compare eager and deferred reads on it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Demo {
    /// Rows to make; each takes about a kilobyte on disk
    #[arg(long, value_name = "N", default_value_t = 131_072)]
    rows: usize,
    /// Keep the table in this file
    #[arg(short, long, value_name = "FILE.dally")]
    output: Option<PathBuf>,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), export::expect_dally)?;
        let _postponed = interrupt::postpone();
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let path = self.output.unwrap_or_else(|| folder.path().join("features.dally"));

        let progress = progress::bar("Making the table", self.rows as u64);
        let options = WriteOptions::default().stripe_rows(STRIPE_ROWS);
        let mut writer = FileWriter::create(&path, dally_workload::schema(), options)?;
        for batch in background::ahead(FeatureTable::new(self.rows, SEED).map(Ok)) {
            let batch = batch?;
            writer.write(&batch)?;
            progress.inc(batch.num_rows() as u64);
        }
        writer.finish()?;
        progress.finish_and_clear();
        terminal::say(format_args!(
            "A synthetic table of {}, {} on disk: a small map of labels, and two\n\
             maps of {DENSE_KEYS} and {SPARSE_KEYS} features. Eager reads all the columns and then \
             filters. Deferred\nreads the label first, and then only the chunks that hold the rows \
             that passed.",
            counted(self.rows as u64, "row"),
            size(fs::metadata(&path)?.len()),
        ))?;

        for (rows, filter) in QUERIES {
            terminal::say(format_args!("\n== A few {rows}: {filter}\n"))?;
            let query = Query { filters: vec![filter.into()], ..Query::default() };
            Compare { paths: vec![path.clone()], query, plot: None }.run()?;
        }
        Ok(())
    }
}
