//! How many requests a remote scan has in flight.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dally::{Context, Scan, SourceProfile, Table};
use futures_util::TryStreamExt;

use crate::files::{ids, ids_of, span, striped};
use crate::gate::Gate;
use crate::support::delayed::{Delayed, on_this_thread};

/// Twelve stripes, each of which takes eight requests.
fn in_small_requests(concurrency: usize) -> Arc<Delayed> {
    let profile = SourceProfile::remote().max_request(8 << 10).concurrency(concurrency);
    let source = Delayed::new(&striped(0..12, 1, 60 << 10), profile);
    source.delay(Duration::from_millis(1));
    source
}

fn lazy_ids(scan: &Scan) -> Vec<i64> {
    let batches = scan.lazy_batches().unwrap().map(|batch| batch?.to_record_batch());
    batches.flat_map(|batch| ids_of(&batch.unwrap())).collect()
}

#[test]
fn a_scan_keeps_to_its_concurrency_over_all_stripes() {
    for concurrency in [1, 5, 20] {
        for read in [ids, lazy_ids] {
            let source = in_small_requests(concurrency);
            assert_eq!(read(&Table::from_source(source.clone()).unwrap().scan()), span(0..12));
            assert_eq!(source.peak(), concurrency);
        }
    }
}

#[test]
fn so_does_a_scan_of_an_async_source() {
    let source = in_small_requests(5);
    let batches: Vec<_> = on_this_thread(async {
        let table = Table::from_async_source(source.clone()).await.unwrap();
        table.scan().stream().unwrap().try_collect().await.unwrap()
    });
    assert_eq!((batches.len(), source.peak()), (12, 5));
}

#[test]
fn small_files_have_64_requests_in_flight_within_the_bound_of_the_context() {
    for (context, expected) in [(Context::default(), 64), (Context::default().requests(10), 10)] {
        let (dataset, gate) = Gate::open((0..80).map(|id| striped(id..id + 1, 1, 300 << 10)));
        gate.hold(0..80);
        let stream = dataset.scan().context(&context).stream().unwrap();
        let scan = thread::spawn(|| on_this_thread(stream.try_collect::<Vec<_>>()).unwrap());
        gate.wait_until(|state| state.pending == expected);
        assert_eq!(gate.settled().most_pending, expected);
        gate.release();
        assert_eq!(scan.join().unwrap().len(), 80);
    }
}
