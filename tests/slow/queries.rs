//! The random scans of the quick suite, on many more large tables.

use crate::support::query::assert_queries;
use crate::support::{for_seeds, large};

#[test]
#[ignore = "slow"]
fn on_long_columns() {
    for_seeds(60, |random| {
        let data = large::long_columns(random);
        assert_queries(random, &data, 12);
    });
}

#[test]
#[ignore = "slow"]
fn on_wide_maps() {
    for_seeds(61, |random| {
        let data = large::wide_map(random);
        assert_queries(random, &data, 12);
    });
}

#[test]
#[ignore = "slow"]
fn on_sparse_maps_and_on_repeats() {
    for_seeds(300, |random| {
        let kinds =
            [large::sparse_map, large::repeated_map, large::shared_lists, large::maps_in_a_struct];
        let data = random.pick(&kinds)(random);
        assert_queries(random, &data, 8);
    });
}
