//! What a scan reads ahead, and what it does not.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use dally::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use dally::internal::{NextBefore, stripe_ranges};
use dally::{Bytes, IoMode, Scan, Table};

use crate::files::{ids, ids_of, small, span, striped, try_ids};
use crate::gate::{Gate, State};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Random, assert_fails, error_of, sql};

/// Files of four rows, each too large to arrive whole with its footer.
fn large_files(count: i64) -> impl Iterator<Item = Bytes> {
    (0..count).map(|file| striped(4 * file..4 * file + 4, 4, 80 << 10))
}

fn in_background(scan: Scan) -> JoinHandle<Vec<i64>> {
    thread::spawn(move || ids(&scan))
}

#[test]
fn the_second_file_is_read_while_the_first_is_pending() {
    let (dataset, gate) = Gate::open(large_files(2));
    gate.hold([0]);
    let scan = in_background(dataset.scan());
    // Its footer, and then its columns.
    gate.wait_until(|state| state.files_read().len() == 2 && state.bytes_from(1) > 320 << 10);
    assert!(!scan.is_finished());
    gate.release();
    assert_eq!(scan.join().unwrap(), span(0..8));
}

#[test]
fn a_deadline_ends_a_wait_and_loses_no_rows() {
    let (dataset, gate) = Gate::open(large_files(2));
    gate.hold([0]);
    let mut batches = dataset.scan().batches().unwrap();
    assert!(batches.next_before(Some(Instant::now() + Duration::from_millis(20))).is_pending());
    gate.release();
    assert_eq!(Vec::from_iter(batches.flat_map(|batch| ids_of(&batch.unwrap()))), span(0..8));
}

#[test]
fn a_deadline_that_has_passed_allows_one_job_a_call() {
    let table = Table::from_bytes(striped(0..20, 1, 0)).unwrap();
    // With a filter, the pool would do the jobs, and could finish between two calls.
    let mut batches = table.scan().rows([19]).threads(1).batches().unwrap();
    let mut calls = std::iter::repeat_with(|| batches.next_before(Some(Instant::now())));
    // Opening, loading and decoding take at least one each.
    assert!(calls.by_ref().take(3).all(|call| call.is_pending()));
    let Some(Poll::Ready(Some(batch))) = calls.find(Poll::is_ready) else { panic!("no batch") };
    assert_eq!(ids_of(&batch.unwrap()), [19]);
}

/// Python and Arrow's C streams may be asked again after an exception.
#[test]
fn a_scan_with_deadlines_repeats_its_error() {
    let (dataset, gate) = Gate::open(large_files(1));
    gate.change(|state| state.broken = [0].into());
    let mut batches = dataset.scan().batches().unwrap();
    (0..3).for_each(|_| assert!(matches!(batches.next_before(None), Poll::Ready(Some(Err(_))))));
}

#[test]
fn without_prefetch_files_go_one_after_another() {
    let (dataset, gate) = Gate::open(large_files(4));
    gate.hold([0]);
    let scan = in_background(dataset.scan().prefetch(0));
    gate.wait_until(|state| state.pending == 1);
    assert_eq!(gate.settled().files_read(), [0].into());
    gate.release();
    assert_eq!(scan.join().unwrap(), span(0..16));
    let state = gate.state();
    assert!(state.requests.is_sorted_by_key(|(file, _)| *file));
    assert_eq!((state.most_pending, state.most_open), (1, 1));
}

#[test]
fn no_more_files_are_under_way_than_the_bound() {
    for (asked, bound) in [(None, 64), (Some(3), 3)] {
        let (dataset, gate) = Gate::open((0..80).map(|file| small(file..file + 1)));
        let scan = asked.map_or(dataset.scan(), |items| dataset.scan().prefetch(items));
        let mut batches = scan.batches().unwrap();
        for done in 1..=80 {
            assert_eq!(ids_of(&batches.next().unwrap().unwrap()), [done as i64 - 1]);
            let last = 79.min(done + bound - 1);
            gate.wait_until(|state| state.files_read().len() >= last);
            let read = if done % 20 == 1 { gate.settled() } else { gate.state() }.files_read();
            assert_eq!(read, (1..=last).collect());
        }
        assert!(gate.state().most_open <= bound);
    }
}

