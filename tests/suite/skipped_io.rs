//! What metadata, limits and row numbers let a scan leave unread.

use std::sync::Arc;

use dally::arrow::array::{
    ArrayRef, DictionaryArray, Int32Array, Int64Array, RecordBatch, StringArray,
};
use dally::arrow::datatypes::DataType::{Int32, Int64, Utf8};
use dally::{IoMode, MapLayout, Scan, WriteOptions};

use crate::features::*;
use crate::support::rows::drain;
use crate::support::source::LoggingSource;
use crate::support::types::map_of;
use crate::support::value::{column, map};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Random, Rows, sql};

/// Checks that a query returns `rows`, and gives the share of the file that it read.
fn share_read(query: impl Fn(Scan) -> Scan, rows: impl IntoIterator<Item = usize>) -> f64 {
    let (table, source) = LoggingSource::open(&FILE);
    source.take_log();
    Rows::read(&query(table.scan())).unwrap().assert_is(&DATA.all().take(rows), "query");
    source.take_log().bytes() as f64 / FILE.len() as f64
}

#[test]
fn a_limit_stops_the_reads() {
    assert!(share_read(|scan| scan.limit(10), 0..10) < 0.1);
    assert_eq!(share_read(|scan| scan.limit(0), []), 0.0);
    let filtered = |scan: Scan| scan.filter(sql("id >= 5")).limit(10).prefetch(0).threads(1);
    assert!(share_read(filtered, 5..15) < 0.3);
}

#[test]
fn row_numbers_read_only_their_part_of_the_file() {
    assert!(share_read(|scan| scan.row_range(2040..2060), 2040..2060) < 0.15);
    assert!(share_read(|scan| scan.rows([5000, 17, 5000]), [17, 5000]) < 0.15);
}

#[test]
fn a_scan_reads_only_so_far_ahead() {
    let table = DATA.table(stripes_of(ROWS / 32));
    let mut batches = table.scan().prefetch(2).threads(2).batches().unwrap();
    batches.next().unwrap().unwrap();
    drop(batches);
    assert!(bytes_of(&table, "dense") < FILE.len() as u64 / 8);
}

#[test]
fn a_count_without_a_filter_reads_nothing() {
    let (table, source) = LoggingSource::open(&FILE);
    source.take_log();
    assert_eq!(table.scan().count().unwrap(), ROWS as u64);
    assert_eq!(table.scan().columns(["dense"]).row_range(100..5000).count().unwrap(), 4900);
    assert_eq!(table.scan().limit(7).count().unwrap(), 7);
    assert_eq!(source.take_log().loads.len(), 0);
}

#[test]
fn a_filtered_count_reads_only_the_filter() {
    let (table, _) = LoggingSource::open(&FILE);
    assert_eq!(table.scan().filter(sql("labels['rare'] IS NOT NULL")).count().unwrap(), 2);
    assert_eq!(["id", "dense", "sparse"].map(|name| bytes_of(&table, name)), [0; 3]);
}

/// Rising values, with noise so that they take space, as a column and under a map key.
fn rising(rows: i64) -> Dataset {
    let random = &mut Random::new(3);
    let values = Vec::from_iter((0..rows).map(|row| (row << 32) + random.range(0..1 << 32)));
    let maps = column(values.iter().map(|&value| map([(1, value)])));
    Dataset::of([("x", Int64, column(values)), ("m", map_of(Int32, Int64), maps)])
}

/// The bytes of `column` read to count the rows of `filter`, with pruning and without.
fn bytes_to_count(
    options: WriteOptions,
    data: &Dataset,
    column: &str,
    filter: &str,
    rows: u64,
) -> [u64; 2] {
    let file = data.file(options);
    [true, false].map(|prune| {
        let (table, _) = LoggingSource::open(&file);
        assert_eq!(
            drain(&table.scan().columns([column]).filter(sql(filter)).prune(prune)) as u64,
            rows
        );
        bytes_of(&table, column)
    })
}

