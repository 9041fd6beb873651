//! A stripe in memory, whose streams can be taken as they are or decoded.

use arrow_schema::SchemaRef;
use bytes::Bytes;
use dally_format::checksum::Sealed;
use dally_format::error::{Result, corrupt};
use dally_format::extents::Extents;
use dally_format::layout::{Layout, Node};
use dally_format::lookup::Index;
use dally_format::metadata::{Directory, FlatMap, Footer, Lookups, NodePage, StripeEntry};
use dally_format::pick::Pick;
use dally_format::stream::{Coverage, Encoded, LoadedStream, Stream, StreamIndex};
use dally_format::values::{Shape, Values};
use dally_memory::{Buf, Scratch};

use super::map::{KeyChange, StoredMap};
use crate::flatmap::is_worth_trying;
use crate::placement::Output;
use crate::{MapLayout, WriteOptions};

/// A stripe whose checksum has been verified.
pub struct StoredStripe {
    schema: SchemaRef,
    pub(super) layout: Layout,
    pub(super) rows: usize,
    pub(super) extents: Extents,
    /// A copy, since what is verified once must not lie in a mapping.
    pub(super) pages: Extents,
    directory: Directory,
}

impl StoredStripe {
    /// The stripe with this entry in `footer`.
    pub fn new(footer: &Footer, entry: &StripeEntry, bytes: Bytes) -> Result<Self> {
        let (layout, [mut extents, mut pages]) = (footer.layout(), <[Extents; 2]>::default());
        let start = entry.tail(entry.directory_length).start;
        pages.extend([(start, Bytes::copy_from_slice(&bytes[start as usize..]))]);
        extents.extend([(0, bytes)]);
        let directory = Directory::read(entry, &pages, footer.fingerprint, layout.nodes())?;
        let (schema, rows) = (footer.schema.clone(), entry.rows as usize);
        Ok(Self { schema, layout, rows, extents, pages, directory })
    }

    /// Its indexes and its row copy.
    pub fn lookups(&self) -> &Lookups {
        &self.directory.lookups
    }

    /// The layout that its writer seems to have been given, which a stripe does not record.
    pub fn map_layout(&self) -> Result<MapLayout> {
        let mut layout = MapLayout::Auto;
        for column in 0..self.schema.fields().len() {
            let node = self.layout.column(&self.schema, column);
            if node.map_fields().is_none() {
                continue;
            }
            let (stream, None) = self.entry(&node)? else { return Ok(MapLayout::Auto) };
            if is_worth_trying(self.rows, stream.weight as usize, &WriteOptions::default()) {
                layout = MapLayout::Plain;
            }
        }
        Ok(layout)
    }

    fn page(&self, node: usize) -> Result<NodePage<'_>> {
        self.directory.page(&self.pages, Directory::page_of(node))
    }

    fn entry(&self, node: &Node) -> Result<(Stream, Option<FlatMap>)> {
        let page = self.page(node.number)?;
        Ok((page.stream(node.number)?, page.flat_map(node.number)?))
    }

    /// A stream as it is.
    pub(super) fn copy(&self, stream: &Stream) -> Result<Encoded> {
        if !stream.exists() {
            return Ok(Encoded::default());
        }
        let length = (stream.body.end - stream.body.start) as usize;
        let body = self.extents.shared(&stream.body).map(|rest| rest.slice(..length));
        Ok(Encoded {
            body: vec![body.ok_or_else(|| corrupt("a stream lies outside its stripe"))?],
            head: self.extents.get(&(stream.head.start..stream.zones().end))?.to_vec(),
            stream: Stream { head: 0..stream.head.end - stream.head.start, ..stream.clone() },
        })
    }

    /// All values that a stream stores, which exists.
    pub(super) fn decode(&self, stream: &Stream, shape: &Shape) -> Result<Values> {
        let (extents, scratch) = (&self.extents, &mut Scratch::default());
        let (rows, mut values) = (stream.stored_rows(), Values::new(shape));
        let index = StreamIndex::read(stream, shape, extents, scratch)?;
        let mut loaded = LoadedStream::new(index, Coverage::Whole, rows, extents);
        loaded.decode_dictionaries(extents, scratch)?;
        loaded.decode(extents, Pick::all(rows), &mut values, scratch).map(|()| values)
    }

    pub(super) fn index(&self, index: &Index) -> Result<Sealed> {
        let ends = (1..=index.pages).map(|page| page * index.page_length() as u32).collect();
        Ok(Sealed { bytes: Buf::of(self.extents.get(&index.range)?), ends, salt: index.salt })
    }

    /// The parts of a column, as they are.
    pub(super) fn column(&self, column: usize) -> Result<Vec<Output>> {
        let mut parts = Vec::new();
        self.add_node(&self.layout.column(&self.schema, column), &mut parts).map(|()| parts)
    }

    fn add_node(&self, node: &Node, parts: &mut Vec<Output>) -> Result<()> {
        let ((stream, map), children) = (self.entry(node)?, node.children());
        if children.is_none() {
            self.add_dictionaries(node, parts)?;
        }
        match map {
            Some(map) => StoredMap::new(self, node, (stream, map))?.add_to(parts)?,
            None => parts.push(Output::Node(node.number, self.copy(&stream)?)),
        }
        children.iter().flatten().try_for_each(|child| self.add_node(child, parts))
    }

    fn add_dictionaries(&self, node: &Node, parts: &mut Vec<Output>) -> Result<()> {
        for (number, _) in node.dictionaries() {
            parts.push(Output::Node(number, self.copy(&self.page(number)?.dictionary(number)?)?));
        }
        Ok(())
    }

    /// The parts of a map after a change, if it is flat and the change leaves most as they are.
    pub(super) fn changed_map(
        &self,
        column: usize,
        change: KeyChange,
    ) -> Result<Option<Vec<Output>>> {
        let node = self.layout.column(&self.schema, column);

        let (stream, Some(map)) = self.entry(&node)? else { return Ok(None) };
        // The values of a dictionary belong to all keys.
        if node.dictionaries().next().is_some() {
            return Ok(None);
        }
        let (mut map, mut parts) = (StoredMap::new(self, &node, (stream, map))?, Vec::new());
        match change {
            KeyChange::Drop(keys) => map.drop_keys(keys)?,
            KeyChange::Set(rows, entries) if map.set_keys(rows, entries)? => {}
            KeyChange::Set(..) => return Ok(None),
        }
        map.add_to(&mut parts).map(|()| Some(parts))
    }
}
