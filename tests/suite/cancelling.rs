//! A scan stops when another thread asks it to. Without that, each of these would run for hours.

use std::thread;
use std::time::Duration;

use dally::arrow::datatypes::DataType::Utf8;
use dally::{CancelToken, ErrorKind, Expr, Result, Scan, SourceProfile, Table, WriteOptions};
use futures_util::TryStreamExt;

use crate::features::FILE;
use crate::support::delayed::{Delayed, on_this_thread};
use crate::support::value::column;
use crate::support::{Dataset, error_of};

const FOREVER: Duration = Duration::from_secs(3600);

fn cancel_soon(token: CancelToken) {
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(30));
        token.cancel();
    });
}

fn assert_stops<T: std::fmt::Debug>(scan: &Scan, run: impl FnOnce(Scan) -> Result<T>) {
    let token = CancelToken::new();
    let scan = scan.clone().cancel_on(&token);
    cancel_soon(token);
    assert_eq!(error_of(run(scan)).kind(), ErrorKind::Cancelled);
}

fn streamed(scan: Scan) -> Result<usize> {
    on_this_thread(scan.stream()?.try_collect::<Vec<_>>()).map(|batches| batches.len())
}

#[test]
fn within_one_value_of_a_slow_filter() {
    let text = "a".repeat(20 << 20);
    let table = Dataset::of([("s", Utf8, column([text.as_str()]))]).table(WriteOptions::default());
    let scan =
        table.scan().filter(Expr::column("s").like(format!("%a{}b%", "_".repeat(100_000)), None));
    assert_stops(&scan.clone().threads(1), |scan| scan.count());
    assert_stops(&scan, streamed);
}

#[test]
fn while_a_read_waits() {
    for profile in [SourceProfile::local(), SourceProfile::remote()] {
        let source = Delayed::new(&FILE, profile);
        let blocking = Table::from_source(source.clone()).unwrap().scan();
        let awaited = on_this_thread(Table::from_async_source(source.clone())).unwrap().scan();
        source.delay(FOREVER);
        assert_stops(&awaited, streamed);
        assert_eq!(source.in_flight(), 0, "its async reads are dropped");
        assert_stops(&blocking, streamed);
        assert_stops(&blocking, |scan| scan.take(&[0]));
        assert_stops(&blocking, |scan| scan.explain());
    }
}

#[test]
fn while_a_lazy_column_loads() {
    for is_async in [false, true] {
        let source = Delayed::new(&FILE, SourceProfile::local());
        let (token, table) = (CancelToken::new(), Table::from_source(source.clone()).unwrap());
        let batch = table.scan().cancel_on(&token).lazy_batches().unwrap().next().unwrap().unwrap();
        source.delay(FOREVER);
        cancel_soon(token);
        let column = match is_async {
            true => on_this_thread(batch.column_async("dense")),
            false => batch.column("dense"),
        };
        assert_eq!(error_of(column).kind(), ErrorKind::Cancelled);
    }
}

#[test]
fn before_it_starts() {
    let token = CancelToken::new();
    token.cancel();
    let scan = Table::from_bytes(FILE.clone()).unwrap().scan().cancel_on(&token);
    assert_eq!(error_of(scan.count()).kind(), ErrorKind::Cancelled);
}
