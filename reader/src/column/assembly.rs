//! How a column's streams make an array.
//!
//! Streams are named by their indices in the column's [`StreamSet`](crate::stream_set::StreamSet).

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef};
use dally_format::layout::MapFields;
use dally_format::values::Values;
use foldhash::HashSet;

use crate::projection::Narrow;

pub(super) enum Assembly {
    /// The same value in every row: this array's only one.
    Constant(ArrayRef),
    /// Each row's number, counted from that of the stripe's first.
    RowNumbers(u64),
    Leaf(Leaf),
    Struct {
        field: FieldRef,
        presence: Option<usize>,
        children: Vec<Assembly>,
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
        inner: Box<Assembly>,
        to: DataType,
        narrow: Narrow,
    },
}

/// Values that one stream holds, with a gap wherever they are null or hidden.
pub(super) struct Leaf {
    pub field: FieldRef,
    pub stream: usize,
    /// Indices among the column's dictionaries.
    pub dictionaries: Range<usize>,
}

/// Chosen keys of a flat map, to be rebuilt as a map. Its streams are in the order of its fields.
pub(super) struct Flat {
    pub field: FieldRef,
    pub fields: MapFields,
    pub presence: Option<usize>,
    pub dictionaries: Range<usize>,
    /// The keys that have streams, their slots and their streams, in slot order.
    pub keys: Values,
    pub slots: Vec<u32>,
    pub streams: Range<usize>,
    pub buckets: Range<usize>,
    pub order: Option<usize>,
    /// The stored keys to take from the buckets, unless all are wanted.
    pub chosen: Option<HashSet<Vec<u8>>>,
    pub row_bytes: f64,
}

impl Flat {
    /// Follows the removal of the keys' streams from the list.
    pub fn forget_streams(&mut self) {
        let removed = self.streams.len();
        self.keys.clear();
        self.slots.clear();
        self.streams.end = self.streams.start;
        self.buckets = self.buckets.start - removed..self.buckets.end - removed;
        self.order = None;
    }
}

/// Chosen keys of a flat map, as the fields of a struct.
pub(super) struct KeyStruct {
    pub field: FieldRef,
    pub presence: Option<usize>,
    /// `None` takes the next field of `overflow`.
    pub children: Vec<Option<Assembly>>,
    /// A struct of the keys that can only be in buckets.
    pub overflow: Option<Assembly>,
}
