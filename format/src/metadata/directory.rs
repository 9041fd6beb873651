//! Reading a stripe's directory, a page at a time.

use std::ops::Range;
use std::sync::Arc;

use flatbuffers::Vector;

use super::{Lookups, NODES_PER_PAGE, StripeEntry, check_features, check_version, fb, parse};
use crate::checksum::{is_ignored, unseal, verify};
use crate::error::{Result, corrupt, over_limit};
use crate::extents::Extents;
use crate::flatmap::{MapSize, RowIndex};
use crate::limits::{MAX_CHUNK_SHIFT, MAX_WEIGHT};
use crate::stream::Stream;
use crate::variant::{VariantType, placement_hash};

/// What every entry must lie within.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    length: u64,
    pub rows: u32,
    /// Within a map that stores each distinct row once.
    distinct_rows: Option<u32>,
}

impl Frame {
    pub fn range(self, offset: u64, length: u64) -> Result<Range<u64>> {
        match offset.checked_add(length) {
            Some(end) if end <= self.length => Ok(offset..end),
            _ => Err(corrupt("a directory points outside its stripe")),
        }
    }

    pub fn stream(self, entry: &fb::Stream, bounds: &[u8]) -> Result<Stream> {
        let (start, min, max) =
            (entry.bounds_offset() as usize, entry.min_length(), entry.max_length());
        let bounds = bounds.get(start..start + usize::from(min) + usize::from(max));
        let stream = Stream {
            body: self.range(entry.body_offset(), entry.body_length().into())?,
            head: self.range(entry.head_offset(), entry.head_length().into())?,
            head_checksum: entry.head_checksum(),
            zones_length: entry.zones_length(),
            rows: entry.rows(),
            weight: entry.weight(),
            present: entry.present(),
            nulls: entry.nulls(),
            nans: entry.nans(),
            bounds: bounds.filter(|_| entry.has_bounds()).map(|both| {
                let (min, max) = both.split_at(min.into());
                (min.to_vec(), max.to_vec())
            }),
            fields: Vec::new(),
            chunk_shift: entry.chunk_shift(),
            slot: entry.key_slot(),
            distinct_rows: self.distinct_rows,
        };
        self.range(stream.head.end, stream.zones_length.into())?;
        if stream.rows.max(stream.weight) as usize > MAX_WEIGHT {
            return Err(over_limit("a column of one stripe passes 2 GiB once decoded"));
        }
        let is_sound = stream.present.max(stream.nulls) <= stream.rows
            && stream.chunk_shift <= MAX_CHUNK_SHIFT;
        if is_sound { Ok(stream) } else { Err(corrupt("a stream's counts are impossible")) }
    }

    /// A stream that, if it exists, has a value or a gap for each row of the stripe.
    fn aligned(self, entry: &fb::Stream, bounds: &[u8]) -> Result<Stream> {
        let stream = self.stream(entry, bounds)?;
        if stream.exists() && stream.rows != self.rows {
            return Err(corrupt("a stream does not have its stripe's rows"));
        }
        Ok(stream)
    }

    /// As [`Self::aligned`], for a stream that has no bounds and need not be listed.
    fn optional(self, entry: Option<&fb::Stream>) -> Result<Stream> {
        entry.map_or(Ok(Stream::default()), |entry| self.aligned(entry, &[]))
    }
}

#[derive(Clone, Debug)]
struct Pages {
    offset: u64,
    ends: Vec<u32>,
    salt: u32,
}

impl Pages {
    fn new(frame: Frame, offset: u64, ends: Option<Vector<u32>>, salt: u32) -> Result<Self> {
        let ends: Vec<u32> = ends.unwrap_or_default().iter().collect();
        frame.range(offset, ends.last().map_or(0, |end| (*end).into()))?;
        if ends.is_sorted() {
            Ok(Self { offset, ends, salt })
        } else {
            Err(corrupt("pages overlap"))
        }
    }

    fn range(&self, page: usize) -> Range<u64> {
        let start = page.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.offset + u64::from(start)..self.offset + u64::from(self.ends[page])
    }

    fn open<'a>(&self, extents: &'a Extents, page: usize, what: &str) -> Result<&'a [u8]> {
        unseal(extents.get(&self.range(page))?, self.salt, page, what)
    }
}

