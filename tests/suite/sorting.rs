//! A writer that sorts each stripe.

use std::cmp::Ordering;

use dally::arrow::datatypes::DataType::{Int64, Utf8};
use dally::{Table, WriteOptions, Writer};

use crate::support::dataset::random_rows;
use crate::support::filter::compare;
use crate::support::types::{Types, list_of, map_of};
use crate::support::value::{column, map};
use crate::support::write::{LAYOUTS, stripes_of};
use crate::support::{Dataset, Rows, Value, assert_fails, for_seeds, large};

/// Nulls come last in either direction.
fn order(left: &Value, right: &Value, descends: bool) -> Ordering {
    match (left.is_null(), right.is_null()) {
        (false, false) if descends => compare(right, left),
        (false, false) => compare(left, right),
        (left, right) => left.cmp(&right),
    }
}

#[test]
fn each_stripe_is_in_the_order_of_filters_and_equal_rows_keep_theirs() {
    for_seeds(70, |random| {
        let data = if random.chance(0.15) {
            let tables = [large::sparse_map, large::repeated_map];
            random.pick(&tables)(random)
        } else {
            let (schema, rows) =
                (Types { random, repeat_names: false }.schema(3), random_rows(random));
            Dataset::random(random, schema, rows.min(1500))
        };
        let mut paths = data.indexable_paths(random, 3);
        paths.retain(|path| !path.data_type.is_nested());
        let keys =
            Vec::from_iter(paths.iter().map(|path| (path.values(&data), random.chance(0.4))));
        let words = keys.iter().map(|(_, descends)| if *descends { "DESC" } else { "" });
        let names = paths.iter().zip(words).map(|(path, word)| format!("{} {word}", path.expr()));
        let options = stripes_of(1 + data.rows / random.range(1..4)).maps(random.pick(&LAYOUTS));
        let table = data.table(options.sort_by(names).row_copy(random.chance(0.3)));
        let (mut rows, mut start) = (Vec::from_iter(0..data.rows), 0);
        for stripe in 0..table.num_stripes() {
            let count = table.stripes([stripe]).unwrap().num_rows() as usize;
            rows[start..start + count].sort_by(|a, b| {
                let each = keys.iter().map(|(own, descends)| order(own[*a], own[*b], *descends));
                each.fold(Ordering::Equal, Ordering::then)
            });
            start += count;
        }
        Rows::read(&table.scan()).unwrap().assert_is(&data.all().take(rows), "sorted");
        assert!(table.verify().unwrap().is_empty());
    });
}

#[test]
fn one_list_may_name_several_columns_with_their_directions() {
    let data = Dataset::of([
        ("a", Int64, column([1, 0, 1, 0])),
        ("m", map_of(Utf8, Int64), column([1, 2, 3, 4].map(|n| map([("x desc, y", n)])))),
    ]);
    let sorted = |by: &str| {
        let file = data.file(WriteOptions::default().sort_by([by]));
        Rows::read(&Table::from_bytes(file).unwrap().scan()).unwrap()
    };
    sorted("a, m['x desc, y'] desc").assert_is(&data.all().take([3, 1, 2, 0]), "the second");
    sorted("a DESC, m['x desc, y']").assert_is(&data.all().take([0, 2, 1, 3]), "the first");
}

#[test]
fn what_has_no_order_is_refused() {
    let data = Dataset::of([("l", list_of(Int64), vec![]), ("m", map_of(Utf8, Int64), vec![])]);
    for (by, cause) in [("l", "holds List"), ("m DESC", "holds Map"), ("x", "x")] {
        let options = WriteOptions::default().sort_by([by]);
        let outcome = Writer::new(Vec::new(), data.schema.clone(), options);
        assert_fails(outcome, &[&format!("cannot sort by {by}"), cause]);
    }
}
