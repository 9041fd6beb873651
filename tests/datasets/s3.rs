//! Against the real server that `.ci/s3` starts.

use std::env;
use std::io::{self, Write};

use dally::internal::Address;
use dally::{AtomicSink, Dataset, DatasetOptions, Expr, StoreOptions, Table, Writer};

use crate::files::{batch, ids, small, span, striped, try_ids};
use crate::listing::{FILES, LITTER};
use crate::splits::sent;
use crate::streams::{on_one_thread, streamed};
use crate::support::rows::assert_scan;
use crate::support::value::column;
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Rows, assert_fails, error_of, sql};

/// A folder of the test's own. The endpoint and the keys come from the environment.
pub fn folder(test: &str) -> String {
    let bucket = env::var("DALLY_TEST_S3").expect("run this through .ci/s3");
    assert!(env::var("AWS_ENDPOINT_URL").unwrap().starts_with("http://127.0.0.1:"));
    assert!(env::var("AWS_ACCESS_KEY_ID").is_ok() && env::var("AWS_SECRET_ACCESS_KEY").is_ok());
    format!("{bucket}/datasets-{}/{test}", std::process::id())
}

fn put(url: &str, bytes: &[u8]) {
    let mut output = AtomicSink::create(url, &StoreOptions::default()).unwrap();
    output.write_all(bytes).unwrap();
    output.commit().unwrap();
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn folders_and_globs_are_listed_as_on_a_disk() {
    let root = folder("listing");
    (0..).zip(FILES).for_each(|(id, name)| put(&format!("{root}/{name}"), &small(id..id + 1)));
    LITTER.into_iter().for_each(|name| put(&format!("{root}/{name}"), b""));
    put(&format!("{root}-not/a.dally"), &small(9..10));
    put(&format!("{root}-not/[x].dally/part.dally"), &small(8..9));

    let open = |rest: &str| Dataset::open([format!("{root}{rest}")]);
    assert!(open("").unwrap().files().eq(FILES.map(|name| format!("{root}/{name}"))));
    for (rest, expected) in [
        ("", span(0..5)),
        ("/", span(0..5)),
        ("/*", span(0..5)),
        ("/a", vec![2, 3]),
        ("/a.dally", vec![1]),
        ("/*.dally", vec![0, 1, 4]),
        ("/**/[bd].dally", vec![2, 3, 4]),
        ("-not/[x].dally", vec![8]),
    ] {
        let dataset = open(rest).unwrap();
        assert_eq!(ids(&dataset.scan()), expected, "{rest}");
        assert_eq!(dataset.io_stats().total().requests(), expected.len() as u64);
    }
    for rest in ["/z", "/z/", "/z*", "/z.dally"] {
        assert_eq!(error_of(open(rest)).io_kind(), Some(io::ErrorKind::NotFound));
        assert_fails(open(rest), &[&root]);
    }
    assert_fails(open("/_SUCCESS"), &["it is empty"]);
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn a_lookup_reads_a_small_part_of_an_object() {
    let (url, rows) = (folder("lookup") + "/a.dally", batch(0..20_000, 512));
    let options = stripes_of(10_000).row_copy(true).index(["blob"]);
    put(&url, &write_batches(&rows.schema(), [rows.clone()], options));
    let dataset = Dataset::open([url]).unwrap();
    let blob = Expr::scalar(&rows.column(1).slice(4321, 1)).unwrap();
    assert_eq!(ids(&dataset.scan().filter(Expr::column("blob").eq(blob))), [4321]);
    assert_eq!(ids(&dataset.scan().rows([77])), [77]);
    let io = dataset.io_stats();
    assert!(io.indexes().requests() > 0 && io.row_copy().requests() > 0, "{io:?}");
    assert!(io.total().bytes_read() < 1 << 20, "{io:?}");
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn objects_are_moved_and_deleted() {
    let root = folder("moving");
    let at = |url: &str| Address::parse(url, &StoreOptions::default()).unwrap();
    let (hidden, shown) = (format!("{root}/_new/a.dally"), format!("{root}/b.dally"));
    put(&hidden, &small(0..3));
    assert_fails(at(&hidden).rename(&at("s3://other/b.dally")), &["another store"]);

    at(&hidden).rename(&at(&shown)).unwrap();
    assert!(at(&root).list().unwrap().iter().map(|(name, _)| name).eq(["b.dally"]));
    assert_eq!(ids(&Dataset::open([&root]).unwrap().scan()), span(0..3));
    at(&shown).delete().unwrap();
    assert!(at(&root).list().unwrap().is_empty());
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn folder_columns_splits_and_streams_work() {
    let root = folder("hive");
    put(&format!("{root}/city=New York/0.dally"), &striped(0..4, 1, 200 << 10));
    put(&format!("{root}/city=S%C3%A3o Paulo/0.dally"), &striped(4..8, 1, 200 << 10));
    let dataset = on_one_thread(Dataset::open_async([root], DatasetOptions::default())).unwrap();
    let cities = dataset.scan().columns(["city"]).filter(sql("id IN (3, 4)"));
    assert_scan(&cities, &Rows::of([column(["New York", "São Paulo"])]));
    assert_eq!(on_one_thread(streamed(dataset.scan())).unwrap(), span(0..8));
    let scan = dataset.scan();
    assert_eq!(on_one_thread(async move { ids(&scan) }), span(0..8));

    let splits = dataset.splits(400 << 10).unwrap();
    let read = |split| ids(&sent(split).open(DatasetOptions::default()).unwrap().scan());
    assert_eq!(Vec::from_iter(splits.iter().map(read)), [[0, 1], [2, 3], [4, 5], [6, 7]]);
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn a_multipart_upload_comes_back_and_a_dropped_one_never_appears() {
    upload_one_and_drop_one(&folder("upload"), &StoreOptions::default(), 20);
}

/// Each of the rows takes a MiB.
pub fn upload_one_and_drop_one(root: &str, store: &StoreOptions, count: u64) {
    let rows = batch(0..count as _, 1 << 20);
    let write = |name: &str| {
        let sink = AtomicSink::create(format!("{root}/{name}"), store).unwrap();
        let mut writer = Writer::new(sink, rows.schema(), stripes_of(count as usize / 2)).unwrap();
        writer.write(&rows).unwrap();
        writer
    };
    write("kept.dally").finish().unwrap().commit().unwrap();
    drop(write("dropped.dally"));
    let dataset = Dataset::open([root]).unwrap();
    assert!(dataset.files().eq([format!("{root}/kept.dally")]));
    assert!(dataset.scan().take(&Vec::from_iter(0..count)).unwrap() == rows);
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn reads_are_pinned_to_the_version_that_was_opened_or_listed() {
    let root = folder("replaced");
    let (first, second) = (format!("{root}/a.dally"), format!("{root}/b.dally"));
    put(&first, &small(0..1));
    put(&second, &striped(1..7, 1, 300 << 10));
    let listed = Dataset::open([&root]).unwrap();
    let table = Table::open_url(&second, &StoreOptions::default()).unwrap();
    let mut batches = table.scan().prefetch(0).batches().unwrap();
    batches.next().unwrap().unwrap();

    put(&second, &striped(2..8, 1, 300 << 10));
    assert_fails(batches.find(Result::is_err).unwrap(), &[&second, "replaced"]);
    assert_fails(try_ids(&listed.scan()), &[&second, "replaced"]);
}

#[test]
#[ignore = "needs the server of .ci/s3"]
fn a_wrong_key_is_named_as_the_cause() {
    let root = folder("denied");
    let store = StoreOptions::default().set("secret_access_key", "wrong");
    assert_fails(
        Table::open_url(&format!("{root}/a.dally"), &store),
        &[&root, "access was denied", "SignatureDoesNotMatch: The"],
    );
}
