//! Reading and writing through the stores' clients, against a server that can misbehave.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dally::arrow::array::RecordBatch;
use dally::arrow::datatypes::{DataType, Field, Schema};
use dally::internal::{NextBefore, inspect};
use dally::{
    AtomicSink, Bytes, Context, Dataset, DatasetOptions, Result, StoreOptions, Table, WriteOptions,
    Writer,
};

use crate::files::{batch, ids, ids_of, small, span, striped, try_ids};
use crate::server::{Fault, Server};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{assert_fails, error_of};

const URL: &str = "s3://bucket/a.dally";
const PATH: &str = "/bucket/a.dally";

fn rows(first: i64) -> Bytes {
    striped(first..first + 6, 1, 300 << 10)
}

fn serving(file: Bytes) -> Server {
    let server = Server::start();
    server.put(PATH, file);
    server
}

fn open(server: &Server) -> Result<Table> {
    Table::open_url(URL, &server.options())
}

#[test]
fn every_kind_of_store_is_read_and_written() {
    let server = serving(rows(0));
    let web = format!("{}/bucket", server.url);
    for (root, opening) in [
        ("s3://bucket", &["GET"][..]),
        ("gs://bucket", &["GET"]),
        ("az://bucket", &["HEAD", "GET"]),
        (&web, &["GET"]),
    ] {
        server.take_methods();
        let table = Table::open_url(&format!("{root}/a.dally"), &server.options()).unwrap();
        assert_eq!(server.take_methods(), opening, "{root}");
        assert_eq!(ids(&table.scan()), span(0..6));

        let (batch, url) = (batch(0..3, 8), format!("{root}/b.dally"));
        let sink = AtomicSink::create(url, &server.options()).unwrap();
        let mut writer = Writer::new(sink, batch.schema(), WriteOptions::default()).unwrap();
        writer.write(&batch).unwrap();
        writer.finish().unwrap().commit().unwrap();
        let written = server.state().objects.remove("/bucket/b.dally").unwrap();
        assert_eq!(ids(&Table::from_bytes(written).unwrap().scan()), span(0..3));
    }
}

