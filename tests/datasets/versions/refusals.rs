//! Bad input names its cause and changes nothing.

use std::fs;
use std::sync::Arc;

use dally::arrow::array::{ArrayRef, Float64Array, NullArray, RecordBatchIterator, StringArray};
use dally::arrow::datatypes::ArrowError;
use dally::{Column, Edit, FileWriter, Table, Versioned};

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
    let label = || reader(batch_of([("label", integers([1]))]));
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
        (set.with_version(3).add(label(), None), "20"),
        (set.add(label(), None), "needs the version"),
        (set.with_version(9).add(label(), None), "no version 9"),
        (set.with_version(2).add(label(), None), "changed since version 2"),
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

#[test]
fn no_writer_replaces_a_file_or_a_manifest() {
    let place = Place::on_disk();
    let (old, schema) = (start(&place), place.latest().schema());
    let file = place.latest().files().next().unwrap().to_owned();
    let cause = ["belongs to a versioned data set"];
    assert_fails(
        Edit::delete(sql("id = 0")).write_file(&Table::open(&file).unwrap(), &file),
        &cause,
    );
    for name in place.names() {
        let path = place.path.join(name);
        assert_fails(FileWriter::create(path, schema.clone(), Default::default()), &cause);
    }
    #[cfg(unix)]
    {
        let link = place.path.with_file_name("link.dally");
        std::os::unix::fs::symlink(&file, &link).unwrap();
        assert_fails(FileWriter::create(link, schema, Default::default()), &cause);
    }
    assert_eq!(place.rows(), old);
}

#[test]
fn a_token_serves_one_kind_of_change() {
    let (place, rows) = (Place::on_disk(), Model::of(0..3, 1));
    let set = place.handle().with_token("t");
    set.append(rows.reader()).unwrap();
    place.handle().append(Model::of(3..4, 1).reader()).unwrap();
    place.handle().vacuum(1).unwrap();
    for refused in [set.delete(sql("id = 1")), set.overwrite(rows.reader(), sql("true"))] {
        assert_fails(refused, &["\"t\" was used by the append of version 1"]);
    }
    assert_eq!((set.append(rows.reader()).unwrap(), place.rows()), (1, Model::of(0..4, 1)));
}

#[test]
fn a_column_of_the_null_type_says_how_to_get_another() {
    let (place, nulls) = (Place::on_disk(), Arc::new(NullArray::new(1)) as ArrayRef);
    place.handle().append(reader(batch_of([("x", nulls)]))).unwrap();
    assert_fails(place.handle().append(reader(batch_of([("x", text("a"))]))), &["drop it"]);
}
