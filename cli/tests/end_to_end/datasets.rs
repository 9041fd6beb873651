//! Many files at once.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, LargeStringArray, RecordBatch, StringViewArray};

use crate::reports::masked;
use crate::support::Folder;

/// `text/` has CSV files and `data/` has Dally files, in `key=value` folders.
fn with_days() -> Folder {
    let folder = Folder::new();
    for (day, ids) in [("2026-01-02", "3"), ("2026-01-01", "1\n2")] {
        folder.write(&format!("text/day={day}/part.csv"), format!("id\n{ids}\n"));
        folder.write(&format!("data/day={day}/_SUCCESS"), "");
        folder.run(&format!("convert text/day={day}/part.csv data/day={day}/part.dally"));
    }
    folder.write("text/_temporary/part.csv", "id\n9\n").write("text/.hidden.csv", "id\n9\n");
    folder
}

#[test]
fn folders_and_globs_give_rows_in_path_order_with_their_folders() {
    let folder = with_days();
    let expected = "id,day\n1,2026-01-01\n2,2026-01-01\n3,2026-01-02\n";
    for line in [
        "scan data --format csv",
        "scan data/*/*.dally --format csv --mmap --prefetch 0",
        "scan data/day=2026-01-01 data/day=2026-01-02/part.dally --format csv",
        "convert data - --to csv",
        "convert text/ - --to csv",
        "convert text/*/*.csv - --to csv",
    ] {
        assert_eq!(folder.run(line), expected, "{line}");
    }
    for line in ["scan data --format csv --no-hive", "convert text - --to csv --no-hive"] {
        assert_eq!(folder.run(line), "id\n1\n2\n3\n", "{line}");
    }
    assert_eq!(folder.run("convert text/day=2026-01-02/part.csv - --to csv"), "id\n3\n");
}

#[test]
fn a_folder_whose_key_starts_with_an_underscore_is_read() {
    let folder = Folder::new();
    folder.write("text/a.csv", "id\n1\n").write("text/_n=2/a.csv", "id\n2\n");
    folder.write("text/_n=3.csv", "id\n3\n");
    assert_eq!(folder.run("convert text - --to csv"), "id,_n\n2,2\n1,\n");
}

#[test]
fn reports_cover_all_files() {
    let text = with_days().transcript(&[
        "inspect data",
        "scan data --where \"day = '2026-01-02'\" --explain",
        "compare data --where \"id > 1\" --plot reads.svg",
        "merge data --output all.dally",
        "scan all.dally",
        "scan text",
    ]);
    masked(|| insta::assert_snapshot!(text));
    assert!(with_days().run("compare data --where id>1").starts_with("Both give 2 rows."));
}

#[test]
fn keys_are_counted_through_all_files() {
    let folder = Folder::with_samples();
    fs::copy(folder.path("events.dally"), folder.path("events2.dally")).unwrap();
    let expected = serde_json::json!({ "key": "lang", "rows": 4, "coverage": 0.5, "nulls": 0, "min": "de", "max": "en" });
    assert_eq!(folder.json("keys events*.dally tags --json")[0], expected);
    assert_eq!(folder.json("inspect events*.dally --json")["columns"][6]["keys"][0]["rows"], 4);
}

#[test]
fn schemas_are_united_only_on_request() {
    let folder = Folder::new();
    folder.write("a.csv", "id\n1\n").run("convert a.csv a.dally --schema \"id int8\"");
    folder.write("b.csv", "note,id\nnew,300\n").run("convert b.csv b.dally");
    assert!(folder.fail("scan a.dally b.dally").contains("b.dally"));
    for line in ["scan a.dally b.dally --format csv", "convert a.dally b.dally - --to csv"] {
        assert_eq!(folder.run(&format!("{line} --union-by-name")), "id,note\n1,\n300,new\n");
    }
}

