//! The row copy gives what the columns do, and a few rows cost a few bytes.

use std::ops::Range;
use std::sync::LazyLock;

use dally::arrow::datatypes::DataType::{Float64, Int32, Int64, Utf8};
use dally::arrow::datatypes::{Field, Schema};
use dally::{Bytes, ErrorKind, IoMode, MapLayout, ReadFrom, SourceProfile, Table, WriteOptions};

use crate::support::dataset::random_rows;
use crate::support::layout::Feature::Pool;
use crate::support::layout::{Features, Stripe, features, for_seeds_reaching};
use crate::support::query::{assert_queries_of, in_order_of};
use crate::support::source::LoggingSource;
use crate::support::types::{Types, map_of};
use crate::support::untrusted::unchecked;
use crate::support::value::{column, map};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Rows, Value, assert_says, error_of, large, sql};

const ROWS: usize = 12_000;

/// Each row has about half of 200 features, a few have the feature 999, and one in 2,000 has the label 1.
static DATA: LazyLock<Dataset> = LazyLock::new(|| {
    let random = &mut Random::new(1);
    let mut features = |row: usize| {
        let mut keys = Vec::from_iter((0..200i64).filter(|_| random.chance(0.5)));
        keys.extend((row % 4000 == 11).then_some(999));
        map(keys.into_iter().map(|key| (key, f64::from(random.bits() as u32))))
    };
    let features = column((0..ROWS).map(&mut features));
    let name = |row: usize| Value::Text(format!("a name that {} rows share", row % 40));
    Dataset::of([
        ("label", Int64, column((0..ROWS).map(|row| i64::from(row % 2000 == 7)))),
        ("name", Utf8, column((0..ROWS).map(name))),
        ("features", map_of(Int32, Float64), features),
    ])
});
static FILE: LazyLock<Bytes> = LazyLock::new(|| DATA.file(stripes_of(ROWS / 2).row_copy(true)));

fn assert_both_copies(random: &mut Random, data: &Dataset, queries: usize) -> Features {
    let file = data.random_file_from(random, WriteOptions::default().row_copy(true));
    let table = Table::from_bytes(file.clone()).unwrap();
    Rows::read(&table.scan().read_from(ReadFrom::RowCopy))
        .unwrap()
        .assert_is(&data.all(), "from the copy");
    // A small file comes whole with its footer.
    assert!(table.io_stats().row_copy().bytes_read() > 0 || file.len() < 50_000);
    assert_queries_of(random, data, &file, queries);
    let damage = table.verify().unwrap();
    assert!(damage.is_empty(), "{damage:?}");
    features(&file)
}

#[test]
fn any_scan_of_any_types_gives_the_same_from_either_copy() {
    for_seeds_reaching(&[Pool], 60, |random| {
        let (columns, rows) = (random.range(1..4), random_rows(random).min(2000));
        let schema = Types { random, repeat_names: false }.schema(columns);
        let data = Dataset::random(random, schema, rows);
        assert_both_copies(random, &data, 3)
    });
}

#[test]
fn any_scan_of_any_map_gives_the_same_from_either_copy() {
    for_seeds_reaching(&[Pool], 40, |random| {
        let map = Types { random, repeat_names: false }.map(1);
        let (map, rows) = (Field::new("m", map, random.chance(0.7)), random_rows(random));
        let data = Dataset::random(random, Schema::new(vec![map]), rows.min(1000));
        assert_both_copies(random, &data, 3)
    });
}

#[test]
fn any_scan_of_a_large_table_gives_the_same_from_either_copy() {
    for_seeds_reaching(&[Pool], 12, |random| {
        use large::*;
        let kinds = [long_columns, shared_lists, sparse_map, repeated_map, maps_in_a_struct];
        let data = random.pick(&kinds)(random);
        assert_both_copies(random, &data, 3)
    });
}

#[test]
fn without_the_order_of_keys_the_copies_have_the_same_entries() {
    let data = large::sparse_map(&mut Random::new(3));
    let file = data.file(stripes_of(999).maps(MapLayout::Flat).any_key_order(true).row_copy(true));
    in_order_of(&file, &data);
    assert!(Table::from_bytes(file).unwrap().verify().unwrap().is_empty());
}

#[test]
fn one_row_from_a_store_is_one_small_request_once_its_stripe_has_been_used() {
    let (table, source) = LoggingSource::open_with(&FILE, SourceProfile::remote());
    for (row, most_rounds) in [(5000, 3), (17, 1), (3333, 1)] {
        source.take_log();
        Rows::taken(&table.scan(), [row]).unwrap().assert_is(&DATA.all().take([row]), "one row");
        let log = source.take_log();
        assert!(log.requests() <= most_rounds && log.bytes() < 100_000, "row {row}: {log:?}");
    }
}

