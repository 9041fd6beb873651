//! Long-running programs keep their memory, threads and descriptors.

use std::{fs, thread};

use dally::{Dataset, FileWriter, Table, WriteOptions};
use dally_workload::FeatureTable;

use crate::support::process::{MIB, alone, status_number};
use crate::support::rows::drain;
use crate::support::sql;

const ROWS: usize = 1024;

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

#[test]
#[ignore = "slow"]
fn thousands_of_scans_on_many_threads_leave_nothing_behind() {
    alone(|path| {
        let mut batches = FeatureTable::new(ROWS, 1).peekable();
        let (schema, options) = (batches.peek().unwrap().schema(), WriteOptions::default());
        let mut writer = FileWriter::create(path, schema, options.stripe_rows(256)).unwrap();
        batches.for_each(|batch| writer.write(&batch).unwrap());
        writer.finish().unwrap();

        let shared = Table::open(path).unwrap();
        let half = || shared.scan().filter(sql("pipeline_labels['half'] IS NOT NULL"));
        let matching = drain(&half());
        let scan = |turn: usize| match turn % 6 {
            0 => assert_eq!(drain(&half()), matching),
            1 => assert_eq!(drain(&Table::open_mmap(path).unwrap().scan()), ROWS),
            2 => assert_eq!(drain(&Dataset::open([path, path]).unwrap().scan().limit(9)), 9),
            3 => drop(shared.scan().batches().unwrap().next().unwrap().unwrap()),
            4 => drop(half().lazy_batches().unwrap().next().unwrap().unwrap().column(0).unwrap()),
            _ => assert!(Table::open(path).unwrap().scan().columns(["none"]).batches().is_err()),
        };
        let round = |scans: usize| {
            thread::scope(|scope| {
                (0..8).for_each(|_| _ = scope.spawn(|| (0..scans).for_each(scan)))
            });
            // A dropped scan's last job may still be running on the pool.
            thread::sleep(std::time::Duration::from_millis(500));
            (status_number("VmRSS") * 1024, status_number("Threads"), descriptors())
        };
        let (warm, later) = (round(120), round(600));
        eprintln!("bytes, threads and descriptors: {warm:?}, then {later:?}");
        assert_eq!((later.1, later.2), (warm.1, warm.2));
        assert!(later.0 < warm.0 + warm.0 / 4 + 16 * MIB);
    });
}
