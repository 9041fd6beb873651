//! `scan` on one file.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};

use crate::support::Folder;

#[test]
fn rows_in_each_form() {
    insta::assert_snapshot!(Folder::with_samples().transcript(&[
        "scan orders.dally",
        "scan events.dally --limit 2 --format csv",
        "scan events.dally --columns id,user.name,tags['lang'] --format jsonl",
        "scan events.dally --columns id,tags['lang','os'] --keys-as struct --format json",
        "scan events.dally --columns id --where \"tags['lang'] IS NOT NULL\" --where \"id > 1\"",
        "scan events.dally --columns id,score --where \"id > 9\"",
        "scan events.dally --columns id --where \"id > 9\" --format json",
        "scan events.dally --format none",
    ]));
}

#[test]
fn rows_come_last_first_with_their_numbers_and_files() {
    let folder = Folder::new();
    folder.write("a.csv", "id\n10\n11\n12\n").run("convert a.csv a.dally --stripe-rows 2");
    folder.write("b.csv", "id\n13\n14\n").run("convert b.csv b.dally");
    let scan = "scan a.dally b.dally --format csv";
    assert_eq!(folder.run(&format!("{scan} --reverse")), "id\n14\n13\n12\n11\n10\n");
    let flags = r#"--reverse --where "id <> 13" --limit 3 --file-names file --row-numbers row"#;
    assert_eq!(
        folder.run(&format!("{scan} {flags}")),
        "id,row,file\n14,4,b.dally\n12,2,a.dally\n11,1,a.dally\n"
    );
    let explained = folder.run(&format!("scan a.dally b.dally {flags} --explain"));
    assert!(explained.contains("id"), "{explained}");
    for flags in ["--row-numbers id", "--row-numbers x --file-names x"] {
        assert!(folder.fail(&format!("{scan} {flags}")).contains("already has a column"));
    }
}

