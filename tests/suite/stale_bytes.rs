//! Pooled buffers come with whatever they last held, and none of that may pass as data.

use dally::arrow::array::RecordBatch;
use dally::{Bytes, Scan, Strings, Table, WriteOptions};
use dally_memory::fill_stale_bytes_with;

use crate::support::golden::Golden;
use crate::support::process::alone;
use crate::support::write::write_batches;
use crate::support::{Random, large};

/// All rows, scattered ones, and the file that all rows make again.
fn read_and_write(file: &Bytes) -> (Vec<RecordBatch>, Bytes) {
    let table = Table::from_bytes(file.clone()).unwrap();
    let read = |scan: Scan, step| {
        let scan = scan.rows((0..table.num_rows()).step_by(step)).batch_rows(1000);
        Vec::from_iter(scan.batches().unwrap().map(Result::unwrap))
    };
    let written = [1, 3, 97].map(|step| read(table.scan(), step));
    let coded =
        [Strings::View, Strings::Dictionary].map(|form| read(table.scan().strings(form), 5));
    let again = write_batches(&table.schema(), written[0].clone(), WriteOptions::default());
    ([written.concat(), coded.concat()].concat(), again)
}

/// The bytes of each buffer, those under nulls included.
fn bytes_of(batches: &[RecordBatch]) -> Vec<Vec<u8>> {
    let mut arrays =
        Vec::from_iter(batches.iter().flat_map(|batch| batch.columns()).map(|one| one.to_data()));
    let mut buffers = Vec::new();
    while let Some(array) = arrays.pop() {
        buffers.extend(array.buffers().iter().map(|buffer| buffer.to_vec()));
        buffers.extend(array.nulls().map(|nulls| nulls.iter().map(u8::from).collect()));
        arrays.extend_from_slice(array.child_data());
    }
    buffers
}

#[test]
fn two_fill_patterns_give_the_same_arrays_and_the_same_files() {
    alone(|_| {
        let random = &mut Random::new(3);
        let drawn = [large::long_columns, large::wide_map, large::sparse_map, large::repeated_map]
            .map(|make| ("drawn".into(), make(random).random_file(random)));
        for (name, file) in Golden::all().into_iter().map(|one| (one.name, one.bytes)).chain(drawn)
        {
            let [first, second] = [0x5A, 0xFF].map(|pattern| {
                fill_stale_bytes_with(pattern);
                read_and_write(&file)
            });
            assert!(bytes_of(&first.0) == bytes_of(&second.0), "{name}: the arrays differ");
            assert!(first.1 == second.1, "{name}: the files differ");
        }
    });
}
