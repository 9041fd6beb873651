//! A column is read when it is used, alone, and once.

use dally::arrow::datatypes::DataType::{Binary, Int64};
use dally::{IoMode, LazyBatch, Scan, SourceProfile};

use crate::features::*;
use crate::support::rows::drain;
use crate::support::source::LoggingSource;
use crate::support::value::{column, values_of};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Rows, Value, sql};

/// All that is not in the two big maps fits in this.
fn small_part() -> u64 {
    FILE.len() as u64 / 20
}

/// Batches of a small part of a stripe each.
fn small_lazy_batches(scan: Scan) -> Vec<LazyBatch> {
    let batches = scan.batch_bytes(32 << 10).lazy_batches().unwrap();
    let batches: Vec<_> = batches.map(Result::unwrap).collect();
    assert!(batches.len() >= 4 * STRIPES);
    batches
}

#[test]
fn an_untouched_lazy_column_is_not_read() {
    let (table, source) = LoggingSource::open(&FILE);
    source.take_log();
    let batches = small_lazy_batches(table.scan());
    let ids = batches.iter().flat_map(|batch| values_of(&batch.column("id").unwrap()));
    assert!(ids.eq(column(0..ROWS as i64)));
    assert_eq!(["labels", "dense", "sparse"].map(|name| bytes_of(&table, name)), [0; 3]);
    assert!(source.take_log().bytes() < small_part());
}

#[test]
fn large_blobs_are_lazy() {
    let random = &mut Random::new(2);
    let blobs = (0..100).map(|_| Value::Bytes((0..5000).map(|_| random.bits() as u8).collect()));
    let data = Dataset::of([("id", Int64, column(0..100)), ("blob", Binary, column(blobs))]);
    let table = data.table(stripes_of(100));
    let batch = table.scan().lazy_batches().unwrap().next().unwrap().unwrap();
    assert_eq!(bytes_of(&table, "blob"), 0);
    assert_eq!(values_of(&batch.column_rows("blob", &[7]).unwrap()), data.columns[1][7..8]);
    assert!((5000..25_000).contains(&bytes_of(&table, "blob")));
}

#[test]
fn estimating_a_batch_reads_nothing() {
    let (table, source) = LoggingSource::open(&FILE);
    let batches = small_lazy_batches(table.scan());
    source.take_log();
    let estimate: usize = batches.iter().map(LazyBatch::estimated_bytes).sum();
    assert!(estimate > FILE.len());
    assert_eq!(source.take_log().loads.len(), 0);
    assert_eq!(BIG_MAPS.map(|name| bytes_of(&table, name)), [0; 2]);
}

#[test]
fn a_lazy_column_is_read_once_a_stripe_however_many_batches_use_it() {
    let (table, source) = LoggingSource::open(&FILE);
    let batches = small_lazy_batches(table.scan());
    source.take_log();
    for batch in batches.iter().chain(&batches) {
        batch.column("dense").unwrap();
    }
    let log = source.take_log();
    assert_eq!(log.loads.len(), STRIPES);
    assert_eq!(log.repeated_bytes(), 0);
    assert_eq!(loads_of(&table, "dense"), STRIPES as u64);
    assert_eq!(bytes_of(&table, "sparse"), 0);
}

#[test]
fn lazy_columns_asked_for_together_share_one_read() {
    let (table, source) = LoggingSource::open(&FILE);
    let batches = small_lazy_batches(table.scan());
    source.take_log();
    let arrays = batches[0].columns(["sparse", "dense"]).unwrap();
    assert_eq!(source.take_log().loads.len(), 1);
    assert_eq!(values_of(&arrays[0]), DATA.columns[3][..batches[0].num_rows()]);
    assert_eq!(values_of(&arrays[1]), DATA.columns[2][..batches[0].num_rows()]);
    assert_eq!(bytes_of(&table, "labels"), 0);
}

#[test]
fn chosen_rows_take_at_most_three_reads_and_only_their_chunks() {
    let (table, source) = LoggingSource::open(&FILE);
    let batch = table.scan().lazy_batches().unwrap().next().unwrap().unwrap();
    source.take_log();
    let found = batch.column_rows("dense", &[900, 901]).unwrap();
    assert_eq!(values_of(&found), DATA.columns[2][900..902]);
    let log = source.take_log();
    assert!(log.loads.len() <= 3, "{log:?}");
    let raw_bytes_in_a_stripe = (STRIPE_ROWS * 8 * size_of::<i64>()) as u64;
    assert!(log.bytes() < raw_bytes_in_a_stripe / 3, "{log:?}");
}

#[test]
fn a_predicate_on_one_map_does_not_load_another() {
    let (table, source) = LoggingSource::open(&FILE);
    source.take_log();
    let scan = table.scan().predicate(["labels", "dense", "sparse"], has_label("absent"));
    assert_eq!(drain(&scan), 0);
    assert_eq!(loads_of(&table, "labels"), STRIPES as u64);
    assert_eq!(BIG_MAPS.map(|name| bytes_of(&table, name)), [0; 2]);
    assert!(source.take_log().bytes() < small_part());
}

