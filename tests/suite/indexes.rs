//! An index spares reads, and never hides a row.

use std::sync::LazyLock;

use dally::arrow::datatypes::DataType::{
    self, Boolean, Decimal128, Float32, Float64, Int8, Int32, Int64, Timestamp, UInt64, Utf8,
};
use dally::arrow::datatypes::{Field, Schema, TimeUnit};
use dally::{Bytes, ErrorKind, MapLayout, Table, WriteOptions, Writer};

use crate::support::dataset::random_rows;
use crate::support::filter::Filter;
use crate::support::layout::Feature::Index;
use crate::support::layout::{Features, Stripe, features, for_seeds_reaching};
use crate::support::query::assert_queries_of;
use crate::support::source::LoggingSource;
use crate::support::types::{Types, dictionary_of, list_of, map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Rows, Value, assert_says, error_of, large, sql};

fn assert_lookups(random: &mut Random, data: &Dataset) -> Features {
    let paths = data.indexable_paths(random, 12);
    let options = WriteOptions::default().index(paths.iter().map(|path| path.expr().to_string()));
    let options = options.row_copy(random.chance(0.3));
    let file = data.random_file_from(random, options);
    let (table, all) = (LoggingSource::open(&file).0, data.all());
    for _ in 0..paths.len().min(10) {
        let Filter { expr, verdicts } = Filter::lookup(random, data, &paths);
        let expected = all.take((0..data.rows).filter(|row| verdicts[*row] == Some(true)));
        let found = Rows::read(&table.scan().filter(expr.clone())).unwrap();
        found.assert_is(&expected, &expr.to_string());
    }
    let was_asked = table.io_stats().indexes().bytes_read() > 0;
    assert_queries_of(random, data, &file, 2);
    assert!(table.verify().unwrap().is_empty());
    features(&file).into_iter().filter(|_| was_asked).collect()
}

#[test]
fn lookups_in_any_types_find_every_row() {
    for_seeds_reaching(&[Index], 70, |random| {
        let (columns, rows) = (random.range(1..4), random_rows(random).min(2000));
        let schema = Types { random, repeat_names: false }.schema(columns);
        let data = Dataset::random(random, schema, rows);
        assert_lookups(random, &data)
    });
}

#[test]
fn lookups_in_any_map_find_every_row() {
    for_seeds_reaching(&[Index], 40, |random| {
        let map = Types { random, repeat_names: false }.map(1);
        let (map, rows) = (Field::new("m", map, random.chance(0.7)), random_rows(random));
        let data = Dataset::random(random, Schema::new(vec![map]), rows.min(1000));
        assert_lookups(random, &data)
    });
}

#[test]
fn lookups_in_large_tables_find_every_row() {
    for_seeds_reaching(&[Index], 10, |random| {
        use large::*;
        let tables = [long_columns, sparse_map, repeated_map, maps_in_a_struct];
        let data = random.pick(&tables)(random);
        assert_lookups(random, &data)
    });
}

/// Each filter must use an index, and find just its rows of a column `x`.
#[track_caller]
fn assert_finds(data_type: DataType, values: Vec<Value>, index: &str, cases: &[(&str, &[usize])]) {
    let data = Dataset::of([("x", data_type, values)]);
    for layout in [MapLayout::Flat, MapLayout::Plain] {
        let file = data.file(WriteOptions::default().maps(layout).index([index]));
        for (filter, rows) in cases {
            let scan = LoggingSource::open(&file).0.scan().filter(sql(filter));
            assert!(scan.explain().unwrap().operands()[0].is_indexed(), "{filter}");
            Rows::read(&scan).unwrap().assert_is(&data.all().take(rows.iter().copied()), filter);
        }
    }
}

#[test]
fn every_nan_and_both_zeros_are_found() {
    let floats = [f64::NAN, -f64::NAN, f64::from_bits(f64::NAN.to_bits() | 1), 0.0, -0.0, 0.5];
    let values = column(floats.into_iter().map(Some).chain([None]));
    let cases: [(_, &[_]); 4] = [
        ("x = 'NaN'", &[0, 1, 2]),
        ("x = 0", &[3, 4]),
        ("x = -0.0", &[3, 4]),
        ("x IN (0.5, NULL)", &[5]),
    ];
    assert_finds(Float64, values, "x", &cases);
}

#[test]
fn a_literal_is_looked_up_as_the_column_stores_it() {
    let numbers = |values: [i64; 3]| column(values.map(Some).into_iter().chain([None]));
    assert_finds(Int8, numbers([-1, 7, 44]), "x", &[("x IN (-1, 300, 7.0, 7.5)", &[0, 1])]);
    assert_finds(UInt64, numbers([0, 7, 8]), "x", &[("x = '7'", &[1]), ("x IN (-1, 0)", &[0])]);
    assert_finds(Decimal128(9, 2), numbers([-150, 15, 200]), "x", &[("x IN (-1.5, 2)", &[0, 2])]);
    let seconds = Timestamp(TimeUnit::Second, None);
    assert_finds(seconds, numbers([0, 60, 86_400]), "x", &[("x = '1970-01-02'", &[2])]);
    let singles = [0.1f32, 1.0].map(|value| Value::F32(value.to_bits()));
    assert_finds(Float32, singles.into(), "x", &[("x = 0.1", &[0]), ("x = 1", &[1])]);
    let words = column([Some("b"), None, Some(""), Some("b")]);
    assert_finds(dictionary_of(Int8, Utf8), words, "x", &[("x IN ('b', '')", &[0, 2, 3])]);
}

