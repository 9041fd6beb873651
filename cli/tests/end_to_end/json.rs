//! Reading JSON.

use serde_json::Value;

use crate::support::{EVENTS, Folder};

fn types(folder: &Folder, file: &str) -> Vec<String> {
    let report = folder.json(&format!("inspect {file} --json"));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let columns = report["columns"].as_array().unwrap().iter();
    columns.map(|column| format!("{} {}", text(&column["name"]), text(&column["type"]))).collect()
}

#[test]
fn every_layout_gives_the_same_rows() {
    let folder = Folder::new();
    let rows: Vec<Value> = EVENTS.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (name, bytes) in [
        ("clean.jsonl", EVENTS.into()),
        ("windows.NDJSON", format!("\u{FEFF}{}", EVENTS.replace('\n', "\r\n\r\n")).into()),
        ("array.json", serde_json::to_vec_pretty(&rows).unwrap()),
        ("lines.json", EVENTS.trim_end().into()),
        ("wide.jsonl", EVENTS.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("packed.jsonl.zst", zstd::encode_all(EVENTS.as_bytes(), 0).unwrap()),
    ] {
        folder.write(name, bytes).run(&format!("convert {name} out.dally"));
        assert_eq!(folder.run("scan out.dally --format jsonl"), EVENTS, "{name}");
    }
}

#[test]
fn an_object_with_a_new_key_in_each_row_becomes_a_map() {
    let folder = Folder::new();
    let row = |id| format!("{{\"id\":{id},\"seen\":{{\"key é{id}\":{id}}}}}\n");
    let rows: String = (0..30_000).map(row).collect();
    folder.write("open.jsonl", &rows).run("convert open.jsonl open.dally");
    assert_eq!(types(&folder, "open.dally"), ["id int64", "seen map<string, int64>"]);
    assert!(folder.run("scan open.dally --format jsonl") == rows);
}

#[test]
fn new_keys_of_the_rows_themselves_share_a_map() {
    let folder = Folder::new();
    let rows: String = (0..2000).map(|id| format!("{{\"id\":{id},\"k{id}\":true}}\n")).collect();
    folder.write("open.jsonl", rows).run("convert open.jsonl open.dally");
    assert_eq!(types(&folder, "open.dally"), ["id int64", "other map<string, bool>"]);
    assert_eq!(folder.json("keys open.dally other --json").as_array().unwrap().len(), 2000);
}

#[test]
fn a_common_or_named_key_gets_a_column_after_any_number_of_rare_ones() {
    let row = |id| match id {
        ..1200 => format!(r#"{{"id":{id},"u{id}":{id}}}"#),
        2000 => format!(r#"{{"id":{id},"once":7,"late":"first"}}"#),
        _ => format!(r#"{{"id":{id},"u{id}":{id},"late":"x"}}"#),
    };
    let folder = Folder::new();
    folder.write("rare.jsonl", (0..12_000).map(row).collect::<String>());
    folder.run("convert rare.jsonl rare.dally --schema \"once int8\"");
    assert_eq!(
        types(&folder, "rare.dally"),
        ["id int64", "late string", "once int8", "other map<string, int64>"]
    );
    let found = folder.run("scan rare.dally --where once=7 --columns id,late --format csv");
    assert_eq!(found, "id,late\n2000,first\n");
}

#[test]
fn late_fields_and_large_numbers_survive() {
    let folder = Folder::new();
    let last = r#"{"n":18446744073709551615,"s":{"a":1,"b":"late"},"extra":[0.5]}"#;
    folder.write("late.jsonl", "{\"n\":1,\"s\":{\"a\":1}}\n".repeat(60_000) + last);
    folder.run("convert late.jsonl late.dally");
    assert_eq!(folder.run("scan late.dally --where \"n > 1\" --format jsonl").trim_end(), last);
}

#[test]
fn flags_force_a_form_or_a_type() {
    let folder = Folder::new();
    folder.write(
        "rows.jsonl",
        "{\"m\":{\"1\":1},\"s\":{\"a\":1}}\n{\"m\":{\"2\":2},\"s\":{\"a\":2}}",
    );
    for (flags, expected) in [
        ("", ["m map<string, int64>", "s struct<a int64>"]),
        ("--struct m --map s", ["m struct<1 int64, 2 int64>", "s map<string, int64>"]),
        (
            "--schema \"m map<int32, float32>, s.a uint8\"",
            ["m map<int32, float32>", "s struct<a uint8>"],
        ),
    ] {
        folder.run(&format!("convert rows.jsonl out.dally {flags}"));
        assert_eq!(types(&folder, "out.dally"), expected);
    }
}

#[test]
fn faults_name_file_line_and_column() {
    let folder = Folder::new();
    folder
        .write("broken.jsonl", "{\"a\":1}\n{\"a\":2,\"b\":oops}\n")
        .write("cut.json", "[{\"a\":1},");
    folder.write("mixed.jsonl", "{\"a\":1}\n{\"a\":2}\n{\"a\":\"x\"}\n");
    folder.write("twice.jsonl", "{\"a\":1,\"a\":2}").write("scalars.jsonl", "1\n2\n");
    folder.write("deep.jsonl", "{\"a\":".repeat(10_000));
    insta::assert_snapshot!(folder.transcript(&[
        "convert broken.jsonl out.dally",
        "convert cut.json out.dally",
        "convert mixed.jsonl - --to jsonl",
        "convert mixed.jsonl out.dally --schema \"a int64\"",
        "convert mixed.jsonl out.dally --map b",
        "convert twice.jsonl out.dally",
        "convert scalars.jsonl out.dally",
        "convert deep.jsonl out.dally",
    ]));
}

#[test]
fn a_declared_type_that_is_too_deep_is_refused() {
    let deep = format!("l {}int64{}", "list<".repeat(5000), ">".repeat(5000));
    let line = format!("convert in.jsonl out.dally --schema \"{deep}\"");
    let message = Folder::new().write("in.jsonl", r#"{"l":[]}"#).refuse(&line);
    assert!(message.contains("at most 64 deep"));
}
