//! The in-memory form between Arrow and the encodings.
//!
//! Arrow's forty types reduce to seven shapes, and a null takes no slot, so encoders, decoders and
//! flat maps are each written once. The list `[[1, null], null, [2]]` is
//!
//! ```text
//! Optional 101 > List 0,2,3 > Optional 101 > Fixed 1,2
//! ```

mod coded;
mod content;
mod dictionaries;
mod gather;
mod interner;
mod lower;
mod nulls;
mod raise;
mod row_pool;
mod shape;
mod types;
mod weigh;

use std::ops::Range;

pub use coded::{CodedText, SharedText};
pub use content::{Content, RowInterner};
use dally_memory::Buf;
pub(crate) use gather::{extend_ends, last_offset};
pub use interner::Interner;
pub use lower::{Lowerer, Refusal};
pub use nulls::{can_be_null, null_array, with_nulls};
pub use raise::{raise, raise_dictionaries, validity};
pub use row_pool::RowPool;
pub use shape::{Kind, Shape};
use types::any_within;
pub use types::{
    array_count, child_fields, dictionary_fields, has_runs_or_unions, has_views, in_nearest_type,
    is_indirect,
};
pub use weigh::{slot_bits, weigh};

use crate::bits::{Bits, Presence};
pub use crate::kernels::arrays::repeat_text;

/// A run of values of one [`Shape`].
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// This many values that hold nothing.
    Unit(usize),
    /// Booleans.
    Bool(Bits),
    /// Values of `width` bytes each.
    Fixed {
        /// Never zero.
        width: usize,
        /// The values.
        data: Buf,
    },
    /// Strings or binary.
    Bytes {
        /// A `u32` for each value's start, from zero, and one for the end.
        offsets: Buf,
        /// The values.
        data: Buf,
    },
    /// Strings or binary, on their way from a file to Arrow.
    Coded(Box<CodedText>),
    /// Lists.
    List {
        /// As for `Bytes`.
        offsets: Buf,
        /// The items of all lists.
        items: Box<Values>,
    },
    /// One or more fields of equal length.
    Struct(Vec<Values>),
    /// Values that may be missing.
    Optional {
        /// Which rows have one.
        present: Presence,
        /// One for each such row.
        values: Box<Values>,
    },
}

impl Values {
    /// No values yet.
    pub fn new(shape: &Shape) -> Self {
        let offsets = || Buf::of(&[0u32]);
        match shape {
            Shape::Unit => Self::Unit(0),
            Shape::Bool => Self::Bool(Bits::default()),
            Shape::Fixed(width, _) => Self::Fixed { width: *width, data: Buf::new() },
            Shape::Bytes => Self::Bytes { offsets: offsets(), data: Buf::new() },
            Shape::List(items) => Self::List { offsets: offsets(), items: Self::new(items).into() },
            Shape::Struct(fields) => Self::Struct(fields.iter().map(Self::new).collect()),
            Shape::Optional(inner) => Self::new(inner).optional(Presence::All(0)),
        }
    }

    /// No values yet, in the same shape.
    #[must_use]
    pub fn empty_like(&self) -> Self {
        match self {
            Self::Unit(_) => Self::Unit(0),
            Self::Bool(_) => Self::new(&Shape::Bool),
            Self::Fixed { width, .. } => Self::Fixed { width: *width, data: Buf::new() },
            Self::Bytes { .. } => Self::new(&Shape::Bytes),
            Self::Coded(text) => Self::Coded(text.empty_like()),
            Self::List { items, .. } => items.empty_like().lists(Buf::of(&[0u32])),
            Self::Struct(fields) => Self::Struct(fields.iter().map(Self::empty_like).collect()),
            Self::Optional { values, .. } => values.empty_like().optional(Presence::All(0)),
        }
    }

    /// Numbers of [`Shape::INDEX`].
    pub fn indices(numbers: &[u32]) -> Self {
        Self::Fixed { width: 4, data: Buf::of(numbers) }
    }

    /// The numbers of [`Shape::INDEX`].
    pub fn as_indices(&self) -> &[u32] {
        let Self::Fixed { width: 4, data } = self else { mismatch() };
        data.items()
    }

    /// These values, in the rows that `present` marks.
    pub fn optional(self, present: Presence) -> Self {
        Self::Optional { present, values: Box::new(self) }
    }

    /// These values, cut into lists at `offsets`.
    pub fn lists(self, offsets: Buf) -> Self {
        Self::List { offsets, items: Box::new(self) }
    }

    /// Removes every outer `Optional`: the rows that have a value, and those values.
    pub fn into_present(self) -> (Presence, Values) {
        match self {
            Self::Optional { present, values } => {
                let (inner, values) = values.into_present();
                (present.within(inner), values)
            }
            values => (Presence::All(values.len()), values),
        }
    }

