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
