//! The types of a Variant's entries, and how the stream of each holds its values.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use dally_memory::Buf;

use crate::bits::{Bits, Presence};
use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt, over_limit};
use crate::values::{Shape, Values, mismatch, raise, span};

/// Declares the types and their list at once, so that the two cannot disagree.
macro_rules! variant_types {
    ($($(#[$doc:meta])* $name:ident $(= $number:literal)?,)*) => {
        /// The type of an entry, with the number that a stored key has for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs, reason = "the Variant specification describes them")]
        pub enum VariantType {
            $($(#[$doc])* $name $(= $number)?,)*
        }

        impl VariantType {
            /// In the order of their numbers.
            pub const ALL: [Self; 21] = [$(Self::$name),*];
        }
    };
}

variant_types! {
    Null = 1,
    Boolean,
    /// Of any width.
    Integer,
    Decimal,
    Float,
    Double,
    String,
    Binary,
    Uuid,
    Date,
    Time,
    Timestamp,
    TimestampNtz,
    TimestampNanos,
    TimestampNtzNanos,
    /// Its fields are entries of their own.
    Object,
    /// One whose items are not all of one of the next four types.
    Array,
    IntegerArray,
    FloatArray,
    DoubleArray,
    StringArray,
}

impl VariantType {
    #[inline]
    pub(crate) fn of_tag(tag: u8) -> Option<Self> {
        Self::ALL.get(usize::from(tag).wrapping_sub(1)).copied()
    }

    /// Its bit in a set of types.
    pub fn bit(self) -> u32 {
        1 << self as u8
    }

    /// What users call it. They do not see how an array is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Decimal => "decimal",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Uuid => "uuid",
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp => "timestamp",
            Self::TimestampNtz => "timestamp_ntz",
            Self::TimestampNanos => "timestamp_nanos",
            Self::TimestampNtzNanos => "timestamp_ntz_nanos",
            Self::Object => "object",
            _ => "array",
        }
    }

    /// The type of the items, for an array that is stored typed.
    pub fn item(self) -> Option<Self> {
        match self {
            Self::IntegerArray => Some(Self::Integer),
            Self::FloatArray => Some(Self::Float),
            Self::DoubleArray => Some(Self::Double),
            Self::StringArray => Some(Self::String),
            _ => None,
        }
    }

    /// Whether its stream holds single values that mean what [`Self::data_type`] says.
    pub fn is_plain_scalar(self) -> bool {
        self < Self::Object && !matches!(self, Self::Null | Self::Decimal)
    }

    /// The Arrow type that its stream is shaped as.
    pub fn data_type(self) -> DataType {
        use TimeUnit::{Microsecond, Nanosecond};
        let field = |name, data_type| Field::new(name, data_type, false);
        match self {
            Self::Null | Self::Object => DataType::Struct(Fields::empty()),
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Decimal => {
                let digits = field("digits", DataType::Decimal128(38, 0));
                DataType::Struct(vec![digits, field("scale", DataType::UInt8)].into())
            }
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::String => DataType::Utf8,
            Self::Binary | Self::Array => DataType::Binary,
            Self::Uuid => DataType::FixedSizeBinary(16),
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(Microsecond),
            Self::Timestamp => DataType::Timestamp(Microsecond, Some("UTC".into())),
            Self::TimestampNtz => DataType::Timestamp(Microsecond, None),
            Self::TimestampNanos => DataType::Timestamp(Nanosecond, Some("UTC".into())),
            Self::TimestampNtzNanos => DataType::Timestamp(Nanosecond, None),
            typed => {
                let items = typed.item().map_or(DataType::Null, Self::data_type);
                DataType::List(Arc::new(field("item", items)))
            }
        }
    }

    /// The shape of its values in a stream.
    pub fn shape(self) -> Shape {
        Shape::of_type(&self.data_type())
    }

    /// Whether a stream holds its values just as entries do.
    pub fn is_bytes(self) -> bool {
        matches!(self, Self::String | Self::Binary | Self::Array)
    }

    /// The values of some entries, as a stream holds them.
    pub fn to_stream<'a>(self, entries: impl Iterator<Item = &'a [u8]>) -> Result<Values> {
        let mut values = Values::new(&self.shape());
        for entry in entries {
            push_typed(&mut values, entry)
                .ok_or_else(|| corrupt(format!("a Variant's {} is malformed", self.name())))?;
        }
        Ok(values)
    }

    /// The values of the entries in the rows that are `present`, as an array.
    pub fn to_array<'a>(
        self,
        entries: impl Iterator<Item = &'a [u8]>,
        present: Bits,
    ) -> Result<ArrayRef> {
        let field = Field::new("", self.data_type(), true);
        raise(self.to_stream(entries)?, &field, Presence::Some(present), &[])
    }
}

