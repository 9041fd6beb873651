//! Lists and maps that repeat are stored once, and still count as often as they occur.

use dally::arrow::datatypes::DataType::{self, FixedSizeBinary, Float64, Int32, Int64, Utf8};
use dally::arrow::datatypes::{Field, Fields, Schema};
use dally::{Bytes, MapKey, MapLayout, Table, WriteOptions};

use crate::support::draw::draw;
use crate::support::layout::Feature::{self, *};
use crate::support::layout::{assert_uses, features};
use crate::support::query::assert_queries_of;
use crate::support::rows::{assert_gives_batches, assert_scan};
use crate::support::source::LoggingSource;
use crate::support::strings::with_random_strings;
use crate::support::types::{Types, list_of, map_of};
use crate::support::value::{column, map};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Random, Rows, Value, sql};

/// Numbers that take eight bytes however they are encoded.
fn noise(random: &mut Random, count: usize) -> Vec<Value> {
    column((0..count).map(|_| random.bits() as i64))
}

/// The file of one column, which must use `feature` and give the values back.
#[track_caller]
fn stored(data_type: DataType, values: Vec<Value>, feature: Feature) -> Bytes {
    let data = Dataset::of([("x", data_type, values)]);
    let file = data.file(WriteOptions::default());
    assert_uses(&file, &[feature]);
    let table = Table::from_bytes(file.clone()).unwrap();
    Rows::read(&table.scan()).unwrap().assert_is(&data.all(), "all rows");
    file
}

#[test]
fn a_window_stores_each_item_about_once_whichever_way_it_moves() {
    let items = noise(&mut Random::new(1), 3100);
    let spans: [fn(usize) -> (usize, usize); 4] = [
        |row| (row, row + 30),
        |row| (3000 - row, 3030 - row),
        |row| (row / 10 * 10, row / 10 * 10 + 30),
        |row| (row / 50 * 50, row + 1),
    ];
    for (kind, span) in spans.into_iter().enumerate() {
        let lists = (0..3000).map(span).map(|(start, end)| Value::List(items[start..end].into()));
        let bytes = stored(list_of(Int64), column(lists), OverlappingLists).len();
        assert!(bytes < 8 * items.len() * 5 / 4, "kind {kind}: {bytes} bytes");
    }
}

#[test]
fn lists_that_repeat_far_apart_are_stored_once() {
    let random = &mut Random::new(2);
    let pool = Vec::from_iter((0..200).map(|_| Value::List(noise(random, 10))));
    let lists = column((0..4000).map(|_| random.pick(&pool)));
    let bytes = stored(list_of(Int64), lists, DictionaryOfLists).len();
    assert!(bytes < (200 * 80 + 4000) * 9 / 8, "{bytes} bytes");
}

fn noisy_maps(random: &mut Random, count: usize, keys: usize) -> Vec<Value> {
    column((0..count).map(|_| map((0..keys as i64).zip(noise(random, keys)))))
}

#[test]
fn maps_that_repeat_are_stored_once_and_one_row_reads_little_of_them() {
    let random = &mut Random::new(3);
    let pool = noisy_maps(random, 2000, 5);
    let maps = column((0..20_000).map(|_| random.pick(&pool)));
    let file = stored(map_of(Int32, Int64), maps.clone(), RepeatedRows);
    assert!(file.len() < (2000 * 40 + 20_000 * 11 / 8) * 11 / 10, "{} bytes", file.len());

    let (table, source) = LoggingSource::open(&file);
    source.take_log();
    assert_eq!(Rows::taken(&table.scan(), [12_345]).unwrap().columns, [[maps[12_345].clone()]]);
    let bytes = source.take_log().bytes();
    assert!(bytes < file.len() as u64 / 6, "{bytes} bytes");
}

#[test]
fn rows_that_only_look_alike_stay_apart() {
    // They agree in their length and their last entries, and floats are told apart by their bits.
    let odd = [0.0, -0.0, f64::NAN, -f64::NAN].map(Value::from);
    let firsts = Vec::from_iter(odd.into_iter().chain([Value::Null]));
    let row =
        |first: Value| map([(0, first)].into_iter().chain((1..8).map(|key| (key, 1.5.into()))));
    let maps = column((0..2000).map(|at| row(firsts[at * at % 7 % 5].clone())));
    stored(map_of(Int32, Float64), maps, RepeatedRows);
    let lists = (0..2000).map(|at| Value::List(vec![firsts[at / 9 % 5].clone(); 6]));
    let data = Dataset::of([("l", list_of(Float64), column(lists))]);
    assert_scan(&data.table(WriteOptions::default()).scan(), &data.all());

    let data = Dataset::of([(
        "m",
        map_of(Int32, Float64),
        column((0..2000).map(|at| row(f64::from(at).into()))),
    )]);
    let file = data.file(WriteOptions::default());
    assert!(!features(&file).contains(&RepeatedRows));
    assert_scan(&Table::from_bytes(file).unwrap().scan(), &data.all());
}

