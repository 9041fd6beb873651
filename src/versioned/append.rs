//! Appending and overwriting: new rows go in new files, and those in the next version.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{fmt, iter};

use arrow_array::RecordBatchReader;
use arrow_schema::{FieldRef, Schema, SchemaRef};
use dally_format::error::invalid;
use dally_format::metadata::Footer;
use dally_format::metadata::manifest::{DataFile, Manifest, Settings};
use dally_reader::blocks::RawStripes;
use dally_reader::{FolderNames, intake, outcomes};

use super::appender::Appender;
use super::commit::{Contents, Transaction, conflict};
use super::edits::Deletion;
use super::output::Output;
use super::rewrite::moving;
use super::waiting::Waiting;
use super::{Versioned, settings};
use crate::edit::has_unused_values;
use crate::inputs::InputFile;
use crate::{Column, Expr, Result, Table};

/// Rows for a [`Versioned`] data set. Any [`RecordBatchReader`] converts to this.
pub struct NewRows<'a>(Source<'a>);

enum Source<'a> {
    Batches(Box<dyn RecordBatchReader + 'a>),
    Files(iter::Peekable<Box<dyn Iterator<Item = Result<File>> + 'a>>),
}

/// The schema that a file counts as having, and the file.
type File = (SchemaRef, Table);

impl<'a, R: RecordBatchReader + 'a> From<R> for NewRows<'a> {
    fn from(batches: R) -> Self {
        Self(Source::Batches(Box::new(batches)))
    }
}

impl<'a> NewRows<'a> {
    /// The rows of Dally files, which are asked for one at a time.
    ///
    /// A stripe is copied without decoding it if its file has the data set's schema, row copy and
    /// indexes, its rows belong to one partition and use all values of its unordered dictionaries, and
    /// the data set is not sorted. A data set that starts from files has the row copy and the indexes of
    /// the first, unless it is told otherwise.
    pub fn files(tables: impl IntoIterator<Item = Result<Table>, IntoIter: 'a>) -> Self {
        Self::of_files(tables.into_iter().map(|table| table.map(|own| (own.schema(), own))))
    }

    fn of_files(files: impl Iterator<Item = Result<File>> + 'a) -> Self {
        let files: Box<dyn Iterator<Item = _>> = Box::new(files);
        Self(Source::Files(files.peekable()))
    }

    /// Their schema, and their first file.
    fn start(&mut self) -> Result<(SchemaRef, Option<Table>)> {
        match &mut self.0 {
            Source::Batches(batches) => Ok((batches.schema(), None)),
            Source::Files(tables) => {
                let (schema, first) =
                    tables.peek().cloned().ok_or_else(|| invalid("no file was given"))??;
                Ok((schema, Some(first)))
            }
        }
    }
}

/// As [`NewRows::files`]. The files of a versioned data set count as having its schema.
pub fn rows_of<'a>(
    inputs: Vec<InputFile>,
    open_plain: impl Fn(&Path) -> Result<Table> + 'a,
) -> NewRows<'a> {
    NewRows::of_files(inputs.into_iter().map(move |input| {
        let table = input.open(&open_plain)?;
        Ok((input.schema.unwrap_or_else(|| table.schema()), table))
    }))
}

fn operation(filter: Option<&Expr>) -> &'static str {
    if filter.is_some() { "overwrite" } else { "append" }
}

impl fmt::Debug for NewRows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewRows").finish_non_exhaustive()
    }
}

/// What new files are written with.
pub(super) struct Plan {
    pub schema: SchemaRef,
    pub settings: Settings,
}

impl Plan {
    /// That of the version `head`, or else of a new data set whose first rows are like these.
    pub fn new(
        data_set: &Versioned,
        head: Option<&Manifest>,
        (schema, first): (SchemaRef, Option<Table>),
    ) -> Result<Self> {
        if let Some(head) = head {
            let settings = data_set.choices.over(&head.settings)?;
            return Ok(Self { schema: head.schema.clone(), settings });
        }
        let mut names = HashSet::new();
        if let Some(field) = schema.fields().iter().find(|field| !names.insert(field.name())) {
            return Err(invalid(format!("two columns are named {:?}", field.name())));
        }
        Ok(Self { settings: data_set.choices.for_new(first.as_ref())?, schema })
    }

    /// Writes `rows` to new files.
    pub fn write(
        &self,
        data_set: &Versioned,
        output: &mut Output,
        rows: NewRows,
    ) -> Result<Vec<DataFile>> {
        let (columns, memory) = (&self.settings.partition_by, data_set.memory);
        let mut waiting = Waiting::new(FolderNames::new(&self.schema, columns)?, memory / 4);
        let for_stripe = if columns.is_empty() { memory / 8 * 7 } else { memory / 2 };
        let layout = (&self.schema, &self.settings);
        let mut appender = Appender::new(data_set, output, layout, for_stripe)?;
        match rows.0 {
            Source::Batches(batches) => {
                let convert = intake(&batches.schema(), &self.schema)?;
                for batch in batches {
                    waiting.push(&convert(batch?)?, &mut appender)?;
                }
            }
            Source::Files(tables) => {
                for table in tables {
                    self.take_file(&table?, memory / 8, (&mut waiting, &mut appender))?;
                }
            }
        }
        waiting.flush(&mut appender)?;
        appender.finish()
    }

