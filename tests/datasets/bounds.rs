//! The bounds beside a footer, by which stripes and files are ruled out unopened.

use dally::{ErrorKind, Table};
use dally_format::metadata::Footer;

use crate::files::{ids, span, striped, try_ids};
use crate::gate::Gate;
use crate::support::source::LoggingSource;
use crate::support::{assert_says, error_of, sql};

#[test]
fn only_the_stripes_that_may_match_are_opened() {
    let file = striped(0..400, 10, 1 << 10);
    let (table, source) = LoggingSource::open(&file);
    source.take_log();
    assert_eq!(ids(&table.scan().filter(sql("id BETWEEN 205 AND 207"))), span(205..208));
    assert_eq!(table.io_stats().pruned().stripes(), 39);
    let (log, size) = (source.take_log(), file.len() as u64);
    let is_needed = |start| (size * 48 / 100..size * 53 / 100).contains(&start);
    assert!(log.ranges().all(|read| is_needed(read.start) || read.start > size - 8192), "{log:?}");
}

#[test]
fn a_file_whose_bounds_have_been_seen_is_not_opened_to_be_ruled_out() {
    let (dataset, gate) =
        Gate::open((0..5).map(|file| striped(3 * file..3 * file + 3, 1, 300 << 10)));
    assert_eq!(ids(&dataset.scan().filter(sql("id = 1"))), [1]);
    gate.wait_until(|state| state.open == 0);
    gate.change(|state| (state.requests, state.most_open) = Default::default());
    assert_eq!(ids(&dataset.scan().filter(sql("id = 10"))), [10]);
    let state = gate.state();
    assert_eq!((Vec::from_iter(state.files_read()), state.most_open), (vec![3], 1));
}

#[test]
fn damage_to_the_bounds_is_named_and_loses_no_rows() {
    let file = striped(0..20, 10, 8);
    let start = file.len() - Footer::length(&file, file.len() as u64).unwrap();
    let footer = Footer::read(&file[start..], file.len() as u64).unwrap();
    for place in footer.summary.bounds.unwrap().range() {
        let mut damaged = file.to_vec();
        damaged[place as usize] ^= 1;
        let table = Table::from_bytes(damaged).unwrap();
        let scan = table.scan().filter(sql("id = 12"));
        let error = error_of(try_ids(&scan));
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert_says(&error, &["bounds"]);
        assert!(table.verify().unwrap()[0].to_string().contains("bounds"));
        assert_eq!(ids(&scan.skip_damaged(|_| panic!())), [12]);
    }
}
