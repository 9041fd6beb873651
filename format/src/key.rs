//! Map keys, as callers name them and as the format stores them.

use std::fmt;

use arrow_schema::DataType;

use crate::error::{Result, invalid};

/// A map key: an integer, a string or bytes.
///
/// Make one with `into()`, from `i8` to `i64`, `u8` to `u64`, a string, bytes, or a reference to
/// another key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum MapKey {
    /// A key of any integer type.
    Integer(i128),
    /// A key of any string type.
    String(String),
    /// A key of any binary type.
    Binary(Vec<u8>),
}

macro_rules! map_key_from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for MapKey {
            fn from(key: $source) -> Self {
                Self::$variant(key.into())
            }
        }
    )*};
}

map_key_from!(Integer: i8, i16, i32, i64, u8, u16, u32, u64);
map_key_from!(String: &str, String, &String);
map_key_from!(Binary: &[u8], Vec<u8>);

impl<const N: usize> From<[u8; N]> for MapKey {
    fn from(key: [u8; N]) -> Self {
        Self::Binary(key.into())
    }
}

impl<const N: usize> From<&[u8; N]> for MapKey {
    fn from(key: &[u8; N]) -> Self {
        Self::Binary(key.into())
    }
}

impl From<&MapKey> for MapKey {
    fn from(key: &MapKey) -> Self {
        key.clone()
    }
}

impl MapKey {
    /// The number, if it is an integer.
    pub fn as_integer(&self) -> Option<i128> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    /// The text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The bytes, if it is binary or a string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Binary(bytes) = self { Some(bytes) } else { self.as_str().map(str::as_bytes) }
    }
}

/// Formats the key as a SQL literal.
impl fmt::Display for MapKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => write!(f, "{number}"),
            Self::String(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Binary(bytes) => {
                f.write_str("X'")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02X}"))?;
                f.write_str("'")
            }
        }
    }
}

/// A key type whose maps can be flat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyType {
    /// Stored as `width` little-endian bytes.
    Integer {
        /// Bytes in a key.
        width: usize,
        /// Whether the type is signed.
        signed: bool,
    },
    /// Stored as UTF-8.
    String,
    /// Stored as it is.
    Binary,
}

impl KeyType {
    /// `None` if maps with such keys are always plain.
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        match data_type {
            Utf8 | LargeUtf8 | Utf8View => Some(Self::String),
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Some(Self::Binary),
            other if other.is_integer() => Some(Self::Integer {
                width: other.primitive_width()?,
                signed: other.is_signed_integer(),
            }),
            _ => None,
        }
    }

    /// The stored form of `key`, or `None` if it is out of the type's range and so in no map.
    pub fn encode(self, key: &MapKey) -> Result<Option<Vec<u8>>> {
        match (self, key) {
            (Self::Integer { width, .. }, MapKey::Integer(number)) => {
                let stored = number.to_le_bytes()[..width].to_vec();
                Ok((self.decode(&stored) == *key).then_some(stored))
            }
            (Self::String | Self::Binary, MapKey::String(text)) => Ok(Some(text.clone().into())),
            (Self::Binary, MapKey::Binary(bytes)) => Ok(Some(bytes.clone())),
            (Self::Integer { .. }, _) => Err(invalid(format!("key {key} is not an integer"))),
            (Self::String, _) => Err(invalid(format!("key {key} is not a string"))),
            (Self::Binary, _) => Err(invalid(format!("key {key} is not binary"))),
        }
    }

    /// The key whose stored form is `stored`.
    pub fn decode(self, stored: &[u8]) -> MapKey {
        match self {
            Self::Integer { signed, .. } => {
                let negative = signed && stored.last().is_some_and(|top| top & 0x80 != 0);
                let mut wide = [if negative { 0xFF } else { 0 }; 16];
                wide.iter_mut().zip(stored).for_each(|(to, from)| *to = *from);
                MapKey::Integer(i128::from_le_bytes(wide))
            }
            Self::String => MapKey::String(String::from_utf8_lossy(stored).into_owned()),
            Self::Binary => MapKey::Binary(stored.to_vec()),
        }
    }
}
