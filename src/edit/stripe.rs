//! Changing some columns of one stripe, and keeping its indexes and its row copy true.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;
use dally_format::lookup::Index;
use dally_format::metadata::Footer;
use dally_format::values::dictionary_fields;
use dally_reader::{inspect, scan_as};
use dally_writer::{Encode, Framer, KeyChange, Splice};
use foldhash::HashSet;

use super::arrays::{Update, keys_of};
use super::file::{NewStripe, OldStripe};
use crate::{Column, ReadFrom, Result, Scan, Table, WriteOptions};

/// What a column of the new stripe is made of.
pub(super) struct Source {
    /// Its position in the old stripe, unless it is new.
    pub old: Option<usize>,
    pub change: Change,
}

pub(super) enum Change {
    None,
    /// Its dictionaries lose the values that no row has.
    DropUnusedValues,
    /// A map loses these stored keys.
    DropKeys {
        keys: HashSet<Vec<u8>>,
        /// As for an [`Update`].
        keeps_unused_values: bool,
    },
    /// Some rows get new values, or for a map, new entries.
    Set(Update),
}

impl Change {
    /// Whether an index of the column still leaves out no row that it must list.
    fn spares(&self, index: &Index) -> Result<bool> {
        let Self::Set(update) = self else { return Ok(true) };
        let Some((key, maps)) = index.subject.key.as_ref().zip(update.values.as_map_opt()) else {
            return Ok(false);
        };
        let keys = keys_of(maps)?;
        Ok((0..keys.len()).all(|entry| keys.item(entry) != key))
    }

    fn drops(&self, index: &Index) -> bool {
        matches!((self, &index.subject.key), (Self::DropKeys { keys, .. }, Some(key)) if keys.contains(key))
    }
}

/// The `old` stripe with a column for each of `sources`, for the file that has this footer.
pub(super) fn edit_stripe(
    old: OldStripe,
    footer: &Footer,
    sources: &[Source],
) -> Result<NewStripe> {
    let is_kept =
        |(at, one): (usize, &Source)| matches!(one.change, Change::None) && one.old == Some(at);
    let old_footer = old.footer();
    if old_footer.fingerprint == footer.fingerprint && sources.iter().enumerate().all(is_kept) {
        return Ok(old.unchanged());
    }
    let (mut splice, mut is_alike) = (Splice::new(footer, old.entry.rows), Vec::new());
    for (column, source) in sources.iter().enumerate() {
        let field = footer.schema.field(column);
        let alike = source.old.filter(|at| {
            let own = old_footer.schema.field(*at);
            (own.data_type(), own.is_nullable()) == (field.data_type(), field.is_nullable())
                && splice.can_copy(column, (&old.stored, *at))
        });
        is_alike.push(alike.is_some());
        if !alike
            .map_or(Ok(false), |at| copy_column(&mut splice, column, (&old, at), &source.change))?
        {
            encode_column(&mut splice, (column, footer), &old, source)?;
        }
    }
    let (layout, mut stale) = (old_footer.layout(), Vec::new());
    for index in &old.stored.lookups().indexes {
        let at = layout.column_of(index.subject.node);
        let Some(column) = sources.iter().position(|one| one.old == Some(at)) else { continue };
        match &sources[column].change {
            change if change.drops(index) => {}
            change if is_alike[column] && change.spares(index)? => {
                splice.copy_index(column, (&old.stored, at), index)?;
            }
            _ => stale.push((column, inspect::within_column(&old.table, &index.subject))),
        }
    }
    let has_row_copy = old.stored.lookups().row_copy.is_some();
    drop(old);
    if has_row_copy || !stale.is_empty() {
        splice = with_lookups(splice, footer, &stale, has_row_copy)?;
    }
    Ok(NewStripe::Spliced(splice))
}

/// Takes all streams of the old column that the change does not touch, if there are any.
fn copy_column(
    splice: &mut Splice,
    column: usize,
    (old, at): (&OldStripe, usize),
    change: &Change,
) -> Result<bool> {
    let change = match change {
        Change::None => return splice.copy(column, (&old.stored, at)).map(|()| true),
        Change::DropKeys { keys, .. } => KeyChange::Drop(keys),
        Change::Set(Update { rows, values, .. }) if let Some(maps) = values.as_map_opt() => {
            KeyChange::Set(rows, maps)
        }
        Change::Set(_) | Change::DropUnusedValues => return Ok(false),
    };
    splice.change_keys(column, (&old.stored, at), change)
}

