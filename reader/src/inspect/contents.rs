//! The size, coverage and encodings of each column, struct field and map key.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef};
use dally_format::blocks::Partitioning;
use dally_format::error::Result;
use dally_format::key::MapKey;
use dally_format::layout::Node;
use dally_format::metadata::{Lookups, StripeEntry};
use dally_format::stream::StreamIndex;
use dally_format::values::child_fields;
use dally_format::variant::is_variant;
use dally_memory::Scratch;

use super::streams::{Listed, Role, list};
use crate::column::in_column;
use crate::io::Purpose;
use crate::projection::Column;
use crate::table::Table;

/// What some files hold.
#[derive(Default)]
pub struct Contents {
    /// Each file.
    pub files: Vec<FileContents>,
    /// Their columns, in the order in which they first appear.
    pub columns: Vec<FieldContents>,
    /// Their row copies.
    pub row_copy: LookupContents,
    /// Their indexes, by what they are of.
    pub indexes: BTreeMap<String, LookupContents>,
}

/// A row copy or an index, which not every stripe need have.
#[derive(Default)]
pub struct LookupContents {
    /// Its bytes in the files.
    pub bytes: u64,
    /// The rows of the stripes that have it.
    pub rows: u64,
}

impl LookupContents {
    fn add(&mut self, range: Range<u64>, rows: u32) {
        (self.bytes, self.rows) =
            (self.bytes + range.end - range.start, self.rows + u64::from(rows));
    }
}

/// How one file is divided.
pub struct FileContents {
    /// Its path or URL.
    pub name: String,
    /// Its length.
    pub bytes: u64,
    /// Its stripes, each with its partition.
    pub stripes: Vec<(StripeEntry, usize)>,
    /// How its rows were divided, if they were.
    pub partitioning: Option<Partitioning>,
}

/// Some streams.
#[derive(Clone, Default)]
pub struct Stored {
    /// Their bytes in the file.
    pub bytes: u64,
    /// The names of their encodings.
    pub encodings: BTreeSet<&'static str>,
}

/// A column, or a field of a struct.
pub struct FieldContents {
    /// Its name and type.
    pub field: FieldRef,
    /// All its streams, with those of its fields or keys.
    pub stored: Stored,
    /// The rows in which it is not null, if the metadata tells.
    pub rows: Option<u64>,
    /// A struct's fields.
    pub fields: Vec<FieldContents>,
    /// A map's keys, or a Variant's paths with each of their types.
    pub keys: HashMap<TypedKey, KeyContents>,
    /// The streams that a map's keys share where they have none of their own.
    pub overflow: Stored,
}

/// A key, and for a Variant the name of a type.
pub type TypedKey = (MapKey, Option<String>);

/// A key of a map.
#[derive(Default)]
pub struct KeyContents {
    /// The rows that have it.
    pub rows: u64,
    /// Its own streams, if it has one in any stripe.
    pub stored: Option<Stored>,
}

/// What all stripes hold at one path.
#[derive(Default)]
struct Tally {
    all: Stored,
    nulls: u64,
    keys: HashMap<TypedKey, Stored>,
    overflow: Stored,
}

impl Stored {
    fn add(&mut self, more: &Self) {
        self.bytes += more.bytes;
        self.encodings.extend(&more.encodings);
    }
}

impl Contents {
    /// Reads the metadata of all stripes, and the entries of keys that have no streams of their own.
    pub fn add(&mut self, table: &Table) -> Result<()> {
        let (file, mut tallies) = (&table.view.file, HashMap::new());
        for &stripe in table.view.stripes.iter() {
            let lookups = tally_stripe(table, stripe, &mut tallies)
                .map_err(|error| file.locate(stripe, error))?;
            let rows = file.footer.stripes[stripe].rows;
            lookups.row_copy.iter().for_each(|copy| self.row_copy.add(copy.range(), rows));
            // A Variant's path has an index for each type, but its rows count once.
            let mut names = BTreeSet::new();
            for index in &lookups.indexes {
                let name = file.name_of(&index.subject);
                let rows = if names.insert(name.clone()) { rows } else { 0 };
                self.indexes.entry(name).or_default().add(index.range.clone(), rows);
            }
        }
        let schema = &file.footer.schema;
        let column = |at| {
            let node = (&file.layout.column(schema, at), &schema.fields()[at]);
            describe(table, node, &[at], &mut tallies)
        };
        join(&mut self.columns, (0..schema.fields().len()).map(column).collect::<Result<_>>()?);

        let (partitions, mut owners) = (table.partitions()?, HashMap::new());
        for partition in 0..partitions.count() {
            owners.extend(partitions.segments(partition)?.iter().map(|at| (at.start, partition)));
        }
        let entries = table.view.stripes.iter().map(|&stripe| file.footer.stripes[stripe]);
        self.files.push(FileContents {
            name: file.name.clone(),
            bytes: file.identity.size,
            stripes: entries.map(|entry| (entry, owners[&entry.offset])).collect(),
            partitioning: partitions.partitioning().cloned(),
        });
        Ok(())
    }
}

