//! Giving encoded streams their places in a stripe.

use std::io::Write;

use dally_format::checksum::{Digest, Sealed, crc32c};
use dally_format::error::Result;
use dally_format::lookup::{Index, Subject};
use dally_format::metadata::{
    FlatEntry, Lookups, NodeEntry, RowCopy, StripeEntry, write_bands, write_directory,
};
use dally_format::stream::{Encoded, Stream};

/// An encoded part of a stripe. A flat map's parts come together, and `EndOfMap` follows them.
pub(crate) enum Output {
    Node(usize, Encoded),
    /// With the number of distinct rows.
    Codes(Encoded, u32),
    /// With whether slots and anchors give the order too.
    KeyLists(Encoded, bool),
    Key(Vec<u8>, Encoded),
    Bucket(Encoded),
    Order(Encoded),
    Index(Subject, Sealed),
    /// The bands of a row copy come together, and `EndOfRowCopy` follows them.
    Band(Encoded),
    EndOfRowCopy {
        pool: Encoded,
        weight: u64,
    },
    /// A row index comes with the size that the rest of its map must have, for it to be kept.
    EndOfMap {
        node: usize,
        has_duplicate_keys: bool,
        bucket_types: Option<u32>,
        row_index: Option<(Sealed, usize)>,
    },
}

impl Output {
    /// Whether it belongs to an index or the row copy.
    pub fn is_lookup(&self) -> bool {
        matches!(self, Self::Index(..) | Self::Band(_) | Self::EndOfRowCopy { .. })
    }

    /// The same part, for a stripe whose nodes have other numbers.
    pub fn renumbered(mut self, number: impl Fn(usize) -> usize) -> Self {
        if let Self::Node(node, _)
        | Self::EndOfMap { node, .. }
        | Self::Index(Subject { node, .. }, _) = &mut self
        {
            *node = number(*node);
        }
        self
    }
}

/// A stripe that has been written.
pub struct Written {
    /// With no offset yet.
    pub entry: StripeEntry,
    /// Its last bytes.
    pub directory: Vec<u8>,
}

/// Writes each body as it comes. The heads of a flat map or a row copy wait, and lie together after
/// its bodies, so that one request fetches them all.
pub(crate) struct Placer<'a> {
    sink: &'a mut dyn Write,
    offset: u64,
    digest: Digest,
    nodes: Vec<NodeEntry>,
    map: FlatEntry,
    map_bytes: usize,
    heads: Vec<u8>,
    bands: Vec<Stream>,
    lookups: Lookups,
}

fn move_head(stream: &mut Stream, by: u64) {
    stream.head = stream.head.start + by..stream.head.end + by;
}

impl<'a> Placer<'a> {
    pub fn new(sink: &'a mut dyn Write, nodes: usize) -> Self {
        let nodes = std::iter::repeat_with(NodeEntry::default).take(nodes).collect();
        let (digest, map, heads, bands, lookups) = Default::default();
        Self { sink, offset: 0, digest, nodes, map, map_bytes: 0, heads, bands, lookups }
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.digest.update(bytes);
        self.offset += bytes.len() as u64;
        Ok(self.sink.write_all(bytes)?)
    }

    fn body(&mut self, encoded: &Encoded) -> Result<Stream> {
        let start = self.offset;
        encoded.body.iter().try_for_each(|part| self.write(part))?;
        Ok(Stream { body: start..self.offset, ..encoded.stream.clone() })
    }

    /// A stream whose head follows its body.
    fn stream(&mut self, encoded: &Encoded) -> Result<Stream> {
        let mut stream = self.body(encoded)?;
        move_head(&mut stream, self.offset);
        self.write(&encoded.head).map(|()| stream)
    }

    fn headless_stream(&mut self, encoded: &Encoded) -> Result<Stream> {
        let mut stream = self.body(encoded)?;
        self.map_bytes += stream.stored_bytes() as usize;
        move_head(&mut stream, self.heads.len() as u64);
        self.heads.extend_from_slice(&encoded.head);
        Ok(stream)
    }

