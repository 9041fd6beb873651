//! Deleting rows, and adding and dropping columns and keys, in all files that it concerns.

use std::iter;

use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;
use dally_format::error::invalid;
use dally_format::metadata::manifest::{DataFile, Manifest};
use dally_reader::{outcomes, scan_as};

use super::commit::{Contents, Transaction, conflict};
use super::output::{Output, Sink, folder_of};
use super::rewrite::{Fate, Rewrite, moving};
use super::{Versioned, settings};
use crate::edit::{Addition, Removal, delete_rows};
use crate::{Column, Expr, Result, Table};

/// Deletes the rows that pass a filter, from whichever version proves to be the latest.
pub(super) struct Deletion<'a> {
    filter: &'a Expr,
    rewrite: Rewrite,
}

impl<'a> Deletion<'a> {
    pub fn new(filter: &'a Expr) -> Self {
        Self { filter, rewrite: Rewrite::default() }
    }

    /// `None` if no row passes.
    pub fn apply(&mut self, output: &mut Output, head: &Manifest) -> Result<Option<Contents>> {
        let (storage, filter, schema) = (output.storage.clone(), self.filter, &head.schema);
        let (files, has_changed) = self.rewrite.apply((&storage, head), |files| {
            let outcomes = outcomes(schema, files.to_vec(), filter)?;
            let fate = |(file, outcome): (&DataFile, Option<bool>)| match outcome {
                Some(all_pass) => Ok(all_pass.then(Vec::new)),
                None => delete_from(file, schema, filter, output),
            };
            files.iter().zip(outcomes).map(fate).collect()
        })?;
        Ok(has_changed.then(|| Contents::of(head).with_files(files)))
    }
}

fn delete_from(
    file: &DataFile,
    schema: &SchemaRef,
    filter: &Expr,
    output: &mut Output,
) -> Result<Fate> {
    let table = output.storage.open(file)?;
    let scan = scan_as(&table, schema.clone())?.select([]).filter(filter.clone());
    match scan.count()? {
        0 => return Ok(None),
        all if all == file.rows => return Ok(Some(Vec::new())),
        _ => {}
    }
    let sink = delete_rows(&table, scan, output.create(folder_of(file))?)?;
    Ok(Some(vec![sink.finish(schema)?]))
}

pub(super) fn delete(data_set: &Versioned, filter: &Expr) -> Result<u64> {
    let mut deletion = Deletion::new(filter);
    Transaction::begin(data_set, false)?
        .commit("delete", |output, head| head.map_or(Ok(None), |head| deletion.apply(output, head)))
}

/// Starts the file that is to replace the one being edited.
type Create<'a> = &'a mut dyn FnMut() -> Result<Sink>;

/// The contents of `head` once `edit` has been through its files, which gives it the `schema`.
fn with_columns(
    (output, head): (&mut Output, &Manifest),
    (rewrite, schema): (&mut Rewrite, &SchemaRef),
    mut edit: impl FnMut(usize, &Table, Create) -> Result<Option<Sink>>,
) -> Result<Option<Contents>> {
    let storage = output.storage.clone();
    let (files, has_changed) = rewrite.apply((&storage, head), |files| {
        let fate = |(number, file): (usize, &DataFile)| {
            let sink = edit(number, &storage.open(file)?, &mut || output.create(folder_of(file)))?;
            sink.map(|sink| Ok(vec![sink.finish(schema)?])).transpose()
        };
        iter::zip(0.., files).map(fate).collect()
    })?;
    let moved = moving(&head.schema, schema);
    let entry = |file| if rewrite.leaves(&file) { moved(&file) } else { file };
    let files = files.into_iter().map(entry).collect();
    let settings = settings::following(&head.settings, &head.schema, schema);
    let contents = Contents { schema: schema.clone(), settings, list: None, files };
    Ok((has_changed || *schema != head.schema).then_some(contents))
}

fn refuse_partition_columns(base: &Manifest, is_changed: impl Fn(&str) -> bool) -> Result<()> {
    match base.settings.partition_by.iter().find(|name| is_changed(name)) {
        Some(name) => Err(invalid(format!(
            "the data set is partitioned by {name:?}, so that column cannot be replaced or dropped"
        ))),
        None => Ok(()),
    }
}

pub(super) fn add(
    data_set: &Versioned,
    data: impl RecordBatchReader,
    on: Option<&str>,
) -> Result<u64> {
    let transaction = Transaction::begin(data_set, false)?;
    if let Some(version) = transaction.done("add")? {
        return Ok(version);
    }
    let (base, storage, given) =
        (transaction.base()?, transaction.storage().clone(), data.schema());
    refuse_partition_columns(&base, |name| on != Some(name) && given.index_of(name).is_ok())?;
    let matched = storage.files(&base)?;
    match data_set.read_version {
        Some(read) if read != base.version => {
            let files = storage.read()?.snapshot(Some(read), base.version)?.files;
            if !files.iter().map(|file| &file.path).eq(matched.iter().map(|file| &file.path)) {
                let cause = format!("its files have changed since version {read} was read");
                return Err(conflict(&storage, cause));
            }
        }
        None if on.is_none() => {
            return Err(invalid(
                "rows may have moved since they were read, so an add by position needs the version \
                 that was read; give that, or name a column to match on",
            ));
        }
        _ => {}
    }
    let open = |file: usize| storage.open(&matched[file]);
    let addition = Addition::new(&base.schema, data, on, matched.len(), &open)?;
    let (schema, mut rewrite) = (addition.schema().clone(), Rewrite::default());
    transaction.commit("add", |output, head| {
        let Some(head) = head else { return Ok(None) };
        // Any other row could be one that the data was meant for.
        if head.version != base.version && storage.files(head)? != matched {
            return Err(conflict(
                &storage,
                "another writer has changed the rows that were matched",
            ));
        }
        let edit = |file, table: &Table, create: Create| addition.apply(file, table, create);
        with_columns((output, head), (&mut rewrite, &schema), edit)
    })
}

pub(super) fn drop(data_set: &Versioned, names: Vec<Column>) -> Result<u64> {
    let transaction = Transaction::begin(data_set, false)?;
    if let Some(version) = transaction.done("drop")? {
        return Ok(version);
    }
    let (base, mut rewrite) = (transaction.base()?, Rewrite::default());
    let removal = Removal::new(&base.schema, names)?;
    refuse_partition_columns(&base, |name| removal.schema().index_of(name).is_err())?;
    transaction.commit("drop", |output, head| {
        let Some(head) = head else { return Ok(None) };
        let edit = |_, table: &Table, create: Create| removal.apply(table, create);
        with_columns((output, head), (&mut rewrite, removal.schema()), edit)
    })
}