#[test]
fn repeated_keys_null_values_and_rare_keys_are_found() {
    let row = |row: i64| match row {
        3 => map([("a", 5), ("a", 6)]),
        4 => map([("a", None), ("a", Some(6))]),
        5 => Value::Null,
        6 => map([("rare", 6)]),
        _ => map([("b", row)]),
    };
    let (maps, of_type) = (column((0..400).map(row)), || map_of(Utf8, Int64));
    let cases: [(_, &[_]); 5] = [
        ("x['a'] = 5", &[3]),
        ("x['a'] IN (5, 6)", &[3]),
        ("map_contains(x, 'a')", &[3, 4]),
        ("x['rare'] = 6 OR x['a'] > 0", &[3, 6]),
        ("x['a'] IS NOT NULL", &[3]),
    ];
    for index in ["x['a', 'rare']", "x"] {
        assert_finds(of_type(), maps.clone(), index, &cases);
    }
}

const ROWS: usize = 40_000;

fn id(row: usize) -> String {
    format!("{:016x}", (row as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15))
}

static IDS: LazyLock<Dataset> = LazyLock::new(|| {
    Dataset::of([("id", Utf8, column((0..ROWS).map(|row| Value::Text(id(row)))))])
});
static FILE: LazyLock<Bytes> = LazyLock::new(|| IDS.file(stripes_of(ROWS / 2).index(["id"])));

#[test]
fn a_lookup_reads_a_page_of_each_stripe_and_little_else() {
    let (table, source) = LoggingSource::open(&FILE);
    let mut read = Vec::new();
    for row in [5, 31_000, ROWS + 1, ROWS + 2] {
        source.take_log();
        let found = Rows::read(&table.scan().filter(sql(&format!("id = '{}'", id(row))))).unwrap();
        found.assert_is(&IDS.all().take((row < ROWS).then_some(row)), "one id");
        read.push(source.take_log().bytes());
    }
    assert!(read[..2].iter().all(|bytes| *bytes < 20_000), "{read:?}");
    assert!(read[2..].iter().all(|bytes| *bytes < 8_000), "{read:?}");
}

#[test]
fn without_pruning_no_index_is_asked() {
    let (table, _) = LoggingSource::open(&FILE);
    let scan = table.scan().filter(sql(&format!("id = '{}'", id(9)))).prune(false);
    assert_eq!((scan.count().unwrap(), table.io_stats().indexes().bytes_read()), (1, 0));
}

#[test]
fn an_index_takes_three_bytes_for_each_distinct_value() {
    for stripe in Stripe::all(&FILE) {
        let range = &stripe.lookups().indexes[0].range;
        assert!(range.end - range.start <= 3 * ROWS as u64 / 2);
    }
}

#[test]
fn damage_to_an_index_is_named() {
    let data = Dataset::of([("m", map_of(Utf8, Int64), column((0..30).map(|n| map([("k", n)]))))]);
    let file = data.file(WriteOptions::default().index(["m['k']"]));
    let stripe = &Stripe::all(&file)[0];
    for place in stripe.lookups().indexes[0].range.clone() {
        let mut damaged = file.to_vec();
        damaged[(stripe.offset + place) as usize] ^= 1 << (place % 8);
        let table = Table::from_bytes(damaged).unwrap();
        let scan = table.scan().filter(sql("m['k'] = 4"));
        let error = error_of(scan.count());
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert_says(&error, &["stripe 0", "the index of m['k']"]);
        assert!(table.verify().unwrap()[0].to_string().contains("the index of m['k']"));
        assert_eq!(scan.prune(false).count().unwrap(), 1);
    }
}

#[test]
fn what_cannot_be_indexed_is_refused_before_anything_is_written() {
    let columns = [
        ("flag", Boolean),
        ("list", list_of(Int64)),
        ("record", struct_of([("n", Int64)])),
        ("m", map_of(Int32, list_of(Utf8))),
    ];
    let schema = Schema::new(columns.map(|(name, of)| Field::new(name, of, true)).to_vec());
    for (index, cause) in [
        ("nothing", "nothing"),
        ("record.other", "other"),
        ("flag", "holds Boolean"),
        ("list", "holds List"),
        ("record", "holds Struct"),
        ("m[1]", "holds List"),
        ("m['a']", "'a'"),
        ("list[1]", "only fields of structs"),
    ] {
        let (mut sink, options) = (Vec::new(), WriteOptions::default().index([index]));
        let error = error_of(Writer::new(&mut sink, schema.clone().into(), options));
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{index}");
        assert_says(&error, &[&format!("cannot index {index}"), cause]);
        assert!(sink.is_empty());
    }
}
