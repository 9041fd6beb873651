//! Checking every byte of a file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use dally_format::checksum::verify as verify_checksum;
use dally_format::error::{Error, Result};
use dally_format::extents::Extents;
use dally_format::lookup::Index;
use dally_format::metadata::{Directory, RowCopy};
use dally_format::pick::Pick;
use dally_format::stream::{Coverage, LoadedStream, StreamIndex};
use dally_format::values::{Shape, Values};
use dally_memory::Scratch;
use dally_runtime::Runtime;

use super::bounds::RepeatedBounds;
use super::frame::check_frame;
use super::statistics::Claims;
use super::streams::{Listed, Lister, Role};
use super::{indexes, row_copy};
use crate::blocks::RawStripes;
use crate::column::{in_column, in_row_copy};
use crate::damage::Damage;
use crate::file::{FileMetadata, FileView};
use crate::io::{Purpose, Read};
use crate::projection::Column;
use crate::query::ReadFrom;
use crate::table::Table;

impl Table {
    /// Reads every byte, checks every checksum, decodes every value, and compares the bounds, the
    /// indexes and any row copy with the values. A sound table gives an empty list; an error means
    /// that the check could not be finished.
    ///
    /// It holds one stripe in memory for each core.
    pub fn verify(&self) -> Result<Vec<Damage>> {
        verify(self, |_| {})
    }
}

/// As [`Table::verify`]. `on_stripe` is told the bytes of each stripe that has been checked.
pub fn verify(table: &Table, mut on_stripe: impl FnMut(u64)) -> Result<Vec<Damage>> {
    let (file, mut found) = (&table.view.file, Vec::new());
    if let Err(error) = check_frame(&RawStripes(table.clone())) {
        found.push(Damage::new(file, None, error.context(&file.name))?);
    }
    let bounds = match RepeatedBounds::read(table) {
        Ok(bounds) => bounds,
        Err(error) => {
            found.push(Damage::new(file, None, error.context(&file.name))?);
            RepeatedBounds::default()
        }
    };
    if let Err(error) = table.partitions() {
        found.push(Damage::new(file, None, error)?);
    }
    let own = table.clone();
    let check = move |stripe| (stripe, Check::run(&own, stripe, &bounds));
    let stripes = table.view.stripes.to_vec();
    for (stripe, own) in Runtime::default().workers(0).map(stripes, check) {
        on_stripe(file.footer.stripes[stripe].length);
        found.extend(own?);
    }
    Ok(found)
}

/// One stripe, held in memory.
struct Check {
    table: Table,
    stripe: usize,
    found: Vec<Damage>,
    /// The columns that have a fault.
    faulty: BTreeSet<usize>,
}

impl Check {
    fn run(table: &Table, stripe: usize, bounds: &RepeatedBounds) -> Result<Vec<Damage>> {
        let (file, entry) = (&table.view.file, table.view.file.footer.stripes[stripe]);
        // Its directory is parsed from these bytes, so they count as metadata.
        let read = Read::new(vec![(entry.range(), Purpose::Metadata)], 0, &file.profile);
        let span = table.fetcher().read(read).map_err(|error| error.context(&file.name))?.remove(0);
        let (bytes, file) = (span.1.clone(), Arc::new(FileMetadata::clone(file).holding(span)));
        let table =
            table.with_view(FileView { file, stripes: [stripe].into(), ..table.view.clone() });
        let mut check = Self { table, stripe, found: Vec::new(), faulty: BTreeSet::new() };
        if let Some(directory) = check.streams()? {
            check.bounds(bounds, &directory)?;
            check.columns()?;
            check.indexes(&directory.lookups.indexes)?;
            directory.lookups.row_copy.iter().try_for_each(|copy| check.row_copy(copy))?;
        }
        // Only this covers padding, and it is what merging relies on.
        if let Err(error) = verify_checksum(&bytes, entry.checksum, "the stripe")
            && check.found.is_empty()
        {
            check.note(check.file().locate(stripe, error), None)?;
        }
        Ok(check.found)
    }

    fn file(&self) -> &FileMetadata {
        &self.table.view.file
    }

    fn note(&mut self, error: Error, column: Option<usize>) -> Result<&mut Damage> {
        let damage = Damage::new(self.file(), Some(self.stripe), error)?;
        self.faulty.extend(column);
        let column = column.map(|column| self.table.schema().field(column).name().clone());
        Ok(self.found.push_mut(Damage { column, ..damage }))
    }

