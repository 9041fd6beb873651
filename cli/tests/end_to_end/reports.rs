//! `inspect`, `keys`, `scan --explain`, `compare` and `demo`.

use std::fs;

use crate::support::Folder;

/// Hides what depends on the clock or on the writer's choice of encodings, and the padding.
pub fn masked(check: impl FnOnce()) {
    let mut settings = insta::Settings::clone_current();
    for (pattern, replacement) in [
        (r"[\d.]+ [kM]?B\b", "SIZE"),
        (r"[\d.]+ ms", "TIME"),
        (r"[\d.,]+x \w+|(about )?the same|none at all", "RATIO"),
        (r"[\d,]+ → [\d,]+", "COUNTS"),
        (r"(requests|batched reads) +[\d,]+ +[\d,]+", "$1  COUNTS"),
        (r"[█▏▎▍▌▋▊▉]+", "BAR"),
        (r"(\b(FSST|booleans|dictionary|integers|plain|scaled floats|zstd)(, )?)+", "ENCODINGS"),
        (r"(\S) {2,}", "$1  "),
    ] {
        settings.add_filter(pattern, replacement);
    }
    settings.bind(check);
}

#[test]
fn inspect_and_keys() {
    let folder = Folder::with_log();
    folder.run("scan log.dally --columns id,features --stripe-rows 5000 --output two.dally");
    let text = folder.transcript(&[
        "inspect two.dally",
        "keys log.dally features",
        "keys log.dally labels --json --limit 1",
        "keys log.dally id",
    ]);
    masked(|| insta::assert_snapshot!(text));
}

#[test]
fn keys_have_exact_ranges_and_rows_are_counted_under_a_filter() {
    let (folder, long) = (Folder::new(), "x".repeat(70));
    let rows = format!(
        r#"{{"id":1,"m":{{"a":"{long}1"}},"v":{{"n":0.12345678901234567890123,"f":1.5e0}}}}
           {{"id":2,"m":{{"a":"{long}2","b":null}},"v":{{"n":-3}}}}
           {{"id":3,"m":{{"a":"b"}},"v":{{"n":9007199254740993}}}}"#
    );
    folder.write("a.jsonl", rows).run("convert a.jsonl a.dally --map m --variant v --maps flat");
    let expected = serde_json::json!([
        { "key": "a", "rows": 2, "coverage": 1.0, "nulls": 0, "min": long.clone() + "1", "max": long + "2" },
        { "key": "b", "rows": 1, "coverage": 0.5, "nulls": 1, "min": null, "max": null },
    ]);
    assert_eq!(folder.json("keys a.dally m --where id<3 --json"), expected);
    let paths = folder.json("keys a.dally v --prefix n --json");
    assert_eq!([&paths[0]["min"], &paths[0]["max"]], [-3, 9_007_199_254_740_993_i64]);
    assert_eq!(paths[1]["max"], "0.12345678901234567890123");
    assert!(folder.run("keys a.dally m --metadata-only").starts_with("key  rows  coverage\n"));

    for (flags, rows) in [("", "3\n"), ("--where id>1", "2\n"), ("--limit 1", "1\n")] {
        assert_eq!(folder.run(&format!("scan a.dally --count {flags}")), rows);
    }
    assert!(folder.refuse("scan a.dally --count --output b.csv").contains("--output"));
}

#[test]
fn inspect_accounts_for_the_bytes_and_the_rows() {
    let folder = Folder::with_log();
    let report = folder.json("inspect log.dally --json");
    let bytes = |items: &serde_json::Value| -> Vec<u64> {
        items.as_array().unwrap().iter().map(|item| item["bytes"].as_u64().unwrap()).collect()
    };
    let size = fs::metadata(folder.path("log.dally")).unwrap().len();
    assert_eq!(report["bytes"], size);
    assert!((size * 9 / 10..size).contains(&bytes(&report["columns"]).iter().sum()));
    assert_eq!(bytes(&report["stripes"]).len(), 4);
    assert_eq!(report["stripes"][0].get("partition"), Some(&serde_json::Value::Null));

    let keys = &report["columns"][2]["keys"];
    assert!(bytes(keys).is_sorted_by(|a, b| a > b));
    assert_eq!((&keys[3]["key"], &keys[3]["rows"]), (&3.into(), &2500.into()));
    assert_eq!(keys[3]["coverage"], 0.125);
    assert!(!keys[3]["encodings"].as_array().unwrap().is_empty());

    folder.run("convert log.dally plain.dally --maps plain");
    let plain = folder.json("inspect plain.dally --json");
    let key = &plain["columns"][2]["keys"][3];
    assert_eq!((key["bytes"].as_u64(), &key["rows"]), (None, &2500.into()));
}

