//! What deferring saves on the reference table, and how well its batches are sized.

use std::sync::LazyLock;

use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use dally::arrow::array::cast::AsArray;
use dally::arrow::array::{Array, BooleanArray, RecordBatch};
use dally::{Bytes, IoMode, IoStats, KeysAs, Scan, Table, WriteOptions};
use dally_workload::{DENSE_KEYS, FeatureTable, REFERENCE_ROWS, SPARSE_KEYS, schema};

use crate::support::rows::assert_gives_batches;
use crate::support::sql;
use crate::support::write::write_batches;

const LABELS: &str = "pipeline_labels";
/// Each rare label, and how many times fewer bytes it must take to read its rows.
const SAVINGS: [(&str, u64); 2] = [("burst", 50), ("scattered", 5)];

struct Reference {
    file: Bytes,
    /// The rows of each label of `SAVINGS`, filtered in memory.
    labelled: [RecordBatch; 2],
}

static REFERENCE: LazyLock<Reference> = LazyLock::new(|| {
    let mut labelled = [Vec::new(), Vec::new()];
    let batches = generate().inspect(|batch| {
        for (kept, (label, _)) in labelled.iter_mut().zip(SAVINGS) {
            kept.push(filter_record_batch(batch, &has_label(&batch[LABELS], label)).unwrap());
        }
    });
    let file = write_batches(&schema(), batches, WriteOptions::default());
    Reference { file, labelled: labelled.map(|kept| concat_batches(&schema(), &kept).unwrap()) }
});

fn generate() -> FeatureTable {
    FeatureTable::new(REFERENCE_ROWS, 1)
}

fn open() -> Table {
    Table::from_bytes(REFERENCE.file.clone()).unwrap()
}

fn has_label(maps: &dyn Array, label: &str) -> BooleanArray {
    let keys = maps.as_map().keys().as_string::<i32>();
    let rows = maps.as_map().value_offsets().windows(2);
    rows.map(|ends| Some((ends[0]..ends[1]).any(|entry| keys.value(entry as usize) == label)))
        .collect()
}

/// Checks both modes on a file read with positional reads, and gives the eager and deferred counts.
fn compare(expected: &RecordBatch, query: impl Fn(Scan) -> Scan) -> [IoStats; 2] {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &REFERENCE.file).unwrap();
    [IoMode::Eager, IoMode::Deferred].map(|io| {
        let table = Table::open(file.path()).unwrap();
        let batches = query(table.scan().prune(false).io(io)).batches().unwrap();
        let found = concat_batches(&schema(), &Vec::from_iter(batches.map(Result::unwrap)));
        assert!(expected.num_rows() > 50 && found.unwrap() == *expected, "{io:?}");
        table.io_stats()
    })
}

#[test]
#[ignore = "slow"]
fn a_pushed_filter_on_a_rare_label_reads_a_fraction_of_the_bytes() {
    for ((label, saving), expected) in SAVINGS.into_iter().zip(&REFERENCE.labelled) {
        let filter = sql(&format!("{LABELS}['{label}'] IS NOT NULL"));
        let stats = compare(expected, |scan| scan.filter(filter.clone()));
        let [eager, deferred] = stats.map(|stats| stats.total().bytes_read());
        println!("{label}, pushed: {eager} bytes eager, {deferred} deferred");
        assert!(deferred * saving <= eager);
    }
}

#[test]
#[ignore = "slow"]
fn a_predicate_on_a_rare_label_reads_a_fraction_of_the_other_columns() {
    for ((label, saving), expected) in SAVINGS.into_iter().zip(&REFERENCE.labelled) {
        let stats = compare(expected, |scan| {
            scan.predicate([LABELS], move |batch| Ok(has_label(&batch.column(LABELS)?, label)))
        });
        let [eager, deferred] =
            stats.map(|stats| stats.total().bytes_read() - stats.column(LABELS).bytes_read());
        println!("{label}, predicate: {eager} bytes eager, {deferred} deferred, the labels aside");
        assert!(deferred * saving <= eager);
    }
}

#[test]
#[ignore = "slow"]
fn the_whole_table_comes_back() {
    assert_gives_batches(&open().scan(), generate());
}

#[test]
#[ignore = "slow"]
fn estimates_are_within_a_quarter_of_the_real_size() {
    const BUDGET: usize = 8 << 20;
    let tenth =
        |keys| Vec::from_iter((0..keys).step_by(10).map(|key: usize| key.to_string())).join(",");
    let tenth =
        format!("id,dense_features[{}],sparse_features[{}]", tenth(DENSE_KEYS), tenth(SPARSE_KEYS));
    let scan = open().scan().batch_bytes(BUDGET);
    let some_keys = scan.clone().columns([tenth]);
    let scans = [
        ("all keys", scan.clone()),
        ("a tenth of the keys", some_keys.clone()),
        ("a tenth as structs", some_keys.keys_as(KeysAs::Struct)),
        ("half the rows", scan.filter(sql("pipeline_labels['half'] IS NOT NULL"))),
    ];
    for (name, scan) in scans {
        let mut largest = 0;
        // A batch of a few rows is too small a sample to be near the average.
        for batch in scan.lazy_batches().unwrap().map(Result::unwrap).filter(|b| b.num_rows() >= 20)
        {
            let estimate = batch.estimated_bytes();
            let arrays = batch.to_record_batch().unwrap();
            let sizes =
                arrays.columns().iter().map(|c| c.to_data().get_slice_memory_size().unwrap());
            let real: usize = sizes.sum();
            assert!(estimate.abs_diff(real) <= real / 4, "{name}: {estimate} for {real} bytes");
            largest = largest.max(estimate);
        }
        // A batch has a power of two of rows, so it fills at least half its budget.
        assert!(
            (BUDGET / 2..=BUDGET).contains(&largest),
            "{name}: batches of up to {largest} bytes"
        );
    }
}
