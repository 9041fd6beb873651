//! Long-running programs keep their memory, threads and descriptors.

use std::time::Duration;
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
        };
        let held = || (status_number("VmRSS") * 1024, status_number("Threads"), descriptors());
        round(120);
        let warm = held();
        round(600);
        // A dropped scan's last job may still be running on the pool.
        let pause = |_| thread::sleep(Duration::from_millis(100));
        let mut counts = (0..600).map(pause).map(|()| held());
        let later = counts.find(|now| now.1 <= warm.1 && now.2 <= warm.2).unwrap_or_else(held);
        eprintln!("bytes, threads and descriptors: {warm:?}, then {later:?}");
        assert!(later.1 <= warm.1 && later.2 <= warm.2);
        assert!(later.0 < warm.0 + warm.0 / 4 + 16 * MIB);
    });
}