    /// Checks each stream by itself. `None` if the stripe's header is lost, and so all of them are.
    fn streams(&mut self) -> Result<Option<Directory>> {
        let (file, stripe) = (self.table.view.file.clone(), self.stripe);
        let (extents, mut scratch) = (file.known(stripe), Scratch::default());
        let lister = match Lister::new(&file, stripe, &extents) {
            Ok(lister) => lister,
            Err(error) => return self.note(file.locate(stripe, error), None).map(|_| None),
        };
        for (column, field) in file.footer.schema.fields().iter().enumerate() {
            let locate = |error| file.locate(stripe, in_column(field, error));
            let mut streams = Vec::new();
            if let Err(error) = lister.column(column, &mut streams) {
                self.note(locate(error), Some(column))?;
            }
            for listed in streams {
                let Err(error) = check_stream(&listed, &extents, &mut scratch) else { continue };
                let (error, key) = match listed.role {
                    Role::Key(key, _) => (error.context(format!("key {key}")), Some(key)),
                    Role::Overflow => (error.context("its rare keys"), None),
                    _ => (error, None),
                };
                let fields = names_within(field, &listed.path[1..]);
                let in_field = |error: Error, name| error.context(format!("field {name:?}"));
                let error = fields.iter().rev().fold(error, in_field);
                let damage = self.note(locate(error), Some(column))?;
                (damage.fields, damage.key) = (fields, key);
            }
        }
        Ok(Some(lister.directory))
    }

    /// Checks the bounds beside the footer against the directory, if that is sound.
    fn bounds(&mut self, bounds: &RepeatedBounds, directory: &Directory) -> Result<()> {
        if self.found.is_empty()
            && let Err(error) = bounds.compare(self.file(), self.stripe, directory)
        {
            self.note(self.file().locate(self.stripe, error), None)?;
        }
        Ok(())
    }

    /// Checks each index by itself, and then against its column if both are sound.
    fn indexes(&mut self, all: &[Index]) -> Result<()> {
        let (file, stripe) = (self.table.view.file.clone(), self.stripe);
        let (extents, scratch) = (file.known(stripe), &mut Scratch::default());
        let mut by_column = BTreeMap::<_, Vec<_>>::new();
        for index in all {
            match index.check(&extents, scratch) {
                Ok(()) => by_column
                    .entry(file.layout.column_of(index.subject.node))
                    .or_default()
                    .push(index),
                Err(error) => {
                    _ =
                        self.note(file.locate(stripe, file.in_index(&index.subject, error)), None)?
                }
            }
        }
        by_column.retain(|column, _| !self.faulty.contains(column));
        by_column.into_iter().try_for_each(|(column, own)| {
            indexes::compare(&self.table, column, &own)
                .or_else(|error| self.note(error, None).map(drop))
        })
    }

    /// Checks the row copy against the columns that are sound.
    fn row_copy(&mut self, copy: &RowCopy) -> Result<()> {
        let (file, stripe) = (self.table.view.file.clone(), self.stripe);
        let (extents, scratch) = (file.known(stripe), &mut Scratch::default());
        let (stream, shape) = (copy.pool.clone(), Shape::Bytes);
        let pool = Listed { path: Vec::new(), role: Role::Support, stream, shape, order: None };
        check_stream(&pool, &extents, scratch)
            .map_err(|error| file.locate(stripe, in_row_copy(error)))
            .and_then(|()| row_copy::compare(&self.table, copy, &self.sound_columns()))
            .or_else(|error| self.note(error, None).map(drop))
    }

    fn sound_columns(&self) -> Vec<usize> {
        let all = 0..self.table.schema().fields().len();
        all.filter(|column| !self.faulty.contains(column)).collect()
    }

    /// Streams that are sound may still not make valid arrays.
    fn columns(&mut self) -> Result<()> {
        let table = self.table.clone();
        let decode = |columns: &[usize]| {
            let scan = table.scan().select(columns.iter().map(|at| Column::at(*at))).threads(1);
            scan.read_from(ReadFrom::Columns).batches()?.try_for_each(|batch| batch.map(drop))
        };
        let sound = self.sound_columns();
        if decode(&sound).is_ok() {
            return Ok(());
        }
        sound.into_iter().try_for_each(|column| {
            decode(&[column]).or_else(|error| self.note(error, Some(column)).map(drop))
        })
    }
}

/// The names of the struct fields at `positions`, each within the one before.
fn names_within(mut field: &Field, positions: &[usize]) -> Vec<String> {
    let name = |position: &usize| {
        let DataType::Struct(fields) = field.data_type() else { return None };
        field = &fields[*position];
        Some(field.name().clone())
    };
    positions.iter().map_while(name).collect()
}

fn check_stream(listed: &Listed, extents: &Extents, scratch: &mut Scratch) -> Result<()> {
    let Listed { stream, shape, role, order, .. } = listed;
    if let Role::RowIndex(index, rows) = role {
        return index.look_up(extents, Pick::all(*rows), &[]).map(drop);
    }
    if !stream.exists() {
        return Ok(());
    }
    let mut claims = Claims::read(stream, *order, extents)?;
    let index = StreamIndex::read(stream, shape, extents, scratch)?;
    // Told that countless rows are wanted, it decodes whole dictionaries.
    let mut reader = LoadedStream::new(index, Coverage::Whole, usize::MAX >> 8, extents);
    reader.decode_dictionaries(extents, scratch)?;
    let (rows, mut values) = (stream.stored_rows(), Values::new(shape));
    for start in (0..rows).step_by(1 << stream.chunk_shift) {
        values.clear();
        let chunk = Pick::Range(start, rows.min(start + (1 << stream.chunk_shift)));
        reader.decode(extents, chunk, &mut values, scratch)?;
        claims.compare(start, &values)?;
    }
    Ok(())
}