#[test]
fn reversed_or_sorted_rows_do_not_take_the_pandas_labels_of_others() {
    let labels = r#"{"index_columns":[{"kind":"range","start":5,"stop":7,"step":1}]}"#;
    let schema = Schema::new(vec![Field::new("id", DataType::Int64, false)])
        .with_metadata(HashMap::from([("pandas".to_owned(), labels.to_owned())]));
    let batch = RecordBatch::try_new(schema.into(), vec![Arc::new(Int64Array::from(vec![1, 2]))]);
    let folder = Folder::new();
    folder.write_batches("a.arrows", &[batch.unwrap()]);
    folder.run("convert a.arrows a.dally");
    for output in ["b.dally", "b.parquet", "b.arrow"] {
        for (flag, expected) in [("", labels), ("--reverse", r#"{"index_columns":[]}"#)] {
            folder.run(&format!("scan a.dally --output {output} {flag}"));
            folder.run(&format!("convert {output} c.dally --overwrite"));
            assert_eq!(folder.json("inspect c.dally --json")["metadata"]["pandas"], expected);
        }
    }
    for command in ["convert a.dally d.dally", "merge a.dally --rewrite --output d.dally"] {
        folder.run(&format!("{command} --sort-by \"id DESC\""));
        let found = &folder.json("inspect d.dally --json")["metadata"]["pandas"];
        assert_eq!(found, r#"{"index_columns":[]}"#);
    }
}

#[test]
fn a_table_fits_the_terminal_and_shortens_maps() {
    let mut folder = Folder::with_samples();
    for width in [44, 64] {
        folder.variables = vec![("COLUMNS", width.to_string())];
        let text = folder.run("scan events.dally --columns id,tags,user,at,score");
        assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
        insta::assert_snapshot!(format!("table_in_{width}_columns"), text);
    }
}

#[test]
fn mistakes_are_named() {
    insta::assert_snapshot!(Folder::with_samples().transcript(&[
        "scan events.dally --columns scroe",
        "scan events.dally --where \"tag['os'] = 'linux'\"",
        "scan events.dally --where \"id >\"",
        "scan events.dally --output out.txt",
        "scan events.dally --output out.csv --format none",
        "scan absent.dally",
        "scan orders.csv",
    ]));
}

#[test]
fn settings_change_the_reads_and_never_the_rows() {
    let folder = Folder::with_log();
    let stats = |flags: &str| {
        let filter = "id IN (77, 10077)";
        let line =
            format!("scan log.dally --where \"{filter}\" --format csv --stats s.json {flags}");
        let rows = folder.run(&line);
        let ids: Vec<_> = rows.lines().map(|row| row.split(',').next().unwrap()).collect();
        assert_eq!(ids, ["id", "77", "10077"], "{flags}");
        serde_json::from_str::<serde_json::Value>(&folder.read("s.json")).unwrap()
    };
    let bytes = |flags| stats(flags)["columns"]["features"]["bytes_read"].as_u64().unwrap();
    assert!(bytes("--no-prune") * 3 < bytes("--io eager --no-prune"));
    assert!(bytes("--io eager") < bytes("--io eager --no-prune"), "no stripe may be skipped");
    assert_eq!(bytes("--mmap --threads 1 --prefetch 0"), bytes(""));

    let stats = stats("");
    let names: Vec<_> = stats.as_object().unwrap().keys().collect();
    assert_eq!(names[..6], ["rows", "batches", "seconds", "bytes_read", "requests", "loads"]);
    assert_eq!(names[6..], ["columns", "row_copy", "indexes"]);
    assert_eq!((&stats["rows"], &stats["batches"]), (&2.into(), &2.into()));
    let columns = stats["columns"].as_object().unwrap().values();
    let in_columns: u64 = columns.map(|column| column["bytes_read"].as_u64().unwrap()).sum();
    assert!(in_columns < stats["bytes_read"].as_u64().unwrap());
}

#[test]
fn statistics_never_cost_an_output() {
    let folder = Folder::with_samples();
    folder.write("old.json", "old");
    let names = folder.names();
    for line in ["-o old.json --stats old.json", "-o new.json --stats ./new.json"] {
        assert!(folder.refuse(&format!("scan events.dally {line}")).contains("the same file"));
    }
    assert!(folder.fail("scan events.dally -o old.json --stats no/s.json").contains("s.json"));
    assert_eq!((folder.names(), &*folder.read("old.json")), (names, "old"));
}

#[test]
fn a_file_holds_a_filter_too_long_for_a_command_line() {
    let folder = Folder::with_log();
    let ids: Vec<_> = (0..100_000).map(|number| (number * 4).to_string()).collect();
    folder.write("ids.sql", format!("\u{FEFF}id IN ({})\r\n", ids.join(",\r\n")));
    let line = "scan log.dally --where-file ids.sql --where \"id >= 400\" --format none --stats -";
    assert_eq!(folder.json(line)["rows"], 4900);
    assert!(folder.refuse("scan log.dally --where-file none.sql").contains("none.sql"));

    folder.write("one.sql", "id = 77\n");
    folder.run("compare log.dally --where-file one.sql --plot one.svg");
    assert!(folder.read("one.svg").contains("WHERE id = 77<"));
}

#[test]
fn a_dally_file_is_not_given_the_name_of_a_gzip_file() {
    let message = Folder::with_samples().refuse("scan events.dally --output out.dally.gz");
    assert!(message.contains("end its name in .dally"), "{message}");
}

#[test]
fn the_explained_batch_is_the_real_one() {
    let folder = Folder::with_log();
    let stats = folder.json("scan log.dally --batch-bytes 64KiB --format none --stats -");
    let plan = folder.run("scan log.dally --batch-bytes 64KiB --explain");
    let rows = plan.split_once("up to ").unwrap().1.split(' ').next().unwrap().replace(',', "");
    assert_eq!(stats["batches"], 4 * 5000u64.div_ceil(rows.parse().unwrap()));
    assert!(stats["batches"].as_u64().unwrap() > 4);
}

#[test]
fn a_printed_id_finds_its_row_at_any_depth() {
    use std::sync::Arc;

    use arrow_array::builder::{FixedSizeBinaryBuilder, MapBuilder};
    use arrow_array::{ArrayRef, Int64Array, RecordBatch, StructArray};

    let ids = || FixedSizeBinaryBuilder::new(8);
    let (mut plain, mut links) = (ids(), MapBuilder::new(None, ids(), ids()));
    for id in [[0xA0; 8], [0x12; 8]] {
        plain.append_value(id).unwrap();
        links.keys().append_value(id).unwrap();
        links.values().append_value(id).unwrap();
        links.append(true).unwrap();
    }
    let plain: ArrayRef = Arc::new(plain.finish());
    let columns: [(&str, ArrayRef); 4] = [
        ("n", Arc::new(Int64Array::from(vec![0, 1]))),
        ("id", plain.clone()),
        ("span", Arc::new(StructArray::try_from(vec![("id", plain)]).unwrap())),
        ("links", Arc::new(links.finish())),
    ];
    let folder = Folder::new();
    folder.write_batches("ids.arrows", &[RecordBatch::try_from_iter(columns).unwrap()]);
    for maps in ["flat", "plain"] {
        folder.run(&format!("convert ids.arrows ids.dally --maps {maps}"));
        let printed = folder.run("scan ids.dally --columns id --format csv");
        let [_, first, id] = Vec::from_iter(printed.lines())[..] else { panic!("{printed}") };
        for filter in [
            format!("id = '{id}'"),
            format!("id <> '{first}'"),
            format!("span.id IN ('{id}')"),
            format!("links['{id}'] = '{id}'"),
        ] {
            let line = format!("scan ids.dally --columns n --format csv --where \"{filter}\"");
            assert_eq!(folder.run(&line), "n\n1\n", "{filter}");
        }
    }
}
