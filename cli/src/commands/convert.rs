//! `dally convert`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::export::{self, ExportOptions, Form};
use crate::format::Format;
use crate::import::{self, ImportOptions};
use crate::{overwrite, progress, terminal, units};

const EXAMPLES: &str = "Examples:
  dally convert places.parquet places.dally
  dally convert logs/*.jsonl.gz logs.dally --map attributes
  dally convert orders.csv orders.dally --dates day-first --schema \"zip string\"
  cat rows.csv | dally convert - rows.dally
  dally convert places.dally places.csv --guard-formulas";

/// Convert between Dally, Parquet, Arrow, CSV and JSON
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Convert {
    /// Files, folders, globs or URLs to join in this order; - is standard input
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The file or URL to write or replace; - is standard output
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The output's format [default: by extension]
    #[arg(long, value_name = "FORMAT")]
    to: Option<Format>,
    /// Replace OUT even if it looks like one more input
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    export: ExportOptions,
    #[command(flatten)]
    import: ImportOptions,
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let format = self.to.map_or_else(|| export::format_of(&self.output, "--to"), Ok)?;
        if !self.overwrite {
            overwrite::refuse_forgotten_output(&self.inputs, &self.output)?;
        }
        transfer(&self.inputs, self.import, &self.output, Form::File(format), &self.export)
    }
}

/// Writes all the rows of `inputs` to `output`.
pub fn transfer(
    inputs: &[PathBuf],
    mut reading: ImportOptions,
    output: &Path,
    form: Form,
    writing: &ExportOptions,
) -> Result<()> {
    writing.expect_to_apply(&form)?;
    reading.read_ahead = writing.storage.memory;
    terminal::tell_notes(overwrite::note_on_old_output(inputs, output, reading.from).as_slice());
    let progress = progress::bar("Checking", 0);
    let import = import::open(inputs, &reading, &progress)?;
    progress.suspend(|| terminal::tell_notes(&import.notes));
    progress::hide_if_rows_show(&progress, output);
    let rows = export::write(output, form, import.schema, import.batches, writing)?;
    progress.finish_and_clear();
    if io::stderr().is_terminal() && output != "-" {
        terminal::tell(format_args!("Wrote {}.", units::counted(rows, "row")));
    }
    Ok(())
}