#[test]
fn a_lazy_batch_counts_as_under_way_until_the_next_is_asked_for() {
    for (asked, bound) in [(0, 1), (3, 3), (20, 20)] {
        let (dataset, gate) = Gate::open((0..24).map(|file| small(file..file + 1)));
        let mut batches = dataset.scan().prefetch(asked).lazy_batches().unwrap();
        for active in 0..3 {
            let batch = batches.next().unwrap().unwrap();
            let last = active + bound - 1;
            gate.wait_until(|state| state.files_read().len() >= last);
            assert_eq!(gate.settled().files_read(), (1..=last).collect());
            assert_eq!(batch.column("blob").unwrap().len(), 1);
        }
        assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 21);
    }
}

#[test]
fn stripes_and_files_share_the_bound() {
    let files = Vec::from_iter((0..4).map(|file| striped(30 * file..30 * file + 30, 1, 64 << 10)));
    let stripes = |file: &Bytes| stripe_ranges(&Table::from_bytes(file.clone()).unwrap());
    let stripes = Vec::from_iter(files.iter().map(stripes));
    let (dataset, gate) = Gate::open(files);
    // The read of a footer stands for its file's first stripe.
    let item = |(file, range): &(usize, Range<u64>)| {
        30 * file + stripes[*file].iter().position(|one| range.end <= one.end).unwrap_or(0)
    };
    let ahead = |state: &State, done: usize| {
        BTreeSet::from_iter(state.requests.iter().map(item).filter(|at| *at > done)).len()
    };
    for (done, batch) in dataset.scan().prefetch(20).batches().unwrap().enumerate() {
        assert_eq!(ids_of(&batch.unwrap()), [done as i64]);
        if done == 0 {
            gate.wait_until(|state| ahead(state, done) >= 20);
        }
        let state = if done % 25 == 0 { gate.settled() } else { gate.state() };
        assert!(ahead(&state, done) <= 20);
    }
}

#[test]
fn the_byte_budget_is_never_passed() {
    const BUDGET: u64 = 3 << 20;
    for blob_bytes in [200 << 10, 600 << 10] {
        let files = (0..30).map(|file| striped(file..file + 1, 1, blob_bytes));
        let (dataset, gate) = Gate::open(files);
        let scan = dataset.scan().memory(BUDGET as usize);
        for (done, batch) in scan.batches().unwrap().enumerate() {
            assert_eq!(ids_of(&batch.unwrap()), [done as i64]);
            if done == 0 {
                gate.wait_until(|state| state.bytes_from(1) > BUDGET / 4);
            }
            let state = if done % 10 == 0 { gate.settled() } else { gate.state() };
            assert!(state.bytes_from(done + 1) <= BUDGET, "{}", state.bytes_from(done + 1));
        }
    }
}

#[test]
fn the_active_file_waits_for_neither_the_budget_nor_later_files() {
    let (dataset, gate) = Gate::open(large_files(30));
    assert_eq!(ids(&dataset.scan().memory(0)), span(0..120));

    gate.hold(1..30);
    let mut batches = dataset.scan().batches().unwrap();
    assert_eq!(ids_of(&batches.next().unwrap().unwrap()), span(0..4));
    gate.release();
}

#[test]
fn a_lazy_column_is_not_prefetched() {
    let (dataset, gate) = Gate::open(large_files(8));
    let mut batches = dataset.scan().lazy_batches().unwrap();
    let lazy = Vec::from_iter(batches.by_ref().map(Result::unwrap));
    assert!(lazy.iter().all(|batch| batch.column("id").unwrap().len() == 4));
    assert_eq!(batches.io_stats().column("blob").bytes_read(), 0);

    gate.change(|state| state.requests.clear());
    assert_eq!(lazy[5].column("blob").unwrap().len(), 4);
    assert_eq!(gate.state().files_read(), [5].into());
}

#[test]
fn columns_are_not_prefetched_for_rows_that_a_filter_drops() {
    let (dataset, _gate) = Gate::open(large_files(8));
    assert_eq!(ids(&dataset.scan().filter(sql("id = 21")).prune(false)), [21]);
    assert_eq!(dataset.io_stats().column("blob").loads(), 1);
}

#[test]
fn a_limit_ends_the_reading() {
    let (dataset, gate) = Gate::open(large_files(40));
    assert_eq!(ids(&dataset.scan().limit(3)), span(0..3));
    assert_eq!(gate.settled().files_read(), [0].into());

    assert_eq!(ids(&dataset.scan().limit(6)), span(0..6));
    gate.wait_until(|state| state.open == 0);
    assert!(gate.state().files_read().len() <= 5);
    assert_eq!(dataset.io_stats().column("blob").loads(), 1 + 2);
}

