//! A data set that is kept as it was written, which `tests/spec` reads too.

use std::fs;

use super::model::Model;
use super::{Place, files_in};
use crate::support::sql;

fn golden() -> Place {
    Place::at([env!("CARGO_MANIFEST_DIR"), "tests/golden/log1"].iter().collect())
}

#[test]
fn the_golden_data_set_reads() {
    let (place, mut expected) = (golden(), Model::of(0..12, 3));
    assert_eq!(Model::read(&place.version(1).unwrap().scan()), expected.clone().by_day());
    expected.rows.retain(|row| row.id != 4);
    expected.rows.extend(Model::of(12..14, 1).rows);
    assert_eq!(place.rows(), expected.by_day());
    let history = place.handle().history().unwrap();
    let history = history.iter().map(|version| (version.operation(), version.token()));
    assert!(history.eq([("append", Some("first")), ("delete", None), ("append", Some("last"))]));
}

#[test]
#[ignore = "it makes the golden data set, if that is missing"]
fn make_the_data_set() {
    use dally_format::metadata::manifest::{FileList, Manifest};
    let place = golden();
    if !files_in(&place.path).is_empty() {
        return;
    }
    let set = place.handle().partition_by(["day"]).index(["id"]).sort_by(["id"]);
    let set = set.tune(|options| options.stripe_rows(2));
    set.with_token("first").append(Model::of(0..12, 3).reader()).unwrap();
    set.delete(sql("id = 4")).unwrap();
    // A writer would make a list only of many more files.
    let path = place.path.join("_versions/999999999997.v2");
    let mut manifest = Manifest::read(&fs::read(&path).unwrap()).unwrap();
    let name = format!("{}.9.list", manifest.writer);
    let (list, bytes) =
        FileList::write(name.clone(), &std::mem::take(&mut manifest.files)).unwrap();
    fs::write(place.path.join("_data").join(name), bytes).unwrap();
    fs::write(path, Manifest { list: Some(list), ..manifest }.write().unwrap()).unwrap();
    set.with_token("last").append(Model::of(12..14, 1).reader()).unwrap();
}