#[test]
fn inspect_counts_nulls_in_columns_and_struct_fields() {
    let report = Folder::with_samples().json("inspect events.dally --json");
    let user = &report["columns"][2];
    let rows = [user, &user["fields"][0], &user["fields"][1]].map(|field| field["rows"].as_u64());
    assert_eq!(rows, [Some(3), Some(3), Some(2)]);
}

#[test]
fn explain() {
    let text = Folder::with_log().transcript(&[
        "scan log.dally --where \"labels['rare'] = 1\" --explain",
        "scan log.dally --where \"id = 1\" --explain --io eager --no-prune",
        "scan log.dally --where \"id >= 10000\" --columns id,features[1] --explain",
        "scan log.dally --where \"id < 0\" --columns features --explain",
        "scan log.dally --columns id --explain",
    ]);
    masked(|| insta::assert_snapshot!(text));
}

#[test]
fn explain_counts_the_rows_that_zones_rule_out() {
    let folder = Folder::new();
    folder.write(
        "ids.csv",
        format!("id\n{}", (0..100_000).map(|id| format!("{id}\n")).collect::<String>()),
    );
    folder.run("convert ids.csv ids.dally");
    let plan = folder.run("scan ids.dally --where id=5 --explain");
    let pruned = plan.split_once("statistics; ").expect(&plan).1.split(' ').next().unwrap();
    assert!((50_000..100_000).contains(&pruned.replace(',', "").parse().unwrap()), "{plan}");
}

#[test]
fn compare_and_its_plot() {
    let folder = Folder::with_log();
    let text = folder.transcript(&[
        "compare log.dally --where \"labels['rare'] < 2\" --columns features --plot reads.svg",
        "compare log.dally",
    ]);
    masked(|| insta::assert_snapshot!(text));

    let svg = folder.read("reads.svg");
    assert!(svg.contains("SELECT features") && svg.contains("WHERE labels['rare'] &lt; 2"));
    let totals = text.lines().find(|line| line.starts_with("bytes read")).unwrap();
    let words: Vec<_> = totals.split_whitespace().collect();
    let file = indicatif::DecimalBytes(fs::metadata(folder.path("log.dally")).unwrap().len());
    assert!(svg.contains(&format!("Eager reads {} of a file of {file}", words[2..4].join(" "))));
    assert!(svg.contains(&format!("Deferred reads {}:", words[4..6].join(" "))));
    assert!(text.contains(&format!("the {file} of the whole file")));
    let inked = |color: &str| -> f64 {
        let marks = svg.lines().filter(|line| line.starts_with("<rect") && line.contains(color));
        let number = |mark: &str, name: &str| -> f64 {
            mark.split_once(name).unwrap().1.split('"').nth(1).unwrap().parse().unwrap()
        };
        marks.map(|mark| number(mark, "width=") * number(mark, "opacity=")).sum()
    };
    let (all, eager, deferred) = (4.0 * 700.0, inked("#d95f02"), inked("#1b6ac9"));
    assert!(eager > all * 0.4 && eager < all * 0.6, "two stripes of four are pruned: {eager}");
    assert!(deferred > 0.0 && deferred < eager * 0.7, "{deferred}");
}

#[test]
fn demo_compares_and_keeps_its_table_only_on_request() {
    let mut folder = Folder::new();
    folder.variables = vec![("TMPDIR", folder.path("").display().to_string())];
    let text = folder.run("demo --rows 300");
    assert_eq!(text.matches("bytes read").count(), 2, "{text}");
    assert!(folder.names().is_empty());
    folder.run("demo --rows 10 --output kept.dally");
    assert_eq!(folder.json("inspect kept.dally --json")["rows"], 10);
}
