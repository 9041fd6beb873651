//! Comparisons at which statistics and filters could disagree.

use dally::arrow::datatypes::DataType::{self, Binary, Float64, Int32, Int64, UInt64, Utf8};

use crate::support::rows::assert_scan;
use crate::support::types::map_of;
use crate::support::value::{column, map};
use crate::support::{Dataset, Value, sql};

/// Checks each filter, whose subject is `x`, on a column and on a map key with these values.
#[track_caller]
fn assert_keeps(
    data_type: DataType,
    values: Vec<Value>,
    stripe_rows: usize,
    filters: &[(&str, &[usize])],
) {
    let maps = column(values.iter().map(|value| map([(1, value.clone())])));
    let data =
        Dataset::of([("x", data_type.clone(), values), ("m", map_of(Int32, data_type), maps)]);
    for table in data.tables(stripe_rows) {
        for (filter, rows) in filters {
            for filter in [filter.to_string(), filter.replace("x ", "m[1] ")] {
                println!("{filter}");
                assert_scan(&table.scan().filter(sql(&filter)), &data.all().take(rows.to_vec()));
            }
        }
    }
}

#[test]
fn nan_is_above_all_numbers_and_the_zeros_are_equal() {
    let values = column([3.0, f64::NAN, 3.0, -0.0, -0.0, -0.0, 0.0, 0.0, 0.0, -f64::NAN]);
    let filters: [(_, &[_]); 6] = [
        ("x <> 3 AND x <> 0", &[1, 9]),
        ("x <> 3", &[1, 3, 4, 5, 6, 7, 8, 9]),
        ("x = 0", &[3, 4, 5, 6, 7, 8]),
        ("x < 0", &[]),
        ("x > 1e308", &[1, 9]),
        ("x = 'NaN'", &[1, 9]),
    ];
    assert_keeps(Float64, values, 3, &filters);
}

#[test]
fn strings_with_a_long_shared_prefix_are_told_apart() {
    let text = |end| format!("{}{end}", "é".repeat(150));
    for (row, end) in ["a", "b", "c"].into_iter().enumerate() {
        let (equal, above) = (format!("x = '{}'", text(end)), format!("x > '{}'", text(end)));
        let values = ["a", "b", "c"].map(|end| Value::Text(text(end))).to_vec();
        assert_keeps(Utf8, values, 1, &[(&equal, &[row]), (&above, &[0, 1, 2][row + 1..])]);
    }
}

#[test]
fn a_long_value_of_the_greatest_bytes_is_found() {
    let values = vec![Value::Bytes(vec![0xFF; 300]), Value::Bytes(vec![0xFF; 301])];
    assert_keeps(Binary, values, 1, &[(&format!("x = X'{}'", "FF".repeat(301)), &[1])]);
}

#[test]
fn unsigned_integers_compare_as_unsigned() {
    let values = [1, 1 << 63, u64::MAX.into()].map(Value::Int).to_vec();
    let filters: [(_, &[_]); 6] = [
        ("x = 1", &[0]),
        ("x = 9223372036854775808", &[1]),
        ("x = 18446744073709551615", &[2]),
        ("x > -1", &[0, 1, 2]),
        ("x = -1", &[]),
        ("x < 18446744073709551616", &[0, 1, 2]),
    ];
    for stripe_rows in [1, 3] {
        assert_keeps(UInt64, values.clone(), stripe_rows, &filters);
    }
}

#[test]
fn null_is_neither_true_nor_false() {
    let filters: [(_, &[_]); 5] = [
        ("NOT (x < 100)", &[1, 2]),
        ("x < 100 OR x >= 100", &[1, 2]),
        ("x NOT IN (100, NULL)", &[]),
        ("x IN (100, NULL)", &[1]),
        ("NOT (x = 100 AND x IS NOT NULL)", &[0, 2]),
    ];
    for stripe_rows in [1, 3] {
        assert_keeps(Int64, column([None, Some(100), Some(101)]), stripe_rows, &filters);
    }
}
