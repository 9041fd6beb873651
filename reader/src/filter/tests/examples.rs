//! Filters in SQL whose right answers are easy to get wrong.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano, OffsetBuffer, i256};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, TimeUnit};

use super::{kept, table};
use crate::Expr;
use crate::filter::Filter;

#[track_caller]
fn check(x: impl Array + 'static, cases: &[(&str, &[usize])]) {
    let table = table([("x", make_array(x.to_data()))]);
    for (sql, rows) in cases {
        assert_eq!(kept(&Expr::parse(sql).unwrap(), &table), *rows, "{sql} on {}", x.data_type());
    }
}

fn parsed(texts: &[&str], data_type: DataType) -> ArrayRef {
    cast(&StringArray::from(texts.to_vec()), &data_type).unwrap()
}

/// `{a: 1, a: 2}`, `{a: null}`, `{b: 1}`, `{}` and null.
fn maps() -> MapArray {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for row in [&[("a", Some(1)), ("a", Some(2))][..], &[("a", None)], &[("b", Some(1))], &[]] {
        for (key, value) in row {
            maps.keys().append_value(key);
            maps.values().append_option(*value);
        }
        maps.append(true).unwrap();
    }
    maps.append(false).unwrap();
    maps.finish()
}

/// A row for each key, in which it has the value 1.
fn maps_of(keys: ArrayRef) -> MapArray {
    let offsets = OffsetBuffer::from_repeated_length(1, keys.len());
    let values = Arc::new(Int32Array::from_value(1, keys.len()));
    let entries = StructArray::from(table([("key", keys), ("value", values)]));
    let field = Field::new("entries", entries.data_type().clone(), false);
    MapArray::new(field.into(), offsets, entries, None, false)
}

#[test]
fn null_is_neither_true_nor_false() {
    check(
        Int32Array::from(vec![None, Some(100), Some(101)]),
        &[
            ("NOT (x < 100)", &[1, 2]),
            ("x NOT IN (100, NULL)", &[]),
            ("x NOT IN ()", &[0, 1, 2]),
            ("x NOT BETWEEN NULL AND 100", &[2]),
            ("(x > 100) IS NOT TRUE", &[0, 1]),
            ("NOT x = 100 OR NULL", &[2]),
        ],
    );
    check(NullArray::new(1), &[("x IS NULL", &[0]), ("x OR x <> 1 OR x NOT LIKE 'a'", &[])]);
}

#[test]
fn integers_compare_exactly_with_any_number() {
    check(
        UInt64Array::from(vec![1, 1 << 63, u64::MAX]),
        &[
            ("x = 9223372036854775808", &[1]),
            ("x > 18446744073709551614.5", &[2]),
            ("x>-1 AND x<18446744073709551616 AND x < 1e300 AND x < 'NaN'::DOUBLE", &[0, 1, 2]),
            ("x IN (1.0, 1.5, -1, '18446744073709551615')", &[0, 2]),
        ],
    );
}

#[test]
fn decimals_compare_exactly_at_any_scale() {
    check(
        parsed(&["-0.01", "0", "1.10"], DataType::Decimal128(5, 2)),
        &[("x = 1.1 AND x = 1.1e0 AND x = '1.100'", &[2]), ("x > -0.001 AND x <> 1.101", &[1, 2])],
    );
    let hundreds = Decimal32Array::from(vec![1, 2]).with_precision_and_scale(3, -2).unwrap();
    check(hundreds, &[("x = 200", &[1]), ("x < 101", &[0])]);
}

#[test]
fn floats_order_nan_last_and_round_plain_literals() {
    check(
        Float32Array::from(vec![0.1, -0.0, 0.0, -f32::NAN, f32::INFINITY]),
        &[
            ("x = 0.1", &[0]),
            ("x = 1e-1", &[]),
            ("x = 0", &[1, 2]),
            ("x <> 0", &[0, 3, 4]),
            ("x = 'NaN' AND x > 'inf'", &[3]),
        ],
    );
}

#[test]
fn a_literal_never_rounds_to_zero_or_infinity() {
    check(
        Float64Array::from(vec![f64::NEG_INFINITY, f64::MIN, 0.0, f64::MAX, f64::INFINITY]),
        &[
            ("x IN ('1e400', '-1e400', '1e-400', '-1e-400')", &[]),
            ("x > '-1e400' AND x < '1e400'", &[1, 2, 3]),
            ("x > '-1e-400' AND x < '1e-400'", &[2]),
        ],
    );
    check(parsed(&["0", "inf"], DataType::Float16), &[("x < 0.00000001 OR x > 70000", &[0, 1])]);
    let huge = Decimal256Array::from(vec![i256::from_i128(10).wrapping_pow(60)]);
    let infinity = Float32Array::from(vec![f32::INFINITY]);
    let pair = table([("a", Arc::new(huge)), ("b", Arc::new(infinity))]);
    assert_eq!(kept(&Expr::parse("a < b").unwrap(), &pair), [0]);
}

