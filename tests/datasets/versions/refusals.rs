//! Bad input names its cause and changes nothing.

use std::fs;
use std::sync::Arc;

use dally::arrow::array::{ArrayRef, Float64Array, RecordBatchIterator, StringArray};
use dally::arrow::datatypes::ArrowError;
use dally::{Column, Versioned};

use super::Place;
use super::changes::start;
use super::model::{Model, batch_of, integers, reader};
use crate::support::{assert_fails, sql};

fn text(value: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![value]))
}

#[test]
fn a_change_that_is_refused_leaves_no_trace() {
    let place = Place::on_disk();
    let (old, names, set) = (start(&place), place.names(), place.handle());
    let append =
        |name, column| set.append(reader(batch_of([("id", integers([1])), (name, column)])));
    let add = |ids: &[i64], name, column| {
        set.add(reader(batch_of([("id", integers(ids.to_vec())), (name, column)])), Some("id"))
    };
    let (good, new) = (Model::of(50..60, 3).batch(), || Model::of(50..52, 1).reader());
    let broken = [Ok(good.clone()), Err(ArrowError::ParseError("line 9".into()))];
    let in_small_files = set.clone().memory(1).file_bytes(1);
    for (refused, cause) in [
        (append("score", text("high")), "\"score\" is Utf8, but Int64"),
        (append("score", Arc::new(Float64Array::from(vec![0.5]))), "score"),
        (append("label", integers([1])), "no field \"label\""),
        (append("day", text(&"x".repeat(300))), "too long"),
        (in_small_files.append(RecordBatchIterator::new(broken, good.schema())), "line 9"),
        (set.clone().partition_by(["id"]).append(new()), "partitioned by [\"day\"]"),
        (set.clone().index(["missing"]).append(new()), "cannot index missing"),
        (set.with_token("").append(new()), "a token has"),
        (set.overwrite(new(), sql("missing = 1")), "missing"),
        (set.delete(sql("day = 1")), "day"),
        (add(&[3, 3], "label", integers([1, 2])), "3"),
        (add(&[3, 99], "label", integers([1, 2])), "99"),
        (add(&[3], "score", text("high")), "score"),
        (add(&[3], "day", text("tue")), "partitioned by \"day\""),
        (set.add(reader(batch_of([("label", integers([1]))])), None), "20"),
        (set.drop([Column::new("day")]), "partitioned by \"day\""),
        (set.drop([Column::new("missing")]), "missing"),
        (set.vacuum(0).map(|_| 0), "at least one"),
    ] {
        assert_fails(refused, &[cause]);
    }
    assert_eq!((place.rows(), place.names()), (old, names));
}

#[test]
fn a_version_that_is_gone_is_told_from_one_that_never_was() {
    let place = Place::on_disk();
    start(&place);
    assert_eq!(place.handle().vacuum(2).unwrap().num_versions(), 1);
    assert_fails(place.version(1), &["version 1 of", "removed by a vacuum"]);
    assert_fails(place.version(4), &["no version 4", "the latest is 3"]);
    assert_fails(place.version(0), &["no version 0"]);
}

#[test]
fn only_an_append_makes_a_data_set_and_not_over_other_files() {
    let place = Place::on_disk();
    let (set, new) = (place.handle(), || Model::of(0..2, 1).reader());
    let absent = ["there is no versioned data set in"];
    assert_fails(set.delete(sql("id = 1")), &absent);
    assert_fails(set.history(), &absent);
    assert_fails(set.vacuum(1), &absent);
    assert!(!place.path.exists());
    for (column, cause) in [("tags", "cannot hold"), ("missing", "no such column")] {
        assert_fails(
            Versioned::partition_by(set.clone(), [column]).append(new()),
            &[column, cause],
        );
    }
    let twice = batch_of([("a", integers([1])), ("a", integers([2]))]);
    assert_fails(set.append(reader(twice)), &["two columns are named \"a\""]);
    assert!(place.names().is_empty());

    fs::write(place.path.join("a.dally"), crate::files::small(0..2)).unwrap();
    assert_fails(set.append(new()), &["Dally files that versions would hide"]);
}
