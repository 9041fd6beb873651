//! Which files paths, folders and globs stand for, and in what order.

use std::io;
use std::path::Path;

use dally::{Dataset, DatasetOptions};
use tempfile::{TempDir, tempdir};

use crate::files::{ids, put, small, span, try_ids};
use crate::support::{assert_fails, error_of};

/// In the order of their paths, with what a folder also holds.
pub const FILES: [&str; 5] = ["a-1.dally", "a.dally", "a/b.dally", "a/c/d.dally", "b.dally"];
pub const LITTER: [&str; 6] =
    ["_SUCCESS", ".a.dally.crc", "._a.dally", "_temporary/0.dally", ".git/1.dally", "a/README.md"];

fn tree() -> TempDir {
    let root = tempdir().unwrap();
    for (id, name) in FILES.into_iter().enumerate().rev() {
        put(root.path(), name, &small(id as i64..id as i64 + 1));
    }
    LITTER.into_iter().for_each(|name| drop(put(root.path(), name, b"not a table")));
    root
}

fn read(root: &Path, paths: &[&str]) -> Vec<i64> {
    ids(&Dataset::open(paths.iter().map(|path| root.join(path))).unwrap().scan())
}

#[test]
fn a_folder_is_its_files_in_path_order() {
    let root = tree();
    let dataset = Dataset::open([root.path()]).unwrap();
    assert!(dataset.files().map(Path::new).eq(FILES.map(|name| root.path().join(name))));
    assert_eq!(ids(&dataset.scan()), span(0..5));
    let mapped = Dataset::open_with([root.path()], DatasetOptions::default().mmap(true));
    assert_eq!(ids(&mapped.unwrap().scan()), span(0..5));
    let url = format!("file://{}", root.path().display());
    assert_eq!(ids(&Dataset::open([url]).unwrap().scan()), span(0..5));
}

#[test]
fn globs_and_paths_keep_the_order_given() {
    let root = tree();
    assert_eq!(read(root.path(), &["*.dally"]), [0, 1, 4]);
    assert_eq!(read(root.path(), &["*"]), span(0..5));
    assert_eq!(read(root.path(), &["**/[bd].dally"]), [2, 3, 4]);
    assert_eq!(read(root.path(), &["b.dally", "?/c", "a.dally", "b.dally"]), [4, 3, 1, 4]);
}

#[test]
fn a_final_slash_takes_only_folders_and_dots_are_skipped() {
    let root = tree();
    for glob in ["*/", "a*/", "*/.", "*/./"] {
        assert_eq!(read(root.path(), &[glob]), [2, 3], "{glob}");
    }
    assert_eq!(read(root.path(), &["*/./b.dally"]), [2]);
    assert_fails(Dataset::open([root.path().join("b*/")]), &["no file matches"]);
}

#[test]
fn a_file_that_is_named_is_read_whatever_its_name() {
    let root = tempdir().unwrap();
    put(root.path(), "_hidden/.x[1]", &small(7..8));
    assert_eq!(read(root.path(), &["_hidden/.x[1]"]), [7]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_circles() {
    let (root, other) = (tree(), tempdir().unwrap());
    put(other.path(), "e.dally", &small(5..6));
    std::os::unix::fs::symlink(other.path(), root.path().join("c")).unwrap();
    std::os::unix::fs::symlink(root.path(), root.path().join("a/up")).unwrap();
    assert_eq!(read(root.path(), &[""]), span(0..6));
}

#[test]
fn finding_nothing_is_an_error() {
    let root = tree();
    put(root.path(), "empty/_SUCCESS", b"");
    let open = |path: &str| Dataset::open([root.path().join("a"), root.path().join(path)]);
    for (path, cause) in
        [("empty", "no .dally files"), ("z*", "no file matches"), ("z.dally", "cannot open")]
    {
        assert_eq!(error_of(open(path)).io_kind(), Some(io::ErrorKind::NotFound));
        assert_fails(open(path), &[path, cause]);
    }
    assert_fails(open("a[.dally"), &["bad glob"]);
    assert_fails(Dataset::open([""; 0]), &["at least one file"]);
}

#[test]
fn a_file_that_is_not_a_table_is_named() {
    let root = tree();
    put(root.path(), "c.dally", b"");
    assert_fails(try_ids(&Dataset::open([root.path()]).unwrap().scan()), &["c.dally", "empty"]);
}

#[test]
fn rows_are_numbered_through_all_files() {
    let root = tempdir().unwrap();
    for (name, rows) in [("a.dally", 0..10), ("b.dally", 10..10), ("c.dally", 10..25)] {
        put(root.path(), name, &small(rows));
    }
    let scan = Dataset::open([root.path()]).unwrap().scan();
    assert_eq!(scan.count().unwrap(), 25);
    assert_eq!(ids(&scan.clone().row_range(8..12)), span(8..12));
    assert_eq!(crate::files::ids_of(&scan.take(&[24, 0, 10]).unwrap()), [24, 0, 10]);
}

#[cfg(not(feature = "object-store"))]
#[test]
fn a_url_asks_for_the_feature() {
    assert_fails(Dataset::open(["http://127.0.0.1/a.dally"]), &["object-store"]);
}
