//! Adding or replacing columns, and keys of maps.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use dally_format::bits::Bits;
use dally_format::error::invalid;
use dally_format::metadata::Footer;
use dally_reader::intake;
use tempfile::TempPath;

use super::arrays::Update;
use super::file::{OldStripe, check_not_partition_key, position_in, write_edited};
use super::matching::Keys;
use super::removal::key_type;
use super::stripe::{Change, Source, edit_stripe};
use crate::{Error, Result, Table, WriteOptions, Writer};

/// What the writer of the new data's temporary file may hold.
const SPOOL_BYTES: usize = 128 << 20;

/// New data for the files of one table, which has been matched with their rows.
pub(crate) struct Addition {
    schema: SchemaRef,
    /// The position in it of each column of the new data.
    positions: Vec<usize>,
    data: Arc<NewData>,
    files: Vec<File>,
}

#[derive(Clone, Copy)]
struct File {
    first_row: u64,
    has_match: bool,
    /// In a data set, a delete would not find a value in a stripe that only lists it.
    keeps_unused_values: bool,
}

/// The new data waits in a temporary file, from which each stripe takes its rows.
struct NewData {
    table: Table,
    /// `None` if rows are matched by position.
    keys: Option<Keys>,
    _path: TempPath,
}

/// The table's schema with the columns that it lacks, and the position in that of each of `data`.
fn widen(schema: &Schema, data: &[&FieldRef]) -> Result<(Schema, Vec<usize>)> {
    let (mut fields, mut positions, mut names) =
        (schema.fields().to_vec(), Vec::new(), HashSet::new());
    for new in data {
        let name = new.name();
        let mut named = schema.fields().iter().enumerate().filter(|(_, own)| own.name() == name);
        let old = named.next();
        if !names.insert(name) || named.next().is_some() {
            return Err(invalid(format!("two columns are named {name:?}")));
        }
        let Some((position, old)) = old else {
            positions.push(fields.len());
            fields.push(Field::clone(new).with_nullable(true).into());
            continue;
        };
        if matches!(old.data_type(), DataType::Map(..)) && key_type(old).is_none() {
            let cause = "are not integers, text or binary; drop it first";
            return Err(invalid(format!("the keys of {name:?} {cause}")));
        }
        positions.push(position);
    }
    Ok((Schema::new_with_metadata(fields, schema.metadata().clone()), positions))
}

impl NewData {
    /// Reads all of `data`, as these `fields`.
    fn spool(
        data: impl RecordBatchReader,
        fields: Vec<FieldRef>,
        mut keys: Option<Keys>,
    ) -> Result<Self> {
        let (columns, schema) = (Vec::from_iter(0..fields.len()), Arc::new(Schema::new(fields)));
        let key_field = keys.iter().map(|keys| keys.field.clone());
        let wanted = Vec::from_iter(schema.fields().iter().cloned().chain(key_field));
        let in_data = |error: Error| error.context("the new data");
        let convert = intake(&data.schema(), &Schema::new(wanted).into()).map_err(in_data)?;
        let (file, path) = tempfile::NamedTempFile::with_prefix("dally-")?.into_parts();
        let mut writer = Writer::new(file, schema, WriteOptions::default().memory(SPOOL_BYTES))?;
        for batch in data {
            let batch = convert(batch?).map_err(in_data)?;
            keys.iter_mut().try_for_each(|keys| keys.append(batch.column(columns.len())))?;
            writer.write(&batch.project(&columns)?)?;
        }
        writer.finish()?;
        keys.iter_mut().try_for_each(Keys::index)?;
        Ok(Self { table: Table::open(&path)?, keys, _path: path })
    }

    /// An update for each column, unless no row of the stripe has new data.
    fn updates(&self, old: &OldStripe, file: File) -> Result<Option<Vec<Update>>> {
        let (mut rows, mut sources) = (Vec::new(), Vec::new());
        match &self.keys {
            Some(keys) => keys.join(&old.table, |row, source| {
                rows.push(row as u32);
                sources.push(source.into());
            })?,
            None => {
                rows.extend(0..old.entry.rows);
                sources.extend((file.first_row + old.first_row..).take(rows.len()));
            }
        }
        if rows.is_empty() {
            return Ok(None);
        }
        let (rows, batch): (Arc<[u32]>, _) = (rows.into(), self.table.scan().take(&sources)?);
        let update = |values: &Arc<_>| Update {
            rows: rows.clone(),
            values: Arc::clone(values),
            keeps_unused_values: file.keeps_unused_values,
        };
        Ok(Some(batch.columns().iter().map(update).collect()))
    }
}

