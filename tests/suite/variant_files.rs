//! Variants in files of release 0.1.0, in merges, in partitions and in block streams.

use std::fs;
use std::io::Read;
use std::ops::Range;

use dally::arrow::array::RecordBatch;
use dally::{BlockScan, BlockStream, Bytes, Dataset, MapLayout, Merge, PartitionedWriter};
use dally::{Partitioning, Scan, Table, WriteOptions};
use dally_format::layout::Variants;

use crate::support::batches::{file_of, ids_where, shown, whole};
use crate::support::documents::Document::{self, *};
use crate::support::documents::{documents, numbered, variants};
use crate::support::forgery::{Forgery, file_of_variants_as_structs};
use crate::support::sql;
use crate::support::write::{LAYOUTS, stripes_of};

fn document(row: i64) -> Option<Document> {
    let any = Document::of_each_type(row)[row as usize % 21].clone();
    let list = Array(vec![Null, Document::object([("n", Integer(row))])]);
    (row % 10 != 3).then(|| Document::object([("n", Integer(row)), ("any", any), ("l", list)]))
}

fn batch(rows: Range<i64>) -> RecordBatch {
    numbered(variants(&Vec::from_iter(rows.map(document))))
}

fn old_file(rows: Range<i64>) -> Bytes {
    let file = file_of_variants_as_structs(&batch(rows), stripes_of(25));
    assert_eq!(Forgery::of(&file).footer.variants, Variants::AsStructs);
    file
}

fn new_file(rows: Range<i64>) -> Bytes {
    file_of(&batch(rows), stripes_of(25).maps(MapLayout::Flat)).unwrap()
}

/// `scan` must give the documents of `rows`, whole and by their paths.
#[track_caller]
fn assert_has(scan: &Scan, rows: &[i64]) {
    let (all, expected) = (whole(scan).unwrap(), rows.iter().map(|row| document(*row)));
    assert_eq!(all.schema(), batch(0..0).schema());
    assert_eq!(documents(all.column(1)), Vec::from_iter(expected));

    let late = Vec::from_iter(rows.iter().filter(|row| **row >= 30 && **row % 10 != 3));
    let paths = scan.clone().columns(["v.l[1].n::INT AS n, v.any"]).filter(sql("v.n >= 30"));
    let paths = whole(&paths).unwrap();
    let numbers = Vec::from_iter(late.iter().map(ToString::to_string)).join(" | ");
    assert_eq!(shown(&paths)[0], format!("n: {numbers}"));
    let any = |row: &&i64| Some(Document::of_each_type(**row)[**row as usize % 21].clone());
    assert_eq!(documents(paths.column(1)), Vec::from_iter(late.iter().map(any)));

    let keys = scan.map_keys("v").unwrap();
    let n = keys.iter().find(|key| key.key().as_str() == Some("n")).unwrap();
    let count = rows.iter().filter(|row| **row % 10 != 3).count() as u64;
    assert_eq!((n.variant_type(), n.num_rows()), (Some("integer"), count));
}

#[test]
fn a_variant_that_is_stored_as_a_struct_keeps_its_bytes_and_has_paths() {
    let table = Table::from_bytes(old_file(0..60)).unwrap();
    assert!(table.verify().unwrap().is_empty());
    assert_eq!(whole(&table.scan()).unwrap(), batch(0..60));
    assert_has(&table.scan(), &Vec::from_iter(0..60));
    assert_eq!(ids_where(&table.scan(), "v.n = 41 OR v.l[1].n < 1").unwrap(), [0, 41]);
}

#[test]
fn both_ways_to_store_a_variant_are_one_data_set() {
    for files in [[old_file(0..60), new_file(60..120)], [new_file(0..60), old_file(60..120)]] {
        let folder = tempfile::tempdir().unwrap();
        for (number, file) in files.iter().enumerate() {
            fs::write(folder.path().join(format!("{number}.dally")), file).unwrap();
        }
        assert_has(&Dataset::open([folder.path()]).unwrap().scan(), &Vec::from_iter(0..120));
    }
}

fn assert_merges(files: [Bytes; 2], set: fn(Merge) -> Merge) {
    let merge = set(Merge::tables(files.map(|file| Table::from_bytes(file).unwrap())));
    let merged = Table::from_bytes(merge.write_to(Vec::new()).unwrap()).unwrap();
    assert!(merged.verify().unwrap().is_empty());
    assert_has(&merged.scan(), &Vec::from_iter(0..120));
}

#[test]
fn variants_that_are_stored_alike_merge() {
    for file in [old_file, new_file] {
        assert_merges([file(0..60), file(60..120)], |merge| merge);
    }
}

#[test]
fn both_ways_to_store_a_variant_merge() {
    assert_merges([old_file(0..60), new_file(60..120)], |merge| merge);
    assert_merges([new_file(0..60), old_file(60..120)], |merge| merge);
}

#[test]
fn a_rewrite_takes_both_ways_to_store_a_variant() {
    let rewrite = |merge: Merge| merge.rewrite(WriteOptions::default());
    assert_merges([old_file(0..60), new_file(60..120)], rewrite);
    assert_merges([new_file(0..60), old_file(60..120)], rewrite);
}

fn assert_streams(table: &Table, rows: &[i64]) {
    let mut bytes = Vec::new();
    BlockStream::new(table).unwrap().read_to_end(&mut bytes).unwrap();
    let read = |scan: BlockScan, column: usize| {
        let batches = scan.read(&bytes[..]).unwrap();
        Vec::from_iter(batches.flat_map(|batch| documents(batch.unwrap().column(column))))
    };
    assert_eq!(read(BlockScan::new(), 1), Vec::from_iter(rows.iter().map(|row| document(*row))));
    let late = rows.iter().filter(|row| **row >= 30 && **row % 10 != 3);
    assert_eq!(
        read(BlockScan::new().columns(["v.l[1].n"]).filter(sql("v.n >= 30")), 0),
        Vec::from_iter(late.map(|row| Some(Integer(*row))))
    );
}

#[test]
fn a_block_stream_carries_variants_as_their_file_stores_them() {
    for file in [old_file(0..60), new_file(0..60)] {
        assert_streams(&Table::from_bytes(file).unwrap(), &Vec::from_iter(0..60));
    }
}

#[test]
fn each_partition_has_its_own_variants() {
    let (all, rule) = (batch(0..400), Partitioning::by_hash(["id"], 3).unwrap());
    let owners = rule.assign(&all).unwrap();
    for layout in LAYOUTS {
        let options = WriteOptions::default().maps(layout);
        let mut writer =
            PartitionedWriter::new(Vec::new(), all.schema(), rule.clone(), options).unwrap();
        for start in [0, 200] {
            writer.write(&all.slice(start, 200)).and_then(|()| writer.flush()).unwrap();
        }
        let table = Table::from_bytes(writer.finish().unwrap()).unwrap();
        assert!(table.verify().unwrap().is_empty());
        for partition in 0..3 {
            let rows = Vec::from_iter((0..400).filter(|row| owners[*row as usize] == partition));
            let own = table.partition(partition as usize).unwrap();
            assert_has(&own.scan(), &rows);
            assert_streams(&own, &rows);
        }
    }
}
