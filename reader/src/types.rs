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
