use std::collections::BTreeSet;

use arrow_array::cast::AsArray;

use super::*;
use crate::tests::assert_near;

fn first_batch(shuffled: f64) -> RecordBatch {
    TraceTable::new(BATCH_ROWS, 1, shuffled).next().unwrap()
}

fn rows_of(maps: &ArrayRef) -> Vec<Vec<(&str, &str)>> {
    let maps = maps.as_map();
    let (keys, values) = (maps.keys().as_string::<i32>(), maps.values().as_string::<i32>());
    let entry = |index: i32| (keys.value(index as usize), values.value(index as usize));
    maps.offsets().windows(2).map(|ends| (ends[0]..ends[1]).map(entry).collect()).collect()
}

#[test]
fn the_seed_decides_the_table() {
    let table = |seed| TraceTable::new(300, seed, 0.3).collect::<Vec<_>>();
    assert_eq!(table(7), table(7));
    assert_ne!(table(7), table(8));
}

#[test]
fn batches_hold_the_rows_asked_for() {
    let sizes = |rows| TraceTable::new(rows, 1, 0.3).map(|b| b.num_rows()).collect::<Vec<_>>();
    assert!(sizes(0).is_empty());
    assert_eq!(sizes(BATCH_ROWS + 1), [BATCH_ROWS, 1]);
}

#[test]
fn a_span_has_few_attributes_out_of_many() {
    let batch = first_batch(0.3);
    let rows = rows_of(&batch["attributes"]);
    let entries = rows.concat();
    assert_near(entries.len(), 16.0 * BATCH_ROWS as f64, 0.15);
    assert!(entries.iter().map(|(key, _)| key).collect::<BTreeSet<_>>().len() > 2000);
    for row in &rows {
        assert_eq!(row.iter().map(|(key, _)| key).collect::<BTreeSet<_>>().len(), row.len());
    }
    let flags = entries.iter().filter(|(key, _)| key.starts_with("feature_flag."));
    assert_near(flags.count(), 0.1 * BATCH_ROWS as f64, 0.1);
}

#[test]
fn resources_repeat_in_runs() {
    let batch = first_batch(0.3);
    let rows = rows_of(&batch["resource"]);
    assert!(rows.iter().all(|row| row.len() == 13));
    assert_near(rows.chunk_by(PartialEq::eq).count(), BATCH_ROWS as f64 / 20.0, 0.15);
}

#[test]
fn shuffling_changes_only_the_order_of_attributes() {
    let (ordered, shuffled) = (first_batch(0.0), first_batch(1.0));
    assert_eq!(ordered.columns()[..7], shuffled.columns()[..7]);
    let (ordered, shuffled) = (rows_of(&ordered["attributes"]), rows_of(&shuffled["attributes"]));
    let mut moved = 0;
    for (a, b) in ordered.iter().zip(&shuffled) {
        assert_eq!(BTreeSet::from_iter(a), BTreeSet::from_iter(b));
        moved += usize::from(a != b);
    }
    assert_near(moved, BATCH_ROWS as f64, 0.02);
}
