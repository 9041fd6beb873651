//! Variants in files of release 0.1.0, in merges, in partitions and in block streams.

use std::fs;
use std::io::Read;
use std::ops::Range;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::{Array, RecordBatch};
use dally::{BlockScan, BlockStream, Bytes, Dataset, MapLayout, Merge, PartitionedWriter};
use dally::{Partitioning, Scan, Table, WriteOptions};
use dally_format::layout::Variants;

use crate::support::batches::{file_of, ids_where, shown, whole};
use crate::support::documents::Document::{self, *};
use crate::support::documents::{documents, numbered, variants};
use crate::support::forgery::{Forgery, file_of_variants_as_structs};
use crate::support::write::{LAYOUTS, stripes_of};
use crate::support::{assert_fails, sql};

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

/// Documents whose keys are the names of the struct's fields, as release 0.1.0 and today's store them.
fn namesakes() -> [Table; 3] {
    let labels = Document::object([("name", Text("web".into()))]);
    let batch = numbered(variants(&[
        Some(Document::object([("value", Text("on".into())), ("metadata", labels)])),
        Some(Document::object([("value", Integer(7)), ("Value", Integer(8))])),
        Some(Null),
        None,
    ]));
    let mut old = Forgery::of(&file_of_variants_as_structs(&batch, WriteOptions::default()));
    old.footer.version = 1;
    let new = |maps| file_of(&batch, WriteOptions::default().maps(maps)).unwrap();
    let files = [old.file().unwrap().into(), new(MapLayout::Plain), new(MapLayout::Flat)];
    files.map(|file| Table::from_bytes(file).unwrap())
}

#[test]
fn a_bare_value_or_metadata_is_read_as_a_field_of_the_struct() {
    for table in namesakes() {
        let all = whole(&table.scan().columns(["v"])).unwrap();
        assert_eq!(whole(&table.scan().columns(["v.metadata, v.value"])).unwrap(), all);
        for (text, name) in [("v.value", "value"), ("v.METADATA", "metadata"), ("v.#1", "value")] {
            let found = whole(&table.scan().columns([text])).unwrap();
            let (part, parts) = (found["v"].as_struct(), all["v"].as_struct());
            assert_eq!((part.column_names(), part.nulls()), (vec![name], parts.nulls()));
            assert_eq!(*part[name].slice(0, 3), *parts[name].slice(0, 3));
        }
        for text in ["v['value']", "v.value AS x"] {
            let found = documents(whole(&table.scan().columns([text])).unwrap().column(0));
            assert_eq!(found, [Some(Text("on".into())), Some(Integer(7)), None, None]);
        }
        let paths = r#"TRY_CAST(v.value AS INT), v.metadata.name::VARCHAR, v."Value"::INT"#;
        assert_eq!(
            shown(&whole(&table.scan().columns([paths])).unwrap()),
            [
                "v.value: null | 7 | null | null",
                "v.metadata.name: web | null | null | null",
                "v.Value: null | 8 | null | null"
            ]
        );
    }
}

#[test]
fn a_test_that_suits_both_the_bytes_and_a_path_has_one_spelling_for_each_format() {
    let [old, new @ ..] = namesakes().map(|table| table.scan());
    let cases: [(&str, &[i64], &[i64]); 7] = [
        ("@ IS NULL", &[3], &[2, 3]),
        ("NOT @ IS NULL AND id > 0", &[1, 2], &[1]),
        ("@ = 'on'", &[], &[0]),
        ("X'00' = @", &[2], &[]),
        (r"@ IS NOT DISTINCT FROM '\x00'::BLOB", &[2], &[]),
        (r"@ IN ('on', '\x00', NULL)", &[2], &[0]),
        ("@ BETWEEN 'a' AND 'z'", &[], &[0]),
    ];
    for (test, by_bytes, by_path) in cases {
        let [dotted, bracketed] = ["v.value", "v['value']"].map(|own| test.replace('@', own));
        assert_eq!(ids_where(&old, &dotted).unwrap(), by_bytes, "{test}");
        assert_fails(ids_where(&old, &bracketed), &["ambiguous", "write v.value"]);
        for new in &new {
            assert_eq!(ids_where(new, &bracketed).unwrap(), by_path, "{test}");
            assert_fails(ids_where(new, &dotted), &["ambiguous", "write v['value']"]);
        }
    }
    assert_eq!(ids_where(&old, "v.value <> v.METADATA").unwrap(), [0, 1, 2]);
}

#[test]
fn any_other_test_of_value_or_metadata_is_of_the_path() {
    let cases: [(&str, &[i64]); 8] = [
        ("v.value > 5", &[1]),
        ("v.value IN (7, NULL)", &[1]),
        ("v.value IS DISTINCT FROM 7", &[0, 2, 3]),
        ("(v.value = 7) IS NULL", &[0, 2, 3]),
        ("v.value LIKE 'o%'", &[0]),
        ("v.value::VARCHAR = 'on'", &[0]),
        ("v.metadata.name = 'web'", &[0]),
        (r#"v."Value" IS NOT NULL AND v.metadata.value IS NULL"#, &[1]),
    ];
    for table in namesakes() {
        for (test, ids) in cases {
            assert_eq!(ids_where(&table.scan(), test).unwrap(), ids, "{test}");
        }
    }
}
