//! How a merge opens its inputs, and waits for remote ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use dally::{Bytes, Merge, PartitionedWriter, Partitioning, Table, WriteOptions};

use crate::files::{batch, ids, span, striped};
use crate::gate::Gate;

/// The output, and how many reads were pending while none was answered.
fn merged(files: &[Bytes], expected: usize, set: impl Fn(Merge) -> Merge) -> (Table, usize) {
    let (_, gate) = Gate::open(files.to_vec());
    let merge = set(Merge::tables(gate.tables()));
    gate.hold(0..files.len());
    let output = thread::spawn(move || merge.write_to(Vec::new()).unwrap());
    gate.wait_until(|state| state.pending >= expected);
    let pending = gate.settled().pending;
    gate.release();
    (Table::from_bytes(output.join().unwrap()).unwrap(), pending)
}

#[test]
fn small_inputs_are_fetched_together_within_the_buffer() {
    let files = Vec::from_iter((0..20).map(|id| striped(id..id + 1, 1, 300 << 10)));
    for (buffer_bytes, at_once) in [(32 << 20, 16), (1 << 20, 3), (0, 1)] {
        let (table, pending) = merged(&files, at_once, |merge| merge.buffer_bytes(buffer_bytes));
        assert_eq!((ids(&table.scan()), pending), (span(0..20), at_once));
    }
}

#[test]
fn a_rewrite_fetches_the_pieces_of_partitions_together() {
    // Two segments in each of three partitions.
    let file = |first: i64| {
        let (rule, options) = (Partitioning::by_id(3).unwrap(), WriteOptions::default());
        let schema = batch(0..0, 8).schema();
        let mut writer = PartitionedWriter::new(Vec::new(), schema, rule, options).unwrap();
        for start in [first, first + 3] {
            writer.write_with_ids(&batch(start..start + 3, 100 << 10), &[0, 1, 2]).unwrap();
            writer.flush().unwrap();
        }
        Bytes::from(writer.finish().unwrap())
    };
    let files = [0, 6, 12].map(file);
    for (buffer_bytes, at_once) in [(32 << 20, 9), (900 << 10, 4)] {
        let rewrite = |merge: Merge| merge.buffer_bytes(buffer_bytes).rewrite(Default::default());
        let (table, pending) = merged(&files, at_once, rewrite);
        assert_eq!(pending, at_once);
        for partition in 0..3 {
            let expected = Vec::from_iter((partition..18).step_by(3));
            assert_eq!(ids(&table.partition(partition as usize).unwrap().scan()), expected);
        }
    }
}

#[test]
fn a_rewrite_opens_no_input_for_a_partition_that_it_lacks() {
    let file = |id: i64| {
        let (batch, rule) = (batch(id..id + 1, 8), Partitioning::by_id(1000).unwrap());
        let options = WriteOptions::default();
        let mut writer = PartitionedWriter::new(Vec::new(), batch.schema(), rule, options).unwrap();
        writer.write_with_ids(&batch, &[if id % 2 == 0 { 900 } else { 7 }]).unwrap();
        writer.finish().unwrap()
    };
    let opens = Arc::new(AtomicUsize::new(0));
    let counted = opens.clone();
    let merge = Merge::new((0..70).map(file), move |bytes| {
        counted.fetch_add(1, Ordering::Relaxed);
        Table::from_bytes(bytes.clone())
    });
    let merged = merge.rewrite(WriteOptions::default()).write_to(Vec::new()).unwrap();
    let table = Table::from_bytes(merged).unwrap();
    // The first 64 stay open.
    assert_eq!((opens.load(Ordering::Relaxed), table.num_stripes()), (70 + 6, 2));
    for (partition, first) in [(900, 0), (7, 1)] {
        let expected = Vec::from_iter((first..70).step_by(2));
        assert_eq!(ids(&table.partition(partition).unwrap().scan()), expected);
    }
}