#[test]
fn blocks_are_read_only_for_rows_that_passed() {
    for profile in [SourceProfile::local(), SourceProfile::remote()] {
        let (table, _) = LoggingSource::open_with(&FILE, profile);
        let expected = DATA.all().take((7..ROWS).step_by(2000));
        Rows::read(&table.scan().filter(sql("label = 1"))).unwrap().assert_is(&expected, "rare");
        let copied = table.io_stats().row_copy().bytes_read();
        assert!(copied > 0 && table.io_stats().total().bytes_read() < FILE.len() as u64 / 10);
        assert_eq!(Rows::read(&table.scan().filter(sql("label = 2"))).unwrap().count, 0);
        assert_eq!(table.io_stats().row_copy().bytes_read(), copied);
    }
}

#[test]
fn a_rare_key_from_a_store_takes_no_round_for_the_guide() {
    let (table, source) = LoggingSource::open_with(&FILE, SourceProfile::remote());
    let scan = table.stripes([0]).unwrap().scan().filter(sql("features[999] IS NOT NULL"));
    source.take_log();
    Rows::read(&scan).unwrap().assert_is(&DATA.all().take([11, 4011]), "rare");
    // The directory, the key's bucket with the guide, and the blocks.
    assert_eq!(source.take_log().loads.len(), 3);
}

#[test]
fn many_rows_and_few_keys_come_from_the_columns() {
    let (table, _) = LoggingSource::open(&FILE);
    for scan in [
        table.scan(),
        table.scan().columns(["features[3, 4]"]).row_range(0..500),
        table.scan().columns(["label"]).rows([1, 9000]),
        table.scan().rows([5]).read_from(ReadFrom::Columns),
        table.scan().filter(sql("label = 1")).io(IoMode::Eager),
    ] {
        Rows::read(&scan).unwrap();
        assert_eq!(table.io_stats().row_copy().bytes_read(), 0, "{scan:?}");
    }
}

#[test]
fn a_lazy_batch_reads_a_block_only_when_a_wide_column_is_touched() {
    let (table, _) = LoggingSource::open(&FILE);
    let batch = table.scan().rows([5, 900]).lazy_batches().unwrap().next().unwrap().unwrap();
    batch.column("label").unwrap();
    let stats = table.io_stats();
    assert_eq!((stats.row_copy().bytes_read(), stats.column("features").bytes_read()), (0, 0));
    assert_eq!(batch.column("features").unwrap().len(), 2);
    assert_ne!(table.io_stats().row_copy().bytes_read(), 0);
}

#[test]
fn explain_says_which_copy_is_read_and_what_each_costs() {
    let scan = Table::from_bytes(FILE.clone()).unwrap().scan();
    let few = scan.clone().rows([5]).explain().unwrap().row_copy().unwrap().clone();
    assert_eq!((few.num_stripes(), few.num_chosen()), (1, 1));
    assert!(few.copy_cost().unwrap() < few.columns_cost());
    let all = scan.explain().unwrap().row_copy().unwrap().clone();
    assert_eq!((all.num_stripes(), all.num_chosen(), all.copy_cost()), (2, 0, None));
    assert!((1..ROWS as u64 / 8).contains(&all.most_rows()));
}

fn small_file() -> (Dataset, Bytes) {
    let text = |row: i64| Value::Text(format!("one of {}", row % 3));
    let data = Dataset::of([
        ("id", Int64, column((0..40).map(|row| Random::new(row).bits() as i64))),
        ("m", map_of(Int32, Utf8), column((0..40).map(|row| map([(row % 4, text(row))])))),
    ]);
    let file = data.file(WriteOptions::default().row_copy(true));
    (data, file)
}

fn copy_range(file: &Bytes) -> Range<usize> {
    let stripe = &Stripe::all(file)[0];
    let range = stripe.lookups().row_copy.as_ref().unwrap().range();
    (stripe.offset + range.start) as usize..(stripe.offset + range.end) as usize
}

#[test]
fn damage_to_the_copy_is_named_and_leaves_the_columns_readable() {
    let (data, file) = small_file();
    for place in copy_range(&file) {
        let mut damaged = file.to_vec();
        damaged[place] ^= 1 << (place % 8);
        let table = Table::from_bytes(damaged).unwrap();
        let error = error_of(Rows::read(&table.scan().read_from(ReadFrom::RowCopy)));
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert_says(&error, &["stripe 0", "the row copy"]);
        assert!(table.verify().unwrap()[0].to_string().contains("the row copy"));
        for scan in
            [table.scan(), table.scan().read_from(ReadFrom::RowCopy).skip_damaged(|_| panic!())]
        {
            Rows::read(&scan).unwrap().assert_is(&data.all(), "the columns");
        }
    }
}

#[test]
fn verify_notices_a_copy_that_differs_from_the_columns() {
    let (_, file) = small_file();
    let (range, mut forged) = (copy_range(&file), file.to_vec());
    let value = Random::new(9).bits().to_le_bytes();
    let place = file[range.clone()].windows(8).position(|bytes| bytes == value).unwrap();
    forged[range.start + place] ^= 1;
    let table = Table::from_bytes(forged).unwrap();
    let damage = unchecked(|| table.verify()).unwrap()[0].to_string();
    assert!(damage.contains("the row copy: column \"id\": damaged file: it differs"), "{damage}");
}
