//! Reads other formats as Arrow batches, in bounded memory.
//!
//! Text is read twice: once to learn the type that loses no value of a column, and once to build
//! the batches. A sample would miss the value on the last line that does not fit.

mod columnar;
mod csv;
mod folders;
mod input;
mod json;
mod options;
mod orders;
mod parquet;
mod text;
mod types;
mod values;

use std::path::PathBuf;
use std::{iter, slice};

use anyhow::{Context, Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally::internal::{InputFile, folder_values};
use indicatif::ProgressBar;

pub use self::csv::NULL_MARKS;
use self::folders::Listing;
use self::input::Input;
pub use self::options::ImportOptions;
use crate::background;
use crate::format::Format;
use crate::tables::{self, JoinOptions};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The rows of some files, as one table.
pub struct Import {
    pub schema: SchemaRef,
    pub batches: Batches,
    /// What was guessed or left out, and the flag that changes it.
    pub notes: Vec<String>,
}

/// Opens `paths`, where `-` is standard input. Batches are decoded on another thread.
pub fn open(paths: &[PathBuf], options: &ImportOptions, progress: &ProgressBar) -> Result<Import> {
    // A file that is named alone is taken as it is, whatever folder it lies in.
    let is_alone = matches!(paths, [path] if tables::is_one_file(path));
    let join = JoinOptions { no_hive: options.join.no_hive || is_alone, ..options.join };
    let is_dally = |file: &InputFile| Format::of_path(&file.path) == Some(Format::Dally);
    let Listing { files, notes } = folders::list(paths, options.from)?;
    let mut import = match files.filter(|_| join.at_version.is_none()) {
        Some(files) if !(join.union_by_name && files.iter().all(is_dally)) => {
            open_files(&files, options, &join, progress)?
        }
        _ => {
            options.expect_to_apply(Format::Dally)?;
            columnar::open_dataset(&join.open(paths, false)?, options.read_ahead, progress)?
        }
    };
    import.notes.extend(notes);
    progress.reset();
    progress.set_message("Converting");
    Ok(Import { batches: Box::new(background::ahead(import.batches)), ..import })
}

/// The files that [`open`] reads for a folder or a glob.
pub fn list(path: &PathBuf, format: Option<Format>) -> Result<Vec<PathBuf>> {
    let paths = slice::from_ref(path);
    let Some(files) = folders::list(paths, format)?.files else { return tables::list(paths) };
    Ok(files.into_iter().map(|file| file.path).collect())
}

fn open_files(
    files: &[InputFile],
    options: &ImportOptions,
    join: &JoinOptions,
    progress: &ProgressBar,
) -> Result<Import> {
    let mut inputs = input::open_all(files, options.from, progress)?;
    progress.set_length(inputs.iter().map(|input| input.size).sum());
    let family = |input: &Input| (input.format.is_csv(), input.format.is_json());
    let first = inputs.first().context("no input was given")?;
    if let Some(other) = inputs.iter().find(|input| family(input) != family(first)) {
        bail!("{} and {} differ in format; convert each to Dally first", first.name, other.name);
    }
    options.expect_to_apply(first.format)?;
    let open_text = match family(first) {
        (true, _) => csv::open,
        (_, true) => json::open,
        _ => return columnar::open(inputs, join, options.read_ahead),
    };

    let names: Vec<_> = inputs.iter().map(|input| input.name.as_str()).collect();
    let has_folders = !join.no_hive && names.iter().any(|name| name.contains('='));
    let values = has_folders.then(|| folder_values(&names)).transpose()?;
    for (number, input) in inputs.iter_mut().enumerate() {
        input.folders = values.as_ref().map(|values| values.slice(number, 1));
    }
    let import = open_text(inputs, options)?;
    let schema = values.map(|values| folders::extend_schema(&import.schema, &values));
    Ok(Import { schema: schema.unwrap_or(import.schema), ..import })
}

/// The batches of each file in turn, with the file's name on any error.
fn chain<T: Send + 'static>(
    files: Vec<(Input, T)>,
    mut read: impl FnMut(&Input, T) -> Result<Batches> + Send + 'static,
) -> Batches {
    Box::new(files.into_iter().flat_map(move |(input, details)| {
        let batches =
            read(&input, details).unwrap_or_else(|error| Box::new(iter::once(Err(error))));
        batches.map(move |batch| {
            let batch = batch.map_err(|error| input.blame(error))?;
            input.folders.iter().try_fold(batch, folders::extend_batch)
        })
    }))
}