fn nth<'a>(streams: Option<Vector<'a, fb::Stream>>, index: usize) -> Result<&'a fb::Stream> {
    let streams = streams.filter(|streams| index < streams.len());
    streams
        .map(|streams| streams.get(index))
        .ok_or_else(|| corrupt("a directory page is too short"))
}

/// One of the pieces that lie end to end in `bytes`.
fn piece<'a>(ends: Vector<u32>, bytes: Option<Vector<'a, u8>>, index: usize) -> Result<&'a [u8]> {
    let start = index.checked_sub(1).map_or(0, |before| ends.get(before));
    let own = bytes.unwrap_or_default().bytes().get(start as usize..ends.get(index) as usize);
    own.ok_or_else(|| corrupt("a key lies outside its page"))
}

/// A stripe's header, which leads to the pages of its nodes.
#[derive(Clone, Debug)]
pub struct Directory {
    frame: Frame,
    pages: Pages,
    /// Its indexes and its row copy.
    pub lookups: Arc<Lookups>,
}

impl Directory {
    /// Reads the header of a stripe whose schema has this fingerprint and this many nodes.
    pub fn read(
        entry: &StripeEntry,
        extents: &Extents,
        fingerprint: u64,
        nodes: usize,
    ) -> Result<Self> {
        let bytes = extents.get(&entry.tail(entry.header_length))?;
        verify(bytes, entry.header_checksum, "the stripe's header")?;
        let header = parse::<fb::StripeHeader>(bytes, "the stripe's header")?;
        check_version(header.version())?;
        check_features(header.required_features())?;
        let frame = Frame { length: entry.length, rows: entry.rows, distinct_rows: None };
        let pages = Pages::new(frame, header.pages_offset(), header.page_ends(), header.salt())?;
        let is_own = header.fingerprint() == fingerprint || is_ignored();
        if !is_own || pages.ends.len() != nodes.div_ceil(NODES_PER_PAGE) {
            return Err(corrupt("the stripe was written for another schema"));
        }
        if header.rows() != entry.rows {
            return Err(corrupt("the stripe and the footer disagree on its rows"));
        }
        Ok(Self { frame, pages, lookups: Arc::new(Lookups::read(header, frame, nodes)?) })
    }

    /// The streams of the row copy's bands, from the list at [`RowCopy::bands`](super::RowCopy).
    pub fn bands(&self, extents: &Extents) -> Result<Vec<Stream>> {
        self.lookups.row_copy.as_ref().map_or(Ok(Vec::new()), |copy| copy.read(extents, self.frame))
    }

    /// The number of the page that describes `node`.
    pub fn page_of(node: usize) -> usize {
        node / NODES_PER_PAGE
    }

    /// Where a page is.
    pub fn range(&self, page: usize) -> Range<u64> {
        self.pages.range(page)
    }

    /// Checks a page that is loaded.
    pub fn page<'a>(&self, extents: &'a Extents, page: usize) -> Result<NodePage<'a>> {
        let table = parse::<fb::NodePage>(
            self.pages.open(extents, page, "directory page")?,
            "a directory page",
        )?;
        Ok(NodePage { table, frame: self.frame })
    }
}

/// The entries of a run of nodes.
#[derive(Clone, Copy)]
pub struct NodePage<'a> {
    table: fb::NodePage<'a>,
    frame: Frame,
}