#[test]
fn literals_compare_with_each_other() {
    let zeros = "0".repeat(80);
    let wide = format!("1{zeros} < 2{zeros} AND 0.{zeros}1 < 0.{zeros}2 AND -1{zeros} > -2{zeros}");
    check(
        NullArray::new(1),
        &[
            (&wide, &[0]),
            ("1.0 = 1 AND '10' > 9 AND '10' < '9' AND TRUE < 1.5 AND 0 < 0.01", &[0]),
            ("2.5::INT = 3 AND 2.5e0::INT = 2 AND CAST(-0.125 AS DECIMAL(5, 2)) = -0.13", &[0]),
        ],
    );
}

#[test]
fn dates_and_timestamps_compare_as_instants() {
    check(
        parsed(&["1969-12-31", "2024-05-01"], DataType::Date32),
        &[("x = '2024-05-01 12:00'", &[1]), ("x >= TIMESTAMP '1969-12-31 00:00:01'", &[1])],
    );
    let stamps = |zone: Option<&str>| {
        let seconds = DataType::Timestamp(TimeUnit::Second, zone.map(Into::into));
        parsed(&["2024-05-01 08:00:00Z", "2024-05-01 10:00:00Z"], seconds)
    };
    check(
        stamps(Some("+05:00")),
        &[
            ("x = '2024-05-01T10:00:00+02:00'", &[0]),
            ("x = TIMESTAMP WITH TIME ZONE '2024-05-01 06:30-0130'", &[0]),
            ("x = '2024-05-01 10:00'", &[1]),
            ("x >= '2024-05-01 08:00:00.001' AND x < DATE '2024-05-02'", &[1]),
        ],
    );
    check(stamps(None), &[("x = '2024-05-01 10:00:00+02'", &[1])]);
}

#[test]
fn times_and_intervals_compare_by_length() {
    check(
        Time32SecondArray::from(vec![0, 45_000]),
        &[("x = '12:30'", &[1]), ("x > TIME '00:00:00.5' AND x < '24:00'", &[1])],
    );
    let month = [("x = INTERVAL 1 MONTH AND x > '29 days 23:59:59'", &[1][..])];
    check(DurationMillisecondArray::from(vec![-1, 30 * 86_400_000]), &month);
    check(IntervalYearMonthArray::from(vec![12, 1]), &month);
    let day_times = vec![IntervalDayTime::new(30, 1), IntervalDayTime::new(31, -86_400_000)];
    check(IntervalDayTimeArray::from(day_times), &month);
    let mixed = vec![IntervalMonthDayNano::new(1, 0, 1), IntervalMonthDayNano::new(2, -30, 0)];
    check(IntervalMonthDayNanoArray::from(mixed), &month);
}

#[test]
fn like_has_no_escape_unless_one_is_given() {
    check(
        StringArray::from(vec!["5%", "5\\x", "é\n"]),
        &[
            (r"x LIKE '5\%'", &[1]),
            (r"x LIKE '5\%' ESCAPE '\'", &[0]),
            ("x LIKE '_%%' ESCAPE '%'", &[0]),
            ("x NOT ILIKE 'É_'", &[0, 1]),
        ],
    );
}

#[test]
fn strings_spell_bytes_in_values_and_in_keys() {
    let ids = FixedSizeBinaryArray::try_from_iter([[0; 16], [0xAB; 16]].iter()).unwrap();
    check(ids.clone(), &[("x = 'abababab-abab-abab-abab-abababababab' AND x > X'AB'", &[1])]);
    check(maps_of(Arc::new(ids)), &[("x['00000000-0000-0000-0000-000000000000'] = 1", &[0])]);
    let bytes = BinaryArray::from_vec(vec![b"a", b"a\xFF"]);
    check(bytes.clone(), &[(r"x = 'a\xFF'", &[1])]);
    check(maps_of(Arc::new(bytes)), &[(r"x['a\xFF'] = 1", &[1])]);
}

