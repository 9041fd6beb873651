//! The streams that one column needs in one stripe.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::Field;
use dally_format::flatmap::RowIndex;
use dally_format::stream::Stream;
use dally_format::values::Shape;

/// Streams, which are referred to by their indices.
#[derive(Default)]
pub(crate) struct StreamSet {
    pub all: Vec<(Stream, Arc<Shape>)>,
    /// The streams that hold the values of dictionary types, and so have rows of their own.
    pub dictionaries: Vec<(usize, Field)>,
    /// Each row index, and the streams of the keys that it can answer for.
    pub row_indexes: Vec<(RowIndex, Range<usize>)>,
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

    /// Bytes in the file.
    pub fn stored_bytes(&self) -> u64 {
        self.all.iter().map(|(stream, _)| stream.stored_bytes()).sum()
    }
}
