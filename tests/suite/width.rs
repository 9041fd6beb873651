//! Metadata is paid for per column and per key.

use std::sync::Arc;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::Int64Type;
use dally::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use dally::arrow::datatypes::DataType::{Int32, Int64};
use dally::{Bytes, MapLayout, Table, WriteOptions};

use crate::support::source::LoggingSource;
use crate::support::types::map_of;
use crate::support::value::{column, map};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Rows, assert_fails, sql};

/// Room for the deeper pages of a larger directory.
const PAGES: u64 = 16 << 10;

/// The bytes that a scan of `columns` reads once the file is open.
fn bytes_to_read(file: &Bytes, columns: &str, filter: &str, expected: &Rows) -> u64 {
    let (table, source) = LoggingSource::open(file);
    source.take_log();
    let scan = table.scan().columns([columns]).filter(sql(filter));
    Rows::read(&scan).unwrap().assert_is(expected, columns);
    source.take_log().bytes()
}

#[test]
fn one_key_of_ten_thousand_costs_about_what_one_of_a_hundred_does() {
    let value = |row: i64, key: i64| (row * 7919 + key).wrapping_mul(0x5851_F42D_4C95_7F2D);
    let data = [100, 10_000].map(|keys| {
        let maps = (0..16).map(|row| map((0..keys).map(|key| (key, value(row, key)))));
        Dataset::of([("m", map_of(Int32, Int64), column(maps))])
    });
    let expected = Rows::of([column((0..16).map(|row| map([(77, value(row, 77))])))]);
    let [narrow, wide] = data.map(|data| {
        let file = data.file(WriteOptions::default().maps(MapLayout::Flat));
        let opening = LoggingSource::open(&file).1.take_log().bytes();
        (opening, bytes_to_read(&file, "m[77]", "m[77] <> 0", &expected))
    });
    assert!(wide.1 <= narrow.1 + PAGES, "{wide:?} against {narrow:?}");
    assert!(wide.0 <= 64 << 10, "opening read {} bytes", wide.0);
}

#[test]
fn one_column_of_ten_thousand_costs_about_what_one_of_a_hundred_does() {
    let expected = Rows::of([column([77, 78, 79, 80])]);
    let [narrow, wide] = [100, 10_000].map(|columns| {
        let array = |first| Arc::new(Int64Array::from_iter_values(first..first + 4)) as ArrayRef;
        let batch = RecordBatch::try_from_iter((0..columns).map(|c| (format!("c{c}"), array(c))));
        let batch = batch.unwrap();
        let file = write_batches(&batch.schema(), [batch], stripes_of(2));
        bytes_to_read(&file, "c77", "c77 > 0", &expected)
    });
    assert!(wide <= narrow + 2 * PAGES, "{wide} against {narrow}");
}

#[test]
fn thousands_of_lazy_columns_are_found_by_name() {
    let names = Vec::from_iter((0..2000).map(|number| format!("c{number}")));
    let arrays = (0..).map(|number| Arc::new(Int64Array::from(vec![number])) as ArrayRef);
    let batch = RecordBatch::try_from_iter(names.iter().zip(arrays)).unwrap();
    let table = Table::from_bytes(write_batches(&batch.schema(), [batch], stripes_of(1))).unwrap();
    let batch = table.scan().lazy_batches().unwrap().next().unwrap().unwrap();
    let asked = names.iter().rev();
    let found = batch.columns(asked.clone()).unwrap();
    assert!(
        found.iter().map(|array| array.as_primitive::<Int64Type>().value(0)).eq((0..2000).rev())
    );
    assert_fails(batch.columns(asked.chain([&"C7".to_owned()])), &["no column C7"]);
}
