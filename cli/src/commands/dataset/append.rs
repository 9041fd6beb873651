//! `dally dataset append` and `overwrite`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dally::internal::{InputFile, rows_of};
use dally::{DatasetOptions, Expr, Versioned};

use super::{Once, reader};
use crate::export::StorageOptions;
use crate::export::metadata::without_row_labels;
use crate::format::Format;
use crate::import::{self, Import, ImportOptions};
use crate::query::Condition;
use crate::units::parse_size;
use crate::{place, progress, tables, terminal};

/// How a data set's new files are written.
#[derive(Args)]
pub struct Writing {
    /// End a file with the stripe that takes it to this size [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    file_bytes: Option<usize>,
    /// Stop giving new files a row copy
    #[arg(long, conflicts_with = "row_copy")]
    no_row_copy: bool,
    #[command(flatten)]
    storage: StorageOptions,
}

impl Writing {
    pub fn apply(&self, mut data_set: Versioned) -> Versioned {
        if let Some(bytes) = self.file_bytes {
            data_set = data_set.file_bytes(bytes as u64);
        }
        self.storage.for_data_set(if self.no_row_copy {
            data_set.row_copy(false)
        } else {
            data_set
        })
    }
}

#[derive(Args)]
pub struct Append {
    /// The data set's folder or URL
    folder: PathBuf,
    /// Files, folders, globs or URLs in any format of `convert`; - is standard input
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// For a new data set: give each value of these columns files of its own
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    partition_by: Vec<String>,
    #[command(flatten)]
    once: Once,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    import: ImportOptions,
}

#[derive(Args)]
pub struct Overwrite {
    #[command(flatten)]
    condition: Condition,
    #[command(flatten)]
    append: Append,
}

impl Overwrite {
    pub fn run(self) -> Result<()> {
        self.append.run(Some(self.condition.parse()?))
    }
}

impl Append {
    pub fn run(mut self, filter: Option<Expr>) -> Result<()> {
        if self.once.is_done(&self.folder, if filter.is_some() { "overwrite" } else { "append" })? {
            return Ok(());
        }
        self.import.read_ahead = self.writing.storage.memory;
        let progress = progress::bar("Checking", 0);
        let rows = match self.files_to_copy()? {
            Some(files) => rows_of(files, tables::open_file),
            None => {
                let import = import::open(&self.inputs, &self.import, &progress)?;
                progress.suspend(|| terminal::tell_notes(&import.notes));
                reader(Import { schema: without_row_labels(&import.schema), ..import }).into()
            }
        };
        self.once.commit(&self.folder, |data_set| {
            let mut data_set = self.writing.apply(data_set);
            if !self.partition_by.is_empty() {
                data_set = data_set.partition_by(self.partition_by.iter().map(|name| name.trim()));
            }
            let version = match filter {
                Some(filter) => data_set.overwrite(rows, filter),
                None => data_set.append(rows),
            };
            progress.finish_and_clear();
            version
        })
    }

    /// The inputs, if they are Dally files that hold all their columns, and no flag asks to decode them.
    fn files_to_copy(&self) -> Result<Option<Vec<InputFile>>> {
        let (join, from) = (&self.import.join, self.import.from);
        if self.writing.storage.is_tuned() || join.union_by_name || join.at_version.is_some() {
            return Ok(None);
        }
        let found = InputFile::find(&self.inputs, &DatasetOptions::default());
        let files = self.inputs.iter().zip(found).map(|(input, found)| match found {
            Ok(files) if files.iter().any(|file| file.schema.is_some()) => Ok(files),
            _ => Ok(import::list(input, from)?.into_iter().map(InputFile::plain).collect()),
        });
        let files = files.collect::<Result<Vec<Vec<_>>>>()?.concat();
        let is_alone = matches!(&self.inputs[..], [input] if place::is_one_file(input));
        let is_whole = |InputFile { path: file, schema, .. }: &InputFile| {
            schema.is_some()
                || Format::of_path(file) == Some(Format::Dally)
                    && from.is_none_or(|format| format == Format::Dally)
                    && (join.no_hive
                        || is_alone && files.len() == 1
                        || place::keyed_folders(file).is_empty())
        };
        if files.is_empty() || !files.iter().all(is_whole) {
            return Ok(None);
        }
        self.import.expect_to_apply(Format::Dally).map(|()| Some(files))
    }
}