/// Decodes the old column, changes its rows, and encodes them.
fn encode_column(
    splice: &mut Splice,
    (column, footer): (usize, &Footer),
    old: &OldStripe,
    Source { old: at, change }: &Source,
) -> Result<()> {
    let field = footer.schema.field(column);
    let schema = Arc::new(Schema::new([Arc::new(field.clone().with_nullable(true))]));
    let scan = match at.filter(|at| old.table.schema().field(*at).data_type() == field.data_type())
    {
        Some(at) => old.table.scan().select([Column::at(at)]),
        None => scan_as(&old.table, schema.clone())?,
    };
    let mut first_row = 0;
    let changed = |array: &ArrayRef, first_row| match change {
        Change::None | Change::DropUnusedValues => Ok(array.clone()),
        Change::DropKeys { keys, .. } => super::arrays::without_keys(array.as_map(), keys),
        Change::Set(update) => update.apply(schema.field(0), array, first_row),
    };
    let batches = read(scan)?.map(|batch| {
        let array = batch?.column(0).clone();
        first_row += array.len();
        let array = changed(&array, first_row - array.len());
        let array = array.map_err(|error| error.context(format!("column {:?}", field.name())))?;
        Ok(RecordBatch::try_new(schema.clone(), vec![array])?)
    });
    let encode = match change {
        Change::DropUnusedValues
        | Change::DropKeys { keeps_unused_values: false, .. }
        | Change::Set(Update { keeps_unused_values: false, .. }) => Encode::OnlyUsedValues,
        _ => Encode::All,
    };
    splice.encode(
        &[column],
        batches,
        (WriteOptions::default().maps(old.stored.map_layout()?), encode),
    )
}

/// Encoding is the slower half, so reading far ahead would only take memory.
pub(super) fn read(scan: Scan) -> Result<crate::Batches> {
    scan.read_from(ReadFrom::Columns).memory(32 << 20).batches()
}

/// The stripe with these indexes more, each named by its column and what follows that, and perhaps
/// with a row copy. They are made from the stripe as a reader sees it.
fn with_lookups(
    splice: Splice,
    footer: &Footer,
    indexes: &[(usize, String)],
    has_row_copy: bool,
) -> Result<Splice> {
    let mut framer = Framer::new(Vec::new(), footer.schema.clone())?;
    framer.stripe(|sink| splice.write(sink))?;
    let draft = OldStripe::load(&Table::from_bytes(framer.finish()?)?, 0, 0)?;
    let (fields, mut splice) = (footer.schema.fields(), Splice::new(footer, draft.entry.rows));
    let is_read = |column: &usize| has_row_copy || indexes.iter().any(|(own, _)| own == column);
    let columns = Vec::from_iter((0..fields.len()).filter(is_read));
    // A row copy shares the values of dictionaries, so both must come from one encoding.
    let is_encoded =
        |column: usize| has_row_copy && !dictionary_fields(fields[column].data_type()).is_empty();
    for column in (0..fields.len()).filter(|column| !is_encoded(*column)) {
        splice.copy(column, (&draft.stored, column))?;
    }
    let layout = footer.layout();
    for index in &draft.stored.lookups().indexes {
        let column = layout.column_of(index.subject.node);
        splice.copy_index(column, (&draft.stored, column), index)?;
    }
    let name = |(column, within): &(usize, String)| {
        format!("{}{within}", Column::at(columns.partition_point(|own| own < column)))
    };
    let options = WriteOptions::default().index(indexes.iter().map(name)).row_copy(has_row_copy);
    let options = options.maps(draft.stored.map_layout()?);
    let batches = read(draft.table.scan().select(columns.iter().map(|at| Column::at(*at))))?;
    let encoded = Vec::from_iter(columns.iter().map(|column| is_encoded(*column)));
    splice.encode(&columns, batches, (options, Encode::Only(&encoded))).map(|()| splice)
}
