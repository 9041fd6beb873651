//! Whole writes and scans, with the loops that processors without AVX2 run.

use dally::Table;

use crate::support::golden::Golden;
use crate::support::process::alone_under;
use crate::support::query::assert_queries;
use crate::support::{Random, Rows, large};

#[test]
fn the_portable_loops_give_the_same_rows() {
    alone_under(&["DALLY_PORTABLE=1"], |_| {
        assert!(!dally_format::is_accelerated());
        for Golden { name, bytes, rows, .. } in Golden::all() {
            Rows::read(&Table::from_bytes(bytes).unwrap().scan()).unwrap().assert_is(&rows, &name);
        }
        let kinds = [large::long_columns, large::wide_map].repeat(2).into_iter();
        let kinds = kinds.chain([large::sparse_map, large::repeated_map, large::shared_lists]);
        for (make, seed) in kinds.zip(0..) {
            let random = &mut Random::new(seed);
            let data = make(random);
            assert_queries(random, &data, 8);
        }
    });
}
