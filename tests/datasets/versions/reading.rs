//! A version as a `Dataset`.

use std::fs;

use dally::{Dataset, DatasetOptions, ErrorKind};

use super::Place;
use super::changes::start;
use super::model::Model;
use crate::support::{assert_fails, assert_says, error_of, sql};

#[test]
fn a_data_set_keeps_its_version_until_it_is_refreshed() {
    let place = Place::on_disk();
    let (old, mut dataset) = (start(&place), place.latest());
    let scan = dataset.scan();
    place.handle().overwrite(Model::of(30..32, 2).reader(), sql("true")).unwrap();
    assert_eq!((dataset.version(), Model::read(&dataset.scan())), (Some(3), old.clone()));
    dataset.refresh().unwrap();
    assert_eq!((dataset.version(), Model::read(&dataset.scan()).ids()), (Some(4), vec![30, 31]));
    assert_eq!(Model::read(&scan), old);
}

#[test]
fn a_plain_folder_is_listed_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.dally"), crate::files::small(0..2)).unwrap();
    let mut dataset = Dataset::open([folder.path()]).unwrap();
    fs::write(folder.path().join("b.dally"), crate::files::small(2..5)).unwrap();
    dataset.refresh().unwrap();
    assert_eq!((dataset.version(), dataset.num_rows().unwrap()), (None, 5));
    let versioned = Dataset::open_with([folder.path()], DatasetOptions::default().version(1));
    assert_fails(versioned, &["cannot read version 1"]);
}

#[test]
fn bounds_and_partitions_rule_files_out_unopened() {
    let place = Place::on_disk();
    start(&place);
    place.handle().drop(["tags"].map(dally::Column::new)).unwrap();
    for (filter, rows, opened) in [
        ("id = 13", 1, 2),
        ("id = 13 AND lower(day) <> 'mon'", 1, 1),
        ("score > 5", 2, 2),
        ("id > 99 OR day IS NULL", 0, 0),
    ] {
        let dataset = place.latest();
        assert_eq!((dataset.num_rows().unwrap(), dataset.io_stats().total().requests()), (20, 0));
        let scan = dataset.scan().filter(sql(filter));
        assert_eq!(4 - scan.explain().unwrap().pruned().files(), opened, "{filter}");
        assert_eq!((scan.count().unwrap(), scan.prune(false).count().unwrap()), (rows, rows));
        assert_eq!(dataset.scan().take(&[0]).unwrap().num_rows(), 1);
    }
}

#[test]
fn an_empty_data_set_is_a_table_with_no_rows() {
    let (place, empty) = (Place::on_disk(), Model::of(0..0, 1));
    assert_eq!(place.handle().append(empty.reader()).unwrap(), 1);
    let dataset = place.latest();
    assert_eq!((dataset.schema(), place.rows()), (empty.batch().schema(), empty));
    assert_eq!((dataset.num_rows().unwrap(), dataset.scan().count().unwrap()), (0, 0));
    assert!(dataset.splits(1).unwrap().is_empty() && dataset.map_keys("tags").unwrap().is_empty());
    assert!(
        dataset.partitioning().unwrap().is_none() && format!("{dataset:?}").contains("Some(1)")
    );
    assert_eq!(dataset.scan().take(&[]).unwrap().num_rows(), 0);
    assert_fails(dataset.scan().filter(sql("missing = 1")).count(), &["missing"]);
}

#[test]
fn it_can_be_read_beside_other_paths_but_is_not_passed_over_within_one() {
    let place = Place::on_disk();
    start(&place);
    let twice = Dataset::open([&place.path, &place.path]).unwrap();
    assert_eq!((twice.version(), twice.scan().count().unwrap()), (None, 40));
    let around = place.path.parent().unwrap();
    for path in [around.to_owned(), around.join("*")] {
        assert_fails(Dataset::open([path]), &["set is a versioned data set"]);
    }
}

#[test]
fn a_damaged_or_misplaced_manifest_or_file_is_named() {
    let place = Place::on_disk();
    start(&place);
    let files = Vec::from_iter(place.latest().files().map(String::from));
    fs::copy(&files[0], &files[1]).unwrap();
    let error = error_of(place.latest().scan().count());
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert_says(&error, &[&files[1], "not the file that the manifest names"]);

    let [third, second] =
        ["999999999996.v3", "999999999997.v2"].map(|name| place.path.join("_versions").join(name));
    let mut bytes = fs::read(&third).unwrap();
    bytes[40] ^= 1;
    for (bytes, cause) in [(bytes, "checksum"), (fs::read(second).unwrap(), "of version 2")] {
        fs::write(&third, bytes).unwrap();
        assert_fails(Dataset::open([&place.path]), &["999999999996.v3", cause]);
        assert_fails(place.handle().append(Model::of(0..1, 1).reader()), &[cause]);
        assert_fails(place.handle().vacuum(1), &[cause]);
        assert_eq!(place.version(2).unwrap().num_rows().unwrap(), 21);
    }
}
