//! A scan that fails has the error as its last item.

use std::ops::Range;
use std::{fs, io, panic};

use dally::arrow::array::BooleanArray;
use dally::{Bytes, Error, ErrorKind, IoMode, Result, Source, SourceProfile, Table};

use crate::features::*;
use crate::support::source::{FAILURE, LoggingSource, NAME};
use crate::support::{Rows, assert_fails, assert_says, error_of, sql};

#[track_caller]
fn assert_is_the_failure(error: Error) {
    assert_eq!(error.kind(), ErrorKind::Io);
    assert_eq!(error.io_kind(), Some(io::ErrorKind::ConnectionReset));
    assert_says(&error, &[FAILURE, NAME]);
}

#[test]
fn whichever_read_fails_the_scan_ends_in_that_error() {
    for (io, threads) in [(IoMode::Deferred, 1), (IoMode::Deferred, 3), (IoMode::Eager, 3)] {
        for loads in 0.. {
            let (table, source) = LoggingSource::open(&FILE);
            let scan = table.scan().io(io).threads(threads).filter(sql("id IN (5, 2100, 8000)"));
            source.fail_after(loads);
            let mut batches = scan.batches().unwrap_or_else(|error| panic!("{error}"));
            let Some(error) = batches.find_map(Result::err) else {
                assert!(loads >= 3 && source.failure_is_pending(), "read {loads} failed unseen");
                break;
            };
            assert_is_the_failure(error);
            (0..3).for_each(|_| assert!(batches.next().is_none()));
            Rows::read(&scan).unwrap().assert_is(&DATA.all().take([5, 2100, 8000]), "a new scan");
        }
    }
}

#[test]
fn a_failure_while_opening_or_counting_is_returned() {
    let source = LoggingSource::new(&FILE, SourceProfile::local());
    source.fail_after(0);
    assert_is_the_failure(error_of(Table::from_source(source.clone())));
    let table = Table::from_source(source.clone()).unwrap();
    source.fail_after(0);
    assert_is_the_failure(error_of(table.scan().filter(sql("dense[1] > 0")).count()));
}

#[test]
fn a_failed_lazy_load_fails_the_scan_even_after_its_last_batch() {
    for batches_before in [0, STRIPES - 1] {
        let (table, source) = LoggingSource::open(&FILE);
        let mut batches = table.scan().threads(1).prefetch(0).lazy_batches().unwrap();
        let batch = batches.nth(batches_before).unwrap().unwrap();
        assert_eq!(batch.num_rows(), STRIPE_ROWS);
        source.fail_after(0);
        assert_is_the_failure(error_of(batch.column("dense")));
        assert_is_the_failure(error_of(batches.next().unwrap()));
        assert!(batches.next().is_none());
    }
}

#[test]
fn a_failed_load_that_the_predicate_ignores_still_fails_the_scan() {
    for passes in [false, true] {
        let (table, source) = LoggingSource::open(&FILE);
        let scan = table.scan().threads(1).prefetch(0).predicate(["dense"], move |batch| {
            source.fail_after(0);
            assert_is_the_failure(error_of(batch.column("dense")));
            Ok(BooleanArray::from(vec![passes; batch.num_rows()]))
        });
        assert_is_the_failure(error_of(Rows::read(&scan)));
    }
}

#[test]
fn an_error_of_the_predicate_ends_the_scan() {
    let table = Table::from_bytes(FILE.clone()).unwrap();
    let scan =
        table.scan().predicate(["id"], |_| Err(Error::new(ErrorKind::Limit, "out of quota")));
    let mut batches = scan.batches().unwrap();
    for error in [error_of(batches.next().unwrap()), error_of(scan.count())] {
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_says(&error, &["out of quota"]);
    }
}

#[test]
fn a_panic_in_the_predicate_reaches_the_caller() {
    for threads in [1, 3] {
        let scan = Table::from_bytes(FILE.clone()).unwrap().scan().threads(threads);
        let scan = scan.predicate(["id"], |_| panic!("a fault in the predicate"));
        let payload = std::thread::spawn(move || Rows::read(&scan)).join().unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"a fault in the predicate"));
    }
}

#[test]
fn a_scan_that_goes_on_after_a_panic_ends_in_an_error() {
    let scan = Table::from_bytes(FILE.clone()).unwrap().scan();
    let mut batches = scan.predicate(["id"], |_| panic!("a fault")).batches().unwrap();
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(|| batches.next())).is_err());
    assert_fails(batches.next().unwrap(), &["panic"]);
    assert!(batches.next().is_none());
}

/// A source that spoils its answers.
struct Careless(fn(&mut Vec<Bytes>));

impl Source for Careless {
    fn size(&self) -> io::Result<u64> {
        FILE.size()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let mut answers = FILE.read(ranges)?;
        // Opening works, so that the scan's own reads are reached.
        if ranges[0].start < FILE.len() as u64 / 2 {
            self.0(&mut answers);
        }
        Ok(answers)
    }
}

#[test]
fn a_source_that_answers_short_is_an_error() {
    for source in [Careless(|answers| answers[0].truncate(1)), Careless(Vec::clear)] {
        let error = error_of(Rows::read(&Table::from_source(source).unwrap().scan()));
        assert!(matches!(error.kind(), ErrorKind::Io | ErrorKind::Corrupt), "{error:?}");
    }
}

#[test]
fn a_file_cut_short_during_a_scan_is_an_error_that_names_it() {
    let file = tempfile::NamedTempFile::with_suffix("-shrinking.dally").unwrap();
    fs::write(&file, &*FILE).unwrap();
    let table = Table::open(file.path()).unwrap();
    let batch = table.scan().lazy_batches().unwrap().nth(STRIPES - 1).unwrap().unwrap();
    file.as_file().set_len(1000).unwrap();
    assert_fails(batch.column("dense"), &["shrinking.dally"]);
}
