//! The limits that take gigabytes to reach.

use std::fs;
use std::sync::Arc;

use dally::arrow::array::{
    ArrayRef, BinaryArray, DictionaryArray, Int8Array, RecordBatch, RecordBatchIterator,
};
use dally::arrow::datatypes::DataType::Int64;
use dally::{Dataset, Edit, Versioned, WriteOptions};
use dally_format::metadata::manifest::{FileList, Manifest};

use crate::support::batches::{file_of, table_of};
use crate::support::process::{MIB, alone_under};
use crate::support::value::column;
use crate::support::{self, Rows, assert_refused};

/// Starts a process that ends if it asks for 8 GiB, or works for a minute.
const CAPPED: &[&str] = &["sh", "-c", "ulimit -d 8388608 && ulimit -t 60 && exec \"$@\"", "sh"];

fn batch_of(keys: ArrayRef) -> RecordBatch {
    let labels: ArrayRef = Arc::new(Int8Array::from(vec![1; keys.len()]));
    RecordBatch::try_from_iter([("key", keys), ("label", labels)]).unwrap()
}

#[test]
#[ignore = "slow"]
fn a_version_with_the_most_files_opens() {
    const MOST: usize = 1 << 22;
    alone_under(CAPPED, |folder| {
        let data = support::Dataset::of([("id", Int64, column([7]))]);
        let rows = RecordBatchIterator::new([Ok(data.batches[0].clone())], data.schema.clone());
        Versioned::at(folder).append(rows).unwrap();
        // The list names the one file over and over.
        let path = folder.join(Manifest::path(1));
        let mut manifest = Manifest::read(&fs::read(&path).unwrap()).unwrap();
        let (list, bytes) =
            FileList::write("list".into(), &vec![manifest.files[0].clone(); MOST - 1]).unwrap();
        manifest.list = Some(list);
        fs::write(folder.join(manifest.list_path().unwrap()), bytes).unwrap();
        fs::write(path, manifest.write().unwrap()).unwrap();

        let data_set = Dataset::open([folder]).unwrap();
        assert_eq!(data_set.num_rows().unwrap(), MOST as u64);
        assert_eq!(Rows::taken(&data_set.scan(), [MOST - 1]).unwrap(), data.all());
    });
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
fn the_values_that_a_stripe_is_sorted_by() {
    alone_under(CAPPED, |_| {
        let values = Arc::new(BinaryArray::from_iter_values([vec![0; MIB]]));
        let batch =
            batch_of(Arc::new(DictionaryArray::new(Int8Array::from(vec![0; 2048]), values)));
        assert_refused(file_of(&batch, WriteOptions::default().sort_by(["key"])), "2 GiB");
    });
}