fn push_typed(values: &mut Values, entry: &[u8]) -> Option<()> {
    match (&mut *values, entry) {
        (Values::Unit(count), []) => *count += 1,
        (Values::Bool(bits), [byte @ (0 | 1)]) => bits.push(*byte == 1),
        (Values::Fixed { width, data }, _) if *width == entry.len() => data.extend(entry),
        (Values::Bytes { .. }, _) => values.push_item(entry),
        (Values::Struct(decimal), [digits @ .., scale]) if digits.len() == 16 => {
            decimal[0].push_item(digits);
            decimal[1].push_item(&[*scale]);
        }
        (Values::List { offsets, items }, _) => {
            match &mut **items {
                Values::Fixed { width, data } => {
                    entry.len().is_multiple_of(*width).then(|| data.extend(entry))?;
                }
                strings => {
                    let mut from = Cursor::new(entry);
                    while from.left() > 0 {
                        strings.push_item(from.bytes().ok()?);
                    }
                }
            }
            offsets.push(items.len() as u32);
        }
        _ => return None,
    }
    Some(())
}

/// Appends the `typed` values of a stream to `entries`, which are bytes.
pub(crate) fn append_entries(typed: &Values, entries: &mut Values) -> Result<()> {
    // No value grows by more than its length and its offset.
    if entries.weight() + 2 * typed.weight() + 5 * typed.len() > u32::MAX as usize {
        return Err(over_limit("a column of one batch passes 2 GiB"));
    }
    let (offsets, data): (&mut Buf, &mut Buf) = match entries {
        Values::Coded(text) => return text.extend_own(|own| append_entries(typed, own)),
        Values::Bytes { offsets, data } => (offsets, data),
        _ => mismatch(),
    };
    let start = data.len();
    let width = match typed {
        Values::Unit(_) => Some(0),
        Values::Bool(bits) => {
            let bytes = data.grow::<u8>(bits.len()).iter_mut();
            bytes.enumerate().for_each(|(row, byte)| *byte = bits.get(row).into());
            Some(1)
        }
        Values::Fixed { width, data: all } => {
            data.extend(all.items::<u8>());
            Some(*width)
        }
        _ => None,
    };
    if let Some(width) = width {
        let ends = offsets.grow::<u32>(typed.len()).iter_mut().enumerate();
        ends.for_each(|(row, end)| *end = (start + (row + 1) * width) as u32);
        return Ok(());
    }
    let mut entry = Vec::new();
    for row in 0..typed.len() {
        entry.clear();
        match typed {
            Values::Struct(decimal) => decimal.iter().for_each(|part| entry.extend(part.item(row))),
            Values::List { offsets, items } => {
                for item in span(offsets, row..row + 1).map(|item| items.item(item)) {
                    match **items {
                        Values::Fixed { .. } => entry.extend_from_slice(item),
                        _ => entry.sized(item),
                    }
                }
            }
            _ => mismatch(),
        }
        data.extend(&entry);
        offsets.push(data.len() as u32);
    }
    Ok(())
}
