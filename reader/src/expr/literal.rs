//! Constants, in a form that loses nothing before they meet a column's type.

use std::fmt;

use arrow_schema::DataType;
use dally_format::key::MapKey;
use dally_names::parse_hex;

use super::number::Number;
use super::temporal::{DAY, write_clock, write_instant};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    Null,
    Boolean(bool),
    /// Rounds to the width of a float column.
    Number(Number),
    /// Never rounds.
    Float(f64),
    String(String),
    Binary(Vec<u8>),
    /// A date or a timestamp, in nanoseconds from 1970 in UTC.
    Instant(i128),
    /// Nanoseconds from midnight.
    Time(i128),
    /// An interval or a duration, in nanoseconds.
    Span(i128),
}

impl From<MapKey> for Literal {
    fn from(key: MapKey) -> Self {
        match key {
            MapKey::Integer(number) => Self::Number(Number::scaled(number, 0)),
            MapKey::String(text) => Self::String(text),
            MapKey::Binary(bytes) => Self::Binary(bytes),
            other => Self::String(other.to_string()),
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Self::Number(number) => number.fmt(f),
            Self::Float(value) if value.is_finite() => write!(f, "{value:e}"),
            Self::Float(value) => write!(f, "'{value}'::DOUBLE"),
            Self::String(text) => MapKey::from(text).fmt(f),
            Self::Binary(bytes) => MapKey::from(&bytes[..]).fmt(f),
            Self::Instant(nanos) => write_instant(f, *nanos),
            Self::Time(nanos) => {
                f.write_str("TIME '")?;
                write_clock(f, *nanos)?;
                f.write_str("'")
            }
            Self::Span(nanos) => {
                write!(f, "INTERVAL '{} days ", nanos / DAY)?;
                write_clock(f, nanos % DAY)?;
                f.write_str("'")
            }
        }
    }
}

pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

/// Reads a number, `NaN` or an infinity.
pub(crate) fn parse_number(text: &str) -> Option<Literal> {
    let text = text.trim();
    Number::parse(text).map(Literal::Number).or_else(|| text.parse().ok().map(Literal::Float))
}

/// `1_000` as `1000`, without the spaces around it. `None` if a `_` is not between two digits.
pub(crate) fn without_separators(text: &str) -> Option<String> {
    let pieces = Vec::from_iter(text.trim_ascii().split('_'));
    let is_digit = |c: char| c.is_ascii_digit();
    let are_joined = |pair: &[&str]| pair[0].ends_with(is_digit) && pair[1].starts_with(is_digit);
    pieces.windows(2).all(are_joined).then(|| pieces.concat())
}

/// A decimal number, or for an integer type also one such as `0x1F` or `0b101`.
pub(crate) fn parse_exact(text: &str, is_integer: bool) -> Option<Number> {
    let text = without_separators(text)?;
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', b'0'..=b'f', ..] if is_integer => 16,
        [b'0', b'b' | b'B', b'0' | b'1', ..] if is_integer => 2,
        _ => return Number::parse(&text),
    };
    Some(Number::scaled(i128::from_str_radix(&text[2..], radix).ok()?, 0))
}

/// Whether a cast to this type rounds as one to an integer does. `HUGEINT` is a decimal in Arrow.
pub(crate) fn is_whole(to: &DataType) -> bool {
    to.is_integer() || *to == DataType::Decimal128(38, 0)
}

pub(crate) fn parse_uuid(text: &str) -> Option<Vec<u8>> {
    parse_id(text).filter(|id| id.len() == 16)
}

/// An id as it is printed: in hex, with or without the dashes of a UUID.
pub(crate) fn parse_id(text: &str) -> Option<Vec<u8>> {
    let is_uuid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    parse_hex(text.replacen('-', "", if is_uuid { 4 } else { 0 }).as_bytes())
}

/// The bytes of `text`, in which `\xHH` stands for one byte.
pub(crate) fn parse_blob(text: &str) -> Vec<u8> {
    let mut pieces = text.split("\\x").map(str::as_bytes);
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(parse_hex) {
            Some(byte) => bytes.extend(byte.iter().chain(&piece[2..])),
            None => bytes.extend(b"\\x".iter().chain(piece)),
        }
    }
    bytes
}
