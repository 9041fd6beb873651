//! Sparse maps, whose rows list their keys: the right rows, and only the reads that those need.

use std::ops::Range;
use std::sync::LazyLock;

use dally::arrow::datatypes::DataType::{Int32, Int64, Utf8};
use dally::{Bytes, KeysAs, MapLayout, Table, WriteOptions};

use crate::features::{bytes_of, loads_of};
use crate::support::layout::Feature::*;
use crate::support::layout::{Stripe, assert_uses};
use crate::support::rows::assert_gives_batches;
use crate::support::source::{FAILURE, Log, LoggingSource};
use crate::support::strings::with_random_strings;
use crate::support::types::map_of;
use crate::support::value::{column, map, values_of};
use crate::support::{Dataset, Random, Rows, Value, assert_fails, sql};

/// Rows of about five of 300 keys, and a `dice` from 0 to 999. Some rows are null or empty, and
/// with `has_tail` some repeat a key or have one of their own.
pub fn sparse(rows: usize, is_shuffled: bool, has_tail: bool) -> Dataset {
    let random = &mut Random::new(11);
    let row = |row: usize| {
        let mut keys = Vec::from_iter((0..4).map(|_| random.range(1..300)).chain([0]));
        keys.sort();
        keys.dedup();
        if has_tail && row.is_multiple_of(13) {
            keys.extend([1000 + row, keys[0]]);
        }
        if is_shuffled {
            random.shuffle(&mut keys);
        }
        let entry = |key: usize| {
            let value = match key % 3 {
                _ if random.chance(0.05) => Value::Null,
                0 => Value::Text(format!("{:016x}{:016x}", random.bits(), random.bits())),
                1 => Value::Text(format!("one of few, {}", random.range(0..3))),
                _ => Value::Text(format!("row {row} é")),
            };
            (Value::Text(format!("k{key:03}")), value)
        };
        match row % 97 {
            40 => Value::Null,
            41 => Value::Map(Vec::new()),
            _ => Value::Map(keys.into_iter().map(entry).collect()),
        }
    };
    let maps = column((0..rows).map(row));
    let dice = column((0..rows).map(|_| random.range(0..1000)));
    Dataset::of([("m", map_of(Utf8, Utf8), maps), ("dice", Int64, dice)])
}

fn flat() -> WriteOptions {
    WriteOptions::default().maps(MapLayout::Flat)
}

/// In one order, and in none.
static FILES: LazyLock<[(Dataset, Bytes); 2]> = LazyLock::new(|| {
    [(false, ListsAndSlots), (true, ListsAlone)].map(|(is_shuffled, lists)| {
        let data = sparse(12_000, is_shuffled, false);
        let file = data.file(flat());
        assert_uses(&file, &[lists, RareStreams]);
        (data, file)
    })
});

/// Whether any read took in some of `range` of the first stripe.
fn touches(log: &Log, stripe: &Stripe, range: &Range<u64>) -> bool {
    let (start, end) = (stripe.offset + range.start, stripe.offset + range.end);
    log.ranges().any(|read| read.start.max(start) < read.end.min(end))
}

#[test]
fn rare_streams_give_the_right_rows_from_any_start_in_any_batches_at_any_density() {
    let random = &mut Random::new(12);
    for is_shuffled in [false, true] {
        let data = sparse(4500, is_shuffled, true);
        let (file, all) = (data.file(flat()), data.all());
        assert_uses(&file, &[RareStreams, ListsAndBuckets]);
        let table = Table::from_bytes(file).unwrap();
        let ranges = [0..4500, 1..4499, 1023..2200, 1024..3072, 2049..4500];
        for (turn, share) in [1000, 999, 900, 500, 300, 260, 240, 50, 3].into_iter().enumerate() {
            for range in [&ranges[turn % 5], &ranges[(turn + 2) % 5]] {
                let passes = |row: &usize| data.columns[1][*row] < Value::from(share);
                let scan = table.scan().row_range(range.start as u64..range.end as u64);
                let scan = scan.batch_rows(random.pick(&[37, 333, 1024, 1025, 5000]));
                let scan =
                    with_random_strings(random, scan.filter(sql(&format!("dice < {share}"))));
                let expected = all.take(range.clone().filter(passes));
                Rows::read(&scan).unwrap().assert_is(&expected, &format!("{scan:?}"));
            }
        }
    }
}

#[test]
fn a_long_stripe_of_nearly_empty_rows_gives_them_from_any_start() {
    let random = &mut Random::new(13);
    let row = |row: i64| map(random.chance(0.5).then(|| (random.range(0..600), row)));
    let data = Dataset::of([("m", map_of(Int32, Int64), column((0..70_000).map(row)))]);
    let (file, all) = (data.file(flat()), &data.batches[0]);
    assert_uses(&file, &[RareStreams]);
    let scan = Table::from_bytes(file).unwrap().scan();
    for (start, batch_rows) in [(0, 70_000), (1, 70_000), (4096, 3000), (33_000, 1024)] {
        let scan = scan.clone().row_range(start as u64..70_000).batch_rows(batch_rows);
        assert_gives_batches(&scan, [all.slice(start, 70_000 - start)].into_iter());
    }
}

