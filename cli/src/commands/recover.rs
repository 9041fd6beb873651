//! `dally recover`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use dally::internal::{recover_for, source_at};
use dally::{Recovered, StoreOptions};
use serde_json::{Value, json};

use crate::export::{self, Destination};
use crate::units::counted;
use crate::{progress, terminal, view};

const EXAMPLES: &str = "Examples:
  dally recover events.dally.unfinished events.dally
  dally recover cut.dally saved.dally --json | jq .losses";

/// Rebuild a file that was cut off or damaged from its whole stripes, and say what was lost
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Recover {
    /// The broken file or URL, which stays as it is
    #[arg(value_name = "BROKEN")]
    broken: PathBuf,
    /// The file or URL to write or replace
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Recover {
    pub fn run(self) -> Result<()> {
        export::expect_dally(&self.output)?;
        let (mut out, progress) = (Destination::open(&self.output)?, progress::byte_counter());
        out.refuse_terminal()?;
        let open = |path: &Path| source_at(path, &StoreOptions::default());
        let recovered =
            recover_for((&self.broken, &self.output), open, progress.wrap_write(&mut out));
        let recovered = recovered.map_err(|error| out.blame(error))?;
        out.commit()?;
        progress.finish_and_clear();
        if self.json {
            return Ok(terminal::say_if_heard(view::json(&entry(&recovered)))?);
        }
        lines(&recovered).into_iter().for_each(terminal::tell);
        Ok(())
    }
}

fn lines(recovered: &Recovered) -> Vec<String> {
    let stripes = counted(recovered.num_stripes() as u64, "stripe");
    let mut lines = vec![format!("saved {} in {stripes}", counted(recovered.num_rows(), "row"))];
    lines.extend(recovered.losses().iter().map(|loss| format!("lost: {loss}")));
    if !recovered.had_footer() {
        lines.push("note: there was no footer, so any rows after these cannot be counted".into());
    }
    lines
}

fn entry(recovered: &Recovered) -> Value {
    let loss = |loss: &dally::Loss| {
        let range = loss.byte_range();
        json!({ "start": range.start, "end": range.end, "rows": loss.num_rows() })
    };
    json!({
        "rows": recovered.num_rows(),
        "stripes": recovered.num_stripes(),
        "had_footer": recovered.had_footer(),
        "losses": Vec::from_iter(recovered.losses().iter().map(loss)),
    })
}
