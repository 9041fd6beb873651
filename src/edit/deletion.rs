//! Deleting rows, and all that a file remembers of them.

use std::collections::BTreeMap;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_schema::Schema;
use dally_format::bits::Bits;
use dally_format::metadata::Footer;
use dally_format::values::{Interner, Lowerer, dictionary_fields};
use dally_reader::blocks::RawStripes;
use dally_reader::inspect;
use dally_writer::{Encode, Splice};

use super::arrays::lower;
use super::file::{NewStripe, OldStripe, write_edited};
use super::stripe::{Change, Source, edit_stripe, read};
use crate::{Column, Result, Scan, Table, WriteOptions};

/// For each stripe that loses rows, which those are.
type Deleted = BTreeMap<usize, Bits>;

fn by_stripe(table: &Table, rows: Scan) -> Result<Deleted> {
    let (raw, mut starts, mut deleted) = (RawStripes(table.clone()), vec![0], Deleted::new());
    raw.entries().for_each(|entry| starts.push(starts[starts.len() - 1] + u64::from(entry.rows)));
    for batch in rows.select([]).row_numbers("row").batches()? {
        for row in batch?.column(0).as_primitive::<UInt64Type>().values() {
            let stripe = starts.partition_point(|start| start <= row) - 1;
            let none = || Bits::filled(false, raw.entry(stripe).rows as usize);
            deleted.entry(stripe).or_insert_with(none).set((row - starts[stripe]) as usize);
        }
    }
    Ok(deleted)
}

fn scan_rows(stripe: &Table, rows: &Bits) -> Scan {
    stripe.scan().rows(rows.ones().map(|row| row as u64))
}

/// Calls `each` with every value in the dictionaries of one column of a stripe, and with whether one
/// of the rows of `scan` has it.
fn for_each_value(scan: Scan, column: usize, mut each: impl FnMut(&[u8], bool)) -> Result<()> {
    let scan = scan.select([Column::at(column)]);
    let mut lowerer =
        Lowerer::new(scan.schema()?.field(0).data_type()).keeping_dictionaries(usize::MAX);
    read(scan)?.try_for_each(|batch| lower(&mut lowerer, batch?.column(0)).map(drop))?;
    let (used, mut identity) = (lowerer.used_keys(), Vec::new());
    for (values, used) in lowerer.into_dictionaries().iter().zip(used) {
        let (present, values) = values.present();
        for (at, key) in present.into_bits().ones().enumerate() {
            identity.clear();
            values.identity(at, &mut identity);
            each(&identity, used.binary_search(&(key as u32)).is_ok());
        }
    }
    Ok(())
}

fn dictionary_columns(schema: &Schema) -> impl Iterator<Item = usize> {
    let fields = schema.fields().iter().enumerate();
    fields.filter(|(_, field)| !dictionary_fields(field.data_type()).is_empty()).map(|(at, _)| at)
}

/// Whether a stripe's dictionaries list values that none of its rows has, and that a writer could drop.
pub(crate) fn has_unused_values(stripe: &Table) -> Result<bool> {
    let (schema, mut has_any) = (stripe.schema(), false);
    for column in
        dictionary_columns(&schema).filter(|at| schema.field(*at).dict_is_ordered() != Some(true))
    {
        for_each_value(stripe.scan(), column, |_, is_used| has_any |= !is_used)?;
    }
    Ok(has_any)
}

/// The values that deleted rows had in columns of Arrow's dictionary types. Stripes keep a
/// dictionary whole where batches share it, so those without such a row may list them too.
#[derive(Default)]
struct Traces(BTreeMap<usize, Interner>);

impl Traces {
    fn new(table: &Table, deleted: &Deleted) -> Result<Self> {
        let (schema, mut traces) = (table.schema(), Self::default());
        for column in dictionary_columns(&schema) {
            let values = traces.0.entry(column).or_default();
            for (stripe, rows) in deleted {
                for_each_value(
                    scan_rows(&table.stripes([*stripe])?, rows),
                    column,
                    |value, is_used| {
                        if is_used {
                            values.intern(value);
                        }
                    },
                )?;
            }
        }
        Ok(traces)
    }

    /// What must happen to a column of a stripe that loses no row.
    fn change(&self, stripe: &Table, column: usize) -> Result<Change> {
        let mut change = Change::None;
        if let Some(values) = self.0.get(&column).filter(|values| !values.is_empty()) {
            for_each_value(stripe.scan(), column, |value, is_used| {
                if !is_used && values.find(value).is_some() {
                    change = Change::DropUnusedValues;
                }
            })?;
        }
        Ok(change)
    }
}

/// Copies a file without the `rows` that a scan of it gives.
pub(crate) fn delete_rows<W: Write>(table: &Table, rows: Scan, sink: W) -> Result<W> {
    let deleted = by_stripe(table, rows)?;
    let (traces, indexed) = (Traces::new(table, &deleted)?, inspect::indexed(table));
    let edit = move |old: OldStripe, footer: &Footer| {
        let columns = Vec::from_iter(0..footer.schema.fields().len());
        let Some(gone) = deleted.get(&old.number) else {
            let source =
                |at: &usize| Ok(Source { old: Some(*at), change: traces.change(&old.table, *at)? });
            let sources = columns.iter().map(source).collect::<Result<Vec<_>>>()?;
            return edit_stripe(old, footer, &sources);
        };
        let kept = gone.clone().inverted();
        if kept.count() == 0 {
            return Ok(NewStripe::Gone);
        }
        let options = WriteOptions::default().index(&indexed).maps(old.stored.map_layout()?);
        let options = options.row_copy(old.stored.lookups().row_copy.is_some());
        let batches = read(scan_rows(&old.table, &kept))?;
        let mut splice = Splice::new(footer, kept.count() as u32);
        drop(old);
        splice.encode(&columns, batches, (options, Encode::OnlyUsedValues))?;
        Ok(NewStripe::Spliced(splice))
    };
    write_edited(table, table.schema(), edit, sink)
}