#[test]
fn rows_that_repeat_in_some_segments_or_only_between_them_come_back() {
    const ROWS: usize = 70_000;
    let random = &mut Random::new(4);
    let pool = noisy_maps(random, ROWS, 4);
    type Kind = fn(usize) -> usize;
    let kinds: [(Kind, bool); 3] = [
        (|row| row % 14_000, true),
        (|row| if row < 62_000 { row % 50 } else { row }, true),
        (|row| if row < 30_000 { row % 50 } else { row }, false),
    ];
    for (kind, is_stored_once) in kinds {
        let maps = column((0..ROWS).map(|row| pool[kind(row)].clone()));
        let data = Dataset::of([("m", map_of(Int32, Int64), maps)]);
        let file = data.file(WriteOptions::default());
        assert_eq!(features(&file).contains(&RepeatedRows), is_stored_once);
        let table = Table::from_bytes(file).unwrap();
        assert_gives_batches(&table.scan(), data.batches.into_iter());
    }
}

#[test]
fn repeated_rows_may_hold_values_of_every_type() {
    let random = &mut Random::new(7);
    let odd = [
        FixedSizeBinary(0),
        DataType::new_fixed_size_list(Int64, 0, true),
        DataType::Struct(Fields::empty()),
        DataType::Null,
    ];
    let drawn = Types { random, repeat_names: false }.schema(120).fields().to_vec();
    let mut reached = 0;
    for field in drawn.into_iter().chain(odd.map(|one| Field::new("odd", one, true).into())) {
        let mut values = draw(random, &field, 12, 30).into_iter().zip(noise(random, 12));
        let mut entry = |key: i64| (key, values.next().map(|(a, b)| Value::Struct(vec![a, b])));
        let pool = [(); 3].map(|()| map((0..4).map(&mut entry)));
        let maps = column((0..60).map(|row| (row != 9).then(|| random.pick(&pool))));
        let pair = vec![field.clone(), Field::new("ballast", Int64, false).into()];
        let schema =
            Schema::new(vec![Field::new("m", map_of(Int32, DataType::Struct(pair.into())), true)]);
        let data = Dataset::in_random_batches(random, schema, 60, vec![maps]);
        let file = data.file(WriteOptions::default().maps(MapLayout::Flat));
        reached += usize::from(features(&file).contains(&RepeatedRows));
        let (scan, all) = (Table::from_bytes(file).unwrap().scan(), data.all());
        let scan = with_random_strings(random, scan);
        Rows::read(&scan).unwrap().assert_is(&all, &field.to_string());
        Rows::read(&scan.rows([9])).unwrap().assert_is(&all.take([9]), &field.to_string());
    }
    assert!(reached > 100, "{reached}");
}

#[test]
fn short_run_ends_do_not_overflow_in_rows_that_repeat() {
    let ends = Field::new("run_ends", DataType::Int16, false);
    let runs = DataType::RunEndEncoded(ends.into(), Field::new("values", Int64, true).into());
    let pool = noisy_maps(&mut Random::new(8), 3, 8);
    let data = Dataset::of([(
        "m",
        map_of(Int32, runs),
        column((0..3000).map(|row| pool[row % 3].clone())),
    )]);
    let file =
        write_batches(&data.schema, vec![data.batches[0].clone(); 3], WriteOptions::default());
    assert_uses(&file, &[RepeatedRows]);
    let found = Rows::read(&Table::from_bytes(file).unwrap().scan()).unwrap();
    found.assert_is(&data.all().take((0..9000).map(|row| row % 3000)), "runs");
}

#[test]
fn the_few_distinct_rows_that_are_out_of_order_keep_theirs() {
    let random = &mut Random::new(9);
    let mut pool = noisy_maps(random, 400, 6);
    for row in pool.iter_mut().step_by(20) {
        let mut entries =
            [row.entries(), &[(2.into(), Value::Null), (77.into(), 1.into())]].concat();
        random.shuffle(&mut entries);
        *row = Value::Map(entries);
    }
    let maps = column((0..3000).map(|_| random.chance(0.95).then(|| random.pick(&pool))));
    let data = Dataset::of([("m", map_of(Int32, Int64), maps)]);
    let file = data.file(WriteOptions::default());
    assert_uses(&file, &[RepeatedRowsAndOrder, RepeatedRowsAndKeys]);
    assert_queries_of(random, &data, &file, 10);
}

