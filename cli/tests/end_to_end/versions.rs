//! `dally dataset`, and the other commands on a versioned data set.

use crate::support::Folder;

/// With `set`, of two days in two commits.
fn with_set() -> Folder {
    let folder = Folder::new();
    folder.write("a.jsonl", r#"{"id":1,"day":"mon","tags":{"x":1}}"#);
    folder.write("b.jsonl", "{\"day\":\"tue\",\"id\":2}\n{\"day\":\"mon\",\"id\":3}");
    let first = "dataset append set a.jsonl --partition-by day --map tags --index id --row-copy";
    assert_eq!(folder.run(first), "1\n");
    assert_eq!(folder.run("dataset append set b.jsonl"), "2\n");
    folder
}

fn ids(folder: &Folder, rest: &str) -> String {
    folder.run(&format!("scan {rest} --columns id --format csv")).replace('\n', " ")
}

#[test]
fn each_change_prints_its_version() {
    let folder = with_set();
    folder
        .write("tue.csv", "id,day\n4,tue\n5,tue\n")
        .write("labels.csv", "id,label\n5,yes\n1,no\n");
    for (line, version, rows) in [
        ("overwrite set tue.csv --where \"day = 'tue'\"", 3, "id 1 3 4 5 "),
        ("add set labels.csv --on id --token labels", 4, "id 1 3 4 5 "),
        ("delete set --where \"label = 'yes'\"", 5, "id 1 3 4 "),
        ("add set labels.csv --on id --token labels", 4, "id 1 3 4 "),
        ("drop set \"label,tags['x']\" --token less", 6, "id 1 3 4 "),
        ("drop set \"label,tags['x']\" --token less", 6, "id 1 3 4 "),
        ("compact set --sort-by \"id DESC\"", 7, "id 3 1 4 "),
        ("overwrite set set --at-version 1 --where true", 8, "id 1 "),
    ] {
        assert_eq!(folder.run(&format!("dataset {line}")), format!("{version}\n"), "{line}");
        assert_eq!(ids(&folder, "set"), rows, "{line}");
    }
    assert_eq!(ids(&folder, "set --at-version 2"), "id 1 2 3 ");
    let history = folder.json("dataset history set --json");
    assert_eq!((&history[3]["operation"], &history[3]["token"]), (&"add".into(), &"labels".into()));
    assert_eq!(folder.run("dataset history set").lines().count(), 9);
    assert!(folder.run("dataset vacuum set --keep 2").starts_with("Removed 6 versions and "));
    assert!(folder.fail("scan set --at-version 6").contains("removed by a vacuum"));
    let report = folder.json("inspect set --json");
    assert!(!report["row_copy"].is_null() && report["indexes"][0]["of"] == "id");
}

#[test]
fn other_commands_see_one_version() {
    let folder = with_set();
    folder.run("dataset delete set --where id=2");
    assert_eq!(folder.run("verify set").lines().count(), 2);
    assert_eq!(folder.json("inspect set --json")["rows"], 2);
    assert_eq!(folder.json("keys set tags --json")[0]["key"], "x");
    assert!(folder.run("compare set --where id=2 --at-version 2").starts_with("Both give 1 row."));
    assert_eq!(folder.run("convert set - --to csv --at-version 2").lines().count(), 4);
    for line in [
        "convert set out.dally",
        "merge set --output out.dally",
        "partition set out.dally --by id --partitions 1",
    ] {
        assert_eq!(folder.run_with_notes(line).1, "");
        assert_eq!(ids(&folder, "out.dally"), "id 1 3 ", "{line}");
    }
    folder.run("dataset append copy set out.dally");
    assert_eq!(ids(&folder, "copy"), "id 1 3 1 3 ");

    folder.run("dataset delete set --where true");
    assert_eq!((ids(&folder, "set"), folder.run("verify set")), ("id ".into(), String::new()));
    assert_eq!(folder.json("inspect set --json")["rows"], 0);
    assert!(folder.run("inspect set").contains("tags"));
    assert_eq!(folder.run("convert set - --to csv"), "id,day,tags\n");
}

#[test]
fn an_add_by_position_names_the_version_that_was_read() {
    let folder = with_set();
    folder.write("copy.csv", "copy\n1\n2\n3\n").run("dataset compact set");
    assert!(folder.fail("dataset add set copy.csv --at-version 2").contains("conflict"));
    folder.write("copy.csv", "copy\n1\n3\n2\n").run("dataset add set copy.csv --at-version 3");
    assert_eq!(ids(&folder, "set --where \"id = copy\""), "id 1 3 2 ");
}

#[test]
fn a_retry_needs_no_input() {
    let folder = with_set();
    folder.write("in.csv", "id\n3\n").write("x.csv", "id,x\n1,1\n");
    let lines = ["append set in.csv --token a", "add set x.csv --on id --token b"];
    let run = || lines.map(|line| folder.run(&format!("dataset {line}")));
    assert_eq!(run(), ["3\n", "4\n"]);
    ["in.csv", "x.csv"].iter().for_each(|name| std::fs::remove_file(folder.path(name)).unwrap());
    assert_eq!(run(), ["3\n", "4\n"]);
    assert!(folder.fail("dataset delete set --where true --token a").contains("by the append"));
}

#[test]
fn an_input_brings_the_schema_and_the_checksums_of_its_manifest() {
    let folder = with_set();
    folder.write("x.csv", "id,x\n3,1\n").run("dataset add set x.csv --on id");
    folder.run("dataset append copy set");
    folder.run("merge set --output out.dally");
    let rows = |path: &str| folder.run(&format!("scan {path} --format jsonl"));
    assert_eq!([rows("copy"), rows("out.dally")], [rows("set"), rows("set")]);

    let report = folder.json("inspect set --json");
    let file = |at: usize| report["files"][at]["path"].as_str().unwrap();
    std::fs::copy(folder.path(file(0)), folder.path(file(1))).unwrap();
    let output = folder.command("verify set").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("not the file that the manifest names")
    );
}

