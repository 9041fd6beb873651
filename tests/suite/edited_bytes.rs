//! What an edit copies, what it leaves no trace of, and what it refuses.

use std::fs;
use std::sync::Arc;

use dally::arrow::array::types::Int32Type;
use dally::arrow::array::{
    ArrayRef, DictionaryArray, Int64Array, RecordBatch, RecordBatchIterator,
};
use dally::arrow::datatypes::DataType::{Float64, Int8, Int32, Int64, Utf8};
use dally::{
    Bytes, Column, Edit, ErrorKind, MapLayout, NewRows, PartitionedWriter, Partitioning, Table,
    Versioned, WriteOptions,
};

use crate::edits::{adding, edited};
use crate::support::batches::{file_of, ids_where};
use crate::support::golden::Golden;
use crate::support::layout::Stripe;
use crate::support::types::{map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Rows, Value, assert_fails, error_of, sql};

fn features() -> Dataset {
    let random = &mut Random::new(1);
    let row = |row: i64| map((0..5).map(|key| (key, row % 10 + (key + 1) * random.range(0..99))));
    let maps = column((0..3000).map(row));
    Dataset::of([("id", Int64, column(0..3000)), ("m", map_of(Int32, Int64), maps)])
}

fn contains(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|bytes| bytes == part)
}

/// For each stripe, the keys of `m` whose streams `after` has byte for byte.
fn copied_keys(before: &Bytes, after: &Bytes) -> Vec<Vec<u8>> {
    let of_stripe = |stripe: &Stripe| {
        let is_copied = |body: &std::ops::Range<u64>| {
            let [start, end] = [body.start, body.end].map(|at| (stripe.offset + at) as usize);
            contains(after, &before[start..end])
        };
        let keys = stripe.keys(&stripe.flat_map(1).unwrap()).into_iter();
        keys.filter(|(_, stream)| is_copied(&stream.body)).map(|(key, _)| key[0]).collect()
    };
    Stripe::all(before).iter().map(of_stripe).collect()
}

#[test]
fn streams_that_an_edit_does_not_touch_are_copied() {
    // An edit encodes in the default way, so a compact stream that it encoded would differ.
    let file = features().file(stripes_of(1500).maps(MapLayout::Flat).compact(true).row_copy(true));
    let setting = |key: i64| {
        let new = Dataset::of([
            ("id", Int64, column([7])),
            ("m", map_of(Int32, Int64), vec![map([(key, -1)])]),
        ]);
        copied_keys(&file, &edited(&file, adding(&new, Some("id"))).unwrap())
    };
    assert_eq!(setting(9), [[0, 1, 2, 3, 4]; 2]);
    assert_eq!(setting(3), [vec![0, 1, 2, 4], vec![0, 1, 2, 3, 4]]);
    let dropped = edited(&file, Edit::drop([Column::new("m").keys([1, 2])])).unwrap();
    assert_eq!(copied_keys(&file, &dropped), [[0, 3, 4]; 2]);
    let deleted = edited(&file, Edit::delete(sql("id = 1500"))).unwrap();
    assert_eq!(copied_keys(&file, &deleted), [vec![0, 1, 2, 3, 4], vec![]]);
    assert!(edited(&file, Edit::delete(sql("id < 0"))).unwrap() == file);
}

#[test]
fn an_index_finds_new_values() {
    let file = features().file(stripes_of(1000).maps(MapLayout::Flat).index(["id, m, m[3], m[9]"]));
    let maps = vec![map([(3, -3), (9, -9), (8, -8)])];
    let new = Dataset::of([("id", Int64, column([1234])), ("m", map_of(Int32, Int64), maps)]);
    let file = edited(&file, adding(&new, Some("id"))).unwrap();
    let table = Table::from_bytes(file.clone()).unwrap();
    for filter in ["m[3] = -3", "m[9] = -9", "m[8] IS NOT NULL", "id = 1234"] {
        assert_eq!(ids_where(&table.scan(), filter).unwrap(), [1234], "{filter}");
    }
    let indexes = |file: &Bytes| {
        Vec::from_iter(Stripe::all(file).iter().map(|one| one.lookups().indexes.len()))
    };
    assert_eq!(indexes(&file), [4; 3]);
    let fewer = edited(&file, Edit::drop([Column::new("id"), Column::new("m").keys([3])])).unwrap();
    assert_eq!(indexes(&fewer), [2; 3]);
    assert_eq!(
        Table::from_bytes(fewer).unwrap().scan().filter(sql("m[9] = -9")).count().unwrap(),
        1
    );
}