/// Three stripes of 1,000 rows, each with ten distinct ones, of which the first is half of all.
fn sessions() -> (Dataset, Bytes) {
    let row = |row: usize| {
        let kind = if row.is_multiple_of(2) { 0 } else { row / 2 % 10 };
        let level = Value::from((row / 1000 * 100 + kind) as f64);
        let filler = (0..6).map(|key| (Value::Text(format!("filler {key}")), 0.5.into()));
        let own = match (row / 1000, kind) {
            (_, 9) => return Value::Null,
            (0, 0) => vec![("level", level), ("odd", Value::Null)],
            (1, 0) => vec![("level", level), ("odd", f64::NAN.into())],
            (1, 1) => vec![("odd", 1.0.into())],
            _ => vec![("level", level)],
        };
        map(own.into_iter().map(|(key, value)| (key.into(), value)).chain(filler))
    };
    let data = Dataset::of([("m", map_of(Utf8, Float64), column((0..3000).map(row)))]);
    let file = data.file(stripes_of(1000));
    assert_uses(&file, &[RepeatedRows]);
    (data, file)
}

#[test]
fn statistics_of_repeated_rows_prune_what_they_can_and_no_more() {
    let (data, file) = sessions();
    let table = Table::from_bytes(file.clone()).unwrap();
    for (filter, rows, pruned) in [
        ("m['level'] >= 200", 950, 2),
        ("m['level'] = 100", 550, 2),
        ("m['level'] IS NULL", 200, 0),
        ("m['odd'] > 5", 550, 2),
        ("m['odd'] < 5", 50, 2),
        ("m['odd'] IS NOT NULL", 600, 2),
        ("map_contains(m, 'odd') AND m['level'] < 200", 1100, 1),
        ("NOT map_contains(m, 'level')", 50, 2),
        ("m['filler 1'] IS NULL", 150, 0),
        ("m IS NULL", 150, 0),
    ] {
        let scan = table.scan().filter(sql(filter));
        assert_eq!(scan.explain().unwrap().pruned().stripes(), pruned, "{filter}");
        let expected = Rows::read(&scan.clone().prune(false)).unwrap();
        assert_eq!((expected.count, scan.count().unwrap()), (rows, rows as u64), "{filter}");
        Rows::read(&scan).unwrap().assert_is(&expected, filter);
    }
    assert_queries_of(&mut Random::new(5), &data, &file, 5);
}

#[test]
fn listed_keys_count_every_repeat() {
    let keys = Table::from_bytes(sessions().1).unwrap().map_keys("m").unwrap();
    let rows = |name| keys.iter().find(|key| *key.key() == MapKey::from(name)).unwrap().num_rows();
    assert_eq!(["filler 0", "level", "odd"].map(rows), [2850, 2800, 1150]);
}

#[test]
fn batches_are_sized_for_every_repeat() {
    let random = &mut Random::new(6);
    // The heavy value is one of two distinct ones, and nine of ten rows.
    let mut rows = |make: fn(Vec<Value>) -> Value| {
        let [light, heavy] = [4, 40].map(|count| make(noise(random, count)));
        column((0..4000).map(|_| if random.chance(0.9) { &heavy } else { &light }.clone()))
    };
    let lists = |items: Vec<Value>| map([(1, Value::List(items))]);
    let shuffled = |items: Vec<Value>| {
        let (first, step) = if items.len() > 4 { (0, 1) } else { (3, -1) };
        map((0..).map(|key: i64| first + step * key).zip(items))
    };
    for file in [
        stored(map_of(Int32, list_of(Int64)), rows(lists), RepeatedRows),
        stored(map_of(Int32, Int64), rows(shuffled), RepeatedRowsAndLists),
        stored(list_of(Int64), rows(Value::List), DictionaryOfLists),
    ] {
        let scan = Table::from_bytes(file).unwrap().scan().batch_bytes(200_000);
        let batch = scan.lazy_batches().unwrap().next().unwrap().unwrap();
        let bytes = batch.column(0).unwrap().to_data().get_slice_memory_size().unwrap();
        assert!((90_000..250_000).contains(&bytes), "{bytes} bytes");
        assert!(batch.estimated_bytes().abs_diff(bytes) < bytes / 4, "{bytes} bytes");
    }
}
