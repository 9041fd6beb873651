//! Against the real server that `.ci/azure` starts.

use std::env;
use std::io::{ErrorKind, Write};

use dally::internal::Address;
use dally::{AtomicSink, Dataset, DatasetOptions, StoreOptions, Table};

use crate::files::{ids, small, span, striped, try_ids};
use crate::s3::upload_one_and_drop_one;
use crate::support::{assert_fails, error_of};

/// A folder of the test's own. The endpoint and the key come from the environment.
pub fn folder(test: &str) -> String {
    let container = env::var("DALLY_TEST_AZURE").expect("run this through .ci/azure");
    assert!(env::var("AZURE_STORAGE_ENDPOINT").unwrap().starts_with("http://127.0.0.1:"));
    assert!(env::var("AZURE_STORAGE_ACCOUNT_KEY").is_ok());
    format!("{container}/datasets-{}/{test}", std::process::id())
}

fn put(url: &str, bytes: &[u8], store: &StoreOptions) -> dally::Result<()> {
    let mut output = AtomicSink::create(url, store)?;
    output.write_all(bytes)?;
    output.commit()
}

#[test]
#[ignore = "needs the server of .ci/azure"]
fn folders_and_globs_are_listed_and_what_is_missing_is_not_found() {
    let (root, store) = (folder("listing"), StoreOptions::default());
    for (id, name) in (0..).zip(["a.dally", "city=S%C3%A3o Paulo/b.dally", "t.dally/c+d.dally"]) {
        put(&format!("{root}/{name}"), &small(id..id + 1), &store).unwrap();
    }
    put(&format!("{root}/_SUCCESS"), b"", &store).unwrap();

    let open = |rest: &str| Dataset::open([format!("{root}{rest}")]);
    for (rest, expected) in [
        ("", span(0..3)),
        ("/", span(0..3)),
        ("/a.dally", vec![0]),
        ("/t.dally", vec![2]),
        ("/city=*/*.dally", vec![1]),
    ] {
        assert_eq!(ids(&open(rest).unwrap().scan()), expected, "{rest}");
    }
    for rest in ["/z", "/z/", "/z*", "/z.dally"] {
        assert_eq!(error_of(open(rest)).io_kind(), Some(ErrorKind::NotFound), "{rest}");
    }
    assert_eq!(error_of(Dataset::open(["az://absent/t"])).io_kind(), Some(ErrorKind::NotFound));
    assert_fails(open("/_SUCCESS"), &["it is empty"]);
}

#[test]
#[ignore = "needs the server of .ci/azure"]
fn wrong_credentials_are_denied_and_never_shown() {
    let root = folder("denied");
    let url = format!("{root}/a.dally");
    put(&url, &small(0..1), &StoreOptions::default()).unwrap();
    let open = |url: &str, store: &StoreOptions| {
        Dataset::open_with([url], DatasetOptions::default().store(store.clone()))
    };

    // It replaces the environment's key, which could write.
    let signature = env::var("DALLY_TEST_AZURE_SAS").unwrap();
    let reading = StoreOptions::default().set("sas_token", &signature);
    assert_eq!(ids(&open(&root, &reading).unwrap().scan()), [0]);
    let mut errors = vec![error_of(put(&url, &vec![0; 1 << 20], &reading))];

    let forged = StoreOptions::default().set("sas_token", signature.replace("sig=", "sig=AAAA"));
    for store in [forged, StoreOptions::default().set("account_key", "d3Jvbmc=")] {
        errors.extend([&url, &root, &format!("{root}/")].map(|url| error_of(open(url, &store))));
    }
    for error in errors {
        assert_eq!(error.io_kind(), Some(ErrorKind::PermissionDenied), "{error}");
        assert!(!error.to_string().contains("sig="), "{error}");
    }
}

#[test]
#[ignore = "needs the server of .ci/azure"]
fn reads_are_pinned_to_the_version_that_was_opened_or_listed() {
    let (root, store) = (folder("replaced"), StoreOptions::default());
    let url = format!("{root}/a.dally");
    put(&url, &striped(0..4, 1, 300 << 10), &store).unwrap();
    let listed = Dataset::open([&root]).unwrap();
    let scans = [listed.scan(), Table::open_url(&url, &store).unwrap().scan()];
    scans.iter().for_each(|scan| assert_eq!(ids(scan), span(0..4)));

    put(&url, &striped(1..5, 1, 300 << 10), &store).unwrap();
    scans.iter().for_each(|scan| assert_fails(try_ids(scan), &[&url, "replaced"]));
}

#[test]
#[ignore = "needs the server of .ci/azure"]
fn a_multipart_upload_comes_back_and_a_dropped_one_never_appears() {
    let store = StoreOptions::default().set("part_size", "5MiB");
    upload_one_and_drop_one(&folder("upload"), &store, 12);
}

#[test]
#[ignore = "needs the server of .ci/azure"]
fn objects_are_moved_and_deleted() {
    let (root, store) = (folder("moving"), StoreOptions::default());
    let at = |url: &str| Address::parse(url, &store).unwrap();
    let (hidden, shown) = (format!("{root}/_new/a.dally"), format!("{root}/b.dally"));
    put(&hidden, &small(0..3), &store).unwrap();

    at(&hidden).rename(&at(&shown)).unwrap();
    assert!(at(&root).list().unwrap().iter().map(|(name, _)| name).eq(["b.dally"]));
    assert_eq!(ids(&Dataset::open([&root]).unwrap().scan()), span(0..3));
    at(&shown).delete().unwrap();
    assert!(at(&root).list().unwrap().is_empty());
}
