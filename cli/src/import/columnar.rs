//! Dally, Parquet and Arrow files, which bring their own schema.

use std::io::BufReader;
use std::iter;

use anyhow::{Context, Result};
use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use dally::internal::{FolderUse, Joiner, file_source, scan_as};
use dally::{Dataset, DatasetOptions, Scan, Table};
use indexmap::IndexSet;
use indicatif::ProgressBar;

use super::input::Input;
use super::orders::Orders;
use super::parquet::{Int96Needs, Parquet};
use super::{Batches, Import};
use crate::export::metadata::without_row_labels;
use crate::failure::{catch_panic, from_arrow};
use crate::format::Format;
use crate::tables::{self, JoinOptions};

pub fn open(inputs: Vec<Input>, join: &JoinOptions, read_ahead: Option<usize>) -> Result<Import> {
    let mut opener = Opener { read_ahead, int96: Int96Needs::default() };
    let (mut joiner, mut notes) = opener.survey(&inputs, join)?;
    if opener.int96.has_grown() {
        (joiner, notes) = opener.survey(&inputs, join)?;
    }
    let joined = joiner.finish()?;
    let (schema, is_joined) = (joined.schema().clone(), inputs.len() > 1);
    let mut orders = Orders::of(&schema).filter(|_| is_joined);
    if let Some(orders) = &mut orders {
        for (number, input) in inputs.iter().enumerate() {
            let first = opener.read(input).and_then(|mut file| file.batches.next().transpose());
            if let Some(batch) = first.map_err(|error| input.blame(error))? {
                let batch = joined.converter(number)?(batch);
                orders.observe(&batch.map_err(|error| input.blame(error.into()))?)?;
            }
        }
    }
    let files = inputs.into_iter().zip(0..).collect();
    let batches = super::chain(files, move |input, number| {
        let convert = joined.converter(number)?;
        Ok(Box::new(opener.read(input)?.batches.map(move |batch| Ok(convert(batch?)?))))
    });
    let import = Import { schema, batches, notes };
    if is_joined { of_several_files(import, orders) } else { Ok(import) }
}

pub fn open_dataset(
    dataset: &Dataset,
    read_ahead: Option<usize>,
    progress: &ProgressBar,
) -> Result<Import> {
    let (scan, progress) =
        (read_ahead.into_iter().fold(dataset.scan(), Scan::memory), progress.clone());
    // Counting reads every footer before the first row, which only a visible bar is worth.
    if !progress.is_hidden() {
        progress.set_length(scan.count()?);
    }
    let batches = scan
        .batches()?
        .map(move |batch| Ok(batch.inspect(|batch| progress.inc(batch.num_rows() as u64))?));
    let import = Import { schema: dataset.schema(), batches: Box::new(batches), notes: Vec::new() };
    if dataset.files().len() == 1 {
        return Ok(import);
    }
    let mut orders = Orders::of(&import.schema);
    if let Some(orders) = &mut orders {
        for file in dataset.splits(u64::MAX)? {
            for batch in file.open(DatasetOptions::default())?.scan().limit(1).batches()? {
                orders.observe(&batch?)?;
            }
        }
    }
    of_several_files(import, orders)
}

/// Corrects what held for each file alone.
fn of_several_files(import: Import, orders: Option<Orders>) -> Result<Import> {
    let import = Import { schema: without_row_labels(&import.schema), ..import };
    match orders {
        Some(orders) => orders.impose(import),
        None => Ok(import),
    }
}

/// What the files of one import are opened with.
struct Opener {
    read_ahead: Option<usize>,
    int96: Int96Needs,
}

impl Opener {
    /// The schemas of all inputs, and their notes without repeats.
    fn survey(&mut self, inputs: &[Input], join: &JoinOptions) -> Result<(Joiner, Vec<String>)> {
        let folder_use = if join.no_hive { FolderUse::Ignore } else { FolderUse::Add };
        let (mut joiner, mut notes) =
            (Joiner::new(join.union_by_name, folder_use), IndexSet::new());
        for input in inputs {
            let file = self.read(input).map_err(|error| input.blame(error))?;
            joiner.add(&input.name, &file.schema);
            notes.extend(file.notes);
        }
        Ok((joiner, notes.into_iter().collect()))
    }

    fn read(&mut self, input: &Input) -> Result<Import> {
        catch_panic(|| match input.format {
            Format::Dally => read_dally(input, self.read_ahead),
            Format::Parquet => read_parquet(input, &mut self.int96),
            Format::Arrow => {
                let file = BufReader::new(input.progress.wrap_read(input.file()?));
                let reader = FileReader::try_new(file, None).map_err(from_arrow);
                Ok(guarded(reader.context("cannot read it as an Arrow file")?))
            }
            _ => {
                let reader = StreamReader::try_new(input.reader()?, None).map_err(from_arrow);
                Ok(guarded(reader.context("cannot read it as an Arrow file or stream")?))
            }
        })
    }
}

fn guarded(mut reader: impl RecordBatchReader + Send + 'static) -> Import {
    let schema = reader.schema();
    let next = move || catch_panic(|| reader.next().transpose().map_err(from_arrow)).transpose();
    Import { schema, batches: Box::new(iter::from_fn(next)), notes: Vec::new() }
}

fn read_parquet(input: &Input, int96: &mut Int96Needs) -> Result<Import> {
    let Parquet { schema, rows, batches, notes } = super::parquet::open(input.file()?, int96)?;
    Ok(Import { schema, batches: with_progress(input, rows, batches), notes })
}

fn read_dally(input: &Input, read_ahead: Option<usize>) -> Result<Import> {
    let table = match (&input.versioned, input.path()) {
        (Some(file), _) => file.open(tables::open_file)?,
        (None, Some(path)) => Table::open(path)?,
        (None, None) => Table::from_source(file_source(input.file()?, "its copy".into()))?,
    };
    // A file of a versioned data set may lack some of its columns.
    let (scan, schema) = match input.versioned.as_ref().and_then(|file| file.schema.clone()) {
        Some(schema) => (scan_as(&table, schema.clone())?, schema),
        None => (table.scan(), table.schema()),
    };
    let batches =
        read_ahead.into_iter().fold(scan, Scan::memory).batches()?.map(|batch| Ok(batch?));
    let batches = with_progress(input, table.num_rows(), Box::new(batches));
    Ok(Import { schema, batches, notes: Vec::new() })
}

fn with_progress(input: &Input, rows: u64, batches: Batches) -> Batches {
    let (progress, row_bytes) = (input.progress.clone(), input.size as f64 / rows.max(1) as f64);
    Box::new(batches.inspect(move |batch| {
        let rows = batch.as_ref().map_or(0, |batch| batch.num_rows());
        progress.inc((rows as f64 * row_bytes) as u64);
    }))
}
