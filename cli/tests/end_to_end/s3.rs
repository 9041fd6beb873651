//! Against the server that `.ci/s3` starts.

use std::env;

use crate::support::{Folder, ORDERS};

/// A folder whose commands reach the server, and a URL that no other run uses.
fn connect(mut folder: Folder, test: &str) -> (Folder, String) {
    let bucket = env::var("DALLY_TEST_S3").expect("run this through .ci/s3");
    let names = ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"];
    folder.variables = names.map(|name| (name, env::var(name).expect(name))).into();
    assert!(folder.variables[0].1.starts_with("http://127.0.0.1:"), "the server must be local");
    (folder, format!("{bucket}/cli-{}/{test}", std::process::id()))
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn convert_scan_and_list() {
    let (folder, url) = connect(Folder::with_samples(), "scan");
    let rows = folder.run("scan events.dally --format jsonl");
    for day in [2, 1] {
        folder.run(&format!("convert events.jsonl {url}/day={day}/part.dally"));
    }
    folder.run(&format!("convert orders.dally {url}/_SUCCESS --to csv"));

    assert_eq!(folder.run(&format!("convert {url}/day=1/part.dally - --to jsonl")), rows);
    for listed in [url.clone(), format!("{url}/"), format!("{url}/day=*/*.dally")] {
        let found =
            folder.run(&format!("scan {listed} --where id=3 --columns day,id --format csv"));
        assert_eq!(found, "day,id\n1,3\n2,3\n", "{listed}");
    }
    let tuned = format!("scan {url}/day=1/part.dally --max-gap 0 --concurrency 1 --format jsonl");
    assert_eq!(folder.run(&tuned).lines().count(), rows.lines().count());
    let report = folder.json(&format!("inspect {url} --json"));
    assert_eq!(report["files"][1]["path"], format!("{url}/day=2/part.dally"));
    assert_eq!(folder.json(&format!("keys {url} tags --json"))[0]["rows"], 4);
    let compared = folder.run(&format!("compare {url}/day=1 --where id=3 --plot reads.svg"));
    assert!(
        compared.starts_with("Both give 1 row.") && folder.read("reads.svg").contains("stripe 0")
    );

    folder.run(&format!("merge {url} events.dally --output {url}-merged.dally"));
    assert_eq!(folder.run(&format!("scan {url}-merged.dally --format jsonl")), rows.repeat(3));
    folder.run(&format!("partition {url} {url}-parts.dally --by day --partitions 2"));
    assert_eq!(folder.json(&format!("inspect {url}-parts.dally --json"))["rows"], 8);
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn a_versioned_data_set_changes_in_a_store() {
    let (folder, url) = connect(Folder::with_samples(), "versions");
    for line in ["append URL events.dally events.dally", "delete URL --where id=3", "drop URL tags"]
    {
        folder.run(&format!("dataset {}", line.replace("URL", &url)));
    }
    assert_eq!(folder.json(&format!("inspect {url} --json"))["rows"], 6);
    assert_eq!(
        folder.run(&format!("convert {url} - --to jsonl --at-version 1")).lines().count(),
        8
    );
    assert!(
        folder.run(&format!("dataset vacuum {url} --keep 1")).contains("2 versions and 2 files")
    );
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn a_folder_may_be_named_like_a_file() {
    let (folder, url) = connect(Folder::with_samples(), "t.dally");
    folder.run(&format!("convert events.dally {url}/day=1/part.dally"));
    assert!(folder.run(&format!("verify {url}")).contains("day=1/part.dally: ok"));
    assert_eq!(folder.json(&format!("inspect {url} --json"))["rows"], 4);
    folder.run(&format!("merge {url} --output out.dally"));
    assert_eq!(folder.json("inspect out.dally --json")["rows"], 4);
    assert!(folder.run(&format!("convert {url} - --to jsonl")).contains(r#""day":1"#));
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn other_formats_go_to_and_from_a_store() {
    let (folder, url) = connect(Folder::with_samples(), "formats");
    let rows = folder.run("scan orders.dally --format jsonl");
    for name in ["orders.parquet", "orders.csv.gz"] {
        folder.run(&format!("scan orders.dally --output {url}/{name}"));
        assert_eq!(folder.run(&format!("convert {url}/{name} - --to jsonl")), rows, "{name}");
    }
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn a_failed_conversion_leaves_no_object() {
    let (folder, url) = connect(Folder::new(), "failure");
    folder.write("orders.csv", ORDERS);
    folder.fail(&format!("convert orders.csv {url}/out.dally --schema \"quantity int8\""));
    assert!(folder.fail(&format!("scan {url}/out.dally")).contains(&format!("{url}/out.dally")));
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn the_part_size_comes_from_the_environment() {
    let (mut folder, url) = connect(Folder::with_samples(), "parts");
    let convert = format!("convert orders.dally {url}/out.dally");
    folder.variables.push(("DALLY_PART_SIZE", "1KiB".into()));
    assert!(folder.fail(&convert).contains("DALLY_PART_SIZE must be from 5MiB"));
    folder.variables.push(("DALLY_PART_SIZE", "64MiB".into()));
    folder.run(&convert);
}