#[test]
fn a_stripe_without_survivors_has_no_data_read() {
    let pushed = |scan: Scan| scan.filter(sql("labels['rare'] IS NOT NULL"));
    let remaining = |scan: Scan| scan.predicate(["labels"], has_label("rare"));
    for filter in [pushed, remaining] {
        let (table, source) = LoggingSource::open(&FILE);
        source.take_log();
        let found = Rows::read(&filter(table.scan().prune(false))).unwrap();
        found.assert_is(&DATA.all().take(RARE_ROWS), "rare rows");

        // The stripes are of about one size, so the second is about the file's second quarter.
        let (quarter, slack) = (FILE.len() as u64 / 4, FILE.len() as u64 / 100);
        let log = source.take_log();
        let elsewhere =
            log.ranges().filter(|r| r.end < quarter - slack || r.start > 2 * quarter + slack);
        assert!(elsewhere.map(|range| range.end - range.start).sum::<u64>() < small_part() / 2);
        for name in BIG_MAPS {
            assert!((1..=3).contains(&loads_of(&table, name)), "{name}");
            assert!(bytes_of(&table, name) < quarter / 4, "{name}");
        }
    }
}

#[test]
fn a_filter_on_one_key_reads_only_that_key() {
    let (table, _) = LoggingSource::open(&FILE);
    assert_eq!(drain(&table.scan().filter(sql("dense[3] = 12345")).prune(false)), 0);
    let one_key = (ROWS * size_of::<i64>()) as u64;
    assert!((one_key..one_key * 5 / 4).contains(&bytes_of(&table, "dense")));
}

#[test]
fn eager_mode_reads_every_projected_stream_when_the_stripe_opens() {
    let (table, source) = LoggingSource::open(&FILE);
    let scan = table.scan().io(IoMode::Eager).prune(false);
    assert_eq!(drain(&scan.clone().filter(sql("labels['rare'] IS NOT NULL"))), RARE_ROWS.len());
    assert!(source.take_log().bytes() > FILE.len() as u64 * 95 / 100);
    assert_eq!(BIG_MAPS.map(|name| loads_of(&table, name)), [STRIPES as u64; 2]);

    let batches = small_lazy_batches(scan);
    source.take_log();
    batches.iter().for_each(|batch| drop(batch.to_record_batch().unwrap()));
    assert_eq!(source.take_log().loads.len(), 0);
}

#[test]
fn deferring_reads_no_more_than_eager_and_nothing_twice_at_any_selectivity() {
    for share in [0.001, 0.01, 0.1, 0.5, 0.99] {
        let clustered = format!("id < {}", (ROWS as f64 * share) as i64);
        let scattered = format!("dense[0] < {}", ((share * 2.0 - 1.0) * i64::MAX as f64) as i64);
        for filter in [clustered, scattered] {
            let [(deferred, rows), (eager, eager_rows)] =
                [IoMode::Deferred, IoMode::Eager].map(|io| {
                    let (table, source) = LoggingSource::open(&FILE);
                    source.take_log();
                    let rows = drain(&table.scan().filter(sql(&filter)).prune(false).io(io));
                    (source.take_log(), rows)
                });
            assert!(rows > 0 && rows == eager_rows, "{filter}");
            assert!(deferred.bytes() <= eager.bytes(), "{filter}");
            assert_eq!(deferred.repeated_bytes(), 0, "{filter}");
            assert!(deferred.loads.len() <= eager.loads.len() + 3 * STRIPES, "{filter}");
        }
    }
}

#[test]
fn the_counts_are_what_the_source_saw() {
    for profile in [SourceProfile::local(), SourceProfile::remote()] {
        let (table, source) = LoggingSource::open_with(&FILE, profile);
        drain(&table.scan().filter(sql("labels['rare'] IS NOT NULL")));
        drain(&table.clone().scan().columns(["dense[1,5]"]));
        let (log, stats) = (source.take_log(), table.io_stats());
        let total = stats.total();
        assert_eq!(total.bytes_read(), log.bytes());
        assert_eq!(total.requests(), log.requests());
        assert_eq!(total.loads(), log.loads.len() as u64);
        let by_column: u64 = stats.columns().map(|(_, counts)| counts.bytes_read()).sum();
        assert!((1..=total.bytes_read()).contains(&by_column));
    }
}

#[test]
fn requests_merge_by_the_limits_of_the_source() {
    let log_of = |profile| {
        let (table, source) = LoggingSource::open_with(&FILE, profile);
        source.take_log();
        drain(&table.scan().columns(["dense[0,2,4,6]"]));
        source.take_log()
    };
    let exact = log_of(SourceProfile::local().max_gap(0));
    let merged = log_of(SourceProfile::local().max_gap(1 << 20));
    assert!(merged.requests() < exact.requests() && merged.bytes() > exact.bytes());
    let capped = log_of(SourceProfile::local().max_gap(1 << 20).max_request(40_000));
    assert!(capped.ranges().all(|range| range.end - range.start <= 40_000));
}
