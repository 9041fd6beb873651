//! Any scan of any table gives what reading it all and evaluating in memory would.

use dally::arrow::datatypes::{Field, Schema};

use crate::support::dataset::random_rows;
use crate::support::layout::Feature::*;
use crate::support::layout::for_seeds_reaching;
use crate::support::query::assert_queries;
use crate::support::types::Types;
use crate::support::{Dataset, for_seeds, large};

#[test]
fn on_tables_of_any_types() {
    for_seeds_reaching(&[Digits, OverlappingLists], 80, |random| {
        let (columns, rows) = (random.range(1..4), random_rows(random));
        let schema = Types { random, repeat_names: false }.schema(columns);
        let data = Dataset::random(random, schema, rows);
        assert_queries(random, &data, 4)
    });
}

#[test]
fn on_maps_of_any_types() {
    for_seeds_reaching(&[ListsAlone, RepeatedRows], 81, |random| {
        let map = Types { random, repeat_names: false }.map(1);
        let (map, rows) = (Field::new("m", map, random.chance(0.7)), random_rows(random));
        let data = Dataset::random(random, Schema::new(vec![map]), rows.min(2000));
        assert_queries(random, &data, 4)
    });
}

#[test]
fn on_long_columns() {
    for_seeds(8, |random| {
        let data = large::long_columns(random);
        assert_queries(random, &data, 8);
    });
}

#[test]
fn on_wide_maps() {
    for_seeds_reaching(&[RowIndex], 6, |random| {
        let data = large::wide_map(random);
        assert_queries(random, &data, 8)
    });
}

#[test]
fn on_lists_that_share_their_items() {
    for_seeds_reaching(&[OverlappingLists, DictionaryOfLists], 30, |random| {
        let data = large::shared_lists(random);
        assert_queries(random, &data, 3)
    });
}

#[test]
fn on_sparse_maps() {
    for_seeds_reaching(&[ListsAlone, ListsAndSlots, ListsAndBuckets, RareStreams], 14, |random| {
        let data = large::sparse_map(random);
        assert_queries(random, &data, 5)
    });
}

#[test]
fn on_maps_whose_rows_repeat() {
    let wanted = [RepeatedRowsAndLists, RepeatedRowsAndBuckets, RepeatedRowsAndKeys];
    for_seeds_reaching(&wanted, 30, |random| {
        let data = large::repeated_map(random);
        assert_queries(random, &data, 4)
    });
}

#[test]
fn on_several_such_maps_in_one_column() {
    for_seeds_reaching(&[ListsAlone, RepeatedRows], 7, |random| {
        let data = large::maps_in_a_struct(random);
        assert_queries(random, &data, 4)
    });
}
