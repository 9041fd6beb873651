//! Which types can stand for each other.

use arrow_schema::DataType;

use crate::types::list_item;

/// Types that hold the same kind of value, at different widths.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family<'a> {
    Number,
    Text,
    Binary,
    /// A time with no zone is on an unknown clock, so it never mixes with one that has a zone.
    Instant {
        has_zone: bool,
    },
    Time,
    Duration,
    List,
    Map,
    Struct,
    Only(&'a DataType),
}

impl<'a> Family<'a> {
    pub fn of(data_type: &'a DataType) -> Self {
        use DataType::*;
        match data_type {
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Binary,
            Date32 | Date64 => Self::Instant { has_zone: false },
            Timestamp(_, zone) => Self::Instant { has_zone: zone.is_some() },
            Time32(_) | Time64(_) => Self::Time,
            Duration(_) => Self::Duration,
            Map(..) => Self::Map,
            Struct(_) => Self::Struct,
            other if other.is_numeric() => Self::Number,
            other if list_item(other).is_some() => Self::List,
            other => Self::Only(other),
        }
    }
}

/// The dotted path of a field, for errors.
pub(super) fn child_path(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}
