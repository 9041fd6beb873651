//! The limits that take gigabytes or many seconds to reach.

use std::sync::Arc;

use dally::arrow::array::{
    ArrayRef, BinaryArray, DictionaryArray, Int8Array, RecordBatch, RecordBatchIterator,
};
use dally::internal::with_steps;
use dally::{Dataset, Edit, ErrorKind, Versioned, WriteOptions};

use crate::support::assert_refused;
use crate::support::batches::{file_of, table_of};
use crate::support::process::{MIB, alone_under};

/// Starts a process that ends if it asks for 6 GiB, or works for a minute.
const CAPPED: &[&str] = &["sh", "-c", "ulimit -d 6291456 && ulimit -t 60 && exec \"$@\"", "sh"];

fn batch_of(keys: ArrayRef) -> RecordBatch {
    let labels: ArrayRef = Arc::new(Int8Array::from(vec![1; keys.len()]));
    RecordBatch::try_from_iter([("key", keys), ("label", labels)]).unwrap()
}

#[test]
#[ignore = "slow"]
fn the_keys_of_the_rows_that_an_edit_adds() {
    alone_under(CAPPED, |_| {
        let batch = |number: u8| {
            batch_of(Arc::new(BinaryArray::from_iter_values([vec![number; 64 * MIB]])))
        };
        let table = table_of(&batch(0).slice(0, 0).project(&[0]).unwrap(), WriteOptions::default());
        let rows = RecordBatchIterator::new((0..32).map(batch).map(Ok), batch(0).schema());
        assert_refused(Edit::add(rows, Some("key")).write_to(&table, Vec::new()), "pass 2 GiB");
    });
}

/// A stripe ends before any other column gets so far.
#[test]
#[ignore = "slow"]
fn the_values_that_a_stripe_is_sorted_or_indexed_by() {
    alone_under(CAPPED, |_| {
        let values = Arc::new(BinaryArray::from_iter_values([vec![0; MIB]]));
        let batch =
            batch_of(Arc::new(DictionaryArray::new(Int8Array::from(vec![0; 2048]), values)));
        let options = WriteOptions::default;
        for options in [options().sort_by(["key"]), options().index(["key"])] {
            assert_refused(file_of(&batch, options), "to index or to sort by pass 2 GiB");
        }
    });
}

#[test]
#[ignore = "slow"]
fn the_races_that_a_change_may_lose() {
    alone_under(CAPPED, |folder| {
        let append = |data_set: &Versioned| {
            let batch = batch_of(Arc::new(Int8Array::from(vec![0])));
            data_set.append(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
        };
        let rival = Versioned::at(folder);
        append(&rival).unwrap();
        let loser = with_steps(rival.clone(), move |step| {
            if step == "publish" {
                append(&rival).unwrap();
            }
            Ok(())
        });
        let error = append(&loser).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict);
        assert!(error.to_string().contains("came first 1000 times"), "{error}");
        assert_eq!(Dataset::open([folder]).unwrap().num_rows().unwrap(), 1 + 1000);
    });
}