#[test]
fn a_deleted_value_is_nowhere_in_a_file_or_a_data_set() {
    const SECRET: &str = "zzz-Qx7@secret";
    let names = (0..40).map(|row| if row == 5 { SECRET } else { ["ann", "bo"][row % 2] });
    let shared: ArrayRef = Arc::new(DictionaryArray::<Int32Type>::from_iter(names.clone()));
    let maps = column(names.clone().map(|name| map([(name, name)])));
    let plain = Dataset::of([("name", Utf8, column(names)), ("m", map_of(Utf8, Utf8), maps)]);
    let [name, maps] = [0, 1].map(|at| plain.batches[0].column(at).clone());
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..40));
    let batch =
        RecordBatch::try_from_iter([("id", ids), ("name", name), ("m", maps), ("kind", shared)]);
    let options = stripes_of(10).maps(MapLayout::Flat).row_copy(true).index(["name, kind, m"]);
    let file = file_of(&batch.unwrap(), options).unwrap();
    let last = Stripe::all(&file)[3].offset as usize;
    assert!(contains(&file[last..], SECRET.as_bytes()), "the stripes share the dictionary");

    let table = Table::from_bytes(file.clone()).unwrap();
    let deleted = edited(&file, Edit::delete(sql("id = 5"))).unwrap();
    assert!(!contains(&deleted, b"Qx7"));
    let [before, after] =
        [file, deleted].map(|file| Rows::read(&Table::from_bytes(file).unwrap().scan()).unwrap());
    let folder = tempfile::tempdir().unwrap();
    let log = Versioned::at(&folder).file_bytes(1).tune(|options| options.stripe_rows(10));
    log.append(NewRows::files([Ok(table.clone())])).unwrap();
    let kinds = table.scan().columns(["kind AS again"]).take(&Vec::from_iter(0..40)).unwrap();
    log.with_version(log.version().unwrap().unwrap())
        .add(RecordBatchIterator::new([Ok(kinds.clone())], kinds.schema()), None)
        .unwrap();
    log.delete(sql("id = 5")).unwrap();
    let data_set = dally::Dataset::open([folder.path()]).unwrap();
    assert_eq!(data_set.files().count(), 4);
    assert!(data_set.files().all(|file| !contains(&fs::read(file).unwrap(), b"Qx7")));
    after.assert_is(&before.take((0..40).filter(|row| *row != 5)), "the other rows");
}

#[test]
fn partitions_stay_and_their_key_cannot_change() {
    let (data, rule) = (features(), Partitioning::by_hash(["id"], 3).unwrap());
    let mut writer =
        PartitionedWriter::new(Vec::new(), data.schema.clone(), rule, WriteOptions::default())
            .unwrap();
    writer.write(&data.batches[0]).unwrap();
    let file = Bytes::from(writer.finish().unwrap());
    let ids = |file: &Bytes, partition| {
        ids_where(
            &Table::from_bytes(file.clone()).unwrap().partition(partition).unwrap().scan(),
            "id >= 0",
        )
        .unwrap()
    };
    let first = Vec::from_iter(ids(&file, 0).iter().map(i64::to_string)).join(",");
    let deleted = edited(&file, Edit::delete(sql(&format!("id IN ({first})")))).unwrap();
    let dropped = edited(&deleted, Edit::drop([Column::new("m").keys([1])])).unwrap();
    assert_eq!([0, 1, 2].map(|at| ids(&dropped, at)), [vec![], ids(&file, 1), ids(&file, 2)]);
    assert_fails(edited(&file, Edit::drop([Column::new("id")])), &["\"id\"", "partitioned by it"]);
    let new = Dataset::of([("id", Int64, column(0..3000))]);
    assert_fails(edited(&file, adding(&new, None)), &["\"id\"", "partitioned by it"]);
}

