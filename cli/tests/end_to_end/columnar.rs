//! `convert` between Dally, Parquet and Arrow.

use std::fs;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, RecordBatch, StructArray};
use dally_workload::FeatureTable;

use crate::support::{Folder, read_table};

#[test]
fn a_feature_table_survives_every_format_and_setting() {
    let (folder, table) = (Folder::new(), FeatureTable::new(200, 7).next().unwrap());
    folder.write_batches("start.arrows", &[table.slice(0, 50), table.slice(50, 150)]);
    for line in [
        "start.arrows a.dally --stripe-rows 64 --maps flat --key-group dense_features[9,1]",
        "a.dally b.PARQUET",
        "b.PARQUET c.dally --compact --maps plain --memory 1MiB",
        "c.dally d.arrows.zst",
        "d.arrows.zst e.arrow.gz",
        "e.arrow.gz end.arrow",
    ] {
        folder.run(&format!("convert {line}"));
    }
    assert_eq!(read_table(&folder.path("end.arrow")).unwrap(), table);
    assert_eq!(dally::Table::open(folder.path("a.dally")).unwrap().num_stripes(), 4);
}

#[test]
fn keys_of_a_group_are_read_in_fewer_requests() {
    let folder = Folder::with_log();
    folder.run(
        "convert log.dally grouped.dally --stripe-rows 5000 --maps flat --key-group features[0,2]",
    );
    let [apart, together] = ["log", "grouped"].map(|name| {
        let line = format!("scan {name}.dally --columns features[0,2] --format none --stats -");
        folder.json(&line)["columns"]["features"]["requests"].as_u64().unwrap()
    });
    assert!(together < apart, "{together} requests, against {apart}");
}

#[test]
fn a_file_converts_onto_itself() {
    let folder = Folder::with_samples();
    let rows = folder.run("scan events.dally --format jsonl");
    folder.run("convert events.dally events.dally --stripe-rows 1");
    assert_eq!(folder.run("scan events.dally --format jsonl"), rows);
    folder.run("scan events.dally --mmap --limit 3 --output events.dally");
    assert_eq!(folder.json("inspect events.dally --json")["rows"], 3);
}

#[test]
fn every_format_comes_through_a_pipe() {
    let folder = Folder::with_samples();
    let rows = folder.run("scan orders.dally --format jsonl");
    for format in ["dally", "parquet", "arrow", "arrows", "csv", "tsv", "jsonl", "json"] {
        let bytes = folder.feed(&format!("convert orders.dally - --to {format}"), b"").stdout;
        let back = folder.feed("convert - - --to jsonl", &bytes).stdout;
        assert_eq!(String::from_utf8(back).unwrap(), rows, "{format}");
    }
}

#[test]
fn a_failure_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::with_log();
    let mut bytes = fs::read(folder.path("log.dally")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 4000].fill(0xAA);
    folder.write("damaged.dally", bytes).write("old.parquet", "old");
    let names = folder.names();
    assert!(folder.fail("convert damaged.dally old.parquet").contains("damaged.dally"));
    assert_eq!((folder.read("old.parquet"), folder.names()), ("old".into(), names));
}

fn nested_dictionaries(batches: usize) -> Vec<RecordBatch> {
    let batch = |number| {
        let words: Vec<_> = (0..60).map(|word| format!("word {}", number * 50 + word)).collect();
        let words = words.iter().map(|word| Some(word.as_str())).chain([None]);
        let words: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(words));
        let outer: ArrayRef = Arc::new(StructArray::try_from(vec![("word", words)]).unwrap());
        RecordBatch::try_from_iter([("outer", outer)]).unwrap()
    };
    (0..batches).map(batch).collect()
}

#[test]
fn an_arrow_file_takes_dictionaries_that_change() {
    let folder = Folder::new();
    folder.write_batches("two.arrows", &nested_dictionaries(2));
    folder.run("convert two.arrows two.arrow");
    let rows = folder.run("convert two.arrow - --to jsonl");
    assert_eq!((rows.lines().count(), rows), (122, folder.run("convert two.arrows - --to jsonl")));

    folder.write_batches("three.arrows", &nested_dictionaries(3));
    let message = folder.fail("convert three.arrows three.arrow");
    assert!(message.contains("too many values for keys of Int8") && message.contains(".arrows"));
}

#[test]
fn wrong_calls_and_files_are_named() {
    let folder = Folder::with_samples();
    folder.write("text.parquet", "not a table at all").write("book.csv", b"\xD0\xCF\x11\xE0");
    insta::assert_snapshot!(folder.transcript(&[
        "convert absent.parquet out.dally",
        "convert text.parquet out.dally",
        "convert book.csv out.dally",
        "convert orders.dally out.xlsx",
        "convert orders.dally absent/out.dally",
        "convert orders.dally events.dally out.dally",
        "convert orders.csv events.jsonl out.dally",
        "convert orders.dally out.dally --memory lots",
        "convert events.dally out.dally --key-group tag[os,lang]",
    ]));
    assert!(!folder.path("out.dally").exists());
}
