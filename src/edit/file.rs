//! Going through a file's stripes, and writing what each has become.

use std::io::Write;
use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};
use bytes::Bytes;
use dally_format::error::invalid;
use dally_format::metadata::{Footer, StripeEntry};
use dally_reader::blocks::RawStripes;
use dally_runtime::Runtime;
use dally_writer::{Framer, Splice, StoredStripe};

use crate::{Result, Table};

/// A file up to this size is fetched in one read.
const SMALL_FILE_BYTES: u64 = 32 << 20;

/// One stripe of the old file, in memory and verified.
pub(super) struct OldStripe {
    pub number: usize,
    /// Counted within the file.
    pub first_row: u64,
    /// Of this stripe alone.
    pub table: Table,
    pub stored: StoredStripe,
    pub entry: StripeEntry,
    bytes: Bytes,
}

/// What a stripe has become.
pub(super) enum NewStripe {
    Same(StripeEntry, Bytes),
    Spliced(Splice),
    Gone,
}

impl OldStripe {
    pub fn load(table: &Table, number: usize, first_row: u64) -> Result<Self> {
        let raw = RawStripes(RawStripes(table.stripes([number])?).preload()?);
        let (entry, bytes) = (*raw.entry(0), raw.read(0..1)?.remove(0));
        let stored = StoredStripe::new(raw.footer(), &entry, bytes.clone())
            .map_err(|error| error.context(format!("{}: stripe {number}", raw.name())))?;
        Ok(Self { number, first_row, table: raw.0, stored, entry, bytes })
    }

    pub fn footer(&self) -> Footer {
        RawStripes(self.table.clone()).footer().with_stripes(Vec::new())
    }

    pub fn unchanged(self) -> NewStripe {
        NewStripe::Same(self.entry, self.bytes)
    }
}

/// Where a file has the column that is at `position` in its data set's schema.
pub(super) fn position_in(file: &Schema, (position, field): (usize, &Field)) -> Option<usize> {
    let is_there = file.fields().get(position).is_some_and(|own| own.name() == field.name());
    if is_there { Some(position) } else { file.index_of(field.name()).ok() }
}

/// Fails if the file's partitions depend on a column that is to change.
pub(super) fn check_not_partition_key(table: &Table, name: &String) -> Result<()> {
    match table.partitions()?.partitioning() {
        Some(partitioning) if partitioning.keys().contains(name) => {
            let file = RawStripes(table.clone()).name();
            Err(invalid(format!("column {name:?} cannot change, as {file} is partitioned by it")))
        }
        _ => Ok(()),
    }
}

/// Writes a file of `schema`, whose footer `edit` is given with each stripe of `table`. The next
/// stripe is read and edited while one is written.
pub(super) fn write_edited<W: Write>(
    table: &Table,
    schema: SchemaRef,
    edit: impl Fn(OldStripe, &Footer) -> Result<NewStripe> + Send + Sync + 'static,
    sink: W,
) -> Result<W> {
    let raw = RawStripes(table.clone());
    let (mut index, mut framer) = (raw.partition_index()?, Framer::new(sink, schema)?);
    let owners = index.as_mut().map(|index| std::mem::take(&mut index.owners)).unwrap_or_default();
    let bytes = raw.entries().fold(0, |sum, entry| entry.length.saturating_add(sum));
    let table = if bytes <= SMALL_FILE_BYTES { raw.preload()? } else { table.clone() };
    let first_rows = raw
        .entries()
        .scan(0, |rows, entry| Some(std::mem::replace(rows, *rows + u64::from(entry.rows))));
    let (first_rows, footer) = (Vec::from_iter(first_rows), Arc::new(framer.footer().clone()));
    let work =
        move |(number, first_row)| edit(OldStripe::load(&table, number, first_row)?, &footer);
    // A new row copy takes all of a writer's memory.
    let workers = Runtime::default().workers(if raw.footer().summary.has_row_copy { 1 } else { 2 });
    for (number, stripe) in
        workers.map(first_rows.into_iter().enumerate(), work).ahead(1).enumerate()
    {
        match stripe? {
            NewStripe::Same(entry, bytes) => framer.copy(entry, &bytes)?,
            NewStripe::Spliced(splice) => framer.stripe(|sink| splice.write(sink))?,
            NewStripe::Gone => continue,
        }
        index.iter_mut().for_each(|index| index.owners.push(owners[number]));
    }
    index.iter().for_each(|index| index.write(framer.footer()));
    framer.finish()
}
