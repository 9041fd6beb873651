//! Peak memory follows the budgets, not the size of the table.

use std::sync::Arc;

use dally::arrow::array::{
    ArrayRef, BinaryArray, Int64Array, MapArray, RecordBatch, StringArray, StructArray,
};
use dally::arrow::buffer::OffsetBuffer;
use dally::arrow::datatypes::Field;
use dally::{FileWriter, Table, WriteOptions};

use crate::support::Random;
use crate::support::batches::{ids_where, whole};
use crate::support::documents::{Document, documents, numbered, variants};
use crate::support::process::{MIB, alone, status_number};
use crate::support::rows::assert_gives_batches;

/// Checks how far `work`, the first large thing that the process does, raises its peak.
fn assert_peak_below(bound: usize, work: impl FnOnce()) {
    let before = status_number("VmRSS");
    work();
    let peak = (status_number("VmHWM") - before) * 1024;
    eprintln!("a peak of {} MiB, against {} MiB allowed", peak / MIB, bound / MIB);
    assert!(peak < bound);
}

/// Writes `count` batches within twice `budget` plus one batch, then reads them back.
fn assert_written_within(budget: usize, count: usize, batch: impl Fn(usize) -> RecordBatch) {
    assert_written_below(2 * budget, budget, count, batch);
}

fn assert_written_below(
    bound: usize,
    budget: usize,
    count: usize,
    batch: impl Fn(usize) -> RecordBatch,
) {
    alone(|path| {
        let (schema, batch_bytes) = (batch(0).schema(), batch(0).get_array_memory_size());
        assert_peak_below(bound + batch_bytes, || {
            let options = WriteOptions::default().memory(budget).stripe_rows(1 << 24);
            let mut writer = FileWriter::create(path, schema, options).unwrap();
            (0..count).for_each(|index| writer.write(&batch(index)).unwrap());
            writer.finish().unwrap();
        });

        assert_gives_batches(&Table::open(path).unwrap().scan(), (0..count).map(&batch));
    });
}

fn noise(random: &mut Random, count: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values((0..count).map(|_| random.bits() as i64)))
}

/// One map column, with `per_row` of `keys` in each row.
fn maps(random: &mut Random, keys: ArrayRef, per_row: usize) -> RecordBatch {
    maps_of(noise(random, keys.len()), keys, per_row)
}

fn maps_of(values: ArrayRef, keys: ArrayRef, per_row: usize) -> RecordBatch {
    let offsets = OffsetBuffer::from_repeated_length(per_row, keys.len() / per_row);
    let entries = StructArray::try_from(vec![("key", keys), ("value", values)]).unwrap();
    let field = Arc::new(Field::new_struct("entries", entries.fields().clone(), false));
    let maps: ArrayRef = Arc::new(MapArray::new(field, offsets, entries, None, false));
    RecordBatch::try_from_iter([("m", maps)]).unwrap()
}

/// 8 MB in 2,000 columns.
fn wide_rows(index: usize) -> RecordBatch {
    let random = &mut Random::new(index as u64);
    RecordBatch::try_from_iter((0..2000).map(|c| (format!("c{c}"), noise(random, 500)))).unwrap()
}

#[test]
#[ignore = "slow"]
fn a_million_rows_each_with_a_new_key_fit_the_budget() {
    assert_written_within(16 * MIB, 100, |index| {
        let keys = (0..10_000).map(|row| format!("key-{index}-{row}"));
        maps(&mut Random::new(index as u64), Arc::new(StringArray::from_iter_values(keys)), 1)
    });
}

#[test]
#[ignore = "slow"]
fn a_million_distinct_paths_of_a_variant_fit_the_budget() {
    const BUDGET: usize = 16 * MIB;
    let document = |row: usize| {
        let own = Document::object([(&*format!("path-{row}"), Document::Integer(row as i64))]);
        Some(Document::object([("in", own)]))
    };
    let batch = |index: usize| {
        numbered(variants(&Vec::from_iter((index * 10_000..).take(10_000).map(document))))
    };
    alone(|path| {
        let (schema, batch_bytes) = (batch(0).schema(), batch(0).get_array_memory_size());
        assert_peak_below(2 * BUDGET + batch_bytes, || {
            let options = WriteOptions::default().memory(BUDGET).stripe_rows(1 << 24);
            let mut writer = FileWriter::create(path, schema, options).unwrap();
            (0..100).for_each(|index| writer.write(&batch(index)).unwrap());
            writer.finish().unwrap();
        });

        let scan = Table::open(path).unwrap().scan();
        let found = scan.batches().unwrap().flat_map(|batch| documents(batch.unwrap().column(1)));
        assert!(found.eq((0..1_000_000).map(document)));
        assert_eq!(ids_where(&scan, "v['in']['path-987654'] = 987654").unwrap(), [7654]);
        let one = whole(&scan.clone().columns(["v['in']['path-5']::INT"])).unwrap();
        assert_eq!(one.column(0).null_count(), 999_999);
        assert_eq!(scan.map_keys("v").unwrap().len(), 1_000_001);
    });
}

