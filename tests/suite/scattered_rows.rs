//! A few rows of wide maps, which are found by the row index and read by chunk and by page.

use arrow_select::take::take_record_batch;
use dally::arrow::array::UInt64Array;
use dally::{ErrorKind, SourceProfile, Table, WriteOptions};
use dally_workload::{FeatureTable, SPARSE_KEYS, schema};

use crate::support::source::LoggingSource;
use crate::support::write::write_batches;
use crate::support::{Rows, Value, assert_says, error_of, for_seeds};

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

#[test]
fn rows_that_touch_most_chunks_are_decoded_as_their_streams_arrive() {
    let written = FeatureTable::new(ROWS, 2).next().unwrap();
    let file = write_batches(&schema(), [written.clone()], WriteOptions::default());
    let on_disk = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&on_disk, &file).unwrap();
    let table = Table::open(&on_disk).unwrap();
    Rows::read(&table.scan()).unwrap();
    let whole = table.io_stats().column("sparse_features").bytes_read();
    let small_requests = SourceProfile::local().max_request(5000);
    let rows = || (0..ROWS as u64).filter(|row| row % 43 == 7 || (4000..4040).contains(row));
    let expected = take_record_batch(&written, &UInt64Array::from_iter_values(rows())).unwrap();
    let expected = Rows::collect(&schema(), [Ok(expected)]).unwrap();
    for table in [Table::open(&on_disk).unwrap(), LoggingSource::open_with(&file, small_requests).0]
    {
        let scan = table.scan().rows(rows()).batch_rows(50);
        Rows::read(&scan).unwrap().assert_is(&expected, "decoded");
        let read = table.io_stats().column("sparse_features");
        assert!(read.loads() == 2 && read.bytes_read() >= whole, "{read:?}");
        Rows::read_lazily(&scan).unwrap().assert_is(&expected, "lazy");

        let batch = scan.lazy_batches().unwrap().next().unwrap().unwrap();
        let all = batch.column("sparse_features").unwrap();
        let some = batch.column_rows("sparse_features", &[1, 5, 6, 49]).unwrap();
        let places = UInt64Array::from(vec![1, 5, 6, 49]);
        assert_eq!(&some, &arrow_select::take::take(&all, &places, None).unwrap());
    }

    let mut damaged = file.to_vec();
    damaged[file.len() / 2..][..100_000].fill(0);
    std::fs::write(&on_disk, damaged).unwrap();
    let error = error_of(Rows::read(&Table::open(&on_disk).unwrap().scan().rows(rows())));
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert_says(&error, &["sparse_features"]);
}