    /// As [`Self::into_present`], by reference.
    pub fn present(&self) -> (Presence, &Values) {
        match self {
            Self::Optional { present, values } => {
                let (inner, values) = values.present();
                (present.within(inner), values)
            }
            values => (Presence::All(values.len()), values),
        }
    }

    /// Takes an `Optional` apart.
    pub fn into_parts(self) -> (Presence, Values) {
        let Self::Optional { present, values } = self else { mismatch() };
        (present, *values)
    }

    /// How many values.
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Unit(len) => *len,
            Self::Bool(bits) => bits.len(),
            Self::Fixed { width, data } => data.len() / width,
            Self::Bytes { offsets, .. } | Self::List { offsets, .. } => offsets.len() / 4 - 1,
            Self::Coded(text) => text.codes.len() / 4,
            Self::Struct(fields) => fields[0].len(),
            Self::Optional { present, .. } => present.rows(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Removes the values and keeps the memory.
    pub fn clear(&mut self) {
        match self {
            Self::Unit(len) => *len = 0,
            Self::Bool(bits) => bits.truncate(0),
            Self::Fixed { data, .. } => data.truncate(0),
            Self::Bytes { offsets, data } => {
                offsets.truncate(4);
                data.truncate(0);
            }
            Self::Coded(text) => text.clear(),
            Self::List { offsets, items } => {
                offsets.truncate(4);
                items.clear();
            }
            Self::Struct(fields) => fields.iter_mut().for_each(Self::clear),
            Self::Optional { present, values } => {
                match present {
                    Presence::All(rows) => *rows = 0,
                    Presence::Some(bits) => bits.truncate(0),
                }
                values.clear();
            }
        }
    }

    /// Makes room for `times` the size of `sample`, which has the same shape.
    pub fn reserve_like(&mut self, sample: &Values, times: f64) {
        let reserve = |to: &mut Buf, like: &Buf| to.reserve((like.len() as f64 * times) as usize);
        match (self, sample) {
            (Self::Fixed { data, .. }, Self::Fixed { data: like, .. }) => reserve(data, like),
            (Self::Bytes { offsets, data }, Self::Bytes { offsets: ends, data: like }) => {
                reserve(offsets, ends);
                reserve(data, like);
            }
            (Self::Coded(text), Self::Coded(like)) => reserve(&mut text.codes, &like.codes),
            (Self::List { offsets, items }, Self::List { offsets: ends, items: like }) => {
                reserve(offsets, ends);
                items.reserve_like(like, times);
            }
            (Self::Struct(fields), Self::Struct(like)) => {
                fields.iter_mut().zip(like).for_each(|(to, like)| to.reserve_like(like, times));
            }
            (Self::Optional { values, .. }, Self::Optional { values: like, .. }) => {
                values.reserve_like(like, times);
            }
            _ => {}
        }
    }

    /// Makes room for `rows` whose [weight](Self::weight) is about `row_weight` each.
    pub fn reserve_for(&mut self, rows: usize, row_weight: f64) {
        // The weight may come from a damaged file.
        let bytes = ((rows as f64 * row_weight * 1.05) as usize).min(64 << 20);
        match self {
            Self::Fixed { width, data } => data.reserve(bytes.min(rows.saturating_mul(*width))),
            Self::Bytes { offsets, data } => {
                offsets.reserve(bytes.min(4 * rows));
                data.reserve(bytes.saturating_sub(4 * rows));
            }
            Self::Coded(text) => text.codes.reserve(bytes.min(4 * rows)),
            Self::List { offsets, items } => {
                offsets.reserve(bytes.min(4 * rows));
                items.reserve_items(bytes.saturating_sub(4 * rows));
            }
            Self::Optional { values, .. } => values.reserve_for(rows, row_weight),
            _ => {}
        }
    }

    fn reserve_items(&mut self, bytes: usize) {
        match self {
            Self::Fixed { data, .. } => data.reserve(bytes),
            Self::Optional { values, .. } => values.reserve_items(bytes),
            _ => {}
        }
    }

    /// How many `Optional`s lie around the values.
    pub fn optional_depth(&self) -> usize {
        if let Self::Optional { values, .. } = self { 1 + values.optional_depth() } else { 0 }
    }

    /// The decoded size in bytes, where each item of a list counts for at least one.
    pub fn weight(&self) -> usize {
        match self {
            Self::Unit(_) => 0,
            Self::Bool(bits) => bits.len().div_ceil(8),
            Self::Fixed { data, .. } => data.len(),
            Self::Bytes { data, .. } => 4 * self.len() + data.len(),
            Self::Coded(text) => text.codes.len() + text.own().weight(),
            Self::List { items, .. } => 4 * self.len() + items.weight().max(items.len()),
            Self::Struct(fields) => fields.iter().map(Self::weight).sum(),
            Self::Optional { present, values } => {
                let has_gaps = present.rows() > values.len();
                values.weight() + if has_gaps { present.rows().div_ceil(8) } else { 0 }
            }
        }
    }

    /// About the [weight](Self::weight) of the rows before each of these ascending `ends`.
    pub fn weights_before(&self, ends: &[u32]) -> Vec<usize> {
        let each = |weight: &dyn Fn(usize) -> usize| -> Vec<usize> {
            ends.iter().map(|end| weight(*end as usize)).collect()
        };
        let sum = |a: Vec<usize>, b: Vec<usize>| a.iter().zip(b).map(|(a, b)| a + b).collect();
        match self {
            Self::Unit(_) | Self::Bool(_) => each(&|end| end / 8),
            Self::Fixed { width, .. } => each(&|end| end * width),
            Self::Coded(_) => mismatch(),
            Self::Bytes { offsets, .. } => each(&|end| 4 * end + span(offsets, 0..end).len()),
            Self::List { offsets, items } => {
                let inner = Vec::from_iter(ends.iter().map(|end| offsets.items()[*end as usize]));
                sum(each(&|end| 4 * end), items.weights_before(&inner))
            }
            Self::Struct(fields) => {
                fields.iter().map(|field| field.weights_before(ends)).fold(each(&|_| 0), sum)
            }
            Self::Optional { present, values } => {
                let Some(bits) = present.bits() else { return values.weights_before(ends) };
                let (mut start, mut rank) = (0, 0);
                let rank_of = |end: &u32| {
                    rank += bits.count_in(start..*end as usize) as u32;
                    start = *end as usize;
                    rank
                };
                values.weights_before(&Vec::from_iter(ends.iter().map(rank_of)))
            }
        }
    }

    /// Bytes allocated.
    pub fn capacity(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Unit(_) => 0,
                Self::Bool(bits) => bits.len() / 4,
                Self::Fixed { data, .. } => data.capacity(),
                Self::Bytes { offsets, data } => offsets.capacity() + data.capacity(),
                Self::Coded(text) => text.codes.capacity() + text.own().capacity(),
                Self::List { offsets, items } => offsets.capacity() + items.capacity(),
                Self::Struct(fields) => fields.iter().map(Self::capacity).sum(),
                Self::Optional { present, values } => {
                    present.bits().map_or(0, |bits| bits.len() / 4) + values.capacity()
                }
            }
    }

