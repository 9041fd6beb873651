//! Merging by decoding.

use dally::arrow::datatypes::DataType::*;
use dally::{Bytes, Merge, Table, WriteOptions};

use crate::support::rows::assert_same_schema;
use crate::support::types::struct_of;
use crate::support::value::column;
use crate::support::write::stripes_of;
use crate::support::{Dataset, Rows, Value, assert_says, error_of, for_seeds};
use crate::tables::*;

fn rewritten(files: impl IntoIterator<Item = Bytes>, options: WriteOptions) -> Table {
    open(Merge::tables(files.into_iter().map(open)).rewrite(options).write_to(Vec::new()).unwrap())
}

#[test]
fn random_tables_survive_a_rewrite_exactly() {
    for_seeds(40, |random| {
        let data = random_table(random);
        let table =
            rewritten([data.random_file(random), data.random_file(random)], stripes_of(999));
        assert_same_schema(&table.schema(), &data.schema);
        rows_of(&table).assert_is(&data.all().take((0..data.rows).chain(0..data.rows)), "twice");
    });
}

#[test]
fn tiny_stripes_become_full_ones() {
    let files = (0..100).map(|file| numbered(10 * file..10 * file + 10).file(stripes_of(4)));
    let table = rewritten(files, stripes_of(400));
    assert_eq!(table.num_stripes(), 3);
    rows_of(&table).assert_is(&numbered(0..1000).all(), "rewritten");
}

#[test]
fn each_partitions_segments_become_one_stripe() {
    let files = [0..300, 300..300, 300..500].map(|ids| partitioned(&numbered(ids), 6, 60));
    let table = rewritten(files, WriteOptions::default());
    assert_hashed(&table, &numbered(0..500), 6);
    assert_eq!(table.num_stripes(), 6);
}

#[test]
fn schemas_are_unified_by_name() {
    let record = |x: i64| Value::Struct(vec![x.into()]);
    let files = [
        Dataset::of([("id", Int32, column([1])), ("s", struct_of([("x", Int8)]), vec![record(7)])]),
        Dataset::of([("name", Utf8, column(["two"])), ("id", Int64, column([1 << 40]))]),
        Dataset::of([("s", struct_of([("x", Int64)]), vec![record(1 << 50)])]),
    ];
    let table = rewritten(files.map(|data| data.file(stripes_of(1))), WriteOptions::default());
    let ids = column([Some(1), Some(1 << 40), None]);
    let records = vec![record(7), Value::Null, record(1 << 50)];
    let expected = Rows::of([ids, records, column([None, Some("two"), None])]);
    assert_eq!((rows_of(&table), table.num_stripes()), (expected, 1));
}

#[test]
fn types_that_cannot_be_unified_are_refused_before_anything_is_written() {
    let files =
        [Dataset::of([("x", Int32, column([1]))]), Dataset::of([("x", Utf8, column(["a"]))])];
    let (merge, mut sink) =
        (Merge::tables(files.map(|data| data.table(stripes_of(1)))), Vec::new());
    let error = error_of(merge.rewrite(WriteOptions::default()).write_to(&mut sink));
    assert_says(&error, &["bytes in memory", "x", "Utf8"]);
    assert!(sink.is_empty());
}

#[test]
fn partitions_are_kept_only_if_a_widened_key_hashes_as_before() {
    let ids = |data_type, ids| Dataset::of([("id", data_type, column::<i64>(ids))]);
    let narrow = partitioned(&ids(Int16, 0..40), 4, 40);
    let wide = partitioned(&ids(Int64, 40..80), 4, 40);
    assert_hashed(&rewritten([narrow.clone(), wide], stripes_of(99)), &ids(Int64, 0..80), 4);
    let floats = partitioned(&Dataset::of([("id", Float64, column([0.5]))]), 4, 1);
    let table = rewritten([narrow, floats], stripes_of(99));
    assert_eq!((table.partitions().unwrap().partitioning(), table.num_rows()), (None, 41));
}
