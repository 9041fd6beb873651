//! Listing every stream of a stripe.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::flatmap::RowIndex;
use dally_format::key::MapKey;
use dally_format::layout::{Node, bounds_order, key_lists_shape, order_shape, presence_shape};
use dally_format::lookup::Subject;
use dally_format::metadata::{Directory, Lookups, NodePage};
use dally_format::statistics::Order;
use dally_format::stream::Stream;
use dally_format::values::Shape;

use crate::blocks::Held;
use crate::column::in_column;
use crate::coverage::describe_key;
use crate::file::{BufferedInput, FileMetadata};
use crate::io::Purpose;
use crate::source::{AnySource, Source};
use crate::table::Table;

/// A stream, or a map's row index.
pub(super) struct Listed {
    /// The positions of its column and of the struct fields within that.
    pub path: Vec<usize>,
    pub role: Role,
    pub stream: Stream,
    pub shape: Shape,
    /// That of its bounds, if they must enclose all its values.
    pub order: Option<Order>,
}

pub(super) enum Role {
    /// A field's values, or which rows a struct or a flat map has.
    Rows,
    /// The values of a key, or of a Variant's path that have one type.
    Key(MapKey, Option<&'static str>),
    /// Entries of a map that is plain in this stripe.
    PlainMap,
    Overflow,
    /// A dictionary, or a map's order, key lists or codes.
    Support,
    /// With the stripe's rows.
    RowIndex(RowIndex, usize),
}

/// Walks a directory that is loaded.
pub(super) struct Lister<'a> {
    file: &'a FileMetadata,
    pub directory: Directory,
    rows: usize,
    extents: &'a Extents,
}

/// A stripe's streams, its indexes and row copy, and the input that holds its directory.
pub(super) fn list(
    table: &Table,
    stripe: usize,
) -> Result<(Vec<Listed>, Arc<Lookups>, BufferedInput)> {
    let file = &table.view.file;
    let (entry, schema) = (&file.footer.stripes[stripe], &file.footer.schema);
    let mut input = BufferedInput::new(file, stripe);
    input.enqueue(entry.tail(entry.directory_length), Purpose::Metadata);
    table.fetcher().load(&mut input)?;
    let (lister, mut found) = (Lister::new(file, stripe, input.extents())?, Vec::new());
    for (column, field) in schema.fields().iter().enumerate() {
        lister.column(column, &mut found).map_err(|error| in_column(field, error))?;
    }
    Ok((found, lister.directory.lookups, input))
}

impl<'a> Lister<'a> {
    pub fn new(file: &'a FileMetadata, stripe: usize, extents: &'a Extents) -> Result<Self> {
        let (entry, nodes) = (&file.footer.stripes[stripe], file.layout.nodes());
        let directory = Directory::read(entry, extents, file.footer.fingerprint, nodes)?;
        Ok(Self { file, directory, rows: entry.rows as usize, extents })
    }

    /// Appends a column's streams, or as many as come before a fault.
    pub fn column(&self, column: usize, found: &mut Vec<Listed>) -> Result<()> {
        self.visit(&self.file.layout.column(&self.file.footer.schema, column), &[column], found)
    }