impl Addition {
    /// Reads `data`, and matches it with the rows of all `files`, which make a table of `schema`.
    pub fn new(
        schema: &SchemaRef,
        data: impl RecordBatchReader,
        on: Option<&str>,
        files: usize,
        open: &dyn Fn(usize) -> Result<Table>,
    ) -> Result<Self> {
        let own = data.schema();
        let keys = on.map(|name| Keys::new(name, schema, &own)).transpose()?;
        let added = own.fields().iter().filter(|field| Some(field.name().as_str()) != on);
        let (schema, positions) = widen(schema, &Vec::from_iter(added))?;
        if positions.is_empty() {
            return Err(invalid("the new data has no column to add"));
        }
        let nullable = |at: &usize| Arc::new(schema.field(*at).clone().with_nullable(true));
        let data = NewData::spool(data, positions.iter().map(nullable).collect(), keys)?;
        let (new_rows, mut rows) = (data.table.num_rows(), 0);
        let mut matched = Bits::filled(false, data.keys.as_ref().map_or(0, |_| new_rows as usize));
        let survey = |file| {
            let (table, mut has_match) = (open(file)?, data.keys.is_none());
            if let Some(keys) = &data.keys {
                keys.join(&table, |_, source| {
                    has_match = true;
                    matched.set(source as usize);
                })?;
            }
            rows += table.num_rows();
            Ok(File { first_row: rows - table.num_rows(), has_match, keeps_unused_values: false })
        };
        let files = (0..files).map(survey).collect::<Result<_>>()?;
        match &data.keys {
            Some(keys) => keys.check_all(matched)?,
            None if rows == new_rows => {}
            None => {
                return Err(invalid(format!(
                    "the new data has {new_rows} rows and the table {rows}; name a column to match on"
                )));
            }
        }
        Ok(Self { schema: schema.into(), positions, data: data.into(), files })
    }

    /// The table's schema afterwards.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Writes one of the files anew, unless none of its rows has new data.
    pub fn apply<W: Write>(
        &self,
        file: usize,
        table: &Table,
        sink: impl FnOnce() -> Result<W>,
    ) -> Result<Option<W>> {
        self.files[file].has_match.then(|| self.write(self.files[file], table, sink()?)).transpose()
    }

    /// Writes a file that is a table by itself.
    pub(super) fn write_alone<W: Write>(&self, table: &Table, sink: W) -> Result<W> {
        self.write(File { keeps_unused_values: true, ..self.files[0] }, table, sink)
    }

    fn write<W: Write>(&self, file: File, table: &Table, sink: W) -> Result<W> {
        let (old, mut columns) = (table.schema(), Vec::new());
        let mut fields = old.fields().to_vec();
        for position in &self.positions {
            let field = &self.schema.fields()[*position];
            check_not_partition_key(table, field.name())?;
            let column = position_in(&old, (*position, field)).unwrap_or(fields.len());
            fields.splice(column..fields.len().min(column + 1), [field.clone()]);
            columns.push(column);
        }
        let (data, old_columns) = (self.data.clone(), old.fields().len());
        let edit = move |old: OldStripe, footer: &Footer| {
            let source =
                |at| Source { old: (at < old_columns).then_some(at), change: Change::None };
            let mut sources = Vec::from_iter((0..footer.schema.fields().len()).map(source));
            for (update, column) in data.updates(&old, file)?.into_iter().flatten().zip(&columns) {
                sources[*column].change = Change::Set(update);
            }
            edit_stripe(old, footer, &sources)
        };
        write_edited(
            table,
            Schema::new_with_metadata(fields, old.metadata().clone()).into(),
            edit,
            sink,
        )
    }
}