impl NodePage<'_> {
    fn entry(&self, node: usize) -> Result<(&fb::Stream, &[u8])> {
        let bounds = self.table.bounds().unwrap_or_default().bytes();
        Ok((nth(self.table.streams(), node % NODES_PER_PAGE)?, bounds))
    }

    /// The stream of a node.
    pub fn stream(&self, node: usize) -> Result<Stream> {
        self.entry(node).and_then(|(entry, bounds)| self.frame.aligned(entry, bounds))
    }

    /// The stream of a dictionary's values, which has rows of its own.
    pub fn dictionary(&self, node: usize) -> Result<Stream> {
        self.entry(node).and_then(|(entry, bounds)| self.frame.stream(entry, bounds))
    }

    /// `None` unless the node is a map that is flat in this stripe.
    pub fn flat_map(&self, node: usize) -> Result<Option<FlatMap>> {
        let mut maps = self.table.maps().into_iter().flatten();
        let Some(map) = maps.find(|map| map.node() as usize == node) else { return Ok(None) };
        let (frame, keys, buckets) = (self.frame, map.keys() as usize, map.buckets() as usize);
        let pages = Pages::new(frame, map.pages_offset(), map.page_ends(), map.salt())?;
        let most = pages.ends.last().map_or(0, |end| *end as usize / size_of::<fb::Stream>());
        if !pages.ends.len().is_power_of_two() || buckets.count_ones() > 1 || keys + buckets > most
        {
            return Err(corrupt("a map's directory has an impossible size"));
        }
        let index = frame.range(map.row_index_offset(), map.row_index_length().into())?;
        let index = (!index.is_empty())
            .then(|| RowIndex::new(index, map.row_index_salt(), keys, frame.rows));
        let (codes, distinct_rows) = (frame.optional(map.codes())?, map.distinct_rows());
        if codes.exists() && !((1..=frame.rows).contains(&distinct_rows) && index.is_none()) {
            return Err(corrupt("a map's distinct rows are impossible"));
        }
        let frame = Frame { distinct_rows: codes.exists().then_some(distinct_rows), ..frame };
        let lists = map.key_lists().map(|lists| KeyListsEntry::new(lists, frame, (&pages, keys)));
        Ok(Some(FlatMap {
            keys,
            buckets,
            has_duplicate_keys: map.has_repeats(),
            is_variant: map.is_variant(),
            bucket_types: map.bucket_types(),
            order: frame.optional(map.order())?,
            row_index: index.transpose()?,
            key_lists: lists.transpose()?,
            codes,
            pages,
            frame,
        }))
    }
}

/// What a directory says of a map that has key lists.
#[derive(Clone, Debug)]
pub struct KeyListsEntry {
    /// The lists.
    pub stream: Stream,
    /// Whether slots and anchors give the order too, so that chosen keys need no lists.
    pub in_slot_order: bool,
    /// Where the streams of all keys and buckets are.
    pub streams: Range<u64>,
    /// What those hold.
    pub size: MapSize,
    /// How many keys there are up to the end of each page.
    page_keys: Vec<u32>,
}

impl KeyListsEntry {
    fn new(lists: fb::KeyLists, frame: Frame, (pages, keys): (&Pages, usize)) -> Result<Self> {
        let page_keys = Vec::from_iter(lists.page_keys().unwrap_or_default());
        let stream = frame.optional(lists.stream())?;
        let fits = page_keys.len() == pages.ends.len() && page_keys.last() == Some(&(keys as u32));
        if !(fits && page_keys.is_sorted() && stream.exists()) {
            return Err(corrupt("a map's key lists do not fit its pages"));
        }
        let (entries, nulls) = (lists.entries(), lists.nulls().min(lists.entries()));
        Ok(Self {
            stream,
            in_slot_order: lists.in_slot_order(),
            streams: frame.range(lists.streams_offset(), lists.streams_length())?,
            size: MapSize { entries, nulls, key_bytes: lists.key_bytes(), weight: lists.weight() },
            page_keys,
        })
    }
}

/// A map that is flat in a stripe.
#[derive(Clone, Debug)]
pub struct FlatMap {
    /// How many keys have streams.
    pub keys: usize,
    /// How many buckets hold the other keys: none, or a power of two.
    pub buckets: usize,
    /// Whether a row repeats a key that has a stream. The repeats are in its bucket.
    pub has_duplicate_keys: bool,
    /// Whether it holds the paths of a Variant.
    pub is_variant: bool,
    /// If so: a [bit](VariantType::bit) for each type that some entry in a bucket has.
    pub bucket_types: u32,
    /// For the rows whose keys are not in the order of their slots.
    pub order: Stream,
    /// Which keys each row has.
    pub row_index: Option<RowIndex>,
    /// The streams of each row's entries, in their order.
    pub key_lists: Option<KeyListsEntry>,
    /// If it stores each distinct row once: which of those each row is.
    pub codes: Stream,
    pages: Pages,
    frame: Frame,
}

impl FlatMap {
    /// How many pages of keys.
    pub fn pages(&self) -> usize {
        self.pages.ends.len()
    }

    /// How many distinct rows it stores, if it has codes.
    pub fn distinct_rows(&self) -> Option<usize> {
        self.frame.distinct_rows.map(|rows| rows as usize)
    }

    /// The page that lists a stored key, and its bucket.
    pub fn page_of(&self, key: &[u8]) -> usize {
        placement_hash(key, self.is_variant) % self.pages()
    }

    /// The bucket that may hold a stored key, if there are any.
    pub fn bucket_of(&self, key: &[u8]) -> Option<usize> {
        placement_hash(key, self.is_variant).checked_rem(self.buckets)
    }