#[test]
fn every_golden_file_can_gain_a_column_and_lose_it_and_a_row() {
    for Golden { name, bytes, rows, .. } in Golden::all() {
        let new = Dataset::of([("added", Int64, column(0..rows.count as i64))]);
        let added = edited(&bytes, adding(&new, None)).expect(&name);
        let mut file = edited(&added, Edit::delete(sql("added = 0"))).expect(&name);
        if rows.columns.is_empty() {
            continue;
        }
        file = edited(&file, Edit::drop([Column::new("added")])).expect(&name);
        let found = Rows::read(&Table::from_bytes(file).unwrap().scan()).unwrap();
        found.assert_is(&rows.take(1.min(rows.count)..rows.count), &name);
    }
}

#[test]
fn bad_input_is_named_and_leaves_the_file_as_it_was() {
    let pair = struct_of([("a", Int8)]);
    let data = Dataset::of([
        ("id", Int64, column(0..4)),
        ("m", map_of(Int32, Int64), vec![map([(1, 1)]); 4]),
        ("s", pair, vec![Value::Null; 4]),
    ]);
    let (folder, file) = (tempfile::tempdir().unwrap(), data.file(WriteOptions::default()));
    let path = folder.path().join("table.dally");
    fs::write(&path, &file).unwrap();
    let with_ids = |ids: Vec<Value>, name, data_type, value: Value| {
        let values = vec![value; ids.len()];
        adding(&Dataset::of([("id", Int64, ids), (name, data_type, values)]), Some("id"))
    };
    let numbers = |ids| with_ids(ids, "x", Int64, 1.into());
    let wider = struct_of([("a", Int8), ("b", Int8)]);
    let by_position = Dataset::of([("x", Float64, column([1.5; 3]))]);
    let cases: [(Edit, &[&str]); 13] = [
        (numbers(column([1, 3, 1])), &["id = 1", "repeated", "rows 0 and 2"]),
        (numbers(column([1, 7, 9])), &["id = 7", "no row of the table", "2 of the 3"]),
        (numbers(column([Some(1), None])), &["row 1", "null key"]),
        (with_ids(column([1]), "m", Utf8, "text".into()), &["\"m\"", "Utf8"]),
        (
            with_ids(column([1]), "m", map_of(Int64, Int64), map([(1 << 40, 1)])),
            &["\"m\"", "1099511627776"],
        ),
        (with_ids(column([1]), "s", wider, Value::Null), &["s.b"]),
        (adding(&by_position, None), &["3 rows", "the table 4"]),
        (adding(&by_position, Some("id")), &["\"id\"", "the new data has 0"]),
        (Edit::drop([Column::new("n")]), &["cannot drop n", "no column"]),
        (Edit::drop([Column::new("id").keys([1])]), &["not a map"]),
        (Edit::drop([Column::new("m").keys(["a"])]), &["'a' is not an integer"]),
        (Edit::drop(["id", "m", "s"].map(Column::new)), &["leave a column"]),
        (Edit::delete(sql("n = 1")), &["no column n"]),
    ];
    for (edit, parts) in cases {
        assert_fails(edit.write_file(&Table::open(&path).unwrap(), &path), parts);
        assert!(fs::read(&path).unwrap() == file && fs::read_dir(&folder).unwrap().count() == 1);
    }
}

#[test]
fn damage_is_not_copied() {
    let mut file = features().file(stripes_of(1500)).to_vec();
    let middle = file.len() / 4;
    file[middle] ^= 1;
    let error = error_of(edited(&file.into(), Edit::drop([Column::new("id")])));
    assert!(
        error.kind() == ErrorKind::Corrupt && error.to_string().contains("stripe 0"),
        "{error}"
    );
}
