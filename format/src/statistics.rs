//! What is known of a run of values without reading them.

use arrow_schema::{DataType, IntervalUnit};

/// Bounds on strings and binary keep this many leading bytes.
pub const BOUND_PREFIX: usize = 48;

/// How a type's values are ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Two's complement: integers, decimals, dates, times, timestamps and durations.
    Signed,
    /// Unsigned integers, and booleans as one byte.
    Unsigned,
    /// Numeric order, with -0 equal to 0, and every NaN equal and above all numbers.
    Float,
    /// Strings and binary, byte by byte.
    Bytes,
}

impl Order {
    /// `None` for types that have no bounds. A dictionary or run-end type has its values' order.
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match data_type {
            Boolean | UInt8 | UInt16 | UInt32 | UInt64 => Self::Unsigned,
            Float16 | Float32 | Float64 => Self::Float,
            Utf8 | LargeUtf8 | Utf8View => Self::Bytes,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Bytes,
            Dictionary(_, values) => return Self::of(values),
            RunEndEncoded(_, values) => return Self::of(values.data_type()),
            Interval(IntervalUnit::DayTime | IntervalUnit::MonthDayNano) => return None,
            other if other.is_primitive() => Self::Signed,
            _ => return None,
        })
    }
}

/// Counts and bounds for a stripe or a zone of one column or map key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics<'a> {
    /// Rows covered.
    pub rows: u32,
    /// Rows that are null. For a map key, rows that lack the key count too.
    pub nulls: u32,
    /// For a map key, the rows that have it, where that is known.
    pub present: Option<u32>,
    /// The least and the greatest value that is not null, where they are known.
    ///
    /// Numbers are little-endian, at their type's width, and the maximum is NaN if any value is.
    /// Strings and binary are cut to [`BOUND_PREFIX`] bytes, and so bound the values' prefixes.
    pub bounds: Option<(&'a [u8], &'a [u8])>,
}
