//! `dally keys`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::KeyCoverage;
use serde_json::json;

use crate::tables::JoinOptions;
use crate::units::{count, share};
use crate::view::grid::{Grid, bar};
use crate::{terminal, view};

const EXAMPLES: &str = "Examples:
  dally keys places.dally tags --limit 20
  dally keys spans.dally resource.attributes --json";

/// List a map's keys, the most common first, with the rows that have each
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Keys {
    /// Dally files, folders, globs or URLs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// A column, or a path through structs
    map: String,
    /// Stop after this many keys
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    join: JoinOptions,
}

impl Keys {
    pub fn run(self) -> Result<()> {
        let dataset = self.join.open(&self.paths, false)?;
        let (mut keys, rows) = (dataset.map_keys(&self.map)?, dataset.scan().count()?);
        keys.truncate(self.limit.unwrap_or(usize::MAX));
        if self.json {
            let entry = |key: &KeyCoverage| {
                let coverage = key.num_rows() as f64 / rows as f64;
                json!({ "key": view::key(key.key()), "rows": key.num_rows(), "coverage": coverage })
            };
            return Ok(terminal::say(view::json(&keys.iter().map(entry).collect()))?);
        }
        let mut grid = Grid::new(["key", ">rows", ">coverage", ""]);
        for (key, have) in keys.iter().map(|key| (key.key().to_string(), key.num_rows())) {
            grid.push([&key, &count(have), &share(have, rows), &bar(have, rows)]);
        }
        Ok(terminal::say(grid)?)
    }
}
