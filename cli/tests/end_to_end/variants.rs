//! JSON and Parquet as Variants, and expressions.

use crate::support::Folder;

const LINES: &str = r#"{"id":1,"a":{"code":200,"big":18446744073709551616,"n":[1,2.5,{"x":null}]}}
{"id":2,"a":{"code":"timeout","exact":0.10000000000000000555,"f":1.0,"s":"\u001b\"é"}}
{"id":3,"a":[]}
{"id":4,"a":null}
"#;

fn with_lines() -> Folder {
    let folder = Folder::new();
    folder.write("in.jsonl", LINES);
    folder
}

fn parsed(lines: &str) -> Vec<serde_json::Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn json_comes_back_equal_through_dally_and_parquet() {
    let folder = with_lines();
    for path in ["a", "."] {
        folder.run(&format!("convert in.jsonl {path}v.dally --variant {path}"));
        folder.run(&format!("convert {path}v.dally {path}v.parquet"));
        folder.run(&format!("convert {path}v.parquet {path}again.dally"));
        let (lines, notes) =
            folder.run_with_notes(&format!("scan {path}again.dally --format jsonl"));
        assert_eq!((parsed(&lines), notes.contains("note")), (parsed(LINES), false), "{path}");
        assert!(
            ["18446744073709551616", "0.10000000000000000555", ":1.0,"]
                .iter()
                .all(|own| lines.contains(own))
        );
    }
}

#[test]
fn mixed_types_stay_text_and_the_note_suggests_a_variant() {
    let (_, notes) = with_lines().run_with_notes("convert in.jsonl out.dally");
    assert!(
        notes.contains("column \"a\": kept as text") && notes.contains("--variant a keeps"),
        "{notes}"
    );
}

#[test]
fn every_note_about_mixed_scalars_suggests_a_variant() {
    for (first, second, flags, path) in [
        ("200", r#""timeout""#, "", "a.status"),
        ("200", r#""500""#, "", "a.status"),
        ("200", r#""timeout""#, "--map a", "a"),
        ("[1]", r#"["a"]"#, "", "a.status"),
    ] {
        let folder = Folder::new();
        folder.write(
            "in.jsonl",
            [first, second].map(|own| format!(r#"{{"a":{{"status":{own}}}}}"#)).join("\n"),
        );
        let (_, notes) = folder.run_with_notes(&format!("convert in.jsonl out.dally {flags}"));
        assert!(notes.contains(&format!("--variant {path} keeps")), "{notes}");
    }
}

#[test]
fn a_missing_member_and_a_null_one_come_back_as_they_were() {
    let (folder, lines) = (Folder::new(), "{\"v\":null,\"s\":{}}\n{\"s\":{\"v\":null}}\n");
    folder
        .write("in.jsonl", lines)
        .run("convert in.jsonl v.dally --struct s --variant v --variant s.v");
    assert_eq!(folder.run("scan v.dally --format jsonl"), lines);
}

#[test]
fn whole_rows_under_another_name_are_a_member() {
    let folder = Folder::new();
    folder.write("in.jsonl", r#"{"k":"\u0085"}"#).run("convert in.jsonl v.dally --variant .");
    let found = folder.run(r#"scan v.dally --columns "doc AS q" --format jsonl"#);
    assert_eq!(found.trim(), r#"{"q":{"k":"\u0085"}}"#);
}

#[test]
fn a_double_is_one_however_many_of_its_digits_are_printed() {
    let folder = Folder::new();
    let numbers = [
        "0.10000000000000001",
        "-1234.5599999999999",
        "0.10000000000000002",
        "0.30000000000000001",
    ];
    folder.write("in.jsonl", numbers.map(|own| format!("{{\"v\":{own}}}\n")).concat());
    folder.run("convert in.jsonl v.dally --variant v");
    let found =
        |filter: &str| folder.run(&format!(r#"scan v.dally --where "{filter}" --format csv"#));
    assert_eq!(found("v IN (0.1, -1234.56)"), "v\n0.1\n-1234.56\n");
    assert_eq!(found("variant_type(v) = 'decimal'"), "v\n0.30000000000000001\n");
}

#[test]
fn paths_are_queried_and_listed() {
    let folder = with_lines();
    folder.run("convert in.jsonl v.dally --variant a");
    insta::assert_snapshot!(folder.transcript(&[
        r#"scan v.dally --columns "id,a.code,a.n[2],TRY_CAST(a.code AS INT) AS number""#,
        r#"scan v.dally --columns id --where "a.code >= 200 OR hash(id) % 2 > 2" --format csv"#,
        r#"scan v.dally --columns a.code::INT"#,
        "keys v.dally a",
        r#"keys v.dally a --prefix co --where "id > 1" --json"#,
    ]));
    let column = &folder.json("inspect v.dally --json")["columns"][1];
    assert_eq!(
        (column["type"].as_str(), column["keys"].as_array().unwrap().len()),
        (Some("variant"), 9)
    );
}

#[test]
fn files_with_other_paths_and_types_are_one_data_set() {
    let folder = with_lines();
    folder.write("more.jsonl", r#"{"id":5,"a":{"code":500.5,"new":true}}"#);
    folder.run("convert in.jsonl 1.dally --variant a");
    folder.run("convert more.jsonl 2.dally --variant a");
    folder.run("merge 1.dally 2.dally --output all.dally");
    for paths in ["1.dally 2.dally", "all.dally"] {
        let found = folder
            .run(&format!(r#"scan {paths} --columns id --where "a.code > 100" --format csv"#));
        assert_eq!(found, "id\n1\n5\n");
    }
}

#[test]
fn what_a_variant_cannot_hold_is_refused_by_its_line() {
    let folder = with_lines();
    for (line, cause) in [
        (r#"{"a":{"k":1,"k":{}}}"#, "cannot have the key \"k\" twice"),
        (r#"{"a":1e999}"#, "too large for a Variant"),
    ] {
        let message = folder
            .write("bad.jsonl", format!("{{}}\n{line}"))
            .fail("convert bad.jsonl out.dally --variant a");
        assert!(message.contains("line 2") && message.contains(cause), "{message}");
    }
    assert!(
        folder
            .fail("convert in.jsonl out.dally --variant b")
            .contains("no column or struct field \"b\"")
    );
}
