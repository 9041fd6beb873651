//! Writing a stripe's directory: the pages of keys, the pages of nodes, then the header.

use std::ops::Range;

use flatbuffers::{FlatBufferBuilder, WIPOffset};

use super::{NODES_PER_PAGE, StripeEntry, VERSION, fb};
use crate::checksum::{Blocks, Sealed, crc32c, key_hash};
use crate::error::{Result, over_limit};
use crate::limits::MAX_METADATA_BYTES;
use crate::stream::Stream;

const ENTRIES_PER_PAGE: usize = 48;

/// What was written for a node.
#[derive(Default)]
pub struct NodeEntry {
    /// Its own stream, which may not exist.
    pub stream: Stream,
    /// If it is a flat map.
    pub flat: Option<Box<FlatEntry>>,
}

/// What was written for a flat map; see [`FlatMap`](super::FlatMap).
#[derive(Default)]
pub struct FlatEntry {
    /// Each stored key that has a stream.
    pub keys: Vec<(Vec<u8>, Stream)>,
    /// The overflow.
    pub buckets: Vec<Stream>,
    /// Whether a row repeats one of `keys`.
    pub has_repeats: bool,
    /// The order stream.
    pub order: Stream,
    /// Where the row index is, and its salt.
    pub row_index: (Range<u64>, u32),
}

fn entry(stream: &Stream, bounds: &mut Vec<u8>) -> fb::Stream {
    let (min, max) = stream.bounds.as_ref().map_or((&[][..], &[][..]), |(min, max)| (min, max));
    let bounds_offset = bounds.len() as u32;
    bounds.extend(min.iter().chain(max));
    fb::Stream::new(
        stream.body.start,
        stream.head.start,
        (stream.body.end - stream.body.start) as u32,
        (stream.head.end - stream.head.start) as u32,
        stream.head_checksum,
        stream.zones_length,
        stream.rows,
        stream.weight,
        stream.present,
        stream.nulls,
        stream.nans,
        bounds_offset,
        min.len() as u8,
        max.len() as u8,
        stream.bounds.is_some(),
        stream.chunk_shift,
        stream.slot,
    )
}

fn finish<T>(builder: &mut FlatBufferBuilder, root: WIPOffset<T>, blocks: &mut Blocks) {
    builder.finish_minimal(root);
    blocks.push(builder.finished_data());
    builder.reset();
}

fn key_pages(map: &FlatEntry) -> Sealed {
    let count = (map.keys.len() + map.buckets.len()).div_ceil(ENTRIES_PER_PAGE).next_power_of_two();
    let mut pages = vec![Vec::new(); count];
    map.keys.iter().for_each(|key| pages[key_hash(&key.0) as usize % count].push(key));
    let (mut builder, mut blocks) = (FlatBufferBuilder::new(), Blocks::default());
    for (number, mut page) in pages.into_iter().enumerate() {
        page.sort_unstable_by_key(|(key, _)| key);
        let (mut bounds, mut keys, mut ends, mut streams) = (vec![], vec![], vec![], vec![]);
        for (key, stream) in page {
            keys.extend_from_slice(key);
            ends.push(keys.len() as u32);
            streams.push(entry(stream, &mut bounds));
        }
        let buckets = map.buckets.iter().skip(number % map.buckets.len().max(1)).step_by(count);
        let buckets: Vec<_> = buckets.map(|bucket| entry(bucket, &mut Vec::new())).collect();
        let args = fb::KeyPageArgs {
            streams: Some(builder.create_vector(&streams)),
            bounds: Some(builder.create_vector(&bounds)),
            key_ends: Some(builder.create_vector(&ends)),
            keys: Some(builder.create_vector(&keys)),
            buckets: Some(builder.create_vector(&buckets)),
        };
        let root = fb::KeyPage::create(&mut builder, &args);
        finish(&mut builder, root, &mut blocks);
    }
    blocks.seal()
}

/// The directory for streams that end at `offset`, and the stripe's entry without its position in the
/// file and its checksum.
pub fn write_directory(
    nodes: &[NodeEntry],
    offset: u64,
    rows: u32,
    fingerprint: u64,
) -> Result<(Vec<u8>, StripeEntry)> {
    let keys = nodes.iter().flat_map(|node| &node.flat).flat_map(|map| &map.keys);
    if keys.map(|(key, _)| key.len() + 200).sum::<usize>() + 200 * nodes.len() > MAX_METADATA_BYTES
    {
        return Err(over_limit("a stripe's directory would pass 1 GiB"));
    }
    let (mut out, mut builder, mut blocks) =
        (Vec::new(), FlatBufferBuilder::new(), Blocks::default());
    for (page, nodes) in nodes.chunks(NODES_PER_PAGE).enumerate() {
        let (mut bounds, mut maps) = (Vec::new(), Vec::new());
        let streams: Vec<_> = nodes.iter().map(|node| entry(&node.stream, &mut bounds)).collect();
        for (node, number) in nodes.iter().zip(page * NODES_PER_PAGE..) {
            let Some(map) = &node.flat else { continue };
            let (pages, order) = (key_pages(map), entry(&map.order, &mut Vec::new()));
            let (index, row_index_salt) = map.row_index.clone();
            let args = fb::FlatMapArgs {
                node: number as u32,
                keys: map.keys.len() as u32,
                buckets: map.buckets.len() as u32,
                has_repeats: map.has_repeats,
                pages_offset: offset + out.len() as u64,
                page_ends: Some(builder.create_vector(&pages.ends)),
                salt: pages.salt,
                order: map.order.exists().then_some(&order),
                row_index_offset: index.start,
                row_index_length: (index.end - index.start) as u32,
                row_index_salt,
            };
            maps.push(fb::FlatMap::create(&mut builder, &args));
            out.extend_from_slice(pages.bytes.items());
        }
        let args = fb::NodePageArgs {
            streams: Some(builder.create_vector(&streams)),
            bounds: Some(builder.create_vector(&bounds)),
            maps: (!maps.is_empty()).then(|| builder.create_vector(&maps)),
        };
        let root = fb::NodePage::create(&mut builder, &args);
        finish(&mut builder, root, &mut blocks);
    }
    let pages = blocks.seal();
    let args = fb::StripeHeaderArgs {
        version: VERSION,
        fingerprint,
        rows,
        pages_offset: offset + out.len() as u64,
        page_ends: Some(builder.create_vector(&pages.ends)),
        salt: pages.salt,
        ..Default::default()
    };
    let root = fb::StripeHeader::create(&mut builder, &args);
    builder.finish_minimal(root);
    let header = builder.finished_data();
    out.extend_from_slice(pages.bytes.items());
    out.extend_from_slice(header);
    let entry = StripeEntry {
        length: offset + out.len() as u64,
        rows,
        directory_length: out.len() as u32,
        header_length: header.len() as u32,
        header_checksum: crc32c(header),
        ..StripeEntry::default()
    };
    Ok((out, entry))
}
