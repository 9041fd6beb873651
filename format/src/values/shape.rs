//! How an Arrow type is stored.

use arrow_schema::{DataType, Field};

use crate::statistics::Order;

/// The structure of [`Values`](super::Values).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Nothing but a count.
    Unit,
    /// Booleans.
    Bool,
    /// Values of this many bytes.
    Fixed(usize, Kind),
    /// Strings or binary.
    Bytes,
    /// Lists of any kind, and maps.
    List(Box<Shape>),
    /// Structs and unions that have fields.
    Struct(Vec<Shape>),
    /// Values that may be missing.
    Optional(Box<Shape>),
}

/// What the bytes of a fixed-width value mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A two's complement integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// An IEEE 754 number.
    Float,
    /// Anything else.
    Opaque,
}

impl Shape {
    /// A row number, position or code.
    pub const INDEX: Self = Self::Fixed(4, Kind::Unsigned);

    /// The shape of a field's values.
    pub fn of(field: &Field) -> Self {
        let shape = Self::of_type(field.data_type());
        if field.is_nullable() { shape.optional() } else { shape }
    }

    /// The shape of values that are not null.
    pub fn of_type(data_type: &DataType) -> Self {
        use DataType::*;
        let record =
            |fields: Vec<Self>| if fields.is_empty() { Self::Unit } else { Self::Struct(fields) };
        match data_type {
            Null | FixedSizeBinary(..=0) => Self::Unit,
            Boolean => Self::Bool,
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => Self::Bytes,
            FixedSizeBinary(width) => Self::Fixed(*width as usize, Kind::Opaque),
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
                Self::of(item).list()
            }
            FixedSizeList(item, _) => Self::of(item).list(),
            Map(entries, _) => Self::of_type(entries.data_type()).list(),
            Struct(fields) => record(fields.iter().map(|field| Self::of(field)).collect()),
            Union(fields, _) => {
                record(fields.iter().map(|(_, field)| Self::of(field).optional()).collect())
            }
            Dictionary(key, _) => Self::of_type(key),
            RunEndEncoded(_, values) => Self::of(values),
            primitive => {
                let kind = match Order::of(primitive) {
                    Some(Order::Signed) => Kind::Signed,
                    Some(Order::Unsigned) => Kind::Unsigned,
                    Some(Order::Float) => Kind::Float,
                    _ => Kind::Opaque,
                };
                primitive.primitive_width().map_or(Self::Unit, |width| Self::Fixed(width, kind))
            }
        }
    }

    /// Values of this shape that may be missing.
    #[must_use]
    pub fn optional(self) -> Self {
        Self::Optional(Box::new(self))
    }

    /// Lists of values of this shape.
    #[must_use]
    pub fn list(self) -> Self {
        Self::List(Box::new(self))
    }

    /// Whether strings or binary lie anywhere within it.
    pub fn has_bytes(&self) -> bool {
        match self {
            Self::List(inner) | Self::Optional(inner) => inner.has_bytes(),
            Self::Struct(fields) => fields.iter().any(Self::has_bytes),
            other => *other == Self::Bytes,
        }
    }

    /// The same outer `Optional`s around `inner`.
    #[must_use]
    pub fn around(&self, inner: Self) -> Self {
        if let Self::Optional(outer) = self { outer.around(inner).optional() } else { inner }
    }
}
