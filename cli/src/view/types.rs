//! Short names of Arrow types, which agree with those of `--schema`.

use arrow_schema::{DataType, FieldRef};
use dally::internal::variant::is_variant;

/// As [`type_name`], but it knows a Variant.
pub fn type_of(field: &FieldRef) -> String {
    if is_variant(field) { "variant".into() } else { type_name(field.data_type()) }
}

pub fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let of = type_of;
    let named = |fields: &mut dyn Iterator<Item = &FieldRef>| {
        fields.map(|field| format!("{} {}", field.name(), of(field))).collect::<Vec<_>>().join(", ")
    };
    match data_type {
        Boolean => "bool".into(),
        Utf8 => "string".into(),
        LargeUtf8 => "large_string".into(),
        Utf8View => "string_view".into(),
        LargeBinary => "large_binary".into(),
        BinaryView => "binary_view".into(),
        FixedSizeBinary(size) => format!("binary({size})"),
        Date32 => "date".into(),
        Decimal128(precision, scale) => format!("decimal({precision}, {scale})"),
        Timestamp(unit, None) => format!("timestamp({unit})"),
        Timestamp(unit, Some(zone)) => format!("timestamp({unit}, {zone})"),
        List(item) => format!("list<{}>", of(item)),
        LargeList(item) => format!("large_list<{}>", of(item)),
        ListView(item) => format!("list_view<{}>", of(item)),
        LargeListView(item) => format!("large_list_view<{}>", of(item)),
        FixedSizeList(item, size) => format!("list<{}, {size}>", of(item)),
        Struct(fields) => format!("struct<{}>", named(&mut fields.iter())),
        Union(fields, _) => format!("union<{}>", named(&mut fields.iter().map(|(_, field)| field))),
        Map(entries, _) => match entries.data_type() {
            Struct(pair) => format!("map<{}>", pair.iter().map(of).collect::<Vec<_>>().join(", ")),
            other => format!("map<{}>", type_name(other)),
        },
        Dictionary(key, value) => format!("dictionary<{}, {}>", type_name(key), type_name(value)),
        RunEndEncoded(_, values) => format!("runs<{}>", of(values)),
        other => other.to_string().to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use arrow_schema::{DataType::*, IntervalUnit, TimeUnit};

    use super::*;

    /// They are in JSON output, so they must not follow a change in how Arrow prints its types.
    #[test]
    fn names_that_come_from_arrow_stay_as_they_are() {
        for (data_type, name) in [
            (Null, "null"),
            (Int8, "int8"),
            (UInt64, "uint64"),
            (Float16, "float16"),
            (Binary, "binary"),
            (Date64, "date64"),
            (Decimal256(50, 2), "decimal256(50, 2)"),
            (Time32(TimeUnit::Second), "time32(s)"),
            (Time64(TimeUnit::Microsecond), "time64(µs)"),
            (Duration(TimeUnit::Nanosecond), "duration(ns)"),
            (Timestamp(TimeUnit::Millisecond, None), "timestamp(ms)"),
            (Interval(IntervalUnit::MonthDayNano), "interval(monthdaynano)"),
        ] {
            assert_eq!(type_name(&data_type), name);
        }
    }
}
