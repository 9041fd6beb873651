//! Dropping columns, and keys of maps.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, SchemaRef};
use dally_format::error::invalid;
use dally_format::key::KeyType;
use dally_format::metadata::Footer;
use dally_names::{Part, Resolver, alias_of, casts_of, parts_of};
use foldhash::HashSet;

use super::file::{OldStripe, check_not_partition_key, position_in, write_edited};
use super::stripe::{Change, Source, edit_stripe, read};
use crate::{Column, MapKey, Result, Table};

/// What to drop from the files of one table.
pub(crate) struct Removal {
    before: SchemaRef,
    after: SchemaRef,
    /// By position in the schema before.
    columns: BTreeSet<usize>,
    keys: BTreeMap<usize, Vec<MapKey>>,
}

/// How the keys of a map are stored, if they can be named.
pub(super) fn key_type(field: &Field) -> Option<KeyType> {
    let DataType::Map(entries, _) = field.data_type() else { return None };
    let DataType::Struct(pair) = entries.data_type() else { return None };
    KeyType::of(pair[0].data_type())
}

/// Leaves out the keys that no map of this field can have.
fn stored_keys(field: &Field, keys: &[MapKey]) -> Result<HashSet<Vec<u8>>> {
    let (name, data_type) = (field.name(), field.data_type());
    let key_type = key_type(field).ok_or_else(|| {
        invalid(format!("{name:?} is {data_type}, not a map with integer, text or binary keys"))
    })?;
    keys.iter().filter_map(|key| key_type.encode(key).transpose()).collect()
}

impl Removal {
    pub fn new(schema: &SchemaRef, names: Vec<Column>) -> Result<Self> {
        let (mut columns, mut keys) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        let mut resolver = Resolver::default();
        let mut add = |name: &Column| {
            let (root, parts) = parts_of(name);
            let position = resolver.select(schema.fields(), root, None)?;
            match parts {
                _ if alias_of(name).is_some() || !casts_of(name).is_empty() => {
                    return Err(invalid("it is not a column or a key"));
                }
                [] => _ = columns.insert(position),
                [Part::Keys(own)] => {
                    stored_keys(schema.field(position), own)?;
                    keys.entry(position).or_default().extend_from_slice(own);
                }
                _ => return Err(invalid("only top-level columns and their named keys can go")),
            }
            Ok(())
        };
        for name in &names {
            add(name).map_err(|error| error.context(format!("cannot drop {name}")))?;
        }
        let kept = Vec::from_iter((0..schema.fields().len()).filter(|at| !columns.contains(at)));
        if kept.is_empty() || names.is_empty() {
            return Err(invalid("name at least one column or key to drop, and leave a column"));
        }
        keys.retain(|position, _| !columns.contains(position));
        Ok(Self { before: schema.clone(), after: schema.project(&kept)?.into(), columns, keys })
    }

    /// The table's schema afterwards.
    pub fn schema(&self) -> &SchemaRef {
        &self.after
    }

    fn position_in(&self, table: &Table, position: usize) -> Option<usize> {
        position_in(&table.schema(), (position, self.before.field(position)))
    }

    /// Whether some row of `table` has one of these keys in the map at `position`.
    fn has_any(&self, table: &Table, position: usize, keys: &[MapKey]) -> Result<bool> {
        let at = self.position_in(table, position);
        let Some(at) = at.filter(|at| key_type(table.schema().field(*at)).is_some()) else {
            return Ok(false);
        };
        let scan = table.scan().select([Column::at(at).keys(keys.iter().cloned())]);
        for batch in read(scan.threads(1))? {
            let batch = batch?;
            let offsets = batch.column(0).as_map().value_offsets();
            if offsets.first() != offsets.last() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Writes one of a data set's files anew, unless it has none of the columns and keys.
    pub fn apply<W: Write>(
        &self,
        table: &Table,
        sink: impl FnOnce() -> Result<W>,
    ) -> Result<Option<W>> {
        let mut is_touched = self.columns.iter().any(|at| self.position_in(table, *at).is_some());
        for (position, keys) in &self.keys {
            is_touched = is_touched || self.has_any(table, *position, keys)?;
        }
        // A delete would not find a value in a file that only lists it.
        is_touched.then(|| self.write(table, false, sink()?)).transpose()
    }

    /// Writes a file that is a table by itself.
    pub(super) fn write_alone<W: Write>(&self, table: &Table, sink: W) -> Result<W> {
        self.write(table, true, sink)
    }

    fn write<W: Write>(&self, table: &Table, keeps_unused_values: bool, sink: W) -> Result<W> {
        let schema = table.schema();
        let source = |at| Some(Source { old: Some(at), change: Change::None });
        let mut sources = Vec::from_iter((0..schema.fields().len()).map(source));
        for at in self.columns.iter().filter_map(|position| self.position_in(table, *position)) {
            check_not_partition_key(table, schema.field(at).name())?;
            sources[at] = None;
        }
        for (position, keys) in &self.keys {
            let at = self.position_in(table, *position);
            // A file in which all maps were null may have no type for them.
            if let Some(at) = at.filter(|at| !schema.field(*at).data_type().is_null()) {
                let keys = stored_keys(schema.field(at), keys)?;
                let change = Change::DropKeys { keys, keeps_unused_values };
                sources[at] = Some(Source { old: Some(at), change });
            }
        }
        let sources = Vec::from_iter(sources.into_iter().flatten());
        let schema = schema.project(&Vec::from_iter(sources.iter().filter_map(|one| one.old)))?;
        let edit = move |old: OldStripe, footer: &Footer| edit_stripe(old, footer, &sources);
        write_edited(table, schema.into(), edit, sink)
    }
}
