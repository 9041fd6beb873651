use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};

use super::*;
use crate::error::ErrorKind;
use crate::statistics::{Order, Statistics};

fn stripe<'a>(nulls: u32, bounds: Option<(&'a [u8], &'a [u8])>) -> Statistics<'a> {
    Statistics { rows: 10, nulls, bounds, ..Statistics::default() }
}

fn file(path: &str) -> DataFile {
    let mut bounds = FileBounds::default();
    bounds.add(0, &[stripe(0, Some((&[0xFF], &[7])))], Order::Signed);
    DataFile { path: path.into(), bytes: 900, checksum: 5, rows: 10, stripes: 1, bounds }
}

fn manifest() -> Manifest {
    Manifest {
        version: 3,
        time: 1 << 50,
        operation: "append".into(),
        writer: "w".into(),
        schema: Arc::new(Schema::new(vec![Field::new("n", DataType::Int8, true)])),
        settings: Settings { indexed: vec!["n".into()], has_row_copy: true, ..Default::default() },
        tokens: vec![Token { text: "monday".into(), operation: "delete".into(), version: 2 }],
        additions: Additions {
            writer_features: vec!["branches".into()],
            sections: vec![("note".into(), vec![0, 0xFF])],
        },
        list: Some(FileList::write("w.list".into(), &[file("a.dally")]).unwrap().0),
        files: vec![file("n=1/b.dally")],
    }
}

#[test]
fn a_manifest_comes_back_and_no_damage_goes_unseen() {
    let bytes = manifest().write().unwrap();
    assert_eq!(Manifest::read(&bytes).unwrap(), manifest());
    for bit in 0..8 * bytes.len() {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(Manifest::read(&flipped).unwrap_err().kind(), ErrorKind::Corrupt);
        assert_eq!(Manifest::read(&bytes[..bit / 8]).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn a_later_format_a_passed_limit_and_a_path_that_leads_out_are_refused() {
    let mut later = manifest().write().unwrap();
    later.truncate(later.len() - 4);
    later[8] = 2;
    assert_eq!(Manifest::read(&seal(later).unwrap().0).unwrap_err().kind(), ErrorKind::Unsupported);

    let huge = Manifest { files: vec![DataFile { rows: u64::MAX, ..file("a") }], ..manifest() };
    assert_eq!(huge.write().unwrap_err().kind(), ErrorKind::Limit);

    for path in ["../a", "/a", "a/../../b", "a\\b", "C:a", ""] {
        let bytes = Manifest { files: vec![file(path)], ..manifest() }.write().unwrap();
        assert!(Manifest::read(&bytes).unwrap_err().to_string().contains("not a path"), "{path}");
    }
}

#[test]
fn a_list_is_bound_to_its_manifest() {
    let (list, bytes) = FileList::write("a".into(), &[file("a")]).unwrap();
    assert_eq!(list.read(&bytes).unwrap(), [file("a")]);
    let (_, other) = FileList::write("a".into(), &[file("b")]).unwrap();
    assert_eq!(list.read(&other).unwrap_err().kind(), ErrorKind::Corrupt);
}

#[test]
fn later_versions_sort_first() {
    assert!([1, 9, 10, 99, 100, MAX_VERSION].map(manifest_name).is_sorted_by(|a, b| a > b));
    assert_eq!(version_named(&manifest_name(120)), Some(120));
    for name in ["3", "999999999996.v4", "999999999996.v03", "999999999999.v0", "3.manifest"] {
        assert_eq!(version_named(name), None);
    }
}

#[test]
fn a_files_bounds_hold_those_of_all_its_stripes() {
    let (low, high) = (stripe(0, Some((&[0xFE], &[1]))), stripe(0, Some((&[0], &[9]))));
    let mut bounds = FileBounds::default();
    bounds.add(0, &[low, high], Order::Signed);
    bounds.add(1, &[high, stripe(10, None)], Order::Signed);
    bounds.add(2, &[stripe(10, None)], Order::Signed);
    bounds.add(3, &[low, stripe(0, None)], Order::Signed);
    let found = [0, 1, 2, 3].map(|column| bounds.get(column).map(|own| (own.nulls, own.bounds)));
    let widest = Some((&[0xFE][..], &[9][..]));
    assert_eq!(found, [(0, widest), (1, high.bounds), (2, None), (0, None)].map(Some));

    let moved = bounds.moved(&[None, Some(0)]);
    assert_eq!((moved.get(0), moved.get(1)), (bounds.get(1), None));
}
