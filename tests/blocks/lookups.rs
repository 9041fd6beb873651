//! Row copies and indexes through merges, partitions and block streams.

use dally::arrow::datatypes::DataType::{Int64, LargeUtf8, Utf8};
use dally::{BlockScan, Merge, PartitionedWriter, Partitioning, ReadFrom, Table, WriteOptions};
use dally_format::blocks::head;

use crate::streams::blocks_of;
use crate::support::types::{map_of, struct_of};
use crate::support::value::column;
use crate::support::write::stripes_of;
use crate::support::{Dataset, Rows, Value, sql};
use crate::tables::*;

fn with_lookups() -> WriteOptions {
    stripes_of(200).row_copy(true).index(["name"])
}

/// Finds the row with this id, and says whether an index and a row copy were read for it.
fn look_up(table: &Table, id: i64) -> [bool; 2] {
    let scan = table.scan().filter(sql(&format!("name = 'row {id}'"))).read_from(ReadFrom::RowCopy);
    Rows::read(&scan).unwrap().assert_is(&numbered(id..id + 1).all(), "one row");
    let io = table.io_stats();
    assert!(table.verify().unwrap().is_empty());
    [io.indexes(), io.row_copy()].map(|counts| counts.bytes_read() > 0)
}

/// Each read of it counts, since its stripes lie far from its footer.
fn merged(tables: impl IntoIterator<Item = Table>) -> impl Fn() -> Table {
    let tables = tables.into_iter().chain([numbered(9000..12_000).table(WriteOptions::default())]);
    let file = dally::Bytes::from(Merge::tables(tables).write_to(Vec::new()).unwrap());
    move || open(file.clone())
}

#[test]
fn a_merge_keeps_those_of_each_stripe() {
    let plain = numbered(300..600).table(stripes_of(200));
    let table = merged([numbered(0..300).table(with_lookups()), plain]);
    assert_eq!(look_up(&table(), 7), [true, true]);
    assert!(!look_up(&table(), 333)[1]);
}

#[test]
fn a_merge_that_must_change_types_keeps_them_too() {
    let [id, name, tags] = numbered(300..600).columns.try_into().unwrap();
    let large = Dataset::of([
        ("id", Int64, id),
        ("name", LargeUtf8, name),
        ("tags", map_of(Utf8, Int64), tags),
    ]);
    let table = merged([numbered(0..300).table(with_lookups()), large.table(stripes_of(200))]);
    assert_eq!(look_up(&table(), 333), [true, true]);
}

#[test]
fn such_a_merge_tells_a_field_from_a_column_that_is_spelled_alike() {
    let table = |text| {
        let columns = [
            ("s.x", text, column(["a"])),
            ("s", struct_of([("x", Int64)]), vec![Value::Struct(column([1]))]),
        ];
        Dataset::of(columns).table(WriteOptions::default().index(["s['x']"]))
    };
    let file = Merge::tables([Utf8, LargeUtf8].map(table)).write_to(Vec::new()).unwrap();
    assert_eq!(dally::internal::inspect::indexed(&open(file)), ["#1.x"]);
}

#[test]
fn each_segment_of_a_partition_has_its_own() {
    let (data, rule) = (numbered(0..3000), Partitioning::by_hash(["id"], 3).unwrap());
    let options = with_lookups().sort_by(["id DESC"]);
    let mut writer =
        PartitionedWriter::new(Vec::new(), data.schema.clone(), rule, options).unwrap();
    writer.write(&data.batches[0]).unwrap();
    let table = open(writer.finish().unwrap());
    assert_eq!(look_up(&table, 7), [true, true]);
    for number in 0..3 {
        let ids =
            rows_of(&table.partition(number).unwrap().stripes([0]).unwrap()).columns.remove(0);
        assert!(ids.len() > 1 && ids.is_sorted_by(|a, b| a > b));
    }
}

#[test]
fn a_block_stream_tells_of_them() {
    let blocks = blocks_of(&numbered(0..600).table(with_lookups()));
    let (summary, bytes) = (head::read(&blocks[0][16..]).unwrap().summary, blocks.concat());
    assert!(summary.has_row_copy && summary.indexed.len() == 1 && summary.bounds.is_none());
    let reader = BlockScan::new().filter(sql("name = 'row 333'")).read(&bytes[..]).unwrap();
    let found = Rows::collect(&reader.schema(), reader).unwrap();
    found.assert_is(&numbered(333..334).all(), "one row");
}
