//! Reads other formats as Arrow batches, in bounded memory.
//!
//! Text is read twice: once to learn the type that loses no value of a column, and once to build
//! the batches. A sample would miss the value on the last line that does not fit.

mod columnar;
mod csv;
mod input;
mod json;
mod options;
mod parquet;
mod text;
mod types;
mod values;

use std::iter;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use indicatif::ProgressBar;

pub use self::csv::NULL_MARKS;
use self::input::Input;
pub use self::options::ImportOptions;
use crate::background;
use crate::failure::wrong_call;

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
    let open = |path: &PathBuf| Input::new(path, options.from, progress.clone());
    let inputs = paths.iter().map(open).collect::<Result<Vec<_>>>()?;
    progress.set_length(inputs.iter().map(|input| input.size).sum());

    let family = |input: &Input| (input.format.is_csv(), input.format.is_json());
    let first = inputs.first().context("no input was given")?;
    if let Some(other) = inputs.iter().find(|input| family(input) != family(first)) {
        bail!("{} and {} differ in format; convert each to Dally first", first.name, other.name);
    }
    let import = match family(first) {
        (true, _) => csv::open(inputs, options)?,
        (_, true) => json::open(inputs, options)?,
        _ if options.schema.is_some() || !options.map.is_empty() => {
            return Err(wrong_call("--schema and --map apply to CSV and JSON input only"));
        }
        _ => columnar::open(inputs, options.read_ahead)?,
    };
    progress.reset();
    progress.set_message("Converting");
    Ok(Import { batches: Box::new(background::ahead(import.batches)), ..import })
}

/// The batches of each file in turn, with the file's name on any error.
fn chain<T: Send + 'static>(
    files: Vec<(Input, T)>,
    mut read: impl FnMut(&Input, T) -> Result<Batches> + Send + 'static,
) -> Batches {
    Box::new(files.into_iter().flat_map(move |(input, details)| {
        let batches =
            read(&input, details).unwrap_or_else(|error| Box::new(iter::once(Err(error))));
        batches.map(move |batch| batch.with_context(|| input.name.clone()))
    }))
}
