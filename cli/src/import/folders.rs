//! Folders and globs of files in other formats, and the columns that `key=value` folders make.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::take::take;
use dally::internal::InputFile;
use glob::{MatchOptions, Pattern};

use crate::format::Format;
use crate::{place, tables};

/// What some paths stand for.
pub struct Listing {
    /// `None` if they are to be read as a Dally data set.
    pub files: Option<Vec<InputFile>>,
    /// What was left out.
    pub notes: Vec<String>,
}

/// What one path stands for.
enum Found {
    Files(Vec<PathBuf>),
    /// The files that a data set would list at this path.
    Dataset(PathBuf),
}

pub fn list(paths: &[PathBuf], format: Option<Format>) -> Result<Listing> {
    let mut notes = Vec::new();
    let found = paths.iter().map(|path| find(path, format, &mut notes));
    let found = found.collect::<Result<Vec<_>>>()?;
    let has_foreign = |found: &Found| match found {
        Found::Files(files) => files.iter().any(|file| is_foreign(file, format)),
        Found::Dataset(_) => false,
    };
    if found.iter().any(|one| matches!(one, Found::Dataset(_))) && !found.iter().any(has_foreign) {
        return Ok(Listing { files: None, notes });
    }
    let files = found.into_iter().map(|found| match found {
        Found::Files(files) => Ok(files.into_iter().map(InputFile::plain).collect()),
        Found::Dataset(path) => Ok(tables::inputs_of_each(slice::from_ref(&path))?.concat()),
    });
    Ok(Listing { files: Some(files.collect::<Result<Vec<_>>>()?.concat()), notes })
}

fn is_foreign(file: &Path, format: Option<Format>) -> bool {
    format.or(Format::of_path(file)).is_some_and(|own| own != Format::Dally)
}

fn find(path: &Path, format: Option<Format>, notes: &mut Vec<String>) -> Result<Found> {
    let local = place::url(path).and_then(dally_store::local_path).map(PathBuf::from);
    let path = local.unwrap_or_else(|| path.into());
    let name = place::name(&path);
    if place::url(&path).is_some() {
        if !is_foreign(&path, format) {
            return Ok(Found::Dataset(path));
        }
        ensure!(
            !place::is_glob(&path),
            "{name}: only Dally files are listed in a store; name each"
        );
        return Ok(Found::Files(vec![path]));
    }
    if place::is_one_file(&path) {
        return Ok(Found::Files(vec![path]));
    }
    // A versioned data set has its files in a folder that the walk passes over.
    let own = path.join("_versions").is_dir().then(|| tables::list(slice::from_ref(&path)));
    if own.is_some_and(|files| files.is_ok() || walk(&path, format).is_err()) {
        return Ok(Found::Dataset(path));
    }
    let files = walk(&path, format).with_context(|| name.clone())?;
    let has_dally =
        files.iter().any(|file| format.or(Format::of_path(file)) == Some(Format::Dally));
    match files.iter().find(|file| is_foreign(file, format)) {
        None if has_dally => Ok(Found::Dataset(path)),
        // Such a folder often holds the same rows twice: as they came, and converted.
        Some(other) if has_dally && path.is_dir() => {
            notes.push(format!(
                "only the Dally files in {name} are read, and not others such as {}; \
                 a glob takes them all",
                other.display()
            ));
            Ok(Found::Dataset(path))
        }
        _ => Ok(Found::Files(files)),
    }
}

/// In order, without hidden files and markers such as `_SUCCESS`. A `_key=value` folder is neither.
fn walk(path: &Path, format: Option<Format>) -> Result<Vec<PathBuf>> {
    let (text, is_folder) = (path.to_str().context("its name is not UTF-8")?, path.is_dir());
    let pattern = if is_folder { format!("{}/**/*", Pattern::escape(text)) } else { text.into() };
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut files = glob::glob_with(&pattern, options)?.collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| {
        let is_marked = |part: &&OsStr| {
            let is_keyed =
                part.as_encoded_bytes().contains(&b'=') && file.file_name() != Some(part);
            part.as_encoded_bytes().starts_with(b"_") && !is_keyed
        };
        let is_hidden =
            file.iter().filter(is_marked).any(|part| path.iter().all(|own| own != part));
        let is_table = match (format, Format::of_path(file)) {
            (Some(given), Some(own)) if is_folder => given == own,
            (given, own) => !is_folder || given.or(own).is_some(),
        };
        file.is_file() && !is_hidden && is_table
    });
    ensure!(!files.is_empty(), "no file of a known format is there");
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

/// `own`, followed by those of the folders' columns that it does not have.
pub fn extend_schema(own: &Schema, folders: &RecordBatch) -> SchemaRef {
    let extra = folders.schema_ref().fields().iter();
    let extra = extra.filter(|field| own.column_with_name(field.name()).is_none());
    let fields: Vec<_> = own.fields().iter().chain(extra).cloned().collect();
    Arc::new(Schema::new_with_metadata(fields, own.metadata().clone()))
}

/// Adds the one row of `folders` to each row of `batch`.
pub fn extend_batch(batch: RecordBatch, folders: &RecordBatch) -> Result<RecordBatch> {
    let (schema, firsts) = (extend_schema(batch.schema_ref(), folders), vec![0; batch.num_rows()]);
    let (firsts, mut columns) = (UInt32Array::from(firsts), batch.columns().to_vec());
    for field in &schema.fields()[columns.len()..] {
        columns.push(take(&folders[field.name().as_str()], &firsts, None)?);
    }
    Ok(RecordBatch::try_new(schema, columns)?)
}
