//! `--row-copy`, `--index` and `--sort-by`.

use crate::reports::masked;
use crate::support::Folder;

fn with_lookups() -> Folder {
    let folder = Folder::with_log();
    folder.run(
        r#"convert log.dally fast.dally --stripe-rows 5000 --row-copy
           --index "features[0],labels""#,
    );
    folder
}

#[test]
fn either_copy_gives_the_same_rows() {
    let folder = with_lookups();
    let query = r#"--where "map_contains(labels, 'rare')" --format jsonl"#;
    let expected = folder.run(&format!("scan log.dally {query}"));
    assert_eq!(expected.lines().count(), 2);
    for flags in ["", "--read-from columns", "--read-from row-copy", "--no-prune"] {
        assert_eq!(folder.run(&format!("scan fast.dally {query} {flags}")), expected, "{flags}");
    }
    folder.run("verify fast.dally");
}

#[test]
fn explain_and_inspect_tell_of_them() {
    let text = with_lookups().transcript(&[
        "inspect fast.dally",
        "scan fast.dally --where \"map_contains(labels, 'rare')\" --explain",
        "scan fast.dally --where \"features[1] > 5\" --explain",
        "scan fast.dally --columns id --explain --read-from row-copy",
    ]);
    masked(|| insta::assert_snapshot!(text));
}

#[test]
fn the_report_and_the_plot_account_for_their_bytes() {
    let folder = with_lookups();
    let report = folder.json("inspect fast.dally --json");
    let share = report["row_copy"]["bytes"].as_f64().unwrap() / report["bytes"].as_f64().unwrap();
    assert!((0.3..0.7).contains(&share), "{report}");
    assert_eq!(report["indexes"][0]["of"], "features[0]");
    assert_eq!(report["indexes"][1]["rows"], 20_000);
    folder.run("compare fast.dally --where \"labels['rare'] = 1\" --plot reads.svg");
    let plot = folder.read("reads.svg");
    assert!(plot.contains("row copy") && plot.contains("indexes"));
}

#[test]
fn rows_are_sorted_and_bad_names_leave_no_file() {
    let folder = Folder::with_samples();
    folder.run("convert events.dally sorted.dally --sort-by \"user.age DESC\"");
    let ids = folder.run("scan sorted.dally --columns id --format csv");
    assert!(ids.starts_with("id\n3\n1\n"), "{ids}");
    let before = folder.names();
    let message = folder.fail("convert events.dally bad.dally --index nothing");
    assert!(message.contains("cannot index nothing"), "{message}");
    assert!(folder.refuse("convert events.dally bad.csv --row-copy").contains("Dally output only"));
    assert_eq!(folder.names(), before);
}
