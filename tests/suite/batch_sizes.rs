//! How many rows a batch gets, from metadata alone.

use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::Field;
use dally::{KeysAs, Scan, Table, WriteOptions};

use crate::support::types::{map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::write::{LAYOUTS, stripes_of, write_batches};
use crate::support::{Dataset, Value};

fn batch_rows(scan: &Scan) -> Vec<usize> {
    scan.lazy_batches().unwrap().map(|batch| batch.unwrap().num_rows()).collect()
}

fn vector_type() -> DataType {
    FixedSizeList(Field::new_list_field(Int32, true).into(), 256)
}

#[test]
fn a_scan_of_no_columns_has_a_batch_for_each_stripe() {
    let table = Dataset::of([("x", Int64, column(0..2500))]).table(stripes_of(1000));
    assert_eq!(batch_rows(&table.scan().select([])), [1000, 1000, 500]);
}

#[test]
fn the_slots_of_absent_and_null_values_count() {
    let vector = Value::List(vec![1.into(); 256]);
    let maps = (0..2000).map(|row| map((row % 500 == 0).then(|| (row, vector.clone()))));
    let nulls = (0..2000).map(|_| map([(1, Value::Struct(vec![Value::Null]))]));
    let data = Dataset::of([
        ("sparse", map_of(Int32, vector_type()), column(maps)),
        ("hollow", map_of(Int32, struct_of([("v", vector_type())])), column(nulls)),
    ]);
    for layout in LAYOUTS {
        let scan = data.table(WriteOptions::default().maps(layout)).scan().batch_bytes(100_000);
        for keys in ["sparse[0,1,2]", "hollow[1]"] {
            for batch in scan.clone().columns([keys]).keys_as(KeysAs::Struct).batches().unwrap() {
                let data = batch.unwrap().column(0).to_data();
                assert!(data.get_slice_memory_size().unwrap() < 110_000, "{keys} in {layout:?}");
            }
        }
    }
}

#[test]
fn wide_output_gets_more_rows_unless_the_size_is_given() {
    let numbers = Dataset::of([("x", Int64, column(0..1024))]).batches[0].column(0).clone();
    let columns = (0..2000).map(|number| (format!("c{number}"), numbers.clone()));
    let batch = dally::arrow::array::RecordBatch::try_from_iter(columns).unwrap();
    let file = write_batches(&batch.schema(), [batch], WriteOptions::default());
    let scan = Table::from_bytes(file).unwrap().scan();
    assert_eq!(batch_rows(&scan), [1024]);
    assert_eq!(batch_rows(&scan.clone().batch_bytes(4 << 20)), [256; 4]);
    assert_eq!(batch_rows(&scan.memory(32 << 20)), [512; 2]);
}
