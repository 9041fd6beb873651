//! How a file was laid out, so that a test can show that it reached what it is meant to.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;

use dally::Bytes;
use dally_format::extents::Extents;
use dally_format::layout::Node;
use dally_format::metadata::{Directory, FlatMap, Footer, Lookups};
use dally_format::stream::{Stream, StreamIndex};
use dally_format::values::Shape;
use dally_memory::Scratch;

use super::{Random, for_seeds};

/// A part of the format that the writer may choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Digits,
    OverlappingLists,
    DictionaryOfLists,
    /// Key lists, which alone keep the order.
    ListsAlone,
    /// Key lists, and slots that give the same order.
    ListsAndSlots,
    ListsAndBuckets,
    /// Key lists over so many rare streams that a scan decodes those at once.
    RareStreams,
    RepeatedRows,
    RepeatedRowsAndLists,
    RepeatedRowsAndBuckets,
    RepeatedRowsAndOrder,
    RepeatedRowsAndKeys,
    RowIndex,
    RowCopy,
    /// A row copy that has common values.
    Pool,
    Index,
    FlatVariant,
    VariantBuckets,
}

pub type Features = BTreeSet<Feature>;

/// A stripe of a file, with its directory.
pub struct Stripe {
    /// Its place in the file.
    pub offset: u64,
    header: Range<u64>,
    extents: Extents,
    directory: Directory,
    columns: Vec<Node>,
}

impl Stripe {
    pub fn all(file: &Bytes) -> Vec<Self> {
        let size = file.len() as u64;
        let start = file.len() - Footer::length(file, size).unwrap();
        let footer = Footer::read(&file[start..], size).unwrap();
        let (schema, layout) = (&footer.schema, footer.layout());
        let stripes = footer.stripes.iter().map(|entry| {
            let mut extents = Extents::default();
            extents.extend([(0, file.slice(entry.offset as usize..))]);
            let directory =
                Directory::read(entry, &extents, footer.fingerprint, layout.nodes()).unwrap();
            let columns = (0..schema.fields().len()).map(|at| layout.column(schema, at)).collect();
            Self {
                offset: entry.offset,
                header: entry.tail(entry.header_length),
                extents,
                directory,
                columns,
            }
        });
        stripes.collect()
    }

    pub fn lookups(&self) -> &Lookups {
        &self.directory.lookups
    }

    /// Where its header is.
    pub fn header(&self) -> Range<u64> {
        self.header.clone()
    }

    pub fn flat_map(&self, node: usize) -> Option<FlatMap> {
        let page = self.directory.page(&self.extents, Directory::page_of(node)).unwrap();
        page.flat_map(node).unwrap()
    }

    /// The stored form of each key of `map` that has a stream, and that stream.
    pub fn keys(&self, map: &FlatMap) -> Vec<(Vec<u8>, Stream)> {
        let pages = (0..map.pages()).map(|page| map.page(&self.extents, page).unwrap());
        let entries = pages.flat_map(|page| (0..page.keys()).map(move |at| (page, at)));
        entries.map(|(page, at)| (page.key(at).unwrap().into(), page.stream(at).unwrap())).collect()
    }

    fn note_node(&self, node: &Node, found: &mut Features) {
        use Feature::*;
        if let Some(children) = node.children() {
            return children.iter().for_each(|child| self.note_node(child, found));
        }
        let Some(map) = self.flat_map(node.number) else {
            let page = self.directory.page(&self.extents, Directory::page_of(node.number)).unwrap();
            return self.note_stream(&page.stream(node.number).unwrap(), &node.shape(), found);
        };
        let (keys, fields) = (self.keys(&map), node.map_fields().unwrap());
        for (key, stream) in &keys {
            self.note_stream(stream, &fields.stream_of(key).unwrap(), found);
        }
        let rare = keys.iter().filter(|(_, stream)| stream.present <= stream.rows / 8).count();
        let (lists, repeats) = (map.key_lists.as_ref(), map.codes.exists());
        let features = [
            (ListsAlone, lists.is_some_and(|lists| !lists.in_slot_order)),
            (ListsAndSlots, lists.is_some_and(|lists| lists.in_slot_order)),
            (ListsAndBuckets, lists.is_some() && map.buckets > 0),
            (RareStreams, lists.is_some() && !repeats && rare >= 32),
            (RepeatedRows, repeats),
            (RepeatedRowsAndLists, repeats && lists.is_some()),
            (RepeatedRowsAndBuckets, repeats && map.buckets > 0),
            (RepeatedRowsAndOrder, repeats && map.order.exists()),
            (RepeatedRowsAndKeys, repeats && map.has_duplicate_keys),
            (RowIndex, map.row_index.is_some()),
            (FlatVariant, map.is_variant),
            (VariantBuckets, map.bucket_types != 0),
        ];
        found.extend(features.into_iter().filter(|pair| pair.1).map(|pair| pair.0));
    }

    fn note_stream(&self, stream: &Stream, mut shape: &Shape, found: &mut Features) {
        const DICTIONARY: u8 = 5;
        let index = StreamIndex::read(stream, shape, &self.extents, &mut Scratch::default());
        let names = index.unwrap().encodings();
        found.extend(names.contains("digits").then_some(Feature::Digits));
        found.extend(names.contains("shared items").then_some(Feature::OverlappingLists));
        // A head has a salt, a shift and a codec, and then a tag for each level of the shape.
        let mut plan = &self.extents.get(&stream.head).unwrap()[6..];
        while let Shape::Optional(inner) = shape {
            (shape, plan) = (inner, &plan[1..]);
        }
        if matches!(shape, Shape::List(_)) && plan[0] == DICTIONARY {
            found.insert(Feature::DictionaryOfLists);
        }
    }
}

/// What any stripe of `file` uses.
pub fn features(file: &Bytes) -> Features {
    let mut found = Features::new();
    for stripe in Stripe::all(file) {
        stripe.columns.iter().for_each(|column| stripe.note_node(column, &mut found));
        let Lookups { indexes, row_copy } = stripe.lookups();
        found.extend(indexes.first().map(|_| Feature::Index));
        found.extend(row_copy.iter().map(|_| Feature::RowCopy));
        found.extend(row_copy.iter().filter(|copy| copy.pool.exists()).map(|_| Feature::Pool));
    }
    found
}

#[track_caller]
pub fn assert_uses(file: &Bytes, wanted: &[Feature]) {
    let found = features(file);
    assert!(wanted.iter().all(|feature| found.contains(feature)), "{wanted:?}: only {found:?}");
}

/// As [`for_seeds`], and each of `wanted` must be among what some seed gives.
pub fn for_seeds_reaching(
    wanted: &[Feature],
    cases: u32,
    property: impl Fn(&mut Random) -> Features,
) {
    let missed = RefCell::new(wanted.to_vec());
    for_seeds(cases, |random| {
        let reached = property(random);
        missed.borrow_mut().retain(|feature| !reached.contains(feature));
    });
    let is_replay = std::env::var_os("DALLY_TEST_SEED").is_some();
    assert!(is_replay || missed.borrow().is_empty(), "no seed reached {:?}", missed.borrow());
}
