//! The commands, one to a file.

mod compare;
mod convert;
mod dataset;
mod demo;
mod inspect;
mod keys;
mod merge;
mod partition;
mod recover;
mod scan;
mod verify;

use std::io::Write;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::terminal::Stdout;

const EXAMPLES: &str = "Examples:
  dally demo
  dally convert places.parquet places.dally
  dally compare places.dally --where \"tags['amenity'] = 'cafe'\"";

/// Columnar files for wide maps: a query pays only for the columns, keys and rows that it uses
#[derive(Parser)]
#[command(name = "dally", version, after_help = EXAMPLES)]
pub enum Call {
    Convert(convert::Convert),
    Scan(scan::Scan),
    Compare(compare::Compare),
    Inspect(inspect::Inspect),
    Keys(keys::Keys),
    Verify(verify::Verify),
    Recover(recover::Recover),
    Dataset(dataset::Dataset),
    Merge(merge::Merge),
    Partition(partition::Partition),
    Demo(demo::Demo),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Examples:\n  source <(dally completions bash)")]
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Call {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Convert(command) => command.run(),
            Self::Scan(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Keys(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Recover(command) => command.run(),
            Self::Dataset(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Partition(command) => command.run(),
            Self::Demo(command) => command.run(),
            Self::Completions { shell } => {
                // The generator would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "dally", &mut script);
                Ok(Stdout.write_all(&script)?)
            }
        }
    }
}
