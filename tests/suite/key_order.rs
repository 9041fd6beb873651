//! What `any_key_order` gives up, and what it does not.

use dally::arrow::datatypes::DataType::{Int32, Int64, Map};
use dally::{KeysAs, MapLayout, WriteOptions};

use crate::key_lists::sparse;
use crate::support::layout::Feature::*;
use crate::support::layout::{Stripe, assert_uses};
use crate::support::query::{assert_queries_of, in_order_of};
use crate::support::rows::assert_scan;
use crate::support::types::map_of;
use crate::support::value::{column, map};
use crate::support::write::LAYOUTS;
use crate::support::{Dataset, Random, Rows, Value, sql};

fn any_order(layout: MapLayout) -> WriteOptions {
    WriteOptions::default().maps(layout).any_key_order(true)
}

#[test]
fn a_sparse_map_keeps_its_entries_and_has_one_order_for_all_queries() {
    let data = sparse(3000, true, true);
    let file = data.file(any_order(MapLayout::Flat));
    assert_uses(&file, &[ListsAndSlots, ListsAndBuckets]);
    let stored = in_order_of(&file, &data);
    assert!(stored.columns != data.columns);
    assert_queries_of(&mut Random::new(1), &stored, &file, 6);
}

#[test]
fn entries_of_several_buckets_have_one_order_for_all_queries() {
    let random = &mut Random::new(2);
    // Full rows are rebuilt by their slots, and sparse ones by their lists.
    for (common, has_lists) in [(2, false), (200, true)] {
        let row = |row: i64| {
            let mut keys = vec![random.range(0..common), 1000 + row, 9000 + row, 1000 + row];
            random.shuffle(&mut keys);
            map(keys.into_iter().zip(row..))
        };
        let data = Dataset::of([("m", map_of(Int32, Int64), column((0..4500).map(row)))]);
        let file = data.file(any_order(MapLayout::Flat));
        let stored = Stripe::all(&file)[0].flat_map(0).unwrap();
        assert_eq!((stored.buckets, stored.key_lists.is_some()), (4, has_lists));
        assert_queries_of(random, &in_order_of(&file, &data), &file, 4);
    }
}

#[test]
fn full_rows_need_no_lists_and_take_less_room() {
    let random = &mut Random::new(3);
    let row = |row: i64| {
        let mut keys = Vec::from_iter(0..10i64);
        random.shuffle(&mut keys);
        map(keys.into_iter().map(|key| (key, row * key)))
    };
    let data = Dataset::of([("m", map_of(Int32, Int64), column((0..2000).map(row)))]);
    let [kept, dropped] =
        [WriteOptions::default(), any_order(MapLayout::Auto)].map(|options| data.file(options));
    assert_uses(&kept, &[ListsAlone]);
    let stored = Stripe::all(&dropped)[0].flat_map(0).unwrap();
    assert!(stored.key_lists.is_none() && !stored.order.exists());
    assert!(dropped.len() < kept.len() / 2);
    in_order_of(&dropped, &data);
}

#[test]
fn a_repeated_key_still_means_its_first_entry() {
    let row = |row: i64| map([(9, row), (row % 5, 1), (9, -1), (1, 2), (9, -2)]);
    let data = Dataset::of([("m", map_of(Int32, Int64), column((0..2000).map(row)))]);
    for layout in LAYOUTS {
        let scan = data.table(any_order(layout)).scan().columns(["m[9]"]);
        let nines = (0..2000).map(|row| map([(9, row), (9, -1), (9, -2)]));
        assert_scan(&scan, &Rows::of([column(nines)]));
        let firsts = (0..2000).map(|row| Value::Struct(column([row])));
        assert_scan(&scan.clone().keys_as(KeysAs::Struct), &Rows::of([column(firsts)]));
        assert_eq!(scan.filter(sql("m[9] < 0")).count().unwrap(), 0);
    }
}

#[test]
fn a_map_whose_type_says_that_it_is_sorted_keeps_its_order() {
    let Map(entries, _) = map_of(Int32, Int64) else { unreachable!() };
    // A rare key comes first, and it would come last if the order were dropped.
    let row = |row: i64| map([(-1 - row, 0), (1, row), (2, row)]);
    let data = Dataset::of([("m", Map(entries, true), column((0..5000).map(row)))]);
    for layout in LAYOUTS {
        let file = data.file(any_order(layout));
        assert!(file == data.file(WriteOptions::default().maps(layout)));
        Rows::read(&data.table(any_order(layout)).scan()).unwrap().assert_is(&data.all(), "sorted");
    }
}