    /// The bytes of one `Fixed` or `Bytes` value. Other shapes have none.
    #[inline(always)]
    pub fn item(&self, index: usize) -> &[u8] {
        match self {
            Self::Fixed { width, data } => &data.items()[index * width..(index + 1) * width],
            Self::Bytes { offsets, data } => &data.items()[span(offsets, index..index + 1)],
            Self::Coded(text) => text.item(index),
            _ => &[],
        }
    }

    /// Appends a `Fixed` or `Bytes` value.
    #[inline]
    pub fn push_item(&mut self, item: &[u8]) {
        match self {
            Self::Fixed { data, .. } => data.extend(item),
            Self::Bytes { offsets, data } => {
                data.extend(item);
                offsets.push(data.len() as u32);
            }
            Self::Unit(len) => *len += 1,
            _ => mismatch(),
        }
    }

    /// Appends bytes that are equal for two rows just when their values are.
    pub fn identity(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Unit(_) => {}
            Self::Bool(bits) => out.push(bits.get(row).into()),
            Self::Fixed { .. } => out.extend_from_slice(self.item(row)),
            Self::Bytes { .. } | Self::Coded(_) => crate::cursor::Put::sized(out, self.item(row)),
            Self::List { offsets, items } => {
                let rows = span(offsets, row..row + 1);
                out.extend_from_slice(&(rows.len() as u32).to_le_bytes());
                rows.for_each(|item| items.identity(item, out));
            }
            Self::Struct(fields) => fields.iter().for_each(|field| field.identity(row, out)),
            Self::Optional { present, values } => {
                let index = match present {
                    Presence::All(_) => Some(row),
                    Presence::Some(bits) => bits.get(row).then(|| bits.count_in(0..row)),
                };
                out.push(index.is_some().into());
                index.into_iter().for_each(|index| values.identity(index, out));
            }
        }
    }
}

/// The items or bytes that belong to `rows`.
#[inline(always)]
pub fn span(offsets: &Buf, rows: Range<usize>) -> Range<usize> {
    let offsets = offsets.items::<u32>();
    offsets[rows.start] as usize..offsets[rows.end] as usize
}

/// Values are always made from the shape that they are used with, whatever a file says.
#[cold]
#[track_caller]
pub fn mismatch() -> ! {
    unreachable!("values do not have the expected shape")
}
