//! Looking inside Arrow types.

use arrow_schema::{DataType, Field, FieldRef};

/// The type under any dictionary or run-end encoding.
pub(crate) fn unencoded(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => unencoded(values),
        DataType::RunEndEncoded(_, values) => unencoded(values.data_type()),
        other => other,
    }
}

/// The items of any kind of list.
pub(crate) fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => Some(item),
        FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// The fields of a map's keys and values.
pub(crate) fn entry_fields(entries: &Field) -> Option<(&FieldRef, &FieldRef)> {
    let DataType::Struct(fields) = entries.data_type() else { return None };
    let [keys, values] = &fields[..] else { return None };
    Some((keys, values))
}

/// Whether two types of single values are two ways to write one: text or binary with other
/// offsets, or timestamps in UTC by two of its names. Their values are stored alike.
pub(crate) fn are_synonyms(one: &DataType, other: &DataType) -> bool {
    use DataType::*;
    match (one, other) {
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View)
        | (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => true,
        (Timestamp(unit, Some(zone)), Timestamp(other_unit, Some(other_zone))) => {
            unit == other_unit && (zone == other_zone || is_utc(zone) && is_utc(other_zone))
        }
        _ => one == other,
    }
}

/// Whether a zone is UTC, by its name in the time zone database or as an offset.
fn is_utc(zone: &str) -> bool {
    let zone = zone.to_ascii_uppercase();
    let name = zone.strip_prefix("ETC/").unwrap_or(&zone);
    let offset = name.strip_prefix("GMT").unwrap_or(name).trim_start_matches(['+', '-']);
    matches!(name, "UTC" | "UCT" | "UNIVERSAL" | "ZULU" | "Z" | "GMT" | "GREENWICH")
        || matches!(offset, "0" | "00" | "0000" | "00:00")
}