#[test]
fn a_dropped_scan_issues_no_more_reads() {
    let (dataset, gate) = Gate::open(large_files(40));
    gate.hold(1..40);
    let mut batches = dataset.scan().prefetch(20).batches().unwrap();
    batches.next().unwrap().unwrap();
    gate.wait_until(|state| state.pending == 20);
    drop(batches);

    let issued = gate.state().requests.len();
    gate.release();
    gate.wait_until(|state| state.open == 0);
    assert_eq!(gate.settled().requests.len(), issued);
}

#[test]
fn an_error_waits_for_its_turn_and_names_its_file() {
    let (dataset, gate) = Gate::open(large_files(6));
    gate.change(|state| state.broken = [3, 4].into());
    gate.hold([0]);
    let scan = dataset.scan();
    let scan = thread::spawn(move || Vec::from_iter(scan.batches().unwrap().take(9)));
    gate.wait_until(|state| state.files_read().contains(&3) && state.pending == 1);
    gate.release();

    let mut results = scan.join().unwrap().into_iter();
    let rows = results.by_ref().take(3).flat_map(|batch| ids_of(&batch.unwrap()));
    assert_eq!(Vec::from_iter(rows), span(0..12));
    let failure = results.next().unwrap();
    assert_eq!(error_of(failure.clone()).io_kind(), Some(io::ErrorKind::TimedOut));
    assert_fails(failure, &["3.dally", "no answer came"]);
    assert!(results.next().is_none());

    gate.change(|state| state.broken.clear());
    assert_eq!(ids(&dataset.scan()), span(0..24), "a failure is not remembered");
}

#[test]
fn a_damaged_late_stripe_spares_earlier_lazy_batches() {
    let file = striped(0..30, 10, 4096);
    let last = stripe_ranges(&Table::from_bytes(file.clone()).unwrap()).pop().unwrap();
    let mut all = file.to_vec();
    all[last.start as usize..last.end as usize].fill(0xAA);
    // One bit of a blob, so that the directory is sound and a column's load fails.
    let mut one = file.to_vec();
    one[(last.start + last.end) as usize / 2] ^= 1;
    for damaged in [all, one] {
        let scan = Table::from_bytes(damaged).unwrap().scan().io(IoMode::Eager).threads(4);
        let batches = scan.lazy_batches().unwrap();
        let mut batches = batches.map(|batch| batch?.to_record_batch());
        for first in [0, 10] {
            assert_eq!(
                batches.next().unwrap().unwrap(),
                crate::files::batch(first..first + 10, 4096)
            );
        }
        assert_fails(batches.next().unwrap(), &["stripe 2"]);
    }
}

#[test]
fn a_short_read_is_an_error() {
    for file in [0, 2] {
        let (dataset, gate) = Gate::open(large_files(3));
        gate.change(|state| state.short = [file].into());
        assert_fails(try_ids(&dataset.scan()), &[&format!("{file}.dally"), "a read gave"]);
    }
}

#[test]
fn requests_grow_with_stripes_and_not_with_streams() {
    const STRIPES: usize = 100;
    let mut random = Random::new(20);
    let column = |number| {
        let values = (0..STRIPES * 8).map(|_| random.bits() as i64);
        (format!("c{number}"), Arc::new(Int64Array::from_iter_values(values)) as ArrayRef)
    };
    let batch = RecordBatch::try_from_iter((0..300).map(column)).unwrap();
    let file = write_batches(&batch.schema(), [batch.clone()], stripes_of(8));

    for (step, filter, most_a_stripe) in [(1, "true", 2), (7, "true", 2), (1, "c150 > 0", 3)] {
        let (dataset, gate) = Gate::open([file.clone()]);
        let columns = (0..300).step_by(step).map(|number| format!("c{number}"));
        let scan = dataset.scan().columns(columns).filter(sql(filter));
        let batches = Vec::from_iter(scan.batches().unwrap().map(Result::unwrap));
        let requests = gate.state().requests.len();
        assert!((STRIPES / 2..=most_a_stripe * STRIPES).contains(&requests), "{requests}");
        if (step, filter) == (1, "true") {
            let read = arrow_select::concat::concat_batches(&batch.schema(), &batches);
            assert_eq!(read.unwrap(), batch);
        }
    }
}
