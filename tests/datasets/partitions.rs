//! Scanning one partition of many files.

use dally::arrow::array::RecordBatch;
use dally::arrow::datatypes::DataType::{self, Float64, Int32, Int64};
use dally::{Bytes, DatasetOptions, PartitionedWriter, Partitioning, Table, WriteOptions};

use crate::files::{batch, ids, ids_of, in_memory, striped, try_ids};
use crate::gate::Gate;
use crate::support::assert_fails;

fn by_key(key: &DataType) -> Bytes {
    divided(key, 4)
}

fn divided(key: &DataType, count: usize) -> Bytes {
    let id = batch(0..40, 8).column(0).clone();
    let k = arrow_cast::cast(&id, key).unwrap();
    let batch = RecordBatch::try_from_iter([("id", id), ("k", k)]).unwrap();
    let rule = Partitioning::by_hash(["k"], count).unwrap();
    let mut writer =
        PartitionedWriter::new(Vec::new(), batch.schema(), rule, WriteOptions::default()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap().into()
}

#[test]
fn a_partition_is_read_only_if_its_keys_keep_their_hash() {
    let united = |other| {
        let options = DatasetOptions::default().union_by_name(true);
        in_memory(&[by_key(&Int64), by_key(&other)], options).unwrap()
    };
    let own = ids(&Table::from_bytes(by_key(&Int64)).unwrap().partition(1).unwrap().scan());
    assert!((1..40).contains(&own.len()));
    assert_eq!(ids(&united(Int32).scan_partition(1)), own.repeat(2));
    assert_fails(try_ids(&united(Float64).scan_partition(1)), &["0.dally", "hash differently"]);
}

#[test]
fn the_first_file_sets_the_rule_whichever_is_opened_first() {
    let (dataset, gate) = Gate::open([4, 4, 5].map(|count| divided(&Int64, count)));
    assert_eq!(dataset.partitioning().unwrap(), Some(Partitioning::by_hash(["k"], 4).unwrap()));
    assert!(gate.state().requests.is_empty());
    let plain = in_memory(&[striped(0..1, 1, 8)], DatasetOptions::default()).unwrap();
    assert_eq!(plain.partitioning().unwrap(), None);

    // A filter rules out the first file, and the odd one is opened before the sound one.
    let options = gate.options();
    let dataset = dally::Dataset::open_with(["d=0/0.dally", "d=1/1.dally", "d=1/2.dally"], options);
    let scan = dataset.unwrap().scan_partition(1).filter(crate::support::sql("d = 1"));
    gate.change(|state| state.requests.clear());
    gate.hold([1]);
    let scan = std::thread::spawn(move || Vec::from_iter(scan.batches().unwrap().take(2)));
    gate.wait_until(|state| state.files_read() == [1, 2].into() && state.open == 1);
    gate.release();
    let [sound, odd] = scan.join().unwrap().try_into().unwrap();
    let own = Table::from_bytes(by_key(&Int64)).unwrap().partition(1).unwrap();
    assert_eq!(ids_of(&sound.unwrap()), ids(&own.scan()));
    assert_fails(odd, &["d=1/2.dally and d=0/0.dally are not partitioned alike"]);
}