#[test]
fn a_fixed_size_id_is_found_as_it_is_printed() {
    let ids = FixedSizeBinaryArray::try_from_iter([*b"ab", [0xAB, 0x01]].iter()).unwrap();
    let cases: [(&str, &[usize]); 5] = [
        ("x = 'ab01'", &[1]),
        ("x <> 'AB01'", &[0]),
        ("x IN ('6162', 'ab01')", &[0, 1]),
        ("x = 'ab'", &[0]),
        (r"x = '\xAB\x01'", &[1]),
    ];
    check(ids.clone(), &cases);
    check(maps_of(Arc::new(ids)), &[("map_contains(x, 'ab01')", &[1])]);
    let uuids = FixedSizeBinaryArray::try_from_iter([[0; 16], [0xAB; 16]].iter()).unwrap();
    check(uuids, &[(&format!("x = '{0}' AND x = '{0}'::UUID", "ab".repeat(16)), &[1])]);
    check(BinaryArray::from_vec(vec![b"ab01", b"\xAB\x01"]), &[("x = 'ab01'", &[0])]);
}

#[test]
fn a_missing_key_a_null_value_and_a_null_map_differ() {
    check(
        maps(),
        &[
            ("x['a'] = 1 AND x.a = 1", &[0]),
            ("x['a'] = 2", &[]),
            ("x['a'] IS NULL", &[1, 2, 3, 4]),
            ("map_contains(x, 'a')", &[0, 1]),
            ("NOT map_contains(x, 'a')", &[2, 3]),
            ("map_contains(x, 'a') IS NULL AND x IS NULL", &[4]),
        ],
    );
    let narrow = maps_of(Arc::new(UInt8Array::from(vec![0, 255])));
    check(narrow, &[("x[255] = 1", &[1]), ("x[256] IS NULL AND x[-1] IS NULL", &[0, 1])]);
    let days = maps_of(parsed(&["2024-05-01", "2024-05-02"], DataType::Date32));
    check(days, &[("x['2024-05-02'] = 1", &[1])]);
}

#[test]
fn lists_of_every_layout_contain_items() {
    let rows = [Some([Some(2), Some(2)]), Some([Some(1), None]), None, Some([Some(0), Some(2)])];
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(rows);
    let item = Arc::new(Field::new_list_field(DataType::Int32, true));
    let layouts =
        [DataType::List, DataType::LargeList, DataType::ListView, DataType::LargeListView];
    let layouts = layouts.map(|layout| layout(item.clone()));
    for layout in layouts.iter().chain([&DataType::FixedSizeList(item.clone(), 2)]) {
        check(
            cast(&lists, layout).unwrap().slice(1, 3),
            &[
                ("list_contains(x, 0)", &[2]),
                ("NOT list_contains(x, 2)", &[0]),
                ("NOT list_contains(x, 1.5)", &[0, 2]),
                ("list_contains(x, NULL) IS NULL", &[0, 1, 2]),
            ],
        );
    }
    let items = Arc::new(Int32Array::from(vec![1, 2, 3]));
    let overlapping =
        ListViewArray::new(item, vec![2, 0, 1].into(), vec![1, 3, 1].into(), items, None);
    check(overlapping, &[("list_contains(x, 2)", &[1, 2]), ("list_contains(x, 3)", &[0, 1])]);
}

#[test]
fn errors_name_what_is_wrong() {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![0; 5]));
    let place = StructArray::from(table([("floor", numbers.clone())]));
    let schema = table([
        ("price", numbers.clone()),
        ("ID", numbers.clone()),
        ("Id", numbers),
        ("place", Arc::new(place)),
        ("tags", Arc::new(maps())),
    ])
    .schema();
    for (sql, message) in [
        ("prise > 1", "no column prise; did you mean price?"),
        ("\"PRICE\" > 1", "no column PRICE; did you mean price?"),
        ("zzz > 1", "no column zzz; the names are price, ID, Id, place, tags"),
        ("id = 1", "column id is ambiguous: it could be \"ID\" at 1 or \"Id\" at 2"),
        ("place.flor = 1", "no field flor in place; did you mean floor?"),
        ("tags[1] = 1", "1 cannot be a key of tags, whose keys are Utf8"),
        ("price.x = 1", "cannot read price.x: price is Int32, not a struct"),
        ("PRICE = 'cheap'", "cannot compare PRICE (Int32) with 'cheap'"),
        ("price", "price is Int32, not a condition"),
        ("price LIKE '1%'", "LIKE needs a string, not price (Int32)"),
        ("'a' LIKE 'a!' ESCAPE '!'", "the pattern 'a!' ends with its escape character"),
        ("list_contains(price, 1)", "list_contains needs a list, not price (Int32)"),
        ("TRUE OR prise > 1", "no column prise; did you mean price?"),
    ] {
        let error = Filter::bind(&Expr::parse(sql).unwrap(), &schema, &[]).unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}
