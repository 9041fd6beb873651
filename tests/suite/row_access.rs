//! Finding rows again: their numbers, their files, the newest first, and one key alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dally::arrow::array::BooleanArray;
use dally::arrow::datatypes::DataType::Int64;
use dally::{DatasetOptions, KeysAs, Table};

use crate::features::{DATA, FILE, RARE_ROWS, ROWS, STRIPE_ROWS, bytes_of, has_label};
use crate::support::dataset::random_rows;
use crate::support::rows::{assert_scan, drain};
use crate::support::types::Types;
use crate::support::value::{column, values_of};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Rows, Value, assert_fails, for_seeds, sql};

fn table() -> Table {
    Table::from_bytes(FILE.clone()).unwrap()
}

#[test]
fn row_numbers_and_file_names_run_through_a_data_set() {
    let open = |name: &str| {
        let day: i64 = name[4..5].parse().unwrap();
        Ok(Dataset::of([("x", Int64, column(10 * day..10 * day + 5))]).file(stripes_of(2)))
    };
    let names = ["day=0/a", "day=1/a", "day=2/a"];
    let days = dally::Dataset::open_with(names, DatasetOptions::default().opener(open)).unwrap();
    assert_eq!(days.num_rows().unwrap(), 15);
    let scan = days.scan().columns(["x"]).row_numbers("row").file_names("file");
    let found = scan.clone().filter(sql("day > 0 AND x IN (13, 20, 24)"));
    let expected = Rows::of([
        column([13, 20, 24]),
        column([8, 10, 14]),
        column([names[1], names[2], names[2]]),
    ]);
    assert_scan(&found, &expected);
    assert_scan(&found.clone().reverse(true).limit(2), &expected.take([2, 1]));
    Rows::taken(&scan, [14, 8]).unwrap().assert_is(&expected.take([2, 0]), "taken");
    assert_eq!(found.lazy_batches().unwrap().next().unwrap().unwrap().file(), names[1]);
    assert_fails(days.scan().row_numbers("x").schema(), &["already has a column \"x\""]);
}

#[test]
fn a_reverse_scan_of_any_types_gives_the_rows_last_first() {
    for_seeds(30, |random| {
        let (schema, rows) =
            (Types { random, repeat_names: false }.schema(2), random_rows(random).min(600));
        let data = Dataset::random(random, schema, rows);
        let scan = Table::from_bytes(data.random_file(random)).unwrap().scan().reverse(true);
        let (scan, limit) = (scan.batch_rows(random.range(30..400)), random.range(0..=rows));
        Rows::read(&scan).unwrap().assert_is(&data.all().take((0..rows).rev()), "all");
        let newest = data.all().take((0..rows).rev().take(limit));
        Rows::read_lazily(&scan.limit(limit as u64)).unwrap().assert_is(&newest, "the newest");
    });
}

#[test]
fn the_newest_rows_read_only_the_last_stripe() {
    let table = table();
    let batch =
        table.scan().reverse(true).limit(10).lazy_batches().unwrap().next().unwrap().unwrap();
    assert_eq!(
        values_of(&batch.column_rows("id", &[0, 9]).unwrap()),
        column([ROWS as i64 - 1, ROWS as i64 - 10])
    );
    assert_eq!(table.io_stats().column("id").loads(), 1);
    let rare = table.scan().predicate(["labels"], has_label("rare")).batch_rows(50).reverse(true);
    assert_scan(&rare.limit(1), &DATA.all().take([RARE_ROWS[1]]));
}

#[test]
fn a_predicate_stops_once_the_limit_is_met() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let scan = table().scan().batch_rows(100).predicate(["id"], move |batch| {
        counter.fetch_add(1, SeqCst);
        Ok(BooleanArray::from_iter((0..batch.num_rows()).map(|row| row < 10)))
    });
    assert_eq!((drain(&scan.limit(25)), calls.load(SeqCst)), (25, 3));
}

#[test]
fn one_key_of_a_lazy_map_is_loaded_alone_and_once() {
    let (table, whole) = (table(), table());
    drain(&whole.scan().row_range(0..STRIPE_ROWS as u64));
    let mut batches = table.scan().batch_rows(1000).lazy_batches().unwrap().map(Result::unwrap);
    for (batch, rows) in [0..1000, 1000..2000].map(|rows| (batches.next().unwrap(), rows)) {
        for (column, name, key) in [(2, "dense", 3), (2, "dense", 99), (3, "sparse", 1)] {
            let value = |map: &Value| map.get(&key.into()).cloned().unwrap_or(Value::Null);
            let expected = Vec::from_iter(DATA.columns[column][rows.clone()].iter().map(value));
            assert_eq!(values_of(&batch.column_key(name, key).unwrap()), expected);
        }
    }
    assert_eq!(table.io_stats().column("dense").loads(), 1);
    assert!(7 * bytes_of(&table, "dense") < bytes_of(&whole, "dense"));
}

#[test]
fn a_key_that_the_batch_cannot_have_is_refused() {
    let first = |keys_as| {
        let scan = table().scan().columns(["id", "dense[1,2]"]).keys_as(keys_as);
        scan.lazy_batches().unwrap().next().unwrap().unwrap()
    };
    assert_eq!(first(KeysAs::Map).column_key("dense", 2).unwrap().len(), STRIPE_ROWS);
    assert_fails(first(KeysAs::Map).column_key("dense", 3), &["3", "not among those chosen"]);
    assert_fails(first(KeysAs::Map).column_key("dense", "text"), &["'text' cannot be a key"]);
    assert_fails(first(KeysAs::Map).column_key("id", 3), &["\"id\" is not a map"]);
    assert_fails(first(KeysAs::Struct).column_key("dense", 1), &["\"dense\" is not a map"]);
}

#[test]
fn a_scan_prunes_what_its_explanation_said() {
    let table = Dataset::of([("x", Int64, column(0..40_000))]).table(stripes_of(10_000));
    let scan = table.scan().filter(sql("x >= 14100 AND x < 14200"));
    let (explained, mut batches) = (scan.explain().unwrap(), scan.batches().unwrap());
    assert_eq!(batches.by_ref().count(), 1);
    let pruned = batches.io_stats().pruned();
    assert_eq!((pruned.files(), pruned.stripes(), pruned.rows()), (0, 3, 10_000 - 2048));
    assert_eq!(
        (explained.pruned(), explained.num_stripes(), explained.num_rows()),
        (pruned, 4, 10_000)
    );
    assert!(explained.operands()[0].is_reused() && explained.columns()[0].name() == "x");
}
