//! What metadata, limits and row numbers let a scan leave unread.

use dally::arrow::datatypes::DataType::{Int32, Int64};
use dally::{Scan, WriteOptions};

use crate::features::*;
use crate::support::rows::drain;
use crate::support::source::LoggingSource;
use crate::support::types::map_of;
use crate::support::value::{column, map};
use crate::support::write::stripes_of;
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
