//! The size, coverage and encodings of each column, struct field and map key.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use arrow_schema::{DataType, FieldRef};
use dally_format::error::Result;
use dally_format::key::MapKey;
use dally_format::layout::Node;
use dally_format::memory::Scratch;
use dally_format::metadata::StripeEntry;
use dally_format::stream::StreamReader;

use super::streams::{Listed, Role, list};
use crate::{Column, Table};

/// What a file holds.
pub struct Contents {
    /// The file's length.
    pub bytes: u64,
    /// Its stripes.
    pub stripes: Vec<StripeEntry>,
    /// Its columns, in the order of the schema.
    pub columns: Vec<FieldContents>,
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
    /// A map's keys, the largest first and then the most common.
    pub keys: Vec<KeyContents>,
    /// The streams that a map's keys share where they have none of their own.
    pub overflow: Stored,
}

/// A key of a map.
pub struct KeyContents {
    /// The key.
    pub key: MapKey,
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
    keys: HashMap<Vec<u8>, Stored>,
    overflow: Stored,
}

impl Stored {
    fn add(&mut self, more: &Self) {
        self.bytes += more.bytes;
        self.encodings.extend(&more.encodings);
    }
}

/// Reads the metadata of all stripes, and the entries of keys that have no streams of their own.
pub fn contents(table: &Table) -> Result<Contents> {
    let (file, mut tallies) = (&table.view.file, HashMap::new());
    for &stripe in table.view.stripes.iter() {
        tally_stripe(table, stripe, &mut tallies).map_err(|error| file.locate(stripe, error))?;
    }
    let schema = &file.footer.schema;
    let column = |at| describe(table, &file.layout.column(schema, at), &[at], &mut tallies);
    Ok(Contents {
        bytes: file.source.size()?,
        stripes: table.view.stripes.iter().map(|&stripe| file.footer.stripes[stripe]).collect(),
        columns: (0..schema.fields().len()).map(column).collect::<Result<_>>()?,
    })
}

fn tally_stripe(
    table: &Table,
    stripe: usize,
    tallies: &mut HashMap<Vec<usize>, Tally>,
) -> Result<()> {
    let ((streams, mut input), mut scratch) = (list(table, stripe)?, Scratch::default());
    for Listed { stream, .. } in streams.iter().filter(|listed| listed.stream.exists()) {
        input.enqueue(stream.head.clone(), None);
    }
    input.load()?;
    for Listed { path, role, stream, shape } in streams {
        let mut stored = Stored { bytes: stream.stored_bytes(), ..Stored::default() };
        if stream.exists() && role != Role::Support {
            let reader = StreamReader::open(&stream, &shape, input.extents(), &mut scratch)?;
            stored.encodings = reader.encodings();
        }
        let tally = tallies.entry(path).or_default();
        tally.all.add(&stored);
        if matches!(role, Role::Rows | Role::PlainMap) {
            tally.nulls += u64::from(stream.nulls);
        }
        match role {
            Role::Key(key) => tally.keys.entry(key).or_default().add(&stored),
            Role::PlainMap | Role::Overflow => tally.overflow.add(&stored),
            Role::Rows | Role::Support => {}
        }
    }
    Ok(())
}

fn describe(
    table: &Table,
    node: &Node,
    path: &[usize],
    tallies: &mut HashMap<Vec<usize>, Tally>,
) -> Result<FieldContents> {
    let Tally { all: mut stored, nulls, keys: own, overflow } =
        tallies.remove(path).unwrap_or_default();
    let mut fields = Vec::new();
    for (at, child) in node.children().iter().flatten().enumerate() {
        fields.push(describe(table, child, &[path, &[at]].concat(), tallies)?);
        stored.add(&fields[at].stored);
    }
    let mut keys = Vec::new();
    if let Some(map) = node.map_fields() {
        let column = path[1..].iter().fold(Column::at(path[0]), |column, &at| column.field_at(at));
        for coverage in table.map_keys(&column.to_string())? {
            let stored =
                map.key_type.encode(coverage.key())?.and_then(|key| own.get(&key).cloned());
            keys.push(KeyContents { key: coverage.key().clone(), rows: coverage.rows(), stored });
        }
        keys.sort_by_key(|key| Reverse(key.stored.as_ref().map(|stored| stored.bytes)));
    }
    let rows = match node.field.data_type() {
        DataType::Null => Some(0),
        // Their nulls are among their values.
        DataType::Union(..) | DataType::RunEndEncoded(..) => None,
        _ => Some(table.num_rows().saturating_sub(nulls)),
    };
    Ok(FieldContents { field: node.field.clone(), stored, rows, fields, keys, overflow })
}