/// Adds another file's fields to those of the same name and type.
fn join(fields: &mut Vec<FieldContents>, more: Vec<FieldContents>) {
    let identity = |one: &FieldContents| (one.field.name().clone(), one.field.data_type().clone());
    let mut positions: HashMap<_, _> = fields.iter().map(identity).zip(0..).collect();
    for other in more {
        let Some(position) = positions.remove(&identity(&other)) else {
            fields.push(other);
            continue;
        };
        let own: &mut FieldContents = &mut fields[position];
        own.stored.add(&other.stored);
        own.overflow.add(&other.overflow);
        own.rows = own.rows.zip(other.rows).map(|(own, other)| own + other);
        join(&mut own.fields, other.fields);
        for (key, other) in other.keys {
            let own = own.keys.entry(key).or_default();
            own.rows += other.rows;
            other.stored.iter().for_each(|stored| own.stored.get_or_insert_default().add(stored));
        }
    }
}

fn tally_stripe(
    table: &Table,
    stripe: usize,
    tallies: &mut HashMap<Vec<usize>, Tally>,
) -> Result<Arc<Lookups>> {
    let ((streams, lookups, mut input), mut scratch) = (list(table, stripe)?, Scratch::default());
    for Listed { stream, .. } in streams.iter().filter(|listed| listed.stream.exists()) {
        input.enqueue(stream.head.clone(), Purpose::Metadata);
    }
    table.fetcher().load(&mut input)?;
    for Listed { path, role, stream, shape, .. } in streams {
        let mut stored = Stored { bytes: stream.stored_bytes(), ..Stored::default() };
        if stream.exists() && !matches!(role, Role::Support) {
            let index = StreamIndex::read(&stream, &shape, input.extents(), &mut scratch)
                .map_err(|error| in_column(table.view.file.footer.schema.field(path[0]), error))?;
            stored.encodings = index.encodings();
        }
        let tally = tallies.entry(path).or_default();
        tally.all.add(&stored);
        if matches!(role, Role::Rows | Role::PlainMap) {
            tally.nulls += u64::from(stream.nulls);
        }
        match role {
            Role::Key(key, own) => {
                tally.keys.entry((key, own.map(Into::into))).or_default().add(&stored)
            }
            Role::PlainMap | Role::Overflow => tally.overflow.add(&stored),
            Role::Rows | Role::Support | Role::RowIndex(..) => {}
        }
    }
    Ok(lookups)
}

fn describe(
    table: &Table,
    (node, field): (&Node, &FieldRef),
    path: &[usize],
    tallies: &mut HashMap<Vec<usize>, Tally>,
) -> Result<FieldContents> {
    let Tally { all: mut stored, nulls, keys: own, overflow } =
        tallies.remove(path).unwrap_or_default();
    let mut fields = Vec::new();
    let children = node.children().unwrap_or_default();
    for (at, child) in children.iter().zip(child_fields(field.data_type())).enumerate() {
        fields.push(describe(table, child, &[path, &[at]].concat(), tallies)?);
        stored.add(&fields[at].stored);
    }
    let mut keys = HashMap::new();
    if node.map_fields().is_some() || is_variant(field) {
        let column = path[1..].iter().fold(Column::at(path[0]), |column, &at| column.field_at(at));
        for coverage in table.map_keys(&column.to_string())? {
            let key = (coverage.key().clone(), coverage.variant_type().map(Into::into));
            let stored = own.get(&key).cloned();
            keys.insert(key, KeyContents { rows: coverage.num_rows(), stored });
        }
    }
    let rows = match node.field.data_type() {
        DataType::Null => Some(0),
        // Their nulls are among their values.
        DataType::Union(..) | DataType::RunEndEncoded(..) => None,
        _ => Some(table.num_rows().saturating_sub(nulls)),
    };
    Ok(FieldContents { field: field.clone(), stored, rows, fields, keys, overflow })
}
