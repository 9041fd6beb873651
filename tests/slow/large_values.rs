//! More bytes than the 32-bit offsets of one array can address.

use std::sync::Arc;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::Int64Type;
use dally::arrow::array::{ArrayRef, BinaryArray, BooleanArray, Int64Array, RecordBatch};
use dally::{ErrorKind, Result, Table, WriteOptions};

use crate::support::write::write_batches;
use crate::support::{Random, error_of, sql};

const VALUES: i64 = 500;
const VALUE_BYTES: usize = 5_000_000;

fn table_of(blob: impl Fn(i64) -> Vec<u8>, options: WriteOptions) -> Table {
    let batch = |id| {
        let ids: ArrayRef = Arc::new(Int64Array::from(vec![id]));
        let blobs = Arc::new(BinaryArray::from_iter_values([blob(id)]));
        RecordBatch::try_from_iter([("id", ids), ("blob", blobs)]).unwrap()
    };
    Table::from_bytes(write_batches(&batch(0).schema(), (0..VALUES).map(batch), options)).unwrap()
}

/// Checks every blob, and gives the ids of each batch.
fn ids_of(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    blob: impl Fn(i64) -> Vec<u8>,
) -> Vec<Vec<i64>> {
    let ids = |batch: RecordBatch| {
        let ids = batch["id"].as_primitive::<Int64Type>().values().to_vec();
        for (&id, found) in ids.iter().zip(batch["blob"].as_binary::<i32>()) {
            assert!(found.unwrap() == blob(id), "blob {id}");
        }
        ids
    };
    batches.map(Result::unwrap).map(ids).collect()
}

#[test]
#[ignore = "slow"]
fn five_hundred_large_values_come_back_in_small_batches() {
    let random = &mut Random::new(1);
    let noise = Vec::from_iter((0..VALUE_BYTES + VALUES as usize).map(|_| random.bits() as u8));
    let blob = |id| noise[id as usize..][..VALUE_BYTES].to_vec();
    let scan = table_of(blob, WriteOptions::default()).scan();
    let ids = ids_of(scan.batches().unwrap(), blob);
    assert!(ids.concat().into_iter().eq(0..VALUES));
    assert!(ids.iter().all(|batch| batch.len() <= 25));
    assert_eq!(ids_of(scan.filter(sql("id = 321")).batches().unwrap(), blob), [[321]]);
}

#[test]
#[ignore = "slow"]
fn unbounded_budgets_do_not_overflow_offsets() {
    // Few kinds of value encode to almost nothing, so only their decoded size can end a batch.
    let blob = |id| vec![id as u8 % 2; VALUE_BYTES];
    let table = table_of(blob, WriteOptions::default().memory(usize::MAX));
    let scan = table.scan().batch_bytes(usize::MAX);
    let keep_all = scan.clone().predicate(["blob"], |batch| {
        Ok(BooleanArray::from(vec![true; batch.column("blob")?.len()]))
    });
    for scan in [scan.clone(), scan.clone().filter(sql("blob <> X'00'")), keep_all] {
        assert!(ids_of(scan.batches().unwrap(), blob).concat().into_iter().eq(0..VALUES));
    }
    assert_eq!(error_of(scan.take(&[7; VALUES as usize])).kind(), ErrorKind::Limit);
}
