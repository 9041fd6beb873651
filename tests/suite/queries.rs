//! Any scan of any table gives what reading it all and evaluating in memory would.

use dally::arrow::datatypes::{Field, Schema};

use crate::support::dataset::random_rows;
use crate::support::query::assert_queries;
use crate::support::types::Types;
use crate::support::{Dataset, for_seeds, large};

#[test]
fn on_tables_of_any_types() {
    for_seeds(80, |random| {
        let (columns, rows) = (random.range(1..4), random_rows(random));
        let schema = Types { random, repeat_names: false }.schema(columns);
        let data = Dataset::random(random, schema, rows);
        assert_queries(random, &data, 4);
    });
}

#[test]
fn on_maps_of_any_types() {
    for_seeds(81, |random| {
        let map = Types { random, repeat_names: false }.map(1);
        let (map, rows) = (Field::new("m", map, random.chance(0.7)), random_rows(random));
        let data = Dataset::random(random, Schema::new(vec![map]), rows.min(2000));
        assert_queries(random, &data, 4);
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
    for_seeds(5, |random| {
        let data = large::wide_map(random);
        assert_queries(random, &data, 8);
    });
}