#[test]
fn statistics_skip_stripes_for_columns_and_map_keys() {
    // The stripes are large enough for the map to be flat, as a plain one has no statistics by key.
    let data = rising(32_000);
    for (column, path) in [("x", "x"), ("m", "m[1]")] {
        let bytes =
            |filter: String, rows| bytes_to_count(stripes_of(4000), &data, column, &filter, rows);
        let [pruned, whole] = bytes(format!("{path} >= {}", 28_000i64 << 32), 4000);
        assert!(pruned * 6 < whole, "{path}: {pruned} of {whole}");
        for filter in [format!("{path} < 0"), format!("{path} IS NULL")] {
            assert_eq!(bytes(filter, 0)[0], 0, "{path}");
        }
    }
}

#[test]
fn zones_skip_chunks_within_a_stripe_of_sorted_values() {
    let data = rising(60_000);
    for (column, path) in [("x", "x"), ("m", "m[1]")] {
        let filter = format!("{path} >= {} AND {path} < {}", 30_000i64 << 32, 30_010i64 << 32);
        let [pruned, whole] = bytes_to_count(WriteOptions::default(), &data, column, &filter, 10);
        assert!(pruned * 4 < whole, "{path}: {pruned} of {whole}");
    }
}

#[test]
fn a_sorted_dictionary_column_is_pruned_by_stripe() {
    for has_null in [false, true] {
        let value = |key| (!has_null || key != 25).then(|| format!("v{key:03}"));
        let values = Arc::new(StringArray::from_iter((0..100).map(value)));
        let keys = Int32Array::from_iter_values((0..1000).map(|row| row / 10));
        let d: ArrayRef = Arc::new(DictionaryArray::new(keys, values));
        let id: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1000));
        let batch = RecordBatch::try_from_iter([("id", id), ("d", d)]).unwrap();
        let file = write_batches(&batch.schema(), [batch], stripes_of(100));
        let read = |filter: &str, prunes| {
            let (table, source) = LoggingSource::open(&file);
            let scan = table.scan().filter(sql(filter)).io(IoMode::Eager).prune(prunes);
            (Rows::read(&scan).unwrap().columns.remove(0), source.take_log().bytes())
        };
        let (pruned, whole) = (read("d = 'v023'", true), read("d = 'v023'", false));
        assert_eq!((pruned.0, whole.0), (column(230..240), column(230..240)));
        assert!(pruned.1 < whole.1, "{} of {} bytes", pruned.1, whole.1);
        assert_eq!(read("d IS NULL", true).0, column(250..if has_null { 260 } else { 250 }));
        assert_eq!(read("d >= 'v000'", true).0.len(), if has_null { 990 } else { 1000 });
    }
}

#[test]
fn without_pruning_an_absent_key_skips_no_stripe() {
    let maps = Vec::from_iter((0..4000).map(|row| map([("a", row)])));
    // Ids that cannot be compressed, so that they do not come with the directories.
    let mut random = Random::new(1);
    let noise = column((0..4000).map(|_| random.bits() as i64));
    let data = Dataset::of([("id", Int64, noise), ("m", map_of(Utf8, Int64), maps)]);
    let file = data.file(stripes_of(1000).maps(MapLayout::Flat));
    let read = |filter: &str, prunes| {
        let (table, source) = LoggingSource::open(&file);
        let scan = table.scan().filter(sql(filter)).io(IoMode::Eager).prune(prunes);
        (drain(&scan), source.take_log().bytes())
    };
    let (pruned, whole) = (read("m['b'] = 1", true), read("m['b'] = 1", false));
    assert_eq!((pruned.0, whole.0), (0, 0));
    assert!(pruned.1 < 8 * 4000 && whole.1 >= 8 * 4000, "{} and {} bytes", pruned.1, whole.1);
}
