//! Folders and globs of files in other formats, and the columns that `key=value` folders make.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use arrow_select::take::take;
use dally::{Bytes, Dataset, DatasetOptions, WriteOptions, Writer};
use glob::{MatchOptions, Pattern};

use crate::format::Format;
use crate::place;

/// The files that `paths` stand for, or `None` if they are to be read as a Dally data set.
pub fn list(paths: &[PathBuf], format: Option<Format>) -> Result<Option<Vec<PathBuf>>> {
    let mut files = Vec::new();
    for path in paths {
        let is_dally = |file: &PathBuf| format.or(Format::of_path(file)) == Some(Format::Dally);
        let local = place::url(path).and_then(dally_store::local_path).map(PathBuf::from);
        let path = local.as_ref().unwrap_or(path);
        if place::url(path).is_some() {
            let is_known = format.or(Format::of_path(path)).is_some();
            if !is_known || is_dally(path) {
                return Ok(None);
            }
            let name = place::name(path);
            ensure!(
                !place::is_glob(path),
                "{name}: only Dally files are listed in a store; name each"
            );
            files.push(path.clone());
        } else if place::is_one_file(path) {
            files.push(path.clone());
        } else {
            let found = walk(path, format).with_context(|| path.display().to_string())?;
            if found.iter().any(is_dally) {
                return Ok(None);
            }
            files.extend(found);
        }
    }
    Ok(Some(files))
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

/// A row for each file, with the values of its folders.
///
/// A data set of files that have one row and no columns gives just that, by the rules that hold
/// for Dally files.
pub fn values(names: &[&str]) -> Result<RecordBatch> {
    let (nothing, one) =
        (Arc::new(Schema::empty()), RecordBatchOptions::new().with_row_count(Some(1)));
    let mut writer = Writer::new(Vec::new(), nothing.clone(), WriteOptions::default())?;
    writer.write(&RecordBatch::try_new_with_options(nothing, Vec::new(), &one)?)?;
    let file = Bytes::from(writer.finish()?);
    let dataset =
        Dataset::open_with(names, DatasetOptions::default().opener(move |_| Ok(file.clone())))?;
    let batches = dataset.scan().batches()?.collect::<Result<Vec<_>, _>>()?;
    Ok(concat_batches(&dataset.schema(), &batches)?)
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