#[test]
fn folders_give_their_columns_to_appended_files() {
    let folder = with_set();
    folder
        .write("old/day=wed/a.csv", "id\n9\n")
        .run("convert old/day=wed/a.csv old/day=wed/a.dally");
    folder.run("dataset append set old");
    assert_eq!(ids(&folder, "set --where \"day = 'wed'\""), "id 9 ");
}

#[test]
fn one_file_is_edited_in_place_or_into_another() {
    let folder = with_set();
    folder.write("labels.csv", "label\na\nb\nc\n").run("convert set all.dally");
    folder.run("dataset add all.dally labels.csv");
    folder.run("dataset drop all.dally tags day");
    folder.run("dataset delete all.dally --where id=2 --output fewer.dally");
    assert_eq!(folder.run("scan fewer.dally --format csv"), "id,label\n1,a\n3,c\n");
    assert_eq!(ids(&folder, "all.dally"), "id 1 2 3 ");
}

#[test]
fn a_wrong_call_or_input_changes_nothing() {
    let folder = with_set();
    folder.write("bad.csv", "id,day\nseven,mon\n").run("convert set all.dally");
    let file = folder.json("inspect set --json")["files"][0]["path"].as_str().unwrap().to_owned();
    for (line, cause) in [
        ("delete set", "--where"),
        ("vacuum set", "--keep"),
        ("delete set --where id=1 --output out.dally", "a single file only"),
        ("delete all.dally --where id=1 --token t", "a data set only"),
        ("add set bad.csv", "--at-version"),
    ] {
        assert!(folder.refuse(&format!("dataset {line}")).contains(cause), "{line}");
    }
    for (line, cause) in [
        ("dataset append set bad.csv", "\"id\" is Utf8"),
        ("dataset append set a.jsonl --map tags --partition-by id", "partitioned by"),
        (&format!("dataset delete {file} --where id=1"), "belongs to a versioned data set"),
        ("dataset history missing", "no versioned data set"),
        ("scan all.dally --at-version 1", "cannot read version 1"),
        ("convert bad.csv out.dally --at-version 1", "cannot read version 1"),
    ] {
        assert!(folder.fail(line).contains(cause), "{line}");
    }
    assert_eq!(folder.json("dataset history set --json").as_array().unwrap().len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupt_leaves_nothing_and_a_kill_only_what_a_vacuum_removes() {
    use crate::support::{send, wait_until};
    let folder = Folder::with_log();
    folder.run("dataset append set log.dally");
    let count = |name: &str| folder.path(name).read_dir().unwrap().count();
    for signal in [2, 9] {
        let line = format!("dataset append set {} --stripe-rows 100", "log.dally ".repeat(200));
        let mut child = folder.command(&line).spawn().unwrap();
        wait_until(&mut child, || count("set/_data") > 1);
        send(&child, signal);
        assert!(!child.wait().unwrap().success());
        assert_eq!(count("set/_data") + count("set/_writers"), if signal == 2 { 1 } else { 3 });
    }
    assert!(folder.run_with_notes("dataset vacuum set --keep 1").1.contains("1 unfinished writer"));
    let removed = folder.run("dataset vacuum set --keep 1 --abandon-after 0s");
    assert!(removed.starts_with("Removed 0 versions and 1 file"), "{removed}");
    assert_eq!(folder.json("inspect set --json")["rows"], 20_000);
}

#[test]
fn a_conversion_keeps_the_columns_that_no_file_of_a_version_holds() {
    let folder = Folder::new();
    folder.write("a.csv", "id\n1\n").write("b.csv", "id,label\n2,yes\n").write("c.csv", "id\n3\n");
    folder.write("none.csv", "id,label\n");
    folder.run("convert c.csv c.parquet");
    folder.run("convert c.csv c.dally");
    folder.run("convert b.csv b.parquet");
    folder.run("dataset append set b.csv");
    folder.run("dataset overwrite set a.csv --where true");
    folder.run("dataset append grown a.csv");
    folder.run("dataset add grown none.csv --on id --schema \"id int64, label string\"");
    folder.run("dataset append empty b.csv");
    folder.run("dataset delete empty --where true");
    for (set, rows) in [("set", "1,\n"), ("grown", "1,\n"), ("empty", "")] {
        for (other, row) in [
            ("c.parquet out.csv --union-by-name", "3,"),
            ("c.dally out.csv --union-by-name", "3,"),
            ("b.parquet out.csv", "2,yes"),
        ] {
            folder.run(&format!("convert {set} {other}"));
            assert_eq!(folder.read("out.csv"), format!("id,label\n{rows}{row}\n"), "{set} {other}");
        }
    }
}
