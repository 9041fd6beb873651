//! How a column's streams make an array.
//!
//! Streams are named by their indices in the column's [`StreamSet`](crate::stream_set::StreamSet).

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, FieldRef};
use dally_format::flatmap::KeyChoice;
use dally_format::layout::MapFields;
use dally_format::values::Values;

use super::extracted::Extracted;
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
    /// The flat map with this index among the column's.
    Flat(usize),
    KeyStruct(Box<KeyStruct>),
    Extracted(Box<Extracted>),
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

/// Chosen keys of a flat map, to be rebuilt as a map.
#[derive(Clone)]
pub(super) struct Flat {
    pub field: FieldRef,
    pub fields: MapFields,
    pub presence: Option<usize>,
    pub dictionaries: Range<usize>,
    /// Which distinct row each row is, and how many there are, if the map stores those once.
    pub codes: Option<(usize, usize)>,
    /// The keys that have streams, their slots and their streams. The buckets' streams follow.
    pub keys: Values,
    pub slots: Vec<u32>,
    pub streams: Range<usize>,
    pub buckets: Range<usize>,
    pub order: Option<usize>,
    /// The key lists, and as in [`KeyLists`](dally_format::flatmap::KeyLists), what they refer to.
    pub lists: Option<usize>,
    pub positions: Option<Vec<u32>>,
    /// The keys to take from the buckets, unless all are wanted.
    pub chosen: Option<KeyChoice>,
    pub row_bytes: f64,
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
