//! Maps behave the same in every layout.

use dally::arrow::datatypes::DataType::{Decimal128, Int32, Int64, Utf8};
use dally::arrow::datatypes::{Field, Schema};
use dally::internal::scan_as;
use dally::{KeysAs, MapKey, MapLayout, WriteOptions};

use crate::support::rows::{assert_scan, drain};
use crate::support::source::LoggingSource;
use crate::support::types::{map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::{Dataset, Random, Rows, Value, sql};

const EMPTY: Value = Value::Map(Vec::new());
const NULL: Value = Value::Null;

fn text_maps(maps: Vec<Value>) -> Dataset {
    Dataset::of([("m", map_of(Utf8, Int64), maps)])
}

#[test]
fn entries_keep_their_order_from_any_start_row() {
    let random = &mut Random::new(5);
    let data = text_maps(column((0..1500).map(|row| {
        let mut keys = ["a", "b", "c", "d", "e"];
        random.shuffle(&mut keys);
        map(keys.into_iter().zip(row..row + random.range(0..6)))
    })));
    let all = data.all();
    for table in data.tables(1200) {
        for start in (0..70).chain((70..1500).step_by(97)) {
            let rows = start..1500.min(start + 100);
            let scan = table.scan().row_range(rows.start as u64..rows.end as u64);
            Rows::read(&scan).unwrap().assert_is(&all.take(rows), &format!("from row {start}"));
        }
    }
}

#[test]
fn a_repeated_key_keeps_both_entries_and_means_the_first() {
    let data = text_maps(vec![map([("a", 1), ("a", 2)]); 300]);
    for table in data.tables(300) {
        assert_scan(&table.scan(), &data.all());
        assert_scan(&table.scan().columns(["m['a']"]), &data.all());
        assert_scan(&table.scan().filter(sql("m['a'] = 1")), &data.all());
        assert_scan(&table.scan().filter(sql("m['a'] = 2")), &data.all().take([]));
        let as_struct = table.scan().columns(["m['a']"]).keys_as(KeysAs::Struct);
        assert_scan(&as_struct, &Rows::of([vec![Value::Struct(column([1])); 300]]));
    }
}

#[test]
fn a_repeated_key_keeps_its_order_in_the_few_rows_that_depart_from_the_usual_one() {
    // In those the repeat follows a key that usually comes before the first entry.
    let entries = |row| match row % 50 {
        7 => vec![("b", 1), ("a", 0), ("b", 2)],
        _ => vec![("a", 0), ("b", 1)],
    };
    let data = text_maps(column((0..3000).map(|row| map(entries(row)))));
    let only_b = |row| map(entries(row).into_iter().filter(|entry| entry.0 == "b"));
    let wider = Schema::new(vec![Field::new("m", map_of(Utf8, Decimal128(20, 0)), true)]);
    for table in data.tables(3000) {
        for scan in [table.scan(), scan_as(&table, wider.clone().into()).unwrap()] {
            let scan = scan.columns(["m['b']"]);
            assert_scan(&scan, &Rows::of([column((0..3000).map(only_b))]));
            let firsts = Rows::of([vec![Value::Struct(column([1])); 3000]]);
            assert_scan(&scan.clone().keys_as(KeysAs::Struct), &firsts);
            assert_eq!(scan.filter(sql("m['b'] = 2")).count().unwrap(), 0);
        }
    }
}

#[test]
fn null_maps_empty_maps_absent_keys_and_null_values_stay_distinct() {
    let kinds = [map([(1, NULL)]), EMPTY, NULL, map([(2, 5)]), map([(1, 7)])];
    let kind_of = |row: usize| if row < 300 { row / 100 } else { row % 5 };
    let maps = column((0..400).map(|row| kinds[kind_of(row)].clone()));
    let data = Dataset::of([("m", map_of(Int32, Int64), maps)]);
    let filters: [(&str, &[usize]); 5] = [
        ("m IS NULL", &[2]),
        ("map_contains(m, 1)", &[0, 4]),
        ("NOT map_contains(m, 1)", &[1, 3]),
        ("m[1] IS NULL", &[0, 1, 2, 3]),
        ("m[1] IS NOT NULL", &[4]),
    ];
    for table in data.tables(100) {
        assert_scan(&table.scan(), &data.all());
        for (filter, kept) in filters {
            let rows = (0..400).filter(|&row| kept.contains(&kind_of(row)));
            assert_scan(&table.scan().filter(sql(filter)), &data.all().take(rows));
        }
    }
}

#[test]
fn projecting_a_key_keeps_null_and_empty_maps() {
    for table in text_maps(vec![map([("a", 1)]), map([("b", 2)]), NULL, EMPTY]).tables(4) {
        let expected = Rows::of([vec![map([("a", 1)]), EMPTY, NULL, EMPTY]]);
        assert_scan(&table.scan().columns(["m['a']"]), &expected);
    }
}

#[test]
fn a_key_of_one_stripe_is_null_in_the_others() {
    let a = |row: usize| (100..200).contains(&row).then_some(row as i64);
    let data = text_maps(column(
        (0..300).map(|row| map(a(row).map(|a| ("a", a)).into_iter().chain([("b", 0)]))),
    ));
    for table in data.tables(100) {
        let as_struct = table.scan().columns(["m['a','z']"]).keys_as(KeysAs::Struct);
        let expected = column((0..300).map(|row| Value::Struct(column([a(row), None]))));
        assert_scan(&as_struct, &Rows::of([expected]));
        let others = data.all().take((0..100).chain(200..300));
        assert_scan(&table.scan().filter(sql("m['a'] IS NULL")), &others);
    }
}

#[test]
fn a_key_too_rare_for_streams_is_not_pruned_away() {
    let entry = |row: i64| if row == 1234 { ("rare", -5) } else { ("common", row) };
    let data = text_maps(column((0..3000).map(|row| map([entry(row)]))));
    for table in data.tables(2000) {
        for filter in ["m['rare'] = -5", "map_contains(m, 'rare')", "m['common'] IS NULL"] {
            assert_scan(&table.scan().filter(sql(filter)), &data.all().take([1234]));
        }
    }
}

#[test]
fn a_rare_key_is_tested_rightly_where_it_is_absent_and_where_the_map_is_null() {
    const RARE: [usize; 2] = [1234, 1700];
    let entry = |row| if RARE.contains(&row) { ("rare", -5) } else { ("common", row as i64) };
    for has_nulls in [false, true] {
        let is_null = |row: usize| has_nulls && row.is_multiple_of(7);
        let data =
            text_maps(column((0..3000).map(|row| (!is_null(row)).then(|| map([entry(row)])))));
        let cases: [(_, Vec<_>); 4] = [
            ("m['rare'] < 0", RARE.into()),
            ("m['rare'] IS NULL", (0..3000).filter(|row| !RARE.contains(row)).collect()),
            (
                "NOT map_contains(m, 'rare')",
                (0..3000).filter(|row| !RARE.contains(row) && !is_null(*row)).collect(),
            ),
            ("map_contains(m, 'rare') IS NULL", (0..3000).filter(|row| is_null(*row)).collect()),
        ];
        for table in data.tables(2000) {
            for (filter, rows) in &cases {
                assert_scan(&table.scan().filter(sql(filter)), &data.all().take(rows.clone()));
            }
        }
    }
}

#[test]
fn filters_on_a_map_of_structs_and_another_column_agree_in_either_order() {
    let point = |row: i64| Value::Struct(vec![(row % 10).into(), "name".into()]);
    let maps = (0..900).map(|row| map((row % 3..3).map(|key: i64| (key, point(row + key)))));
    let data = Dataset::of([
        ("m", map_of(Int32, struct_of([("x", Int64), ("y", Utf8)])), column(maps)),
        ("n", Int64, column((0..900).map(|row| row % 7))),
    ]);
    let expected =
        data.all().take((0..900).filter(|row| row % 3 < 2 && (row + 1) % 10 > 5 && row % 7 < 3));
    for table in data.tables(400) {
        for [first, second] in [["m[1].x > 5", "n < 3"], ["n < 3", "m[1].x > 5"]] {
            assert_scan(&table.scan().filter(sql(first)).filter(sql(second)), &expected);
        }
    }
}

#[test]
fn many_keys_of_one_map_are_tested_as_each_is_alone() {
    let entries =
        |row: i64| [(row % 5, row), (row % 7, -row), (9, 1)].into_iter().skip(row as usize % 4);
    let maps = (0..3000).map(|row| (row % 11 > 0).then(|| map(entries(row))));
    let data =
        Dataset::of([("m", map_of(Int32, Int64), column(maps)), ("n", Int64, column(0..3000))]);
    let tables = data.tables(2000);
    for filter in [
        "m[1] > 2000 OR m[2] < -2000 OR m[6] IS NOT NULL OR m[77] = 1",
        "m[0] IS NULL AND m[1] IS NULL AND NOT map_contains(m, 9)",
        "n > 500 AND (m[3] > 0 AND m[4] < 0 OR m[1] > m[2] OR map_contains(m, 5) IS NULL)",
    ] {
        let filter = sql(filter);
        let [_, by_key, whole] = tables.each_ref().map(|table| table.scan().filter(filter.clone()));
        let expected = Rows::read(&by_key).unwrap();
        assert!((1..3000).contains(&expected.count));
        assert_scan(&whole, &expected);
    }
}

#[test]
fn close_rows_are_read_without_the_dictionary_pages_of_the_rows_between() {
    let random = &mut Random::new(8);
    let words =
        Vec::from_iter((0..1500).map(|_| format!("{:x}{:x}", random.bits(), random.bits())));
    let maps = (0..20_000).map(|_| map([(1, random.pick(&words).as_str())]));
    let data = Dataset::of([("m", map_of(Int32, Utf8), column(maps))]);
    let (table, _) = LoggingSource::open(&data.file(WriteOptions::default()));
    assert_scan(&table.scan().rows([9000, 9002, 9005]), &data.all().take([9000, 9002, 9005]));
}

#[test]
fn a_large_map_without_common_keys_comes_back() {
    let entries = |row: i64| [(format!("key-{row}"), row), (format!("key-{}", row / 2), -row)];
    let maps = (0..12_000).map(|row| map(entries(row).map(|(key, n)| (Value::Text(key), n))));
    let data = text_maps(column(maps));
    for table in data.tables(data.rows) {
        Rows::read(&table.scan()).unwrap().assert_is(&data.all(), "all rows");
        let scan = table.scan().filter(sql("m['key-5000'] < 0"));
        Rows::read(&scan).unwrap().assert_is(&data.all().take([10_000, 10_001]), "one key");
    }
}

#[test]
fn listed_keys_count_rows_not_entries() {
    let maps = [map([("b", 1), ("a", 2), ("b", 3)]), map([("b", NULL)]), NULL, EMPTY];
    let rows = maps.into_iter().map(|map| Value::Struct(vec![map])).chain([NULL]);
    let data = Dataset::of([(
        "s",
        struct_of([("m", map_of(Utf8, Int64))]),
        column(rows.cycle().take(500)),
    )]);
    for table in data.tables(200) {
        let keys = table.map_keys("s.m").unwrap();
        let found = Vec::from_iter(keys.iter().map(|key| (key.key().clone(), key.num_rows())));
        assert_eq!(found, [(MapKey::from("b"), 200), (MapKey::from("a"), 100)]);
    }
}

#[test]
fn a_key_group_is_read_in_one_request() {
    let random = &mut Random::new(6);
    let maps = (0..1000).map(|_| map((0..20).map(|key: i64| (key, random.bits() as i64))));
    let data = Dataset::of([("m", map_of(Int32, Int64), column(maps))]);
    let flat = WriteOptions::default().maps(MapLayout::Flat);
    let [apart, grouped] = [flat.clone(), flat.key_group("m", [15, 2, 9])].map(|options| {
        let (table, _) = LoggingSource::open(&data.file(options));
        drain(&table.scan().columns(["m[2,9,15]"]).keys_as(KeysAs::Struct));
        let counts = table.io_stats().column("m");
        Rows::read(&table.scan()).unwrap().assert_is(&data.all(), "all keys");
        counts.requests()
    });
    assert_eq!(grouped, apart - 2);
}