    /// The page that describes the key or the bucket for which key lists have this number.
    pub fn page_of_number(&self, number: usize) -> usize {
        match number.checked_sub(self.keys) {
            Some(bucket) => bucket % self.pages(),
            None => self.page_keys().partition_point(|end| *end as usize <= number),
        }
    }

    fn page_keys(&self) -> &[u32] {
        self.key_lists.as_ref().map_or(&[], |lists| &lists.page_keys)
    }

    /// Where a page is.
    pub fn range(&self, page: usize) -> Range<u64> {
        self.pages.range(page)
    }

    /// Where all pages are.
    pub fn all_pages(&self) -> Range<u64> {
        self.pages.offset..self.range(self.pages() - 1).end
    }

    /// Checks a page that is loaded.
    pub fn page<'a>(&self, extents: &'a Extents, page: usize) -> Result<KeyPage<'a>> {
        let table =
            parse::<fb::KeyPage>(self.pages.open(extents, page, "key page")?, "a key page")?;
        let end_of = |page: usize| self.page_keys().get(page).map(|end| *end as usize);
        let first_number = page.checked_sub(1).and_then(end_of).unwrap_or(0);
        let own = KeyPage { table, frame: self.frame, pages: self.pages(), first_number };
        if end_of(page).is_some_and(|end| end != first_number + own.keys()) {
            return Err(corrupt("a map's key lists do not fit its pages"));
        }
        Ok(own)
    }
}

/// Some of a flat map's keys, in the order of their bytes, and the buckets of the same hashes.
#[derive(Clone, Copy)]
pub struct KeyPage<'a> {
    table: fb::KeyPage<'a>,
    frame: Frame,
    pages: usize,
    first_number: usize,
}

impl<'a> KeyPage<'a> {
    /// How many keys.
    pub fn keys(&self) -> usize {
        self.table.key_ends().unwrap_or_default().len()
    }

    /// The number that key lists have for its first key.
    pub fn first_number(&self) -> usize {
        self.first_number
    }

    /// The stored form of a key.
    pub fn key(&self, index: usize) -> Result<&'a [u8]> {
        piece(self.table.key_ends().unwrap_or_default(), self.table.keys(), index)
    }

    /// The stream of a key.
    pub fn stream(&self, index: usize) -> Result<Stream> {
        let bounds = self.table.bounds().unwrap_or_default().bytes();
        let stream = self.frame.aligned(nth(self.table.streams(), index)?, bounds)?;
        let (ends, fields) = (self.table.field_ends(), self.table.fields());
        let fields = ends.filter(|ends| index < ends.len()).map(|ends| piece(ends, fields, index));
        Ok(Stream { fields: fields.transpose()?.unwrap_or_default().to_vec(), ..stream })
    }

    /// As [`Self::stream`] without the bounds, which spares two allocations.
    pub fn unbounded_stream(&self, index: usize) -> Result<Stream> {
        self.frame.aligned(nth(self.table.streams(), index)?, &[])
    }

    /// The index of `key`, if it has a stream.
    pub fn find(&self, key: &[u8]) -> Result<Option<usize>> {
        Ok(self.search(key)?.ok())
    }

    /// For a Variant: each type of a path that has a stream, and its index.
    pub fn find_path(&self, path: &[u8]) -> Result<Vec<(VariantType, usize)>> {
        let (Ok(first) | Err(first), mut found) = (self.search(path)?, Vec::new());
        for index in first..self.keys() {
            // Only a name that starts with a control character can lie among them.
            match self.key(index)?.strip_prefix(path) {
                Some([tag]) => found.extend(VariantType::of_tag(*tag).map(|own| (own, index))),
                Some([] | [..b' ', ..]) => {}
                _ => break,
            }
        }
        Ok(found)
    }

    /// As a slice's binary search.
    fn search(&self, key: &[u8]) -> Result<Result<usize, usize>> {
        let (mut low, mut high) = (0, self.keys());
        while low < high {
            let middle = low.midpoint(high);
            match self.key(middle)?.cmp(key) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Ok(Ok(middle)),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        Ok(Err(low))
    }

    /// The stream of a bucket whose number agrees with the page's in their low bits.
    pub fn bucket(&self, number: usize) -> Result<Stream> {
        self.frame.aligned(nth(self.table.buckets(), number / self.pages)?, &[])
    }
}