    fn page(&self, node: usize) -> Result<NodePage<'a>> {
        self.directory.page(self.extents, Directory::page_of(node))
    }

    fn visit(&self, node: &Node, path: &[usize], found: &mut Vec<Listed>) -> Result<()> {
        let listed =
            |role, stream, shape| Listed { path: path.into(), role, stream, shape, order: None };
        let mut add = |role, stream, shape| found.push(listed(role, stream, shape));
        let page = self.page(node.number)?;
        let stream = page.stream(node.number)?;
        if let Some(children) = node.children() {
            add(Role::Rows, stream, presence_shape());
            let mut children = children.iter().enumerate();
            return children
                .try_for_each(|(at, child)| self.visit(child, &[path, &[at]].concat(), found));
        }
        for (number, field) in node.dictionaries() {
            add(Role::Support, self.page(number)?.dictionary(number)?, Shape::of(&field));
        }
        let (fields, map) = match (node.map_fields(), page.flat_map(node.number)?) {
            (Some(fields), Some(map)) => (fields, map),
            (fields, _) => {
                let role = fields.map_or(Role::Rows, |_| Role::PlainMap);
                let order = bounds_order(node.field.data_type());
                found.push(Listed { order, ..listed(role, stream, node.shape()) });
                return Ok(());
            }
        };
        add(Role::Rows, stream, presence_shape());
        add(Role::Support, map.order.clone(), order_shape());
        add(Role::Support, map.codes.clone(), Shape::INDEX);
        if let Some(lists) = &map.key_lists {
            add(Role::Support, lists.stream.clone(), key_lists_shape());
        }
        if let Some(index) = &map.row_index {
            let headless = Stream { body: index.range(), ..Stream::default() };
            add(Role::RowIndex(index.clone(), self.rows), headless, Shape::Unit);
        }
        for number in 0..map.pages() {
            let page = map.page(self.extents, number)?;
            for at in 0..page.keys() {
                let stored = page.key(at)?;
                let key_type = (!fields.is_variant).then_some(fields.key_type);
                let (key, variant_type) = describe_key(key_type, stored)?;
                let order = match fields.type_of_stream(stored)? {
                    Some(own) => bounds_order(&own.data_type()),
                    None => bounds_order(fields.value.data_type()),
                };
                let (role, shape) = (Role::Key(key, variant_type), fields.stream_of(stored)?);
                found.push(Listed { order, ..listed(role, page.stream(at)?, shape) });
            }
            for bucket in (number..map.buckets).step_by(map.pages()) {
                found.push(listed(Role::Overflow, page.bucket(bucket)?, fields.bucket_stream()));
            }
        }
        Ok(())
    }
}

/// Bytes of a file, and the top-level column that they belong to.
type ColumnRange = (Range<u64>, usize);

/// What [`column_ranges`] numbers after the last column.
pub const LOOKUP_PARTS: [&str; 2] = ["(row copy)", "(indexes)"];

/// What some stripe of the table has an index of, as a writer's options would name it.
pub fn indexed(table: &Table) -> Vec<String> {
    let file = &table.view.file;
    let mut names = Vec::from_iter(file.footer.summary.indexed.iter().map(|one| file.name_of(one)));
    // A Variant's path has an index for each type.
    names.dedup();
    names
}

/// What follows the column in the name of one of the table's indexes, such as `.tags['k']`.
pub fn within_column(table: &Table, subject: &Subject) -> String {
    table.view.file.name_in_parts(subject).map(|(.., within)| within).unwrap_or_default()
}

/// For each stripe, the ranges of the file that hold streams, in order, each with its column.
pub fn column_ranges(table: &Table) -> Result<Vec<Vec<ColumnRange>>> {
    let file = &table.view.file;
    let of_stripe = |&stripe: &usize| {
        let (streams, lookups, _) =
            list(table, stripe).map_err(|error| file.locate(stripe, error))?;
        let (offset, columns) =
            (file.footer.stripes[stripe].offset, file.footer.schema.fields().len());
        let copy = lookups.row_copy.iter().map(|copy| (copy.range(), columns));
        let parts =
            copy.chain(lookups.indexes.iter().map(|index| (index.range.clone(), columns + 1)));
        let mut ranges =
            Vec::from_iter(parts.map(|(part, own)| (offset + part.start..offset + part.end, own)));
        for Listed { path, stream, .. } in streams {
            let parts = [stream.body.clone(), stream.head.start..stream.zones().end].into_iter();
            let parts = parts.filter(|part| !part.is_empty());
            ranges.extend(parts.map(|part| (offset + part.start..offset + part.end, path[0])));
        }
        ranges.sort_unstable_by_key(|(range, _)| range.start);
        ranges.dedup_by(|next, last| {
            let joins = last.1 == next.1 && last.0.end == next.0.start;
            if joins {
                last.0.end = next.0.end;
            }
            joins
        });
        Ok(ranges)
    };
    table.view.stripes.iter().map(of_stripe).collect()
}

/// Where a table's bytes come from.
pub fn source(table: &Table) -> Arc<dyn Source> {
    match &table.source {
        AnySource::Blocking(source) => source.clone(),
        AnySource::Async(_) => Arc::new(Held { spans: Vec::new(), table: table.clone() }),
    }
}
