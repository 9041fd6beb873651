//! Writing a stripe's directory: the pages of keys, the pages of nodes, then the header.

use std::ops::Range;

use flatbuffers::{FlatBufferBuilder, WIPOffset};

use super::{Lookups, NODES_PER_PAGE, StripeEntry, VERSION, fb};
use crate::checksum::{Blocks, Sealed, crc32c};
use crate::error::{Result, over_limit};
use crate::flatmap::MapSize;
use crate::limits::MAX_METADATA_BYTES;
use crate::stream::Stream;
use crate::variant::placement_hash;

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
    pub has_duplicate_keys: bool,
    /// For a Variant: a bit for each type that its buckets hold.
    pub bucket_types: Option<u32>,
    /// The order stream.
    pub order: Stream,
    /// Where the row index is, and its salt.
    pub row_index: (Range<u64>, u32),
    /// The key lists, which may not exist.
    pub key_lists: Stream,
    /// Whether slots, anchors and the order stream give the order too.
    pub in_slot_order: bool,
    /// Where the streams of keys and buckets are.
    pub streams: Range<u64>,
    /// Which distinct row each row is, if they are stored once, and how many those are.
    pub codes: (Stream, u32),
}

pub(super) fn entry(stream: &Stream, bounds: &mut Vec<u8>) -> fb::Stream {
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

/// For each page of a map, the positions of its keys among `keys`, in its order.
fn paginate(keys: &[&[u8]], buckets: usize, is_variant: bool) -> Vec<Vec<usize>> {
    let count = (keys.len() + buckets.max(1)).div_ceil(ENTRIES_PER_PAGE).next_power_of_two();
    let mut pages = vec![Vec::new(); count];
    (0..keys.len()).for_each(|at| pages[placement_hash(keys[at], is_variant) % count].push(at));
    pages.iter_mut().for_each(|page| page.sort_unstable_by_key(|at| keys[*at]));
    pages
}

/// The number that key lists have for each of a map's `keys`: its position in the directory.
pub fn key_numbers(keys: &[&[u8]], buckets: usize, is_variant: bool) -> Vec<u32> {
    let mut numbers = vec![0; keys.len()];
    let in_order = paginate(keys, buckets, is_variant).concat();
    in_order.into_iter().zip(0..).for_each(|(at, own)| numbers[at] = own);
    numbers
}

/// The pages, and how many keys there are up to the end of each.
fn key_pages(map: &FlatEntry) -> (Sealed, Vec<u32>) {
    let keys = Vec::from_iter(map.keys.iter().map(|(key, _)| &key[..]));
    let pages = paginate(&keys, map.buckets.len(), map.bucket_types.is_some());
    let (count, mut page_keys) = (pages.len(), Vec::new());
    let (mut builder, mut blocks) = (FlatBufferBuilder::new(), Blocks::default());
    for (number, page) in pages.into_iter().enumerate() {
        page_keys.push(page_keys.last().unwrap_or(&0) + page.len() as u32);
        let (mut bounds, mut keys, mut ends, mut streams) = (vec![], vec![], vec![], vec![]);
        let (mut fields, mut field_ends) = (vec![], vec![]);
        for (key, stream) in page.into_iter().map(|at| &map.keys[at]) {
            fields.extend_from_slice(&stream.fields);
            field_ends.push(fields.len() as u32);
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
            field_ends: (!fields.is_empty()).then(|| builder.create_vector(&field_ends)),
            fields: (!fields.is_empty()).then(|| builder.create_vector(&fields)),
        };
        let root = fb::KeyPage::create(&mut builder, &args);
        finish(&mut builder, root, &mut blocks);
    }
    (blocks.seal(), page_keys)
}

fn key_lists<'a>(
    builder: &mut FlatBufferBuilder<'a>,
    map: &FlatEntry,
    page_keys: &[u32],
) -> WIPOffset<fb::KeyLists<'a>> {
    let keys = map.keys.iter().map(|(key, stream)| MapSize::of_key(key, stream));
    let MapSize { entries, nulls, key_bytes, weight } =
        keys.chain(map.buckets.iter().map(MapSize::of_bucket)).sum();
    let args = fb::KeyListsArgs {
        stream: Some(&entry(&map.key_lists, &mut Vec::new())),
        in_slot_order: map.in_slot_order,
        page_keys: Some(builder.create_vector(page_keys)),
        streams_offset: map.streams.start,
        streams_length: map.streams.end - map.streams.start,
        entries,
        nulls,
        key_bytes,
        weight,
    };
    fb::KeyLists::create(builder, &args)
}

/// The directory for streams that end at `offset`, and the stripe's entry without its position in the
/// file and its checksum.
pub fn write_directory(
    (nodes, lookups): (&[NodeEntry], &Lookups),
    offset: u64,
    rows: u32,
    fingerprint: u64,
) -> Result<(Vec<u8>, StripeEntry)> {
    let keys = nodes.iter().flat_map(|node| &node.flat).flat_map(|map| &map.keys);
    let key_bytes: usize = keys.map(|(key, stream)| key.len() + stream.fields.len() + 200).sum();
    if key_bytes + 200 * nodes.len() > MAX_METADATA_BYTES {
        return Err(over_limit("a stripe's directory would pass 1 GiB"));
    }
    let (mut out, mut builder, mut blocks) =
        (Vec::new(), FlatBufferBuilder::new(), Blocks::default());
    for (page, nodes) in nodes.chunks(NODES_PER_PAGE).enumerate() {
        let (mut bounds, mut maps) = (Vec::new(), Vec::new());
        let streams: Vec<_> = nodes.iter().map(|node| entry(&node.stream, &mut bounds)).collect();
        for (node, number) in nodes.iter().zip(page * NODES_PER_PAGE..) {
            let Some(map) = &node.flat else { continue };
            let (pages, page_keys) = key_pages(map);
            let [order, codes] = [&map.order, &map.codes.0].map(|one| entry(one, &mut Vec::new()));
            let (index, row_index_salt) = map.row_index.clone();
            let args = fb::FlatMapArgs {
                node: number as u32,
                keys: map.keys.len() as u32,
                buckets: map.buckets.len() as u32,
                has_repeats: map.has_duplicate_keys,
                pages_offset: offset + out.len() as u64,
                page_ends: Some(builder.create_vector(&pages.ends)),
                salt: pages.salt,
                order: map.order.exists().then_some(&order),
                row_index_offset: index.start,
                row_index_length: (index.end - index.start) as u32,
                row_index_salt,
                key_lists: map.key_lists.exists().then(|| key_lists(&mut builder, map, &page_keys)),
                codes: map.codes.0.exists().then_some(&codes),
                distinct_rows: map.codes.1,
                is_variant: map.bucket_types.is_some(),
                bucket_types: map.bucket_types.unwrap_or(0),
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
        ..lookups.write(&mut builder)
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
