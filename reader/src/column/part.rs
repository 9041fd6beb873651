//! The streams that a request needs in one stripe, and how they make an array.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, FieldRef};
use dally_format::flatmap::RowIndex;
use dally_format::key::MapKey;
use dally_format::statistics::Statistics;
use dally_format::stream::Stream;
use dally_format::values::{Shape, can_be_null};

use super::flat::{Flat, KeyStruct};
use crate::filter::Step;
use crate::projection::Narrow;

/// A request, resolved in one stripe.
pub(crate) struct Part {
    /// The top-level column, in the scan's schema.
    pub column: usize,
    pub field: FieldRef,
    /// For a filter's operand: the steps that remain to be followed through the decoded array.
    pub steps: Vec<Step>,
    /// About how many bytes a row takes in Arrow.
    pub row_bytes: f64,
    pub(super) tree: Tree,
    pub(super) needs: Needs,
}

/// Streams, which a [`Tree`] refers to by their places.
#[derive(Default)]
pub(super) struct Needs {
    pub streams: Vec<(Stream, Arc<Shape>)>,
    /// The streams that hold the values of dictionary types, and so have rows of their own.
    pub dictionaries: Vec<(usize, Field)>,
    /// Each row index, and the streams of the keys that it can answer for.
    pub indexes: Vec<(RowIndex, Range<usize>)>,
}

impl Needs {
    pub fn add(&mut self, stream: Stream, shape: &Arc<Shape>) -> usize {
        self.streams.push((stream, shape.clone()));
        self.streams.len() - 1
    }

    pub fn is_dictionary(&self, stream: usize) -> bool {
        self.dictionaries.iter().any(|(dictionary, _)| *dictionary == stream)
    }
}

pub(super) enum Tree {
    /// The same value in every row: this array's only one.
    Constant(ArrayRef),
    Leaf(Leaf),
    Struct {
        field: FieldRef,
        presence: Option<usize>,
        children: Vec<Tree>,
    },
    Flat(Box<Flat>),
    KeyStruct(Box<KeyStruct>),
    /// Whether each row of a flat map has the key of this stream.
    HasKey {
        presence: Option<usize>,
        stream: usize,
    },
    /// A value whose type in this file is not the scan's, or is more than is wanted.
    Converted {
        inner: Box<Tree>,
        to: DataType,
        narrow: Narrow,
    },
}

/// Values that one stream holds, with a gap wherever they are null or hidden.
pub(super) struct Leaf {
    pub field: FieldRef,
    pub stream: usize,
    /// Places among the dictionaries of [`Needs`].
    pub dictionaries: Range<usize>,
}

impl Part {
    /// Bytes in the file.
    pub fn stored_bytes(&self) -> u64 {
        self.needs.streams.iter().map(|(stream, _)| stream.stored_bytes()).sum()
    }

    /// The value of every row, if it is known to be the same.
    pub fn constant(&self) -> Option<&ArrayRef> {
        if let Tree::Constant(value) = &self.tree { Some(value) } else { None }
    }

    /// The stream that holds just the wanted values, and their field, if its nulls are theirs.
    pub fn sole_stream(&self) -> Option<(&Stream, &FieldRef)> {
        use DataType::*;
        let Tree::Leaf(leaf) = &self.tree else { return None };
        let hides_nulls =
            matches!(leaf.field.data_type(), Null | Union(..) | Dictionary(..) | RunEndEncoded(..));
        (self.steps.is_empty() && !hides_nulls && can_be_null(leaf.field.data_type(), 1))
            .then(|| (&self.needs.streams[leaf.stream].0, &leaf.field))
    }

    /// If the operand looks a key up in a map that is stored whole: where that map's stream starts,
    /// which tells it from the stripe's other maps, and the key.
    pub fn key_in_plain_map(&self) -> Option<(u64, &MapKey)> {
        let (Step::Key(key) | Step::HasKey(key)) = self.steps.first()? else { return None };
        let (Tree::Leaf(leaf), data_type) = (match &self.tree {
            Tree::Converted { inner, to, narrow: Narrow::Whole } => (&**inner, to),
            Tree::Leaf(leaf) => (&self.tree, leaf.field.data_type()),
            _ => return None,
        }) else {
            return None;
        };
        let start = self.needs.streams[leaf.stream].0.head.start;
        matches!(data_type, DataType::Map(..)).then_some((start, key))
    }

    /// What the directory says of the wanted values.
    pub fn statistics(&self) -> Option<Statistics<'_>> {
        let Tree::HasKey { presence, stream } = self.tree else {
            let own = self.sole_stream().map(|(stream, _)| stream.statistics());
            return own.or_else(|| self.dictionary_statistics());
        };
        let Stream { rows, present, .. } = self.needs.streams[stream].0;
        let nulls = presence.map_or(0, |presence| self.needs.streams[presence].0.nulls);
        Some(Statistics { rows, nulls, present: Some(present), ..Statistics::default() })
    }

    /// A dictionary's bounds hold for its column.
    fn dictionary_statistics(&self) -> Option<Statistics<'_>> {
        let Tree::Leaf(leaf) = &self.tree else { return None };
        let DataType::Dictionary(..) = leaf.field.data_type() else { return None };
        let values =
            self.needs.streams[self.needs.dictionaries[leaf.dictionaries.start].0].0.statistics();
        let Stream { rows, nulls, .. } = self.needs.streams[leaf.stream].0;
        // Any key may refer to a null value, so assume the mix from which the least follows.
        let (rows, nulls) = if values.nulls > 0 { (2, 1) } else { (rows, nulls) };
        let is_known = self.steps.is_empty() && values.bounds.is_some();
        is_known.then(|| Statistics { rows, nulls, bounds: values.bounds, ..Statistics::default() })
    }

    /// Leaves only the overflow of a whole flat map. Returns the other keys, with their rows.
    pub fn set_aside_flat_keys(&mut self) -> Vec<(Vec<u8>, u64)> {
        let Tree::Flat(flat) = &mut self.tree else { return Vec::new() };
        let streams = self.needs.streams.drain(flat.streams.clone()).enumerate();
        let keys =
            streams.map(|(at, (stream, _))| (flat.keys.item(at).to_vec(), stream.present.into()));
        let keys = keys.collect();
        flat.forget_streams();
        self.needs.indexes.clear();
        keys
    }
}
