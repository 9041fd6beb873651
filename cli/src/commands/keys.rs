//! `dally keys`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::{Expr, KeyCoverage, KeySearch};
use serde_json::json;

use crate::failure::wrong_call;
use crate::tables::JoinOptions;
use crate::units::{count, share};
use crate::view::grid::{Grid, bar};
use crate::{terminal, view};

const EXAMPLES: &str = "Examples:
  dally keys places.dally tags --limit 20
  dally keys spans.dally resource.attributes --json
  dally keys spans.dally attributes --prefix http. --where \"service = 'cart'\"";

/// List a map's keys or a Variant's paths, the most common first, with the rows that have each
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Keys {
    /// Dally files, folders, globs or URLs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// A column, or a path through structs
    map: String,
    /// Count only the rows that meet this SQL condition
    #[arg(long = "where", id = "where", value_name = "SQL", allow_hyphen_values = true)]
    filters: Vec<String>,
    /// List only the keys that start with this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prefix: Option<String>,
    /// Read no data, and so count a key only where it has a stream of its own
    #[arg(long, conflicts_with = "where")]
    metadata_only: bool,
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
        let mut scan = self.join.open(&self.paths, false)?.scan();
        for filter in &self.filters {
            scan = scan.filter(Expr::parse(filter).map_err(wrong_call)?);
        }
        let search = KeySearch::new(self.map).prefix(self.prefix.unwrap_or_default());
        let (mut keys, rows) =
            (scan.map_keys(search.metadata_only(self.metadata_only))?, scan.count()?);
        keys.truncate(self.limit.unwrap_or(usize::MAX));
        if self.json {
            let entry = |key: &KeyCoverage| {
                let coverage = key.num_rows() as f64 / rows as f64;
                let mut entry = json!({ "key": view::key(key.key()), "rows": key.num_rows(), "coverage": coverage });
                key.variant_type().into_iter().for_each(|own| entry["type"] = own.into());
                entry
            };
            return Ok(terminal::say(view::json(&keys.iter().map(entry).collect()))?);
        }
        if keys.iter().any(|key| key.variant_type().is_some()) {
            let mut grid = Grid::new(["path", "type", ">rows", ">coverage", ""]);
            for (key, have) in keys.iter().map(|key| (key, key.num_rows())) {
                let (path, own) = (view::path(key.key()), key.variant_type().unwrap_or_default());
                grid.push([path, own, &count(have), &share(have, rows), &bar(have, rows)]);
            }
            return Ok(terminal::say(grid)?);
        }
        let mut grid = Grid::new(["key", ">rows", ">coverage", ""]);
        for (key, have) in keys.iter().map(|key| (key.key().to_string(), key.num_rows())) {
            grid.push([&key, &count(have), &share(have, rows), &bar(have, rows)]);
        }
        Ok(terminal::say(grid)?)
    }
}
