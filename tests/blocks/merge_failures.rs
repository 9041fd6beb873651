//! A merge that fails or is dropped stops its thread and leaves no output.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dally::{ErrorKind, Merge, Table, WriteOptions};

use crate::support::source::{FAILURE, LoggingSource, NAME};
use crate::support::write::stripes_of;
use crate::support::{assert_fails, assert_says, error_of};
use crate::tables::*;

/// Of three inputs of four stripes each, which share a source. Only the merge holds their tables.
fn stripe_by_stripe() -> (Merge, Arc<LoggingSource>) {
    let (table, source) = LoggingSource::open(&numbered(0..400).file(stripes_of(100)));
    source.take_log();
    (Merge::tables(vec![table; 3]).buffer_bytes(0), source)
}

#[test]
fn a_read_that_fails_at_any_point_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.dally");
    std::fs::write(&path, "old").unwrap();
    for reads in 0..12 {
        let (merge, source) = stripe_by_stripe();
        source.fail_after(reads);
        let mut merging = merge.start(&path).unwrap();
        drop(merge);
        (0..reads).for_each(|_| assert!(merging.advance().unwrap()));
        let error = error_of(merging.advance());
        assert_says(&error, &[NAME, FAILURE]);
        assert_eq!(error.io_kind(), Some(io::ErrorKind::ConnectionReset));
        assert_eq!(Arc::strong_count(&source), 1, "the thread still holds the inputs");
        assert_eq!(names_in(folder.path()), ["out.dally"]);
        assert_fails(merging.finish(), &[FAILURE]);
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
    }
}

#[test]
fn dropping_a_merge_at_any_point_stops_its_thread_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for steps in 0..=12 {
        let (merge, source) = stripe_by_stripe();
        let mut merging = merge.start(folder.path().join("out.dally")).unwrap();
        (0..steps).for_each(|_| assert!(merging.advance().unwrap()));
        assert_eq!((merging.merged_rows(), merging.total_rows()), (100 * steps as u64, 1200));
        drop((merge, merging));
        assert_eq!(Arc::strong_count(&source), 1, "the thread still holds the inputs");
        assert!(source.take_log().loads.len() <= steps + 1);
        assert!(names_in(folder.path()).is_empty());
    }
}

#[test]
fn a_rewrite_that_fails_or_is_dropped_leaves_nothing() {
    // Opening reads all of a small file, which would leave no read to fail.
    let (table, source) = LoggingSource::open(&numbered(0..4000).file(stripes_of(1000)));
    let (folder, merge) = (tempfile::tempdir().unwrap(), Merge::tables(vec![table; 3]));
    let path = folder.path().join("out.dally");
    assert!(stripe_by_stripe().0.rewrite(stripes_of(50)).start(&path).unwrap().advance().unwrap());
    assert!(names_in(folder.path()).is_empty());
    source.fail_after(1);
    assert_fails(merge.rewrite(stripes_of(50)).write_file(&path), &[NAME, FAILURE]);
    assert!(names_in(folder.path()).is_empty());
}

#[test]
fn a_sink_that_fails_stops_the_thread() {
    let (table, source) = LoggingSource::open(&numbered(0..400).file(stripes_of(100)));
    let error = error_of(Merge::tables(vec![table; 1000]).write_to(&mut [0; 100][..]));
    assert_eq!(error.io_kind(), Some(io::ErrorKind::WriteZero));
    assert_eq!(Arc::strong_count(&source), 1, "the thread still holds the inputs");
    assert!(source.take_log().loads.len() < 500);
}

#[test]
fn a_change_to_any_byte_of_a_stripe_is_caught() {
    let file = numbered(0..6).file(stripes_of(3));
    let segments = open(file.clone()).partitions().unwrap().segments(0).unwrap();
    for (stripe, segment) in segments.into_iter().enumerate() {
        for byte in segment {
            let mut damaged = file.to_vec();
            damaged[byte as usize] ^= 1 << (byte % 8);
            let error = error_of(Merge::tables([open(damaged)]).write_to(io::sink()));
            assert_eq!(error.kind(), ErrorKind::Corrupt);
            assert_says(&error, &[&format!("bytes in memory: stripe {stripe}"), "checksum"]);
        }
    }
}

#[test]
fn an_input_that_is_replaced_before_its_turn_is_an_error() {
    let [old, new] = [0..1, 1..2].map(|ids| numbered(ids).file(WriteOptions::default()));
    let was_opened = AtomicBool::new(false);
    let merge = Merge::new(0..100, move |input| {
        Table::from_bytes(
            if *input == 99 && was_opened.swap(true, Relaxed) { &new } else { &old }.clone(),
        )
    });
    assert_fails(merge.write_to(io::sink()), &["changed during the merge"]);
}

#[test]
fn missing_inputs_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.dally");
    assert_fails(Merge::tables([]).write_file(&output), &["at least one input"]);
    let error = error_of(Merge::paths([folder.path().join("absent.dally")]).write_file(&output));
    assert_says(&error, &["absent.dally"]);
    assert!(names_in(folder.path()).is_empty());
}
