//! A lazy batch owns what it needs.

use std::sync::Barrier;
use std::{fs, thread};

use dally::{LazyBatch, Table};

use crate::features::*;
use crate::support::source::LoggingSource;
use crate::support::value::values_of;
use crate::support::{Rows, sql};

fn lazy_batches(table: &Table) -> Vec<LazyBatch> {
    table.scan().batch_bytes(100_000).lazy_batches().unwrap().map(Result::unwrap).collect()
}

#[test]
fn lazy_batches_outlive_the_scan_the_table_and_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("features.dally");
    fs::write(&path, &*FILE).unwrap();
    let tables = [Table::open(&path).unwrap(), Table::open_mmap(&path).unwrap()];
    let scans = tables.map(|table| lazy_batches(&table));
    fs::remove_file(&path).unwrap();
    for batches in scans {
        let mut loaded = Vec::from_iter(batches.iter().rev().map(LazyBatch::to_record_batch));
        loaded.reverse();
        Rows::collect(&DATA.schema, loaded).unwrap().assert_is(&DATA.all(), "loaded backwards");
    }
}

#[test]
fn threads_that_race_for_a_lazy_column_share_one_read() {
    let (table, source) = LoggingSource::open(&FILE);
    let batch = lazy_batches(&table).remove(0);
    source.take_log();
    let start = Barrier::new(4);
    thread::scope(|scope| {
        for _ in 0..4 {
            let (batch, start) = (batch.clone(), &start);
            scope.spawn(move || {
                start.wait();
                let found = values_of(&batch.column("sparse").unwrap());
                assert_eq!(found, DATA.columns[3][..batch.num_rows()]);
            });
        }
    });
    assert_eq!(source.take_log().loads.len(), 1);
}

#[test]
fn a_scan_moves_between_threads() {
    let scan = Table::from_bytes(FILE.clone()).unwrap().scan();
    let (mut plain, mut lazy) = (scan.batches().unwrap(), scan.lazy_batches().unwrap());
    let begun =
        [plain.next().unwrap().unwrap().num_rows(), lazy.next().unwrap().unwrap().num_rows()];
    let rest = thread::spawn(move || -> [usize; 2] {
        [plain.map(|b| b.unwrap().num_rows()).sum(), lazy.map(|b| b.unwrap().num_rows()).sum()]
    });
    assert_eq!(rest.join().unwrap(), begun.map(|rows| ROWS - rows));
}

#[test]
fn scans_finish_inside_a_one_thread_rayon_pool() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let scan = Table::from_bytes(FILE.clone()).unwrap().scan().threads(2);
    let scan = scan.filter(sql("id > 0")).predicate(["labels"], has_label("rare"));
    for read in [Rows::read, Rows::read_lazily] {
        pool.install(|| read(&scan)).unwrap().assert_is(&DATA.all().take(RARE_ROWS), "in a pool");
    }
}

#[test]
fn kept_batches_do_not_block_a_scan_with_a_tiny_budget() {
    let scan = Table::from_bytes(FILE.clone()).unwrap().scan().memory(1).threads(2);
    let kept = Vec::from_iter(scan.batches().unwrap());
    Rows::collect(&DATA.schema, kept).unwrap().assert_is(&DATA.all(), "kept");
}

#[test]
fn batches_grow_when_fewer_keys_are_projected() {
    let table = Table::from_bytes(FILE.clone()).unwrap();
    let [all_keys, one_key] = ["dense", "dense[1]"].map(|column| {
        let scan = table.scan().columns([column]).batch_bytes(10_000);
        let batch = scan.lazy_batches().unwrap().next().unwrap().unwrap();
        assert!((5000..=12_500).contains(&batch.estimated_bytes()), "{column}");
        batch.num_rows()
    });
    assert!(one_key > 4 * all_keys, "{one_key} rows against {all_keys}");
}
