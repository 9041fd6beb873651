//! Files that hold one table in different Arrow types, in a data set and in a merge.

use std::sync::Arc;

use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::TimeUnit::*;
use dally::arrow::datatypes::{Field, FieldRef, Schema};
use dally::internal::scan_as;
use dally::{Bytes, DatasetOptions, Merge, Result, Table};

use crate::files::in_memory;
use crate::support::projection::Projection;
use crate::support::rows::assert_scan;
use crate::support::strings::with_random_strings;
use crate::support::types::{Types, dictionary_of, list_of, map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::write::{LAYOUTS, stripes_of, write_batches};
use crate::support::{self, Rows, Value, assert_fails, for_seeds, large, sql};

fn file(data_type: &DataType, values: &[Value]) -> Bytes {
    support::Dataset::of([("v", data_type.clone(), values.to_vec())]).file(stripes_of(1000))
}

fn merged(files: &[Bytes]) -> Result<Table> {
    let merge = Merge::new(files.to_vec(), |file| Table::from_bytes(file.clone()));
    Table::from_bytes(merge.write_to(Vec::new())?)
}

/// Also through splits, which carry the data set's schema.
#[track_caller]
fn assert_one_table(files: &[Bytes], expected: Vec<Value>) {
    let (dataset, expected) = (in_memory(files, DatasetOptions::default()), Rows::of([expected]));
    let dataset = dataset.unwrap();
    assert_scan(&dataset.scan(), &expected);
    assert_eq!(dataset.splits(u64::MAX).unwrap().len(), files.len());
    let table = merged(files).unwrap();
    assert_scan(&table.scan(), &expected);
    assert!(table.verify().unwrap().is_empty());
}

fn zoned(zone: &str) -> DataType {
    Timestamp(Microsecond, Some(zone.into()))
}

fn renamed_map(key: DataType, value: DataType) -> DataType {
    let pair = vec![Field::new("k", key, false), Field::new("v", value, true)];
    Map(Field::new("key_value", Struct(pair.into()), false).into(), false)
}

#[test]
fn each_way_to_hold_a_value_joins_each_other_at_any_depth() {
    let item = |name| Arc::new(Field::new(name, Int8, true));
    let lists = [List(item("item")), LargeList(item("element")), ListView(item("x"))];
    let more_lists = [LargeListView(item("item")), FixedSizeList(item("item"), 2)];
    let words = [(Int8, Utf8), (UInt32, Utf8View), (Int16, LargeUtf8)];
    let families: [(Vec<DataType>, Value); 6] = [
        (vec![Utf8, LargeUtf8, Utf8View], "a word that is not short".into()),
        (vec![Binary, LargeBinary, BinaryView], Value::Bytes(vec![0xFF])),
        ([&lists[..], &more_lists].concat(), Value::List(column([Some(1), None]))),
        (words.map(|(keys, values)| dictionary_of(keys, values)).into(), "a".into()),
        (["UTC", "+00:00", "Etc/UTC", "Z"].map(zoned).into(), 5.into()),
        (vec![map_of(Utf8, Utf8), renamed_map(Utf8View, LargeUtf8)], map([("k", "v")])),
    ];
    type Nesting = (fn(DataType) -> DataType, fn(Value) -> Value);
    let nestings: [Nesting; 3] = [
        (|inner| inner, |value| value),
        (|inner| struct_of([("x", inner)]), |value| Value::Struct(vec![value])),
        (
            |inner| map_of(Int32, list_of(struct_of([("x", inner)]))),
            |value| map([(7, Value::List(vec![Value::Struct(vec![value])]))]),
        ),
    ];
    for (types, value) in families {
        for (nest_type, nest_value) in nestings {
            let rows = [nest_value(value.clone()), nest_value(Value::Null), Value::Null];
            let mut files =
                Vec::from_iter(types.iter().map(|one| file(&nest_type(one.clone()), &rows)));
            for _ in 0..files.len() {
                assert_one_table(&files, vec![rows.to_vec(); files.len()].concat());
                files.rotate_left(1);
            }
        }
    }
}

/// The same field, with each type within it held in another way where there is one.
fn respelled(field: &FieldRef) -> FieldRef {
    fn other(data_type: &DataType) -> DataType {
        match data_type {
            Utf8 => Utf8View,
            Utf8View | LargeUtf8 => Utf8,
            Binary => LargeBinary,
            BinaryView | LargeBinary => Binary,
            List(item) => LargeListView(respelled(item)),
            LargeList(item) => ListView(respelled(item)),
            ListView(item) | LargeListView(item) | FixedSizeList(item, _) => List(respelled(item)),
            Map(entries, is_sorted) => Map(respelled(entries), *is_sorted),
            Struct(fields) => Struct(fields.iter().map(respelled).collect()),
            Dictionary(keys, values) => Dictionary(keys.clone(), other(values).into()),
            same => same.clone(),
        }
    }
    Field::clone(field).with_data_type(other(field.data_type())).into()
}

#[test]
fn random_tables_read_alike_in_other_types() {
    for_seeds(60, |random| {
        let schema = Types { random, repeat_names: false }.schema(3);
        let other = Schema::new(Vec::from_iter(schema.fields().iter().map(respelled)));
        let data = support::Dataset::random(random, schema, 30);
        let table = Table::from_bytes(data.random_file(random)).unwrap();
        let scan = with_random_strings(random, scan_as(&table, other.into()).unwrap());
        assert_scan(&scan, &data.all());
    });
}

#[test]
fn sparse_maps_and_repeats_read_alike_in_other_types() {
    for_seeds(12, |random| {
        let kinds = [large::sparse_map, large::repeated_map, large::shared_lists];
        let data = random.pick(&kinds)(random);
        let other = Schema::new(Vec::from_iter(data.schema.fields().iter().map(respelled)));
        let table = Table::from_bytes(data.random_file(random)).unwrap();
        let kept = Projection::random(random, &data);
        let scan = scan_as(&table, other.into()).unwrap().select(kept.columns());
        let scan = with_random_strings(random, scan.keys_as(kept.keys_as));
        for step in [1, 3, 700] {
            let rows = Vec::from_iter((0..data.rows).step_by(step));
            let found = Rows::read(&scan.clone().rows(rows.iter().map(|row| *row as u64)));
            found.unwrap().assert_is(&kept.apply(&data, &rows), "in other types");
        }
    });
}

#[test]
fn types_that_mean_something_else_are_refused() {
    let fixed = |size| FixedSizeList(Field::new("item", Int8, true).into(), size);
    for (one, other) in [
        (Utf8, Binary),
        (Int32, Int64),
        (zoned("UTC"), zoned("+01:00")),
        (zoned("GMT"), zoned("Etc/GMT+1")),
        (zoned("UTC"), Timestamp(Microsecond, None)),
        (zoned("UTC"), Timestamp(Second, Some("UTC".into()))),
        (fixed(2), fixed(3)),
        (dictionary_of(Int8, Utf8), dictionary_of(Int8, Int64)),
    ] {
        let mut files = [one, other].map(|inner| file(&list_of(inner), &[Value::Null]));
        for _ in 0..2 {
            let dataset = in_memory(&files, DatasetOptions::default()).unwrap();
            assert_fails(Rows::read(&dataset.scan()), &["1.dally", "\"v\"", "union by name"]);
            assert_fails(merged(&files), &["\"v\"", "only a rewrite"]);
            files.reverse();
        }
    }
}

#[test]
fn dictionaries_may_outgrow_the_first_files_keys() {
    let words =
        |day, count| Vec::from_iter((0..count).map(|word| Value::from(&*format!("{day}-{word}"))));
    let days = [(Int8, words(0, 100)), (Int8, words(1, 100)), (Int16, words(2, 300))];
    for count in [2, 3] {
        let days = days[..count].iter().map(|(keys, words)| {
            let rows = Vec::from_iter(words.iter().map(|word| Value::List(vec![word.clone()])));
            (file(&list_of(dictionary_of(keys.clone(), Utf8)), &rows), rows)
        });
        let (files, rows): (Vec<_>, Vec<_>) = days.unzip();
        assert_one_table(&files, rows.concat());
        let merge = Merge::new(files, |file| Table::from_bytes(file.clone()));
        let rewritten = merge.rewrite(stripes_of(1000)).write_to(Vec::new()).unwrap();
        assert_scan(&Table::from_bytes(rewritten).unwrap().scan(), &Rows::of([rows.concat()]));
    }
}

#[test]
fn statistics_still_prune_keys_and_times_of_another_type() {
    for layout in LAYOUTS {
        let day = |tags, time, word: &str, micros: i64| {
            let columns =
                [("tags", tags, vec![map([("k", word)])]), ("at", time, column([micros]))];
            support::Dataset::of(columns).file(stripes_of(1).maps(layout))
        };
        let files = [
            day(map_of(Utf8, Utf8), zoned("UTC"), "a", 0),
            day(renamed_map(Utf8View, Utf8View), zoned("+00:00"), "b", 1),
        ];
        let scan = in_memory(&files, DatasetOptions::default()).unwrap().scan().columns(["at"]);
        let pruned =
            |filter| scan.clone().filter(sql(filter)).explain().unwrap().pruned().stripes();
        assert_eq!(pruned("at < '1970-01-01'"), 2);
        assert_eq!(pruned("tags['k'] = 'a'"), pruned("tags['k'] = 'b'"));
        assert_scan(&scan.filter(sql("tags['k'] = 'b'")), &Rows::of([column([1])]));
    }
}

#[test]
fn a_merge_keeps_of_a_field_what_holds_for_all_inputs() {
    let empty = |field: &Field| {
        let outer = Field::new_struct("s", vec![field.clone()], true);
        write_batches(&Schema::new(vec![outer]).into(), [], stripes_of(1))
    };
    let loose = Field::new("d", dictionary_of(Int8, Utf8), true).with_metadata([("by", "all")]);
    let strict = [
        loose.clone().with_nullable(false),
        loose.clone().with_dict_is_ordered(true),
        loose.clone().with_metadata([("by", "all"), ("unit", "m")]),
    ];
    for files in strict.iter().flat_map(|one| [[one, &loose], [&loose, one]]) {
        let schema = merged(&files.map(empty)).unwrap().schema();
        let Struct(fields) = schema.field(0).data_type() else { panic!("{schema}") };
        assert_eq!((&*fields[0], fields[0].dict_is_ordered()), (&loose, Some(false)));
    }
}
