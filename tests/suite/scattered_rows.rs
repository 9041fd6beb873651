//! A few rows of wide maps, which are found by the row index and read by chunk and by page.

use arrow_select::take::take_record_batch;
use dally::WriteOptions;
use dally::arrow::array::UInt64Array;
use dally_workload::{FeatureTable, SPARSE_KEYS, schema};

use crate::support::source::LoggingSource;
use crate::support::write::write_batches;
use crate::support::{Rows, Value, for_seeds};

const ROWS: usize = 8192;

#[test]
fn a_few_rows_of_the_feature_table_take_a_small_part_of_its_bytes() {
    let written = FeatureTable::new(ROWS, 1).next().unwrap();
    let file = write_batches(&schema(), [written.clone()], WriteOptions::default());
    for_seeds(12, |random| {
        let (first, span) = (random.range(0..ROWS / 2), random.pick(&[8, ROWS / 2]));
        let rows = [(); 4].map(|()| first + random.range(0..span));
        let places = UInt64Array::from_iter_values(rows.map(|row| row as u64));
        let expected = take_record_batch(&written, &places).unwrap();
        let expected = Rows::collect(&schema(), [Ok(expected)]).unwrap();

        let (table, source) = LoggingSource::open(&file);
        Rows::taken(&table.scan(), rows).unwrap().assert_is(&expected, "all keys");
        assert!(source.take_log().bytes() < file.len() as u64 / 5);

        let keys = [(); 30].map(|()| random.range(0..SPARSE_KEYS as i64));
        let narrow = |map: &Value| {
            let kept =
                map.entries().iter().filter(|entry| keys.map(Value::from).contains(&entry.0));
            Value::Map(kept.cloned().collect())
        };
        let maps = &expected.columns[schema().index_of("sparse_features").unwrap()];
        let scan = table.scan().columns([format!("sparse_features{keys:?}")]);
        let found = Rows::taken(&scan, rows).unwrap();
        found.assert_is(&Rows::of([maps.iter().map(narrow).collect()]), "some keys");
    });
}
