//! A versioned data set as the input of another, of a merge, or of a scan beside other paths.

use dally::internal::{InputFile, merge_of, rows_of};
use dally::{Dataset, DatasetOptions, Table};

use super::Place;
use super::changes::{Change, start};
use super::model::Model;
use crate::support::{assert_fails, sql};

fn inputs(place: &Place) -> Vec<InputFile> {
    InputFile::find(std::slice::from_ref(&place.path), &place.options).remove(0).unwrap()
}

pub fn assert_copies_are_equal(place: &Place) {
    let copy = Place::on_disk();
    copy.handle().append(rows_of(inputs(place), |path| Table::open(path))).unwrap();
    assert_eq!(copy.rows(), place.rows());
    let merge = merge_of(inputs(place), |file| file.open(|path| Table::open(path)));
    for merge in [merge.clone(), merge.rewrite(Default::default())] {
        let merged = Table::from_bytes(merge.write_to(Vec::new()).unwrap()).unwrap();
        assert_eq!(Model::read(&merged.scan()), place.rows());
    }
}

#[test]
fn columns_that_some_or_all_files_lack_go_with_them() {
    let (place, other) = (Place::on_disk(), Place::on_disk());
    _ = (start(&place), start(&other));
    for (name, ids) in [("x", vec![13]), ("z", vec![])] {
        Change::Add { name: name.into(), ids, read_at: None }.make(&place.handle()).unwrap();
    }
    assert_eq!(place.rows().numbers, ["score", "x", "z"]);
    assert_copies_are_equal(&place);
    let paths = [&other.path, &place.path];
    let united = Dataset::open_with(paths, DatasetOptions::default().union_by_name(true)).unwrap();
    let united = Model::read(&united.scan());
    assert_eq!((united.rows.len(), united.numbers), (40, place.rows().numbers));
    assert_fails(Dataset::open(paths), &["by name"]);

    place.handle().delete(sql("true")).unwrap();
    assert_copies_are_equal(&place);
    let rows = rows_of(inputs(&place), |path| Table::open(path));
    assert_fails(other.handle().append(rows), &["no field \"x\""]);
}
