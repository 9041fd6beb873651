//! Files whose schemas differ.

use std::sync::Arc;

use dally::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::TimeUnit::*;
use dally::arrow::datatypes::{Field, Schema};
use dally::internal::scan_as;
use dally::{Bytes, Dataset, DatasetOptions, KeysAs, MapKey, Result, Table};

use crate::files::in_memory;
use crate::support::rows::assert_scan;
use crate::support::types::{Types, dictionary_of, list_of, map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::write::{LAYOUTS, stripes_of, write_batches};
use crate::support::{self, Rows, Value, assert_fails, for_seeds, sql};

const NULL: Value = Value::Null;

fn file<const N: usize>(columns: [(&str, DataType, Vec<Value>); N]) -> Bytes {
    support::Dataset::of(columns).file(stripes_of(100))
}

fn record<const N: usize>(fields: [Value; N]) -> Value {
    Value::Struct(fields.into())
}

fn united(files: &[Bytes]) -> Result<Dataset> {
    in_memory(files, DatasetOptions::default().union_by_name(true))
}

fn read_strictly(files: &[Bytes]) -> Result<Rows> {
    Rows::read(&in_memory(files, DatasetOptions::default())?.scan())
}

/// `s.x` as int32, as int64, absent, after `s.y`, and with no `s` at all.
fn drifting() -> [Bytes; 5] {
    let id = |id: i64| ("id", Int64, column([id]));
    let s = |data_type, value| ("s", data_type, vec![value]);
    [
        file([id(0), s(struct_of([("x", Int32), ("y", Utf8)]), record([1.into(), "a".into()]))]),
        file([id(1), s(struct_of([("x", Int64), ("y", Utf8)]), record([(1 << 40).into(), NULL]))]),
        file([id(2), s(struct_of([("y", Utf8)]), record(["c".into()]))]),
        file([s(struct_of([("y", Utf8), ("x", Int32)]), record(["d".into(), 4.into()])), id(3)]),
        file([id(4)]),
    ]
}

#[test]
fn a_drifting_field_gives_the_same_rows_in_any_order_of_files() {
    let files = drifting();
    let x = [Some(1), Some(1 << 40), None, Some(4), None];
    let y = [Some("a"), None, Some("c"), Some("d"), None];
    for_seeds(24, |random| {
        let mut order = [0, 1, 2, 3, 4];
        random.shuffle(&mut order);
        let scan = united(&order.map(|at| files[at].clone())).unwrap().scan();
        assert_eq!(
            scan.clone().columns(["s.x"]).schema().unwrap().field(0).data_type(),
            &struct_of([("x", Int64)])
        );
        let s = order.map(|at| if at == 4 { NULL } else { record([x[at].into(), y[at].into()]) });
        assert_scan(&scan.clone().columns(["s.x, s.y"]), &Rows::of([s.into()]));
        for (filter, passing) in [
            ("s.x > 2", &[1, 3][..]),
            ("s.x IS NULL", &[2, 4]),
            ("s.x = 1099511627776", &[1]),
            ("s IS NULL", &[4]),
        ] {
            let ids = order.iter().filter(|at| passing.contains(*at)).map(|at| *at as i64);
            assert_scan(
                &scan.clone().columns(["id"]).filter(sql(filter)),
                &Rows::of([column(ids)]),
            );
        }
    });
}

#[test]
fn an_incompatible_type_names_the_files_and_the_field() {
    let text = file([("s", struct_of([("x", Utf8)]), vec![record(["1".into()])])]);
    let [narrow, _, absent, ..] = drifting();
    let words = ["2.dally", "1.dally", "\"s.x\"", "Utf8", "Int32"];
    assert_fails(united(&[absent.clone(), narrow.clone(), text.clone()]), &words);
    assert_fails(united(&[absent, text, narrow]), &words);
}

#[test]
fn without_a_union_a_mismatch_names_the_file_and_the_field() {
    let [narrow, wide, absent, reordered, bare] = drifting();
    for (first, other, field) in [
        (&narrow, &wide, "\"s.x\" is Int64"),
        (&narrow, &absent, "\"s.x\" is missing"),
        (&absent, &narrow, "\"s.x\" is present"),
        (&narrow, &reordered, "\"s.x\" is at position 1"),
        (&narrow, &bare, "\"s\" is missing"),
    ] {
        let files = [first.clone(), first.clone(), other.clone()];
        assert_fails(read_strictly(&files), &["2.dally", field, "union by name"]);
        let dataset = in_memory(&files, DatasetOptions::default()).unwrap();
        assert_fails(dataset.splits(1), &["2.dally", field]);
    }
}

#[test]
fn names_of_items_and_an_absence_of_nulls_are_no_mismatch() {
    let lists = |name, nullable| {
        let data_type = List(Arc::new(Field::new(name, Int64, nullable)));
        file([("l", data_type, vec![Value::List(column([1, 2]))])])
    };
    let expected = Rows::of([vec![Value::List(column([1, 2])); 2]]);
    assert_eq!(read_strictly(&[lists("item", true), lists("element", false)]).unwrap(), expected);
    assert_fails(read_strictly(&[lists("item", false), lists("item", true)]), &["nullable"]);
}

#[test]
fn types_widen_and_keep_their_values() {
    let zoned = |unit, zone: &str| Timestamp(unit, Some(zone.into()));
    let fixed = FixedSizeList(Arc::new(Field::new("item", Int8, true)), 2);
    let large = |item| LargeList(Arc::new(Field::new("item", item, true)));
    let (int, pair) = (Value::Int, || Value::List(column([1, 2])));
    let bytes = |count| Value::Bytes(vec![7; count]);
    let runs = RunEndEncoded(
        Field::new("run_ends", Int32, false).into(),
        Field::new("values", Int8, true).into(),
    );
    let cases = [
        ((Int8, int(-1)), (UInt8, int(255)), Int16, [int(-1), int(255)]),
        ((UInt16, int(1)), (UInt64, int(1 << 63)), UInt64, [int(1), int(1 << 63)]),
        ((Int64, int(-1)), (UInt64, int(1 << 63)), Decimal128(20, 0), [int(-1), int(1 << 63)]),
        (
            (Int64, int(3)),
            (Float32, Value::F32(0.5_f32.to_bits())),
            Float64,
            [3.0.into(), 0.5.into()],
        ),
        ((Decimal128(5, 2), int(125)), (Int32, int(7)), Decimal128(12, 2), [int(125), int(700)]),
        (
            (Date32, int(1)),
            (Timestamp(Second, None), int(5)),
            Timestamp(Second, None),
            [int(86_400), int(5)],
        ),
        (
            (zoned(Second, "+01:00"), int(1)),
            (zoned(Millisecond, "UTC"), int(5)),
            zoned(Millisecond, "+00:00"),
            [int(1000), int(5)],
        ),
        (
            (Time32(Second), int(1)),
            (Time64(Microsecond), int(5)),
            Time64(Microsecond),
            [int(1_000_000), int(5)],
        ),
        ((Utf8View, "a".into()), (LargeUtf8, "b".into()), LargeUtf8, ["a".into(), "b".into()]),
        (
            (dictionary_of(Int8, Utf8), "a".into()),
            (Utf8, "b".into()),
            Utf8,
            ["a".into(), "b".into()],
        ),
        (
            (dictionary_of(Int8, Int8), int(1)),
            (dictionary_of(Int32, Int64), int(2)),
            dictionary_of(Int32, Int64),
            [int(1), int(2)],
        ),
        ((runs, int(1)), (Int64, int(2)), Int64, [int(1), int(2)]),
        (
            (FixedSizeBinary(1), bytes(1)),
            (FixedSizeBinary(2), bytes(2)),
            Binary,
            [bytes(1), bytes(2)],
        ),
        (
            (Duration(Second), int(-1)),
            (Duration(Millisecond), int(1)),
            Duration(Millisecond),
            [int(-1000), int(1)],
        ),
        (
            (Decimal32(3, 1), int(15)),
            (Decimal256(40, 0), Value::Int256(2.into())),
            Decimal256(41, 1),
            [15, 20].map(|raw| Value::Int256(raw.into())),
        ),
        ((Null, NULL), (list_of(Int8), pair()), list_of(Int8), [NULL, pair()]),
        ((fixed, pair()), (large(Int32), pair()), large(Int32), [pair(), pair()]),
        (
            (ListView(Arc::new(Field::new("item", Int8, true))), pair()),
            (list_of(Int16), NULL),
            list_of(Int16),
            [pair(), NULL],
        ),
    ];
    for (a, b, wide, mut values) in cases {
        let mut files = [a, b].map(|(data_type, value)| file([("v", data_type, vec![value])]));
        for _ in 0..2 {
            let dataset = united(&files).unwrap();
            assert_eq!(dataset.schema().field(0).data_type(), &wide);
            assert_scan(&dataset.scan(), &Rows::of([values.to_vec()]));
            files.reverse();
            values.reverse();
        }
    }
}

#[test]
fn a_value_that_would_change_is_an_error() {
    let one = |data_type, value: Value| file([("v", data_type, vec![value])]);
    for files in [
        [one(Float64, 0.5.into()), one(Int64, ((1 << 53) + 1).into())],
        [one(Float64, 0.5.into()), one(Int64, i64::MAX.into())],
        [one(Timestamp(Nanosecond, None), 0.into()), one(Date32, 200_000.into())],
    ] {
        assert_fails(Rows::read(&united(&files).unwrap().scan()), &["1.dally", "\"v\"", "exact"]);
    }
    for (a, b) in [
        (Timestamp(Second, None), Timestamp(Second, Some("UTC".into()))),
        (Decimal128(5, 2), Float64),
        (Decimal256(76, 0), Decimal128(5, 2)),
        (Utf8, Binary),
        (Boolean, Int8),
    ] {
        assert_fails(united(&[one(a, NULL), one(b, NULL)]), &["1.dally", "no type holds both"]);
    }
}

#[test]
fn structs_within_lists_and_maps_are_matched_by_name() {
    let (old, new) =
        (struct_of([("a", Int32), ("b", Int32)]), struct_of([("c", Utf8), ("b", Int64)]));
    let nest = |data_type: &DataType, key: (DataType, i64), value: Value, layout| {
        let columns = [
            ("l", list_of(data_type.clone()), vec![Value::List(vec![value.clone(), NULL])]),
            ("m", map_of(key.0, data_type.clone()), vec![map([(key.1, value)])]),
        ];
        support::Dataset::of(columns).file(stripes_of(100).maps(layout))
    };
    let first = record([1.into(), 2.into(), NULL]);
    let second = record([NULL, 3.into(), "c".into()]);
    for layout in LAYOUTS {
        let dataset = united(&[
            nest(&old, (Int16, 7), record([1.into(), 2.into()]), layout),
            nest(&new, (Int64, (1 << 32) + 7), record(["c".into(), 3.into()]), layout),
        ]);
        let (dataset, far) = (dataset.unwrap(), (1 << 32) + 7);
        let lists = [&first, &second].map(|item| Value::List(vec![item.clone(), NULL]));
        let maps = vec![map([(7, first.clone())]), map([(far, second.clone())])];
        assert_scan(&dataset.scan(), &Rows::of([lists.into(), maps.clone()]));

        let key = dataset.scan().columns([format!("m[{far}]")]);
        assert_scan(&key, &Rows::of([vec![Value::Map(vec![]), maps[1].clone()]]));
        let fields = vec![record([NULL]), record([second.clone()])];
        assert_scan(&key.keys_as(KeysAs::Struct), &Rows::of([fields]));
        let filtered = dataset.scan().columns(["m"]).filter(sql("m[7].b = 2 AND m[7].c IS NULL"));
        assert_scan(&filtered, &Rows::of([vec![maps[0].clone()]]));

        let keys = dataset.map_keys("m").unwrap();
        let keys = Vec::from_iter(keys.iter().map(|one| (one.key().clone(), one.num_rows())));
        assert_eq!(keys, [(MapKey::from(7), 1), (MapKey::from(far), 1)]);
    }
}

#[test]
fn a_column_of_any_type_can_be_missing() {
    for_seeds(60, |random| {
        let schema = Types { random, repeat_names: false }.schema(3);
        let table = support::Dataset::random(random, schema, 20);
        let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
        let other = RecordBatch::try_from_iter([("the other", ids)]).unwrap();
        let other = write_batches(&other.schema(), [other], stripes_of(100));
        let rows =
            Rows::read(&united(&[table.random_file(random), other]).unwrap().scan()).unwrap();
        for (found, written) in rows.columns.iter().zip(&table.columns) {
            assert_eq!(&found[..20], written);
            assert!(found[20..].iter().all(Value::is_null));
        }
    });
}

#[test]
fn an_engine_reads_a_file_through_its_own_schema() {
    let [_, wide, _, reordered, _] = drifting().map(|file| Table::from_bytes(file).unwrap());
    let through = |table: &Table, x: DataType, is_nullable| {
        let fields =
            [Field::new("new", Utf8, is_nullable), Field::new("s", struct_of([("x", x)]), true)];
        scan_as(table, Arc::new(Schema::new(fields.to_vec())))
    };
    let scan = through(&reordered, Int8, true).unwrap().filter(sql("s.x = 4 AND new IS NULL"));
    assert_scan(&scan, &Rows::of([vec![NULL], vec![record([4.into()])]]));
    assert_fails(Rows::read(&through(&wide, Int8, true).unwrap()), &["\"s\"", "1099511627776"]);
    assert_fails(through(&wide, Utf8, true), &["\"s.x\" is Int64"]);
    assert_fails(through(&wide, Int64, false), &["\"new\" is missing"]);
}

#[test]
fn text_that_is_read_as_another_kind_is_still_pruned() {
    let words = support::Dataset::of([("word", Utf8, column([Some("a"), None, Some("b")]))]);
    let table = words.table(stripes_of(2));
    for kind in [Utf8View, LargeUtf8] {
        let schema = Arc::new(Schema::new(vec![Field::new("word", kind, true)]));
        let scan = scan_as(&table, schema).unwrap();
        assert_scan(&scan, &words.all());
        let scan = scan.filter(sql("word = 'b'"));
        assert_scan(&scan, &Rows::of([column(["b"])]));
        assert_eq!(scan.explain().unwrap().pruned().stripes(), 1);
    }
}
