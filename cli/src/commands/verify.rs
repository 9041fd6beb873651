//! `dally verify`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use dally::internal::{InputFile, inspect};
use dally::{Damage, DatasetOptions, ErrorKind, Table};
use serde_json::{Value, json};

use crate::units::counted;
use crate::{place, progress, tables, terminal, view};

const EXAMPLES: &str = "Examples:
  dally verify places.dally
  dally verify s3://bucket/logs/ --json | jq '.[] | select(.ok | not)'";

/// Check every checksum and decode every value, and say where any damage is
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// Dally files, folders, globs or URLs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A file that could be read to its end and what is wrong with it, or why it could not.
type Outcome = dally::Result<(Table, Vec<Damage>)>;

impl Verify {
    pub fn run(self) -> Result<()> {
        let (mut entries, mut checked, mut failed) = (Vec::new(), 0, 0);
        let mut report = |file: &Path, outcome: Outcome| {
            checked += 1;
            failed += u64::from(!is_sound(&outcome));
            if self.json {
                entries.push(entry(file, &outcome));
                return Ok(());
            }
            let lines = lines(file, &outcome);
            lines.iter().try_for_each(|line| terminal::say_if_heard(terminal::printable(line)))
        };
        let found = InputFile::find(&self.paths, &DatasetOptions::default());
        for (path, files) in self.paths.iter().zip(found) {
            match files {
                Ok(files) => files
                    .iter()
                    .filter(|file| file.is_file())
                    .try_for_each(|file| report(&file.path, check(file)))?,
                Err(error) => report(&place::local(path), Err(error))?,
            }
        }
        if self.json {
            terminal::say_if_heard(view::json(&entries.into()))?;
        }
        ensure!(failed == 0, "{failed} of {} failed the check", counted(checked, "file"));
        Ok(())
    }
}

fn check(file: &InputFile) -> Outcome {
    let table = file.open(tables::open_file)?;
    let progress = progress::bar("Checking", inspect::source(&table).size()?);
    let damage = inspect::verify(&table, |bytes| progress.inc(bytes))?;
    Ok((table, damage))
}

fn is_sound(outcome: &Outcome) -> bool {
    outcome.as_ref().is_ok_and(|(_, damage)| damage.is_empty())
}

fn lines(file: &Path, outcome: &Outcome) -> Vec<String> {
    match outcome {
        Ok((table, damage)) if damage.is_empty() => {
            let stripes = counted(table.num_stripes() as u64, "stripe");
            vec![format!(
                "{}: ok, {} in {stripes}",
                place::name(file),
                counted(table.num_rows(), "row")
            )]
        }
        Ok((_, damage)) => damage.iter().map(Damage::to_string).collect(),
        Err(error) => vec![error.to_string()],
    }
}

fn entry(file: &Path, outcome: &Outcome) -> Value {
    let fault = |kind: ErrorKind, damage: Option<&Damage>, message: String| {
        json!({
            "kind": match kind {
                ErrorKind::Corrupt => "corrupt",
                ErrorKind::Unsupported => "unsupported",
                ErrorKind::Limit => "limit",
                ErrorKind::Io => "io",
                _ => "invalid_input",
            },
            "stripe": damage.and_then(Damage::stripe),
            "column": damage.and_then(Damage::column),
            "fields": damage.map_or(&[][..], Damage::fields),
            "key": damage.and_then(Damage::key).map(view::key),
            "message": message,
        })
    };
    let faults = match outcome {
        Ok((_, damage)) => {
            damage.iter().map(|one| fault(ErrorKind::Corrupt, Some(one), one.to_string())).collect()
        }
        Err(error) => vec![fault(error.kind(), None, error.to_string())],
    };
    json!({ "path": place::name(file), "ok": is_sound(outcome), "faults": faults })
}
