//! `dally dataset delete`, `add` and `drop`, which also edit a single file.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::internal::parse_columns;
use dally::{Dataset, Edit};

use super::{Once, reader};
use crate::export::{self, Destination};
use crate::failure::wrong_call;
use crate::import::{self, ImportOptions};
use crate::query::Condition;
use crate::{place, progress, tables, terminal};

#[derive(Args)]
struct Subject {
    /// A data set's folder or URL, or one Dally file
    #[arg(value_name = "FOLDER|FILE")]
    path: PathBuf,
    /// For a file: write here, and leave the file as it is
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    once: Once,
}

impl Subject {
    /// Fails on a flag that is for the other kind.
    fn is_file(&self) -> Result<bool> {
        match (tables::is_one_file(&self.path), &self.output, &self.once.token) {
            (true, _, Some(_)) => Err(wrong_call("--token applies to a data set only")),
            (false, Some(_), _) => Err(wrong_call("--output applies to a single file only")),
            (is_file, ..) => Ok(is_file),
        }
    }

    fn edit_file(&self, edit: Edit) -> Result<()> {
        let (table, output) = (tables::open_file(&self.path)?, self.output.as_ref());
        output.map_or(Ok(()), |output| export::expect_dally(output))?;
        let mut out = Destination::open(output.unwrap_or(&self.path))?;
        out.refuse_terminal()?;
        let progress = progress::byte_counter();
        let written = edit.write_to(&table, progress.wrap_write(&mut out)).map(drop);
        written.map_err(|error| out.blame(error))?;
        out.commit()
    }
}

#[derive(Args)]
pub struct Delete {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    condition: Condition,
}

impl Delete {
    pub fn run(self) -> Result<()> {
        let (subject, filter) = (self.subject, self.condition.parse()?);
        if subject.is_file()? {
            return subject.edit_file(Edit::delete(filter));
        }
        subject.once.commit(&subject.path, |data_set| data_set.delete(filter))
    }
}

const READ_VERSION: &str = "The version of FOLDER that the new data was computed from, whose files it \
    must still have. An add by position to a data set needs it";

#[derive(Args)]
#[command(mut_arg("at_version", |flag| flag.help(READ_VERSION)))]
pub struct Add {
    #[command(flatten)]
    subject: Subject,
    /// The new columns and keys, in any format of `convert`; - is standard input
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// Match rows on this column [default: by position]
    #[arg(long, value_name = "COLUMN")]
    on: Option<String>,
    #[command(flatten)]
    import: ImportOptions,
}

impl Add {
    pub fn run(mut self) -> Result<()> {
        let (subject, on) = (self.subject, self.on.as_deref());
        let is_file = subject.is_file()?;
        if subject.once.is_done(&subject.path, "add")? {
            return Ok(());
        }
        let read = self.import.join.at_version.take_if(|_| !is_file);
        if !is_file && read.is_none() && on.is_none() {
            return Err(wrong_call(
                "give --on COLUMN, or for an add by position, --at-version with the version that was read",
            ));
        }
        let progress = progress::bar("Checking", 0);
        let import = import::open(&self.inputs, &self.import, &progress)?;
        progress.suspend(|| terminal::tell_notes(&import.notes));
        let data = reader(import);
        if is_file {
            return subject.edit_file(Edit::add(data, on));
        }
        subject.once.commit(&subject.path, |data_set| {
            let version =
                read.iter().fold(data_set, |own, read| own.with_version(*read)).add(data, on);
            progress.finish_and_clear();
            version
        })
    }
}

#[derive(Args)]
pub struct Drop {
    #[command(flatten)]
    subject: Subject,
    /// Columns and map keys, as in "label,dense[3,17]"
    #[arg(value_name = "LIST", required = true)]
    names: Vec<String>,
}

impl Drop {
    pub fn run(self) -> Result<()> {
        let (subject, is_file) = (&self.subject, self.subject.is_file()?);
        let schema = Dataset::open([place::local(&subject.path)])?.schema();
        let names = self.names.iter().map(|text| parse_columns(text, &schema).map_err(wrong_call));
        let names = names.collect::<Result<Vec<_>>>()?.concat();
        if is_file {
            return subject.edit_file(Edit::drop(names));
        }
        subject.once.commit(&subject.path, |data_set| data_set.drop(names))
    }
}