#[test]
#[ignore = "slow"]
fn two_gigabytes_of_wide_rows_fit_the_budget() {
    assert_written_within(64 * MIB, 250, wide_rows);
}

#[test]
#[ignore = "slow"]
fn two_gigabytes_under_fifty_thousand_sparse_keys_fit_the_budget() {
    assert_written_within(64 * MIB, 250, |index| {
        let random = &mut Random::new(index as u64);
        let keys = (0..500_000).map(|entry| entry % 100 * 500 + random.range(0..500));
        let keys = Arc::new(Int64Array::from_iter_values(keys));
        maps(random, keys, 100)
    });
}

/// 1 MiB that does not compress, in `count` values.
fn blobs(seed: usize, count: usize) -> ArrayRef {
    let random = &mut Random::new(seed as u64);
    let blob = |_| Vec::from_iter((0..MIB / count / 8).flat_map(|_| random.bits().to_le_bytes()));
    Arc::new(BinaryArray::from_iter_values((0..count).map(blob)))
}

fn assert_blobs_fit(batch: impl Fn(usize) -> RecordBatch) {
    assert_written_below(256 * MIB * 11 / 10, 256 * MIB, 400, batch);
}

#[test]
#[ignore = "slow"]
fn a_column_of_blobs_fits_the_budget_and_a_tenth() {
    assert_blobs_fit(|index| RecordBatch::try_from_iter([("b", blobs(index, 1))]).unwrap());
}

#[test]
#[ignore = "slow"]
fn blobs_under_two_keys_fit_the_budget_and_a_tenth() {
    let keys = Arc::new(Int64Array::from_iter_values((0..64).map(|entry| entry % 2)));
    assert_blobs_fit(|index| maps_of(blobs(index, 64), keys.clone(), 2));
}

#[test]
#[ignore = "slow"]
fn blobs_each_under_a_new_key_fit_the_budget_and_a_tenth() {
    assert_blobs_fit(|index| {
        let keys = Int64Array::from_iter_values((0..64).map(|entry| 64 * index as i64 + entry));
        maps_of(blobs(index, 64), Arc::new(keys), 1)
    });
}

#[test]
#[ignore = "slow"]
fn a_scan_with_a_slow_consumer_stays_within_its_budget() {
    const BUDGET: usize = 64 * MIB;
    const ROWS: usize = 1 << 17;
    alone(|path| {
        let batch = RecordBatch::try_from_iter([("x", noise(&mut Random::new(0), ROWS))]).unwrap();
        let mut writer =
            FileWriter::create(path, batch.schema(), WriteOptions::default().memory(16 * MIB))
                .unwrap();
        (0..1000).for_each(|_| writer.write(&batch).unwrap());
        writer.finish().unwrap();

        assert_peak_below(2 * BUDGET, || {
            let scan = Table::open(path).unwrap().scan().memory(BUDGET).prefetch(1000);
            let mut batches = scan.batches().unwrap().map(Result::unwrap);
            let first = batches.next().unwrap();
            // Time for an unbounded read-ahead to show itself.
            std::thread::sleep(std::time::Duration::from_secs(2));
            let rest: usize = batches.map(|batch| batch.num_rows()).sum();
            assert_eq!(first.num_rows() + rest, 1000 * ROWS);
        });
    });
}

#[test]
#[ignore = "slow"]
fn an_append_to_many_partitions_stays_within_its_budget() {
    let batch = |index: usize| {
        let random = &mut Random::new(index as u64);
        let parts: ArrayRef =
            Arc::new(Int64Array::from_iter_values((0..3000).map(|row| row % 300)));
        let columns = (0..40).map(|column| (format!("c{column}"), noise(random, 3000)));
        RecordBatch::try_from_iter(columns.chain([("part".into(), parts)])).unwrap()
    };
    alone(|path| {
        let data_set = dally::Versioned::at(path).partition_by(["part"]).memory(64 * MIB);
        let batches = (0..700).map(batch).map(Ok);
        let batches = dally::arrow::array::RecordBatchIterator::new(batches, batch(0).schema());
        assert_peak_below(96 * MIB, || _ = data_set.append(batches).unwrap());
        let scan = dally::Dataset::open([path]).unwrap().scan();
        assert_eq!(scan.filter(dally::Expr::column("part").eq(299)).count().unwrap(), 7000);
    });
}
