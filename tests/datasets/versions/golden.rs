//! Data sets that are kept as they were written, which `tests/spec` reads too.

use std::fs;
use std::sync::Arc;

use dally::arrow::array::{ArrayRef, RecordBatch, StringArray};
use dally::arrow::datatypes::DataType::{
    Boolean, Date32, Decimal128, Dictionary, Float64, Int8, Timestamp, Utf8,
};
use dally::arrow::datatypes::TimeUnit::Millisecond;
use dally::{Column, ErrorKind};
use dally_format::metadata::manifest::{Additions, FileList, Manifest};

use super::model::{Model, batch_of, integers, reader};
use super::{Place, files_in};
use crate::support::batches::{ids_where, shown, whole};
use crate::support::golden::{is_frozen, root};
use crate::support::{assert_says, error_of, sql};

fn golden(name: &str) -> Place {
    Place::at(root().join(name))
}

/// A golden data set that may be changed.
pub fn copy_of(name: &str) -> Place {
    let (golden, copy) = (golden(name), Place::on_disk());
    for name in golden.names() {
        fs::create_dir_all(copy.path.join(&name).parent().unwrap()).unwrap();
        fs::copy(golden.path.join(&name), copy.path.join(&name)).unwrap();
    }
    copy
}

/// Puts what `change` makes of a version's manifest in its place, or in that of its new number.
pub fn change_manifest(place: &Place, version: u64, change: impl FnOnce(&mut Manifest)) {
    let path = |version| place.path.join(Manifest::path(version));
    let mut manifest = Manifest::read(&fs::read(path(version)).unwrap()).unwrap();
    change(&mut manifest);
    fs::remove_file(path(version)).unwrap();
    fs::write(path(manifest.version), manifest.write().unwrap()).unwrap();
}

#[test]
fn the_golden_data_set_reads() {
    let (place, mut expected) = (golden("log1"), Model::of(0..12, 3));
    assert_eq!(Model::read(&place.version(1).unwrap().scan()), expected.clone().by_day());
    expected.rows.retain(|row| row.id != 4);
    expected.rows.extend(Model::of(12..14, 1).rows);
    assert_eq!(place.rows(), expected.by_day());
    let history = place.handle().history().unwrap();
    let history = history.iter().map(|version| (version.operation(), version.token()));
    assert!(history.eq([("append", Some("first")), ("delete", None), ("append", Some("last"))]));
}

#[test]
fn the_golden_data_set_with_edits_reads_at_each_version() {
    let place = golden("log1_edits");
    for (version, columns, expected) in [
        (
            1,
            "id, kind, score",
            ["id: 0 | 2 | 1 | 3", "kind: a | b | a | b", "score: 0.0 | 2.0 | 1.0 | 3.0"],
        ),
        (
            2,
            "id, label, tags",
            [
                "id: 0 | 2 | 1 | 3",
                "label: null | 20 | null | null",
                "tags: {} | {k0: 2, k1: 3} | {k0: 1} | {k0: 3, k1: 4, k2: 5}",
            ],
        ),
        (
            3,
            "id, label, tags",
            [
                "id: 0 | 2 | 1 | 3",
                "label: null | 20 | null | null",
                "tags: {} | {k1: 3} | {} | {k1: 4, k2: 5}",
            ],
        ),
        (
            4,
            "id, n, flag",
            ["id: 0 | 2 | 4 | 5", "n: -7 | -7 | -7 | 0", "flag: true | true | true | false"],
        ),
        (
            5,
            "id, price, day",
            [
                "id: 0 | 2 | 4 | 5",
                "price: -7.00 | -7.00 | -7.00 | 0.00",
                "day: 1969-12-25 | 1969-12-25 | 1969-12-25 | 1970-01-01",
            ],
        ),
    ] {
        let data_set = place.version(version).unwrap();
        assert_eq!(shown(&whole(&data_set.scan().columns([columns])).unwrap()), expected);
        assert_eq!(data_set.schema().column_with_name("score").is_some(), version < 3);
    }
    for (filter, ids) in [
        ("time < TIMESTAMP '1970-01-01 00:00:00Z' AND price = -7 AND flag", &[0, 2, 4][..]),
        ("day = DATE '1970-01-01' OR label = 20", &[2, 5]),
        ("kind = 'b'", &[2]),
    ] {
        assert_eq!(ids_where(&place.latest().scan(), filter).unwrap(), ids, "{filter}");
    }
}