    fn take_file(
        &self,
        (schema, table): &File,
        memory: usize,
        (waiting, appender): (&mut Waiting, &mut Appender),
    ) -> Result<()> {
        let raw = RawStripes(table.clone());
        let locate = |error: crate::Error| error.context(raw.name());
        if *schema != table.schema() {
            intake(schema, &self.schema).map(drop).map_err(locate)?;
        }
        let convert = intake(&table.schema(), &self.schema).map_err(locate)?;
        let can_copy = raw.footer().fingerprint == Footer::new(self.schema.clone())?.fingerprint
            && settings::are_met_by(&self.settings, table);
        for number in 0..table.num_stripes() {
            let stripe = table.stripes([number])?;
            if can_copy
                && !has_unused_values(&stripe)?
                && let Some(folder) = sole_folder(&stripe, &waiting.names)?
            {
                waiting.flush(appender)?;
                appender.copy(&folder, *raw.entry(number), &raw.read(number..number + 1)?[0])?;
                continue;
            }
            for batch in stripe.scan().memory(memory).batches()? {
                waiting.push(&convert(batch?).map_err(locate)?, appender)?;
            }
        }
        Ok(())
    }

    /// Whether files with its schema can be read through `later`, as if they had been written after.
    fn fits(&self, later: &Schema) -> bool {
        let mut own: HashMap<_, _> =
            self.schema.fields().iter().map(|field| (field.name(), field)).collect();
        let holds = |field: &FieldRef| match own.remove(field.name()) {
            Some(own) => own == field || own.as_ref().clone().with_nullable(true) == **field,
            None => field.is_nullable(),
        };
        later.fields().iter().all(holds) && own.is_empty()
    }

    /// Commits `files`, in place of any rows that pass `filter`.
    pub fn commit(
        &self,
        (data_set, transaction): (&Versioned, Transaction),
        files: &[DataFile],
        filter: Option<&Expr>,
    ) -> Result<u64> {
        let mut deletion = filter.map(Deletion::new);
        transaction.commit(operation(filter), |output, head| {
            let Some(head) = head else {
                let (schema, settings) = (self.schema.clone(), self.settings.clone());
                return Ok(Some(Contents { schema, settings, list: None, files: files.to_vec() }));
            };
            if !self.fits(&head.schema) || head.settings.partition_by != self.settings.partition_by
            {
                let cause = "another writer has given it another schema or other partitions";
                return Err(conflict(&output.storage, cause));
            }
            let settings = data_set.choices.over(&head.settings)?;
            let left = deletion.as_mut().map_or(Ok(None), |own| own.apply(output, head))?;
            if left.is_none() && files.is_empty() && settings == head.settings {
                return Ok(None);
            }
            let mut contents = Contents { settings, ..left.unwrap_or_else(|| Contents::of(head)) };
            contents.files.extend(files.iter().map(moving(&self.schema, &head.schema)));
            Ok(Some(contents))
        })
    }

    /// Fails if `filter` does not suit the schema, which is better known before any row is written.
    pub fn check(&self, filter: Option<&Expr>) -> Result<()> {
        let bind = |filter| outcomes(&self.schema, Vec::new(), filter).map(drop);
        filter.map_or(Ok(()), bind)
    }
}

/// The folder in which all rows of a `stripe` belong, if there is one.
fn sole_folder(stripe: &Table, names: &FolderNames) -> Result<Option<String>> {
    let mut sole = None;
    for batch in stripe.scan().select(names.columns().map(Column::at)).batches()? {
        let batch = batch?;
        for (folder, _) in names.group(batch.columns(), batch.num_rows())? {
            if *sole.get_or_insert_with(|| folder.clone()) != folder {
                return Ok(None);
            }
            names.check(&folder, batch.columns(), 0)?;
        }
    }
    Ok(sole)
}

pub(super) fn append(
    data_set: &Versioned,
    mut rows: NewRows,
    filter: Option<&Expr>,
) -> Result<u64> {
    let mut transaction = Transaction::begin(data_set, true)?;
    if let Some(version) = transaction.done(operation(filter))? {
        return Ok(version);
    }
    let plan = Plan::new(data_set, transaction.head.as_ref(), rows.start()?)?;
    plan.check(filter)?;
    let files = plan.write(data_set, &mut transaction.output, rows)?;
    plan.commit((data_set, transaction), &files, filter)
}