#[test]
fn a_read_that_fails_at_any_step_is_an_error_and_can_be_tried_again() {
    let (data, file) = &FILES[1];
    let expected = [data.columns[0][77].clone()];
    let fails = |loads: &usize| {
        let (table, source) = LoggingSource::open(file);
        let batch = table.scan().lazy_batches().unwrap().next().unwrap().unwrap();
        source.fail_after(*loads);
        let outcome = batch.column_rows("m", &[77]);
        if source.failure_is_pending() {
            assert_eq!(values_of(&outcome.unwrap()), expected);
            return false;
        }
        assert_fails(outcome, &[FAILURE]);
        assert_eq!(values_of(&batch.column_rows("m", &[77]).unwrap()), expected);
        true
    };
    // Up to three for the lists, one for the pages, and up to three for the keys.
    let loads = (0..).take_while(fails).count();
    assert!((3..=7).contains(&loads), "{loads} batched reads");
}

#[test]
fn many_chosen_keys_of_rare_streams_keep_their_order() {
    let data = sparse(3000, true, true);
    let names = Vec::from_iter((0..150).chain([1013, 1026]).map(|key| format!("k{key:03}")));
    let keep = |map: &Value| {
        let is_chosen = |key: &Value| matches!(key, Value::Text(name) if names.contains(name));
        let kept = || map.entries().iter().filter(|entry| is_chosen(&entry.0)).cloned().collect();
        (!map.is_null()).then(|| Value::Map(kept()))
    };
    let all = Rows::of([column(data.columns[0].iter().map(keep))]);
    let scan = data.table(flat()).scan().columns([format!("m['{}']", names.join("','"))]);
    Rows::read(&scan.clone().batch_rows(700)).unwrap().assert_is(&all, "all rows");
    let expected = all.take((0..3000).filter(|row| data.columns[1][*row] < Value::from(600)));
    Rows::read(&scan.filter(sql("dice < 600"))).unwrap().assert_is(&expected, "most rows");
}

#[test]
fn one_row_reads_only_the_pages_and_the_streams_of_its_own_keys() {
    for ((data, file), row) in FILES.iter().flat_map(|one| [(one, 0), (one, 7777), (one, 41)]) {
        let stripe = Stripe::all(file).remove(0);
        let map = stripe.flat_map(0).unwrap();
        let (table, source) = LoggingSource::open(file);
        source.take_log();
        let found = Rows::taken(&table.scan().columns(["m"]), [row]).unwrap();
        assert_eq!(found, Rows::of([vec![data.columns[0][row].clone()]]));

        let (log, mut own_pages) = (source.take_log(), Vec::new());
        for (key, stream) in stripe.keys(&map) {
            let name = Value::Text(String::from_utf8(key.clone()).unwrap());
            let is_own = data.columns[0][row].get(&name).is_some();
            assert_eq!(touches(&log, &stripe, &stream.head), is_own, "the head of {name:?}");
            assert!(is_own || !touches(&log, &stripe, &stream.body), "the body of {name:?}");
            own_pages.extend(is_own.then(|| map.page_of(&key)));
        }
        assert!(map.pages() > own_pages.len());
        let others = (0..map.pages()).filter(|page| !own_pages.contains(page));
        let read = others.filter(|page| touches(&log, &stripe, &map.range(*page)));
        assert_eq!(read.count(), 0, "pages of other keys, for row {row}");
        assert!(log.bytes() < file.len() as u64 / 15, "{} bytes", log.bytes());
    }
}

#[test]
fn a_lazy_map_takes_one_read_and_none_if_it_is_not_used() {
    for (data, file) in &*FILES {
        let (table, source) = LoggingSource::open(file);
        let batches = table.scan().batch_rows(4096).lazy_batches().unwrap();
        let batches = Vec::from_iter(batches.map(Result::unwrap));
        batches.iter().for_each(|batch| drop(batch.column("dice").unwrap()));
        assert_eq!((bytes_of(&table, "m"), batches.len()), (0, 3));

        source.take_log();
        let found = batches.iter().flat_map(|batch| values_of(&batch.column("m").unwrap()));
        assert!(found.eq(data.columns[0].iter().cloned()));
        assert_eq!((source.take_log().loads.len(), loads_of(&table, "m")), (1, 1));
    }
}

#[test]
fn chosen_keys_read_the_lists_only_for_an_order_that_nothing_else_keeps() {
    let [(_, ordered), (data, shuffled)] = &*FILES;
    let any_order = &data.file(flat().any_key_order(true));
    let reads_lists = |file: &Bytes, keys: &str, form| {
        let (stripe, (table, source)) = (Stripe::all(file).remove(0), LoggingSource::open(file));
        let lists = stripe.flat_map(0).unwrap().key_lists.unwrap().stream;
        source.take_log();
        Rows::read(&table.scan().columns([keys]).keys_as(form)).unwrap();
        touches(&source.take_log(), &stripe, &lists.body)
    };
    let keys = "m['k000','k017','k250']";
    assert!(reads_lists(shuffled, keys, KeysAs::Map));
    assert!(!reads_lists(shuffled, keys, KeysAs::Struct));
    assert!(!reads_lists(shuffled, "m['k017']", KeysAs::Map));
    assert!(!reads_lists(ordered, keys, KeysAs::Map));
    assert!(!reads_lists(any_order, keys, KeysAs::Map));
}

#[test]
fn batches_have_about_the_size_that_was_asked_for() {
    for (_, file) in &*FILES {
        let scan = Table::from_bytes(file.clone()).unwrap().scan().columns(["m"]);
        let batch = scan.batch_bytes(200_000).lazy_batches().unwrap().next().unwrap().unwrap();
        let bytes = batch.column(0).unwrap().to_data().get_slice_memory_size().unwrap();
        assert!((90_000..250_000).contains(&bytes), "{bytes} bytes");
        assert!(batch.estimated_bytes().abs_diff(bytes) < bytes / 4, "{bytes} bytes");
    }
}
