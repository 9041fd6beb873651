//! What a data set keeps between scans.

use std::fs::{self, File};
use std::time::SystemTime;

use dally::{Dataset, Table};
use tempfile::tempdir;

use crate::files::{ids, put, small, span, striped, try_ids};
use crate::gate::Gate;
use crate::support::assert_fails;

#[test]
fn a_second_scan_reads_no_metadata_and_no_file_stays_open() {
    let (dataset, gate) =
        Gate::open((0..5).map(|file| striped(3 * file..3 * file + 3, 1, 300 << 10)));
    let requests = || {
        gate.change(|state| state.requests.clear());
        assert_eq!(ids(&dataset.clone().scan()), span(0..15));
        gate.wait_until(|state| state.open == 0);
        gate.state().requests.len()
    };
    // Four footers, the directories that did not come with a footer, and the stripes' columns.
    assert_eq!(requests(), 4 + 5 * 2 + 15);
    assert_eq!(requests(), 15);
}

#[test]
fn local_footers_are_read_once() {
    let root = tempdir().unwrap();
    (0..3).for_each(|id| drop(put(root.path(), &format!("{id}.dally"), &small(id..id + 1))));
    let dataset = Dataset::open([root.path()]).unwrap();
    assert_eq!(dataset.io_stats().total().requests(), 1);
    for _ in 0..2 {
        assert_eq!(dataset.scan().count().unwrap(), 3);
        assert_eq!(dataset.io_stats().total().requests(), 3);
    }
}

/// A table keeps the 4 KiB that came with a local footer. A data set may have a million footers.
#[test]
fn a_data_set_reads_no_more_than_a_table_but_for_the_end_of_the_file() {
    let root = tempdir().unwrap();
    let path = put(root.path(), "a.dally", &striped(0..40, 10, 2 << 10));
    let (table, dataset) = (Table::open(&path).unwrap(), Dataset::open([&path]).unwrap());
    assert_eq!(ids(&dataset.scan()), ids(&table.scan()));
    let [of_table, of_dataset] =
        [table.io_stats(), dataset.io_stats()].map(|io| io.total().bytes_read());
    assert!((of_table..=of_table + 4096).contains(&of_dataset), "{of_dataset} and {of_table}");
}

#[cfg(target_os = "linux")]
#[test]
fn descriptors_are_few_during_a_scan_and_none_after() {
    let root = tempdir().unwrap();
    let file = small(0..1);
    (0..300).for_each(|number| drop(put(root.path(), &format!("{number}.dally"), &file)));
    let held = || {
        let links = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let targets = links.filter_map(|link| fs::read_link(link.path()).ok());
        targets.filter(|target| target.starts_with(root.path())).count()
    };
    let options = dally::DatasetOptions::default().union_by_name(true);
    let dataset = Dataset::open_with([root.path()], options).unwrap();
    assert_eq!(held(), 0);
    assert!(dataset.scan().batches().unwrap().all(|batch| batch.is_ok() && held() <= 20));
    assert_eq!(held(), 0);
}

#[test]
fn a_replaced_file_is_an_error_and_a_touched_one_is_not() {
    let root = tempdir().unwrap();
    let path = put(root.path(), "a.dally", &small(1..4));
    let dataset = Dataset::open([root.path()]).unwrap();

    File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(ids(&dataset.scan()), span(1..4));
    fs::rename(put(root.path(), "new", &small(2..5)), &path).unwrap();
    assert_fails(try_ids(&dataset.scan()), &["a.dally", "replaced"]);
    assert_eq!(ids(&Dataset::open([root.path()]).unwrap().scan()), span(2..5));
    fs::remove_file(&path).unwrap();
    assert_fails(try_ids(&dataset.scan()), &["cannot open", "a.dally"]);
}