    pub fn place(&mut self, output: Output) -> Result<()> {
        match output {
            Output::Node(number, encoded) => self.nodes[number].stream = self.stream(&encoded)?,
            Output::Codes(encoded, rows) => self.map.codes = (self.stream(&encoded)?, rows),
            Output::KeyLists(encoded, in_slot_order) => {
                (self.map.key_lists, self.map.in_slot_order) =
                    (self.stream(&encoded)?, in_slot_order);
            }
            Output::Key(key, encoded) => {
                let stream = self.headless_stream(&encoded)?;
                self.map.keys.push((key, stream));
            }
            Output::Bucket(encoded) => {
                let stream = self.headless_stream(&encoded)?;
                self.map.buckets.push(stream);
            }
            Output::Order(encoded) => self.map.order = self.headless_stream(&encoded)?,
            Output::Index(subject, Sealed { bytes, ends, salt }) => {
                let (range, pages) =
                    (self.offset..self.offset + bytes.len() as u64, ends.len() as u32);
                self.lookups.indexes.push(Index { subject, range, pages, salt });
                self.write(bytes.items())?;
            }
            Output::Band(encoded) => {
                let stream = self.headless_stream(&encoded)?;
                self.bands.push(stream);
            }
            Output::EndOfRowCopy { pool, weight } => self.end_row_copy(&pool, weight)?,
            Output::EndOfMap { node, has_duplicate_keys, bucket_types, row_index } => {
                (self.map.has_duplicate_keys, self.map.bucket_types) =
                    (has_duplicate_keys, bucket_types);
                self.nodes[node].flat = Some(Box::new(self.end_map(row_index)?));
            }
        }
        Ok(())
    }

    fn end_map(&mut self, row_index: Option<(Sealed, usize)>) -> Result<FlatEntry> {
        let (mut map, heads) = (std::mem::take(&mut self.map), std::mem::take(&mut self.heads));
        let keys = map.keys.iter_mut().map(|(_, stream)| stream);
        keys.chain(&mut map.buckets)
            .chain([&mut map.order])
            .for_each(|s| move_head(s, self.offset));
        self.write(&heads)?;
        let map_bytes = std::mem::take(&mut self.map_bytes);
        map.streams = self.offset - map_bytes as u64..self.offset;
        if let Some((index, _)) = row_index.filter(|(_, least)| map_bytes >= *least) {
            let start = self.offset;
            self.write(index.bytes.items())?;
            map.row_index = (start..self.offset, index.salt);
        }
        Ok(map)
    }

    /// All that a reader needs beside the blocks lies together after them.
    fn end_row_copy(&mut self, pool: &Encoded, weight: u64) -> Result<()> {
        let (mut bands, heads) = (std::mem::take(&mut self.bands), std::mem::take(&mut self.heads));
        let blocks = bands.first().map_or(self.offset, |band| band.body.start)..self.offset;
        let pool = self.stream(pool)?;
        bands.iter_mut().for_each(|band| move_head(band, self.offset));
        self.write(&heads)?;
        let list = write_bands(&bands);
        self.lookups.row_copy = Some(RowCopy {
            blocks,
            block_count: bands.iter().map(|band| band.rows.div_ceil(1 << band.chunk_shift)).sum(),
            weight,
            pool,
            bands: self.offset..self.offset + list.len() as u64,
            bands_checksum: crc32c(&list),
        });
        self.map_bytes = 0;
        self.write(&list)
    }

    /// Writes the directory.
    pub fn finish(mut self, rows: u32, fingerprint: u64) -> Result<Written> {
        let parts = (&self.nodes[..], &self.lookups);
        let (directory, entry) = write_directory(parts, self.offset, rows, fingerprint)?;
        self.write(&directory)?;
        Ok(Written { entry: StripeEntry { checksum: self.digest.value(), ..entry }, directory })
    }
}
