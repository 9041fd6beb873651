//! Writing text.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, Int32Builder, MapBuilder};
use arrow_array::{
    ArrayRef, Date32Array, DurationSecondArray, Int32Array, RecordBatch, StringArray,
    Time64MicrosecondArray,
};

use crate::support::Folder;

fn with_table<const N: usize>(columns: [(&str, ArrayRef); N]) -> Folder {
    let folder = Folder::new();
    folder.write_batches("table.arrows", &[RecordBatch::try_from_iter(columns).unwrap()]);
    folder.run("convert table.arrows table.dally");
    folder
}

#[test]
fn awkward_text_comes_back_from_csv_and_json() {
    let texts =
        ["", " padded ", "a,b", "say \"hi\"", "two\r\nlines", "NULL", "tab\t", "\\", "\u{9B}"];
    let texts = StringArray::from_iter(texts.map(Some).into_iter().chain([None]));
    let ids = Int32Array::from_iter_values(0..10);
    let folder = with_table([("id", Arc::new(ids)), ("the, \"text\"", Arc::new(texts))]);
    let rows = folder.run("scan table.dally --format jsonl");
    insta::assert_snapshot!(rows);
    for name in ["out.csv", "out.tsv.gz", "out.jsonl", "out.json"] {
        folder.run(&format!("convert table.dally {name}"));
        assert_eq!(folder.run(&format!("convert {name} - --to jsonl")), rows, "{name}");
    }
}

#[test]
fn formulas_are_guarded_on_request() {
    let texts = StringArray::from(vec!["=1+1", "+1", "-x", "@SUM(A1,A2)", " =A1", "a=b"]);
    let numbers = Int32Array::from(vec![-1; 6]);
    let folder = with_table([("=name", Arc::new(texts)), ("number", Arc::new(numbers))]);
    insta::assert_snapshot!(folder.transcript(&[
        "scan table.dally --format csv",
        "scan table.dally --format csv --guard-formulas",
    ]));
}

#[test]
fn integer_keys_and_floats_that_json_lacks_are_kept() {
    let mut map = MapBuilder::new(None, Int32Builder::new(), Float64Builder::new());
    map.keys().append_slice(&[7, -1, 7]);
    map.values().append_slice(&[f64::NAN, f64::NEG_INFINITY, -0.0]);
    map.append(true).unwrap();
    let folder = with_table([("m", Arc::new(map.finish()))]);
    let row = "{\"m\":{\"7\":\"NaN\",\"-1\":\"-Infinity\",\"7\":-0.0}}\n";
    folder.run("convert table.dally out.jsonl");
    assert_eq!(folder.read("out.jsonl"), row);
    assert_eq!(folder.run("convert out.jsonl - --to jsonl"), row);
}

#[test]
fn a_time_that_has_no_text_is_an_error_and_not_a_cell() {
    let columns: [ArrayRef; 3] = [
        Arc::new(Date32Array::from(vec![0, i32::MAX - 1])),
        Arc::new(Time64MicrosecondArray::from(vec![0, (1 << 32) * 1_000_000])),
        Arc::new(DurationSecondArray::from(vec![0, i64::MAX])),
    ];
    for column in columns {
        let folder = with_table([("when", column)]);
        for name in ["out.csv", "out.jsonl"] {
            let message = folder.fail(&format!("convert table.dally {name}"));
            assert!(message.contains("row 2, column \"when\""), "{message}");
        }
    }
}

#[test]
fn infinite_dates_have_a_text() {
    let folder = with_table([("day", Arc::new(Date32Array::from(vec![i32::MAX, -i32::MAX])))]);
    assert_eq!(folder.run("convert table.dally - --to csv"), "day\ninfinity\n-infinity\n");
}

#[test]
fn the_nulls_of_a_single_column_come_back_from_csv() {
    for is_valid in [[true, false, true], [false, true, false], [true, false, false], [false; 3]] {
        let numbers = Int32Array::from_iter(is_valid.map(|is_valid| is_valid.then_some(12)));
        let texts = StringArray::from_iter(is_valid.map(|is_valid| is_valid.then_some("a")));
        for column in [Arc::new(numbers) as ArrayRef, Arc::new(texts)] {
            let folder = with_table([("reading", column)]);
            let (_, notes) = folder.run_with_notes("convert table.dally out.csv");
            let flag = if is_valid[2] { "" } else { "--keep-empty-rows" };
            assert!(notes.contains(flag) && notes.is_empty() == flag.is_empty(), "{notes}");
            let rows = folder.run("convert table.dally - --to jsonl");
            assert_eq!(folder.run(&format!("convert out.csv - --to jsonl {flag}")), rows);
        }
    }
}

#[test]
fn control_characters_never_reach_a_report() {
    let folder = Folder::new();
    let nasty = "\\u001b[2J\\u009b\\u202e<&";
    folder.write(
        "nasty.jsonl",
        format!("{{\"id\":1,\"{nasty}\":\"{nasty}\",\"m\":{{\"{nasty}\":1}}}}"),
    );
    folder.run("convert nasty.jsonl nasty.dally --map m");
    let printed = folder.transcript(&[
        "scan nasty.dally",
        "scan nasty.dally --format jsonl --stats -",
        "scan nasty.dally --explain",
        "scan nasty.dally --columns 2J",
        "inspect nasty.dally",
        "inspect nasty.dally --json",
        "keys nasty.dally m",
        "compare nasty.dally --where id=1 --plot -",
    ]);
    assert_eq!(printed.matches("(exit status").count(), 1, "{printed}");
    assert!(!printed.contains(['\u{1B}', '\u{9B}', '\u{202E}']), "{printed}");
}