#[test]
fn a_large_footer_takes_two_requests() {
    let fields = (0..3000).map(|number| Field::new(format!("{number:0100}"), DataType::Int8, true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let server = serving(write_batches(&schema, [], WriteOptions::default()));
    assert_eq!(open(&server).unwrap().schema(), schema);
    assert_eq!(server.take_methods(), ["GET", "GET"]);
}

#[test]
fn a_data_set_asks_once_about_each_small_file_and_counts_it() {
    let server = Server::start();
    (0..5).for_each(|id| server.put(&format!("/bucket/{id}.dally"), small(id..id + 1)));
    let urls = (0..5).map(|id| format!("s3://bucket/{id}.dally"));
    let dataset =
        Dataset::open_with(urls, DatasetOptions::default().store(server.options())).unwrap();
    assert_eq!(server.take_methods().len(), 1);
    for requests in [4, 0] {
        assert_eq!(ids(&dataset.scan()), span(0..5));
        assert_eq!(server.take_methods().len(), requests);
    }
    assert_eq!(dataset.io_stats().total().requests(), 5);
}

#[test]
fn a_large_read_is_split_and_put_together() {
    let server = serving(striped(0..18, 18, 1 << 20));
    let table = open(&server).unwrap();
    server.take_methods();
    let mut batches = table.scan().batch_bytes(usize::MAX).batches().unwrap();
    assert!(batches.next().unwrap().unwrap() == batch(0..18, 1 << 20));
    assert_eq!(batches.io_stats().column("blob").requests(), 10);
    let total = batches.io_stats().total();
    assert_eq!((total.requests(), total.loads()), (server.take_methods().len() as u64, 1));
}

#[test]
fn the_gap_is_a_setting() {
    // In each stripe, 100 KiB lie between the two columns that are read.
    let (wide, narrow) = (batch(0..6, 100 << 10), batch(0..6, 8));
    let columns = [("a", narrow.column(1)), ("gap", wide.column(1)), ("b", wide.column(1))];
    let batch = RecordBatch::try_from_iter(columns.map(|(name, array)| (name, array.clone())));
    let batch = batch.unwrap();
    let server = serving(write_batches(&batch.schema(), [batch], stripes_of(1)));
    let requests = |options: StoreOptions| {
        let table = Table::open_url(URL, &options).unwrap();
        server.take_methods();
        assert_eq!(table.scan().columns(["a", "b"]).take(&[0]).unwrap().num_rows(), 1);
        server.take_methods().len()
    };
    let with_gap = |gap| requests(server.options().set("max_gap", gap));
    assert_eq!([requests(server.options()), with_gap("64KiB"), with_gap("128KiB")], [3, 3, 2]);
}

#[test]
fn the_concurrency_is_a_setting() {
    let server = serving(striped(0..100, 1, 16 << 10));
    for (setting, expected) in [(None, 64), (Some("3"), 3)] {
        server.misbehave(|_| None);
        let options = setting.iter().fold(server.options(), |all, n| all.set("concurrency", *n));
        let table = Table::open_url(URL, &options.set("timeout", "1h")).unwrap();
        server.take_methods();
        server.misbehave(|_| Some(Fault::Stall));
        // With threads of its own, since stalled requests keep them.
        let scan = table.scan().context(&Context::default().requests(512));
        let mut batches = scan.batches().unwrap();
        let mut wait =
            |time| assert!(batches.next_before(Some(Instant::now() + time)).is_pending());
        while server.state().log.len() < expected {
            wait(Duration::from_millis(10));
        }
        wait(Duration::from_millis(200));
        assert_eq!(server.take_methods().len(), expected);
    }
}

#[test]
fn nonsense_in_a_setting_of_reads_is_refused_before_any_request() {
    let server = serving(small(0..1));
    for (key, value, expected) in [
        ("concurrency", "0", "at least 1"),
        ("concurrency", "-4", "a whole number"),
        ("concurrency", "many", "a whole number"),
        ("max_gap", "-1", "a size"),
        ("max_gap", "2GiB", "to 1GiB"),
    ] {
        let opened = Table::open_url(URL, &server.options().set(key, value));
        assert_fails(opened, &[key, value, expected]);
    }
    assert!(server.take_methods().is_empty());
}

#[test]
fn a_range_is_handed_over_while_later_ones_are_on_their_way() {
    let file = rows(0);
    let server = serving(file.clone());
    let source = inspect::source(&open(&server).unwrap());
    server.take_methods();
    server
        .misbehave(|request| (request.headers["range"] == "bytes=390-394").then_some(Fault::Stall));
    let (ranges, mut taken) = (Vec::from_iter((0..40).map(|n| 10 * n..10 * n + 5)), 0);
    let mut take = |bytes: Bytes| {
        while server.state().log.len() < ranges.len() {
            std::thread::yield_now();
        }
        assert_eq!(bytes, file[10 * taken..][..5]);
        taken += 1;
        if taken < 39 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    source.read_each(&ranges, &mut take).unwrap();
    assert_eq!(taken, 39);
}

#[test]
fn a_passing_fault_is_retried() {
    for fault in [Fault::Cut, Fault::Status(503)] {
        let server = serving(rows(0));
        let mut count = 0;
        server.misbehave(move |_| {
            count += 1;
            (count % 2 == 1).then_some(fault)
        });
        assert_eq!(ids(&open(&server).unwrap().scan().prefetch(0)), span(0..6));
    }
}

#[test]
fn a_lasting_fault_is_an_error_that_names_the_object() {
    for (fault, cause) in [
        (Fault::Cut, "request failed"),
        (Fault::Short, "the server sent"),
        (Fault::Status(500), "500"),
        (Fault::Status(403), "access was denied"),
        (Fault::Status(404), "not found"),
        (Fault::IgnoreRanges, "non-partial"),
    ] {
        let server = serving(rows(0));
        let table = open(&server).unwrap();
        server.misbehave(move |_| Some(fault));
        assert_fails(try_ids(&table.scan()), &[URL, cause]);
        assert_fails(open(&server), &[URL, cause]);
    }
}

#[test]
fn a_server_that_never_answers_times_out() {
    let server = serving(rows(0));
    server.misbehave(|_| Some(Fault::Stall));
    let opened = Table::open_url(URL, &server.options().set("timeout", "100ms"));
    assert_eq!(error_of(opened.clone()).io_kind(), Some(io::ErrorKind::TimedOut));
    assert_fails(opened, &[URL, "timed out"]);
}

#[test]
fn a_missing_object_is_an_error_in_its_turn() {
    let server = serving(small(0..3));
    let open = |urls| Dataset::open_with(urls, DatasetOptions::default().store(server.options()));
    let first = error_of(open(["s3://bucket/b.dally", URL]));
    assert_eq!(first.io_kind(), Some(io::ErrorKind::NotFound));

    let mut batches = open([URL, "s3://bucket/b.dally"]).unwrap().scan().batches().unwrap();
    assert_eq!(ids_of(&batches.next().unwrap().unwrap()), span(0..3));
    assert_fails(batches.next().unwrap(), &["s3://bucket/b.dally", "not found"]);

    server.put(PATH, Bytes::new());
    assert_fails(open([URL, URL]), &[URL, "it is empty"]);
}

#[test]
fn an_object_replaced_during_a_scan_is_an_error() {
    for fault in [None, Some(Fault::IgnoreConditions)] {
        let server = serving(rows(1));
        server.misbehave(move |_| fault);
        let mut batches = open(&server).unwrap().scan().prefetch(0).batches().unwrap();
        assert_eq!(ids_of(&batches.next().unwrap().unwrap()), [1]);
        assert!(server.state().log[1..].iter().all(|one| one.headers.contains_key("if-match")));
        server.put(PATH, rows(2));
        // The next stripe may have been read already.
        assert_fails(batches.find(Result::is_err).unwrap(), &[URL, "replaced"]);
    }
}

#[test]
fn without_etags_a_replacement_is_told_by_its_date_and_never_skipped() {
    let server = serving(rows(1));
    server.misbehave(|_| Some(Fault::Untagged(Some(1))));
    let scan = open(&server).unwrap().scan().skip_damaged(|damage| panic!("{damage}"));
    assert_eq!(ids(&scan), span(1..7));
    server.misbehave(|_| Some(Fault::Untagged(None)));
    assert_eq!(ids(&scan), span(1..7));

    let mut replacement = rows(1).to_vec();
    replacement[100] ^= 1;
    server.put(PATH, replacement.into());
    server.misbehave(|_| Some(Fault::Untagged(Some(2))));
    assert_fails(try_ids(&scan), &[URL, "replaced"]);
}

#[test]
fn a_glob_lists_only_the_folders_that_it_can_match() {
    let server = Server::start();
    let keys =
        ["23-1/a", "24-1.x/a", "24-1/a", "24-1/d=1/a", "24-1/d=2/e/a", "24-2/b.dally/a", "top"];
    let keys = keys.map(|key| format!("{key}.dally"));
    (0..).zip(&keys).for_each(|(id, key)| server.put(&format!("/bucket/{key}"), small(id..id + 1)));
    for marker in ["24-2/", "24-2/b.dally"] {
        server.put(&format!("/bucket/{marker}"), Bytes::new());
    }
    for (glob, taken, listed) in [
        ("*.dally", &[6][..], &[6][..]),
        ("24-*/*.dally", &[1, 2, 5], &[1, 2, 5, 6]),
        ("24-?/d=[2]/", &[4], &[2, 4, 6]),
        ("*-1/**/e/*", &[4], &[0, 2, 3, 4, 6]),
    ] {
        let options = DatasetOptions::default().store(server.options());
        let dataset = Dataset::open_with([format!("s3://bucket/{glob}")], options).unwrap();
        assert_eq!(ids(&dataset.scan()), taken, "{glob}");
        let named = std::mem::take(&mut server.state().listed);
        let named = (0..keys.len()).filter(|key| named.contains(&keys[*key]));
        assert_eq!(Vec::from_iter(named), listed, "{glob}");
    }
}

#[test]
fn many_folders_that_all_match_are_not_listed_one_by_one() {
    let (server, file) = (Server::start(), small(0..1));
    for day in 10..40 {
        server.put(&format!("/bucket/d={day}/h=0/a.dally"), file.clone());
    }
    for (glob, files, listings) in [("d=*/h=*/*.dally", 30, 2), ("d=1*/h=*/*.dally", 10, 21)] {
        let options = DatasetOptions::default().store(server.options());
        let dataset = Dataset::open_with([format!("s3://bucket/{glob}")], options).unwrap();
        assert_eq!((dataset.files().len(), server.take_methods().len()), (files, listings + 1));
    }
}

#[test]
fn a_located_url_keeps_its_password_and_query() {
    let server = Server::start();
    let url = format!("{}{PATH}?signature=secret", server.url.replace("//", "//me:word@"));
    let found = dally::internal::locate_files(&[url.clone().into()]).remove(0).unwrap();
    assert_eq!(found, [std::path::PathBuf::from(url)]);
}

#[test]
fn a_glob_names_the_folder_that_cannot_be_listed() {
    let server = Server::start();
    server.put("/bucket/shut/a.dally", small(0..1));
    server.misbehave(|request| request.query.contains("shut").then_some(Fault::Status(403)));
    let options = DatasetOptions::default().store(server.options());
    let opened = Dataset::open_with(["s3://bucket/s*/*.dally"], options);
    assert_fails(opened, &["cannot list s3://bucket/shut", "403"]);
}

#[test]
fn small_objects_are_merged_to_a_url_with_one_request_each() {
    let server = Server::start();
    (0..40).for_each(|id| server.put(&format!("/bucket/{id}.dally"), small(id..id + 1)));
    let (urls, store) = ((0..40).map(|id| format!("s3://bucket/{id}.dally")), server.options());
    let merge = dally::Merge::new(urls, move |url| Table::open_url(url, &store));
    let sink = AtomicSink::create(URL, &server.options()).unwrap();
    merge.write_to(sink).unwrap().commit().unwrap();
    assert_eq!(server.take_methods(), [&["GET"; 40][..], &["PUT"]].concat());
    assert_eq!(ids(&open(&server).unwrap().scan()), span(0..40));
}

#[test]
fn a_signature_in_a_url_is_sent_and_never_shown() {
    let server = serving(rows(0));
    let url = format!("{}{PATH}?signature=secret", server.url);
    let dataset =
        Dataset::open_with([url], DatasetOptions::default().store(server.options())).unwrap();
    server.misbehave(|_| Some(Fault::Status(403)));
    let error = error_of(try_ids(&dataset.scan()));
    assert!(server.state().log.iter().all(|request| request.query == "signature=secret"));
    let shown = format!("{error} {dataset:?} {:?} {:?}", dataset.splits(1), server.options());
    assert!(shown.contains(PATH) && !shown.contains("=secret") && !shown.contains("testsecret"));
}

#[test]
fn wrong_settings_are_named() {
    let server = serving(rows(0));
    for (key, value, word) in [
        ("end_point", "x", "end_point"),
        ("max_retries", "some", "some"),
        ("timeout", "soon", "soon"),
    ] {
        assert_fails(Table::open_url(URL, &server.options().set(key, value)), &[word]);
    }
    assert_fails(AtomicSink::create("s3://bucket/folder/", &server.options()), &["folder"]);
    assert_eq!(server.take_methods().len(), 0);
}

#[test]
fn every_kind_of_store_tells_missing_from_denied() {
    let server = Server::start();
    for root in ["s3://bucket", "gs://bucket", "az://bucket", &server.url] {
        for (status, kind) in
            [(404, io::ErrorKind::NotFound), (403, io::ErrorKind::PermissionDenied)]
        {
            server.misbehave(move |_| Some(Fault::Status(status)));
            let opened = Table::open_url(&format!("{root}/a.dally"), &server.options());
            assert_eq!(error_of(opened).io_kind(), Some(kind), "{root}");
            let options = DatasetOptions::default().store(server.options());
            let listed = Dataset::open_with([format!("{root}/folder/")], options);
            assert_eq!(error_of(listed).io_kind(), Some(kind), "{root}");
        }
    }
}

#[test]
fn a_folder_is_listed_though_its_own_key_is_denied() {
    let server = Server::start();
    server.put("/bucket/open/a.dally", small(0..2));
    server.put("/bucket/t.dally/a.dally", small(2..3));
    server.put("/bucket/shut/a.dally", small(3..4));
    server.misbehave(|request| {
        let is_listing = request.query.contains("list-type") && !request.query.contains("shut");
        (!is_listing && !request.path.ends_with("/a.dally")).then_some(Fault::Status(403))
    });
    for root in ["s3://bucket", "gs://bucket"] {
        let open = |names: &[&str]| {
            let urls = names.iter().map(|name| format!("{root}/{name}"));
            Dataset::open_with(urls, DatasetOptions::default().store(server.options()))
        };
        assert_eq!(ids(&open(&["open", "t.dally"]).unwrap().scan()), span(0..3));
        for name in ["shut", "empty"] {
            assert_fails(open(&[name]), &[name, "access was denied"]);
        }
    }
}

#[test]
fn a_key_that_cannot_be_addressed_is_named() {
    for key in ["t/x//b.dally", "t//b.dally", "t/../b.dally"] {
        let server = Server::start();
        server.put("/bucket/t/a.dally", small(0..1));
        server.put(&format!("/bucket/{key}"), small(1..2));
        let options = DatasetOptions::default().store(server.options());
        assert_fails(Dataset::open_with(["s3://bucket/t"], options), &[key, "renamed or deleted"]);
    }
}

#[test]
fn a_file_url_may_name_the_local_host() {
    let (root, store) = (tempfile::tempdir().unwrap(), dally::StoreOptions::default());
    for start in ["file://", "file://localhost", "FILE://LOCALHOST"] {
        let url = format!("{start}{}/a%20b.dally", root.path().display());
        let mut output = AtomicSink::create(&url, &store).unwrap();
        output.write_all(&small(0..2)).unwrap();
        output.commit().unwrap();
        assert_eq!(ids(&Table::open_url(&url, &store).unwrap().scan()), span(0..2));
        assert_eq!(ids(&Dataset::open([&url]).unwrap().scan()), span(0..2));
        std::fs::remove_file(root.path().join("a b.dally")).unwrap();
    }
}

#[test]
fn an_object_is_deleted_without_a_batch() {
    let server = serving(small(0..1));
    dally::internal::Address::parse(URL, &server.options()).unwrap().delete().unwrap();
    assert_eq!(server.take_methods(), ["DELETE"]);
    assert!(server.state().objects.is_empty());
}

fn write(url: &str, bytes: &[u8], store: &dally::StoreOptions) -> Result<()> {
    let mut output = AtomicSink::create(url, store)?;
    output.write_all(bytes)?;
    output.commit()
}

#[test]
fn a_slow_transfer_outlasts_the_timeout() {
    let server = serving(small(0..3));
    server.misbehave(|_| Some(Fault::Slow));
    let store = server.options().set("timeout", "1s").set("max_retries", "0");
    let (bytes, web) = (vec![7; 6 << 20], format!("{}/bucket/c", server.url));
    std::thread::scope(|scope| {
        scope.spawn(|| write("s3://bucket/b", &bytes, &store).unwrap());
        scope.spawn(|| write(&web, &bytes, &store).unwrap());
        assert_eq!(ids(&Table::open_url(URL, &store).unwrap().scan()), span(0..3));
    });
    assert!(["/bucket/b", "/bucket/c"].iter().all(|path| server.state().objects[*path] == bytes));
}

#[test]
fn an_upload_that_gets_no_answer_times_out_and_is_tried_again() {
    let server = Server::start();
    server.misbehave(|_| Some(Fault::Stall));
    let written = write(URL, &vec![7; 100 << 10], &server.options().set("timeout", "300ms"));
    assert_eq!(error_of(written).io_kind(), Some(io::ErrorKind::TimedOut));

    let mut faults = [Fault::Stall].into_iter();
    server.misbehave(move |_| faults.next());
    write(URL, &vec![7; 100 << 10], &server.options().set("timeout", "1s")).unwrap();
}

#[test]
fn parts_have_the_size_that_is_set() {
    let (server, bytes) = (Server::start(), vec![7; 11 << 20]);
    write(URL, &bytes, &server.options().set("part_size", "5MiB")).unwrap();
    let log = std::mem::take(&mut server.state().log);
    let mut parts = Vec::from_iter(log.iter().filter(|request| request.method == "PUT"));
    parts.sort_by_key(|request| &request.query);
    assert_eq!(Vec::from_iter(parts.iter().map(|part| part.length() >> 20)), [5, 5, 1]);
    assert!(server.state().objects[PATH] == bytes);

    for size in ["1MiB", "6GiB", "large"] {
        let refused = AtomicSink::create(URL, &server.options().set("part_size", size));
        assert_fails(refused, &["part_size", size]);
    }
}

/// More than two parts.
fn upload(server: &Server) -> (AtomicSink, io::Result<Vec<u8>>) {
    let bytes = b"a period of 21 bytes ".repeat(900_000);
    let mut output = AtomicSink::create(URL, &server.options()).unwrap();
    let written = output.write_all(&bytes).map(|()| bytes);
    (output, written)
}

#[test]
fn an_upload_appears_only_when_it_is_committed() {
    let server = serving("old".into());
    let (output, written) = upload(&server);
    assert_eq!(server.state().objects[PATH], "old");
    output.commit().unwrap();
    assert!(server.state().objects[PATH] == written.unwrap());
    assert_eq!(server.take_methods(), ["POST", "PUT", "PUT", "PUT", "POST"]);
}

#[test]
fn an_upload_that_fails_or_is_dropped_is_aborted() {
    for refused in [None, Some("partNumber=1"), Some("partNumber=3"), Some("POST uploadId")] {
        let server = serving("old".into());
        server.misbehave(move |request| {
            let line = format!("{} {}", request.method, request.query);
            line.contains(refused?).then_some(Fault::Status(400))
        });
        let (output, _) = upload(&server);
        match refused {
            Some(_) => assert_fails(output.commit(), &[URL, "400"]),
            None => drop(output),
        }
        assert_eq!(server.take_methods().last().unwrap(), "DELETE");
        let state = server.state();
        assert!(state.upload.is_none() && state.objects[PATH] == "old");
    }
}

#[test]
fn an_output_may_be_a_path() {
    let (server, root) = (Server::start(), tempfile::tempdir().unwrap());
    let path = root.path().join("a");
    let mut output = AtomicSink::create(&path, &server.options()).unwrap();
    output.write_all(b"new").unwrap();
    assert!(!path.exists());
    output.commit().unwrap();
    assert_eq!(std::fs::read(path).unwrap(), b"new");
}
