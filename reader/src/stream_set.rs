//! The streams that one column needs in one stripe.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::Field;
use dally_format::flatmap::RowIndex;
use dally_format::metadata::{FlatMap, KeyListsEntry};
use dally_format::stream::Stream;
use dally_format::values::Shape;

/// Streams, which are referred to by their indices.
#[derive(Clone, Default)]
pub(crate) struct StreamSet {
    pub all: Vec<(Stream, Arc<Shape>)>,
    /// The streams that hold the values of dictionary types, and so have rows of their own.
    pub dictionaries: Vec<(usize, Field)>,
    /// Each row index, and the streams of the keys that it can answer for.
    pub row_indexes: Vec<(RowIndex, Range<usize>)>,
    /// Each stream of codes, and streams that hold a value for each distinct row that those name.
    pub repeats: Vec<(usize, Range<usize>)>,
    /// The maps whose keys are not among the streams yet, each with its index among the column's.
    pub unresolved: Vec<(usize, FlatMap)>,
    /// The streams, outside maps that are rebuilt, whose strings are decoded as codes.
    pub coded: Vec<usize>,
    /// The streams that stand for fields of the row copy, each with its node. They have no bytes.
    pub copied: Vec<(usize, usize)>,
}

impl StreamSet {
    pub fn add(&mut self, stream: Stream, shape: &Arc<Shape>) -> usize {
        self.all.push((stream, shape.clone()));
        self.all.len() - 1
    }

    pub fn entry(&self, stream: usize) -> &Stream {
        &self.all[stream].0
    }

    pub fn shape(&self, stream: usize) -> &Shape {
        &self.all[stream].1
    }

    pub fn is_dictionary(&self, stream: usize) -> bool {
        self.dictionaries.iter().any(|(dictionary, _)| *dictionary == stream)
    }

    /// Notes that `streams` are read through `codes`, if there are any.
    pub fn repeat(&mut self, codes: Option<usize>, streams: Range<usize>) {
        self.repeats.extend(codes.filter(|_| !streams.is_empty()).map(|codes| (codes, streams)));
    }

    /// The codes through which a stream is read.
    pub fn codes_of(&self, stream: usize) -> Option<usize> {
        self.repeats.iter().find(|(_, streams)| streams.contains(&stream)).map(|(codes, _)| *codes)
    }

    /// Whether some streams must be read before it is known what to read of others.
    pub fn is_guided(&self) -> bool {
        !self.repeats.is_empty() || !self.unresolved.is_empty()
    }

    /// What the directory says of each unresolved map.
    pub fn unresolved_maps(&self) -> impl Iterator<Item = (&FlatMap, &KeyListsEntry)> {
        self.unresolved.iter().filter_map(|(_, map)| Some((map, map.key_lists.as_ref()?)))
    }

    /// Bytes in the file.
    pub fn stored_bytes(&self) -> u64 {
        let maps = self.unresolved_maps().map(|(_, lists)| lists.streams.end - lists.streams.start);
        self.all.iter().map(|(stream, _)| stream.stored_bytes()).chain(maps).sum()
    }
}
