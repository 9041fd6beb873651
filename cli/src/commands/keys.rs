//! `dally keys`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::{Expr, KeySearch, MapKey, Scan, Summary};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::export::value::Single;
use crate::failure::wrong_call;
use crate::logical_types::UUID;
use crate::tables::JoinOptions;
use crate::units::{count, share};
use crate::view::grid::{Grid, bar};
use crate::{terminal, view};

/// The table cuts a least or greatest value to the room that is left, within these widths.
const NARROWEST_VALUE: usize = 6;
const WIDEST_VALUE: usize = 32;

const EXAMPLES: &str = "Examples:
  dally keys places.dally tags --limit 20
  dally keys spans.dally resource.attributes --json
  dally keys spans.dally attributes --prefix http. --where \"service = 'cart'\"";

/// List a map's keys or a Variant's paths, the most common first, with the rows, nulls and range of each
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
    /// Read no data, and so count a key only where it has a stream of its own, and give no nulls or ranges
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
        let (keys, rows) = self.list(&scan)?;
        if self.json {
            let entries = keys.into_iter().map(|key| key.json(rows));
            return Ok(terminal::say(view::json(&entries.collect()))?);
        }
        let has_types = keys.iter().any(|key| key.variant_type.is_some());
        let cells = keys.iter().map(|key| key.cells(rows));
        let text = match (has_types, self.metadata_only) {
            (true, true) => table([0, 1, 2, 3, 4], "path", cells),
            (true, false) => table([0, 1, 2, 3, 4, 5, 6, 7], "path", cells),
            (false, true) => table([0, 2, 3, 4], "key", cells),
            (false, false) => table([0, 2, 3, 4, 5, 6, 7], "key", cells),
        };
        Ok(terminal::say(text)?)
    }

    /// The keys, and all rows.
    fn list(&self, scan: &Scan) -> Result<(Vec<Key>, u64)> {
        let (prefix, limit) =
            (self.prefix.as_deref().unwrap_or_default(), self.limit.unwrap_or(usize::MAX));
        let search = KeySearch::new(&self.map).prefix(prefix);
        if self.metadata_only {
            let keys = scan.map_keys(search.metadata_only(true))?;
            let keys = keys.iter().take(limit).map(|one| Key {
                key: one.key().clone(),
                variant_type: one.variant_type().map(str::to_owned),
                rows: one.num_rows(),
                values: None,
            });
            return Ok((keys.collect(), scan.count()?));
        }
        let description = scan.describe_keys(search)?;
        let keys = description.summaries().iter().take(limit);
        let keys = keys.filter_map(|one| Some(Key::new(one.key()?, one)));
        Ok((keys.collect::<Result<_>>()?, description.num_rows()))
    }
}

/// The `shown` ones among the [cells](Key::cells) of each key.
fn table<const N: usize>(
    shown: [usize; N],
    first: &str,
    rows: impl Iterator<Item = [String; 8]>,
) -> String {
    const FIRST_VALUE: usize = 6;
    let titles = [first, "type", ">rows", ">coverage", "", ">nulls", "min", "max"];
    let (rows, mut grid) = (Vec::from_iter(rows), Grid::new(shown.map(|at| titles[at])));
    let width =
        |at: usize| rows.iter().map(|cells| cells[at].width()).fold(titles[at].len(), usize::max);
    let taken: usize =
        shown.iter().map(|at| 2 + if *at >= FIRST_VALUE { 0 } else { width(*at) }).sum();
    let room = terminal::width().map_or(WIDEST_VALUE, |all| all.saturating_sub(taken) / 2);
    for mut cells in rows {
        for end in &mut cells[FIRST_VALUE..] {
            *end = terminal::shorten(end, room.clamp(NARROWEST_VALUE, WIDEST_VALUE)).into_owned();
        }
        grid.push(shown.map(|at| &*cells[at]));
    }
    grid.to_string()
}

struct Key {
    key: MapKey,
    variant_type: Option<String>,
    rows: u64,
    /// The nulls, the least value and the greatest, unless only metadata was read.
    values: Option<(u64, [Option<Single>; 2])>,
}

impl Key {
    fn new(key: &MapKey, summary: &Summary) -> Result<Self> {
        let is_uuid = summary.variant_type() == Some("uuid");
        let extension = is_uuid.then_some(UUID).or(summary.field().extension_type_name());
        let [min, max] = [summary.min(), summary.max()]
            .map(|end| end.map(|end| Single::new(end, extension)).transpose());
        Ok(Self {
            key: key.clone(),
            variant_type: summary.variant_type().map(str::to_owned),
            rows: summary.num_rows(),
            values: Some((summary.null_count(), [min?, max?])),
        })
    }

    fn json(self, all: u64) -> Value {
        let coverage = self.rows as f64 / all as f64;
        let mut entry =
            json!({ "key": view::key(&self.key), "rows": self.rows, "coverage": coverage });
        self.variant_type.into_iter().for_each(|own| entry["type"] = own.into());
        if let Some((nulls, range)) = self.values {
            entry["nulls"] = nulls.into();
            [entry["min"], entry["max"]] = range.map(|end| end.map(Single::json).into());
        }
        entry
    }

    fn cells(&self, all: u64) -> [String; 8] {
        let name = match self.variant_type {
            Some(_) => view::path(&self.key).into(),
            None => self.key.to_string(),
        };
        let (nulls, range) = self.values.as_ref().unwrap_or(&(0, [None, None]));
        let [min, max] =
            range.each_ref().map(|end| end.as_ref().map_or("", |end| &end.text).into());
        let (own, rows) = (self.variant_type.clone().unwrap_or_default(), self.rows);
        [name, own, count(rows), share(rows, all), bar(rows, all), count(*nulls), min, max]
    }
}