#[test]
fn a_feature_for_writers_stops_every_change_and_no_reader() {
    let place = copy_of("log1_edits");
    // The lease of a writer that is long dead, which a vacuum would revoke.
    fs::create_dir_all(place.path.join("_writers")).unwrap();
    fs::write(place.path.join("_writers/5-1000-0123456789abcdef.lease"), "").unwrap();
    let (set, names) = (place.handle(), place.names());
    let append = set.append(reader(typed_rows(6..7, false)));
    for refused in [append, set.delete(sql("id = 0")), set.compact(), set.vacuum(1).map(|_| 0)] {
        let error = error_of(refused);
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_says(&error, &["the feature \"example\"", "a later version"]);
    }
    assert_eq!((place.names(), set.history().unwrap().len()), (names, 5));
}

#[test]
fn an_unknown_section_is_left_out_of_the_next_version() {
    let place = copy_of("log1_edits");
    change_manifest(&place, 5, |manifest| manifest.additions.writer_features.clear());
    assert_eq!(place.handle().delete(sql("id = 0")).unwrap(), 6);
    change_manifest(&place, 6, |manifest| assert_eq!(manifest.additions, Additions::default()));
    assert_eq!(ids_where(&place.latest().scan(), "true").unwrap(), [2, 4, 5]);
}

fn make_log1(place: &Place) {
    let set = place.handle().partition_by(["day"]).index(["id"]).sort_by(["id"]);
    let set = set.tune(|options| options.stripe_rows(2));
    set.with_token("first").append(Model::of(0..12, 3).reader()).unwrap();
    set.delete(sql("id = 4")).unwrap();
    // A writer would make a list only of many more files.
    change_manifest(place, 2, |manifest| {
        let name = format!("{}.9.list", manifest.writer);
        let (list, bytes) = FileList::write(name.clone(), &manifest.files).unwrap();
        fs::write(place.path.join("_data").join(name), bytes).unwrap();
        (manifest.list, manifest.files) = (Some(list), Vec::new());
    });
    set.with_token("last").append(Model::of(12..14, 1).reader()).unwrap();
}

const PARTITIONS: [&str; 5] = ["n", "flag", "price", "day", "time"];

/// Each column of [`PARTITIONS`] has one value in the odd rows, and another in the even ones.
fn typed_rows(ids: std::ops::Range<i64>, has_score: bool) -> RecordBatch {
    let cast = |array: &ArrayRef, data_type| arrow_cast::cast(array, &data_type).unwrap();
    let values = integers(ids.clone().map(|id| [-7, 0][id as usize % 2]));
    let types =
        [Int8, Boolean, Decimal128(9, 2), Date32, Timestamp(Millisecond, Some("+02:00".into()))];
    let kinds =
        StringArray::from_iter_values(ids.clone().map(|id| ["a", "b"][id as usize / 2 % 2]));
    let mut columns = vec![("id", integers(ids.clone()))];
    columns.extend(has_score.then(|| ("score", cast(&integers(ids.clone()), Float64))));
    columns.extend(PARTITIONS.into_iter().zip(types.map(|own| cast(&values, own))));
    columns
        .push(("kind", cast(&(Arc::new(kinds) as ArrayRef), Dictionary(Int8.into(), Utf8.into()))));
    columns.push(("tags", Model::of(ids, 1).batch()["tags"].clone()));
    batch_of(columns)
}

fn make_log1_edits(place: &Place) {
    let set = place.handle().partition_by(PARTITIONS).row_copy(true);
    set.append(reader(typed_rows(0..4, true))).unwrap();
    let label = batch_of([("id", integers([2])), ("label", integers([20]))]);
    set.add(reader(label), Some("id")).unwrap();
    set.drop([Column::new("score"), Column::new("tags").keys(["k0"])]).unwrap();
    set.overwrite(reader(typed_rows(4..6, false)), sql("n = 0")).unwrap();
    assert_eq!(set.compact().unwrap(), 5);
    // As a later release might.
    change_manifest(place, 5, |manifest| {
        let sections = vec![("example".into(), vec![1, 2, 3])];
        manifest.additions = Additions { writer_features: vec!["example".into()], sections };
    });
}

#[test]
#[ignore = "makes those that are neither in tests/golden nor frozen"]
fn make_the_data_sets() {
    for (name, make) in [("log1", make_log1 as fn(&Place)), ("log1_edits", make_log1_edits)] {
        let place = golden(name);
        if !is_frozen(name, "") && files_in(&place.path).is_empty() {
            make(&place);
            _ = fs::remove_dir_all(place.path.join("_writers"));
        }
    }
}
