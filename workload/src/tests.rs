use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int32Type, Int64Type};
use arrow_array::{Array, MapArray};

use super::*;

fn first_batch_map(name: &str) -> MapArray {
    FeatureTable::new(BATCH_ROWS, 1).next().unwrap()[name].as_map().clone()
}

fn by_key<T>(map: &MapArray, values: impl Iterator<Item = T>) -> BTreeMap<i32, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (&key, value) in map.keys().as_primitive::<Int32Type>().values().iter().zip(values) {
        groups.entry(key).or_default().push(value);
    }
    groups
}

#[track_caller]
pub(crate) fn assert_near(actual: usize, expected: f64, tolerance: f64) {
    let error = (actual as f64 / expected - 1.0).abs();
    assert!(error <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

#[test]
fn the_seed_decides_the_table() {
    let table = |seed| FeatureTable::new(300, seed).collect::<Vec<_>>();
    assert_eq!(table(7), table(7));
    assert_ne!(table(7), table(8));
}

#[test]
fn batches_hold_the_rows_asked_for() {
    let sizes = |rows| FeatureTable::new(rows, 1).map(|b| b.num_rows()).collect::<Vec<_>>();
    assert!(sizes(0).is_empty());
    assert_eq!(sizes(1), [1]);
    let last = FeatureTable::new(BATCH_ROWS + 2, 1).last().unwrap();
    assert_eq!(last["id"].as_primitive::<Int64Type>().values(), &[8192, 8193]);
}

#[test]
fn labels_have_their_documented_coverage() {
    let mut rng = SmallRng::seed_from_u64(1);
    let column = Labels::new(REFERENCE_ROWS, &mut rng).column(0..REFERENCE_ROWS, &mut rng);
    let (map, mut rows) = (column.as_map(), BTreeMap::<_, Vec<_>>::new());
    let names = map.keys().as_string::<i32>();
    for (row, bounds) in map.offsets().windows(2).enumerate() {
        for entry in bounds[0]..bounds[1] {
            rows.entry(names.value(entry as usize)).or_default().push(row);
        }
    }
    assert_eq!(rows.len(), 16);
    let runs = rows["burst"].chunk_by(|a, b| a + 1 == *b).map(<[_]>::len);
    assert_eq!(runs.collect::<Vec<_>>(), [52, 52]);
    for (name, share, tolerance) in [
        ("scattered", 0.0002, 0.3),
        ("percent", 0.01, 0.05),
        ("half", 0.5, 0.01),
        ("task_11", 0.3, 0.01),
    ] {
        assert_near(rows[name].len(), share * REFERENCE_ROWS as f64, tolerance);
    }
}

#[test]
fn dense_features_are_counts_prices_and_scores() {
    let map = first_batch_map("dense_features");
    assert_near(map.keys().len(), 100.0 * BATCH_ROWS as f64, 0.12);
    let values = map.values().as_primitive::<Float32Type>().values();
    let groups = by_key(&map, values.iter().copied());
    assert!(groups.keys().copied().eq(0..DENSE_KEYS as i32));
    let whole_at = |scale: f64| {
        let is_whole = |&x: &f32| ((f64::from(x) * scale).round() / scale) as f32 == x;
        groups.values().filter(|values| values.iter().all(is_whole)).count()
    };
    assert_near(whole_at(1.0), DENSE_KEYS as f64 / 3.0, 0.3);
    assert_near(whole_at(100.0), DENSE_KEYS as f64 * 2.0 / 3.0, 0.15);
    // 46.1% of a log-normal with both parameters 1 lies at 3 or above.
    assert_near(values.iter().filter(|&&x| x >= 3.0).count(), 0.461 * values.len() as f64, 0.01);
}

#[test]
fn sparse_features_are_short_lists_of_plain_or_hashed_ids() {
    let map = first_batch_map("sparse_features");
    let lists = map.values().as_list::<i32>();
    assert_near(lists.len(), 60.0 * BATCH_ROWS as f64, 0.15);
    assert_near(lists.values().len(), 6.0 * lists.len() as f64, 0.12);
    assert!(lists.offsets().lengths().all(|length| length >= 1));
    let ids = lists.values().as_primitive::<Int64Type>().values();
    assert!(ids.iter().all(|&id| id >= 1));
    let first_ids = lists.offsets()[..lists.len()].iter().map(|&start| ids[start as usize]);
    let groups = by_key(&map, first_ids);
    let hashed = groups.values().filter(|ids| ids[0] > 10_000_000).count();
    assert_near(hashed, 0.3 * SPARSE_KEYS as f64, 0.25);
}
