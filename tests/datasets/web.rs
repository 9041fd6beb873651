//! Plain HTTP servers.

use std::io::Write;

use dally::{AtomicSink, Dataset, DatasetOptions, StoreOptions, Table};

use crate::files::{ids, small, span, striped};
use crate::server::{Fault, Server};
use crate::support::assert_fails;

fn read(url: &str) -> Vec<i64> {
    ids(&Dataset::open([url]).unwrap().scan())
}

fn write(url: &str, bytes: &[u8]) {
    let mut output = AtomicSink::create(url, &StoreOptions::default()).unwrap();
    output.write_all(bytes).unwrap();
    output.commit().unwrap();
}

#[test]
fn a_url_is_sent_as_it_was_given() {
    let (server, file) = (Server::start(), striped(0..2, 1, 200 << 10));
    for target in [
        "/resolve/refs%2Fpr%2F1/a.dally",
        "/a%2Bb+c%3d%7E%20.dally?signature=x%2Fy%2B+z",
        "/fetch/https%3A%2F%2Fhost%2Fa.dally",
        "//a//b%25%FF.dally",
    ] {
        let url = format!("{}{target}", server.url);
        write(&url, &file);
        assert_eq!(read(&url), [0, 1]);
        let split = Dataset::open([&url]).unwrap().splits(u64::MAX).unwrap().remove(0);
        let split = crate::splits::sent(&split).open(DatasetOptions::default()).unwrap();
        assert_eq!(ids(&split.scan()), [0, 1]);
        let log = std::mem::take(&mut server.state().log);
        log.iter().for_each(|request| assert_eq!(request.target, target));
    }
}

#[test]
fn a_user_and_a_password_are_sent_as_basic_authentication() {
    let (server, file) = (Server::start(), striped(0..2, 1, 200 << 10));
    for (user, header) in [
        ("me:word@", Some("Basic bWU6d29yZA==")),
        ("a%40b:c%3Ad@", Some("Basic YUBiOmM6ZA==")),
        ("token@", Some("Basic dG9rZW46")),
        ("", None),
    ] {
        let url = format!("{}/a.dally", server.url.replace("//", &format!("//{user}")));
        write(&url, &file);
        assert_eq!(read(&url), [0, 1]);
        for request in std::mem::take(&mut server.state().log) {
            assert_eq!(request.headers.get("authorization").map(String::as_str), header);
        }
    }
}

#[test]
fn a_whole_file_answers_a_range_that_covers_it() {
    let server = Server::start();
    server.put("/bucket/small.dally", small(0..3));
    server.put("/bucket/large.dally", striped(0..2, 1, 200 << 10));
    for fault in [Fault::IgnoreRanges, Fault::Streamed] {
        server.misbehave(move |_| Some(fault));
        for root in [&format!("{}/bucket", server.url), "s3://bucket"] {
            let open = |name| Table::open_url(&format!("{root}/{name}.dally"), &server.options());
            server.take_methods();
            assert_eq!(ids(&open("small").unwrap().scan()), span(0..3));
            assert_eq!(server.take_methods(), ["GET"]);
            assert_fails(open("large"), &["large.dally", "ange request"]);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn only_https_needs_certificates() {
    let without = ["SSL_CERT_FILE=/dev/null", "SSL_CERT_DIR=/nonexistent"];
    crate::support::process::alone_under(&without, |_| {
        let server = Server::start();
        let url = format!("{}/bucket/a.dally", server.url);
        write(&url, &striped(0..2, 1, 200 << 10));
        assert_eq!(read(&url), [0, 1]);
        assert_eq!(
            Table::open_url("s3://bucket/a.dally", &server.options()).unwrap().num_rows(),
            2
        );
        assert_fails(Dataset::open([url.replace("http:", "https:")]), &["CA certificates"]);
    });
}