#[test]
fn a_partition_spans_files_that_are_partitioned_alike() {
    let folder = Folder::with_samples();
    folder.run("partition orders.dally two.dally --by id --partitions 2");
    folder.run("partition orders.dally three.dally --by id --partitions 3");
    let rows = |files: &str| folder.run(&format!("scan {files} --partition 1 --format jsonl"));
    assert!((1..5).contains(&rows("two.dally").lines().count()));
    assert_eq!(rows("two.dally two.dally"), rows("two.dally").repeat(2));
    assert!(
        folder.fail("scan two.dally three.dally --partition 1").contains("not partitioned alike")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn every_command_opens_what_a_scan_finds() {
    use std::os::unix::ffi::OsStrExt;

    let folder = Folder::with_samples();
    let inside = folder.write("t.dally/_SUCCESS", "").path("t.dally");
    for name in [&b"\xE9.dally"[..], b"[a].dally"] {
        let name = std::ffi::OsStr::from_bytes(name);
        fs::copy(folder.path("events.dally"), inside.join(name)).unwrap();
    }
    for path in ["t.dally".to_owned(), format!("file://{}", inside.display())] {
        assert_eq!(folder.run(&format!("verify {path}")).matches(": ok").count(), 2);
        assert_eq!(folder.json(&format!("inspect {path} --json"))["rows"], 8);
        folder.run(&format!("merge {path} --output out.dally"));
        assert_eq!(folder.json("inspect out.dally --json")["rows"], 8);
    }
}

#[test]
fn files_of_any_format_that_mean_one_table_are_read_as_one() {
    let folder = Folder::new();
    folder.write("a.csv", "word\nplain\n").write("days/_SUCCESS", "");
    folder.run("convert a.csv days/a.parquet");
    let words: [(&str, ArrayRef); 2] = [
        ("b", Arc::new(StringViewArray::from(vec!["view"]))),
        ("c", Arc::new(LargeStringArray::from(vec!["large"]))),
    ];
    for (name, words) in words {
        let batch = RecordBatch::try_from_iter_with_nullable([("word", words, true)]).unwrap();
        folder.write_batches(&format!("days/{name}.arrows"), &[batch]);
    }
    assert_eq!(folder.run("convert days - --to csv"), "word\nplain\nview\nlarge\n");

    folder.write("own/_SUCCESS", "").run("convert days/b.arrows own/b.dally");
    folder.run("convert days/a.parquet own/c.dally");
    folder.run("merge own --output merged.dally");
    for line in
        ["scan own --format csv", "convert own - --to csv", "convert merged.dally - --to csv"]
    {
        assert_eq!(folder.run(line), "word\nview\nplain\n", "{line}");
    }
    assert_eq!(folder.run("convert own days - --to csv").lines().count(), 1 + 2 + 3);
}

#[test]
fn parquet_arrow_and_dally_files_are_united_by_name() {
    let folder = Folder::new();
    folder.write("a.csv", "id,score\n1,0.5\n").write("b.csv", "note,id\nnew,300\n");
    folder.write("all/_SUCCESS", "").run("convert a.csv all/a.parquet --schema \"id int8\"");
    folder.run("convert b.csv all/b.arrow");
    let message = folder.fail("convert all out.dally");
    assert!(message.contains("b.arrow") && message.contains("union by name"), "{message}");
    let rows = "id,score,note\n1,0.5,\n300,,new\n";
    assert_eq!(folder.run("convert all - --to csv --union-by-name"), rows);

    folder.run("convert b.csv all/c.dally");
    assert_eq!(folder.run("convert all/* - --to csv --union-by-name"), format!("{rows}300,,new\n"));
    let output = folder.feed("convert all - --to csv", b"");
    assert_eq!(output.stdout, b"note,id\nnew,300\n");
    assert!(String::from_utf8(output.stderr).unwrap().contains("not others such as all/a.parquet"));
}

#[test]
fn a_file_may_store_the_column_that_others_get_from_their_folders() {
    for storing in [1, 2] {
        let folder = Folder::new();
        for day in [1, 2] {
            let value: ArrayRef = Arc::new(Int64Array::from(vec![day]));
            let columns = [("id", value.clone()), ("day", value)];
            let columns = columns.into_iter().take(if day == storing { 2 } else { 1 });
            let batch = RecordBatch::try_from_iter(columns).unwrap();
            folder.write(&format!("t/day={day}/_SUCCESS"), "");
            folder.write_batches(&format!("t/day={day}/part.arrows"), &[batch]);
        }
        for flags in ["", "--union-by-name"] {
            assert_eq!(folder.run(&format!("convert t - --to csv {flags}")), "id,day\n1,1\n2,2\n");
        }
    }
}

#[test]
fn a_file_with_a_bad_footer_is_skipped_on_request() {
    let folder = with_days();
    folder.write("data/day=2026-01-01/part.dally", "DALLY");
    assert!(folder.fail("scan data").contains("day=2026-01-01/part.dally"));
    for flags in ["--format csv", "--explain", "--union-by-name"] {
        let output = folder.feed(&format!("scan data --skip-damaged {flags}"), b"");
        let told = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && told.starts_with("skipped a file: "), "{told}");
        assert_eq!(told.matches("day=2026-01-01/part.dally").count(), 1, "{told}");
    }
    let stats = folder.json("scan data --skip-damaged --format none --stats -");
    assert_eq!((&stats["rows"], &stats["skipped_files"]), (&1.into(), &1.into()));
}

#[test]
#[cfg(unix)]
fn many_files_need_few_descriptors() {
    let folder = Folder::new();
    folder.write("ids.csv", "id\n1\n2\n").run("convert ids.csv ids.parquet");
    folder.run("partition ids.csv ids.dally --by id --partitions 2");
    for (number, kind) in
        (0..80).flat_map(|number| ["dally", "parquet", "csv"].map(|kind| (number, kind)))
    {
        let bytes = fs::read(folder.path(&format!("ids.{kind}"))).unwrap();
        folder.write(&format!("{kind}/{number}.{kind}"), bytes);
    }
    for line in [
        "merge dally --output out.dally",
        "merge dally --output out.dally --rewrite",
        "scan dally --union-by-name --output out.dally",
        "partition dally out.dally --by id --partitions 50",
        "convert parquet out.dally",
        "convert csv out.dally",
    ] {
        let mut shell = folder.program("/bin/sh", "-c");
        shell.args([&format!("ulimit -n 32; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_dally")]);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(folder.json("inspect out.dally --json")["rows"], 160, "{line}");
    }
}
