//! Columns from `key=value` folders.

use dally::arrow::datatypes::DataType::{self, Date32, Int32, Int64, Utf8};
use dally::arrow::datatypes::{IntervalUnit, TimeUnit};
use dally::{Bytes, Dataset, DatasetOptions, Merge, Table};
use tempfile::{TempDir, tempdir};

use crate::files::{ids, put, small, try_ids};
use crate::support::rows::assert_scan;
use crate::support::types::dictionary_of;
use crate::support::value::column;
use crate::support::write::stripes_of;
use crate::support::{self, Rows, Value, assert_fails, sql};

fn tree(folders: &[&str]) -> TempDir {
    let root = tempdir().unwrap();
    for (id, folder) in (0..).zip(folders) {
        put(root.path(), &format!("{folder}/part.dally"), &small(id..id + 1));
    }
    root
}

fn added(dataset: &Dataset) -> Vec<(String, DataType)> {
    let schema = dataset.schema();
    Vec::from_iter(schema.fields()[2..].iter().map(|f| (f.name().clone(), f.data_type().clone())))
}

#[test]
fn folders_become_typed_columns() {
    let root = tree(&[
        "day=1970-01-02/n=-5/zip=007/city=S%C3%A3o%2FPaulo",
        "day=1970-01-03/n=__HIVE_DEFAULT_PARTITION__/zip=12/city=",
        "day=1970-01-04/n=10/zip=1",
    ]);
    let dataset = Dataset::open([root.path()]).unwrap();
    let types = [("day", Date32), ("n", Int64), ("zip", Utf8), ("city", Utf8)];
    assert_eq!(added(&dataset), types.map(|(name, data_type)| (name.to_owned(), data_type)));
    let expected = Rows::of([
        column([1, 2, 3]),
        column([Some(-5), None, Some(10)]),
        column(["007", "12", "1"]),
        column([Some("São/Paulo"), Some(""), None]),
    ]);
    assert_scan(&dataset.scan().columns(["day, n, zip, city"]), &expected);
    for (filter, expected) in [
        ("n IS NULL", vec![1]),
        ("NOT (n > 0)", vec![0]),
        ("day > '1970-01-03' OR id = 0", vec![0, 2]),
        ("n < id", vec![0]),
    ] {
        assert_eq!(ids(&dataset.scan().filter(sql(filter))), expected, "{filter}");
    }
}

#[test]
fn a_file_that_its_folder_rules_out_is_never_opened() {
    let root = tree(&["n=1", "n=2", "n=3"]);
    put(root.path(), "n=2/part.dally", b"damaged");
    let scan = Dataset::open([root.path()]).unwrap().scan();
    assert_eq!(ids(&scan.clone().filter(sql("n <> 2 AND id >= 0"))), [0, 2]);
    assert_fails(try_ids(&scan.filter(sql("n > 1"))), &["n=2"]);
}

#[test]
fn files_that_a_shell_has_listed_keep_their_folders() {
    let root = tree(&["n=1", "n=2"]);
    let paths = ["n=2/part.dally", "n=1/part.dally"].map(|path| root.path().join(path));
    assert_scan(&Dataset::open(&paths).unwrap().scan().columns(["n"]), &Rows::of([column([2, 1])]));
    let plain = Dataset::open_with(&paths, DatasetOptions::default().hive_partitioning(false));
    assert_eq!(added(&plain.unwrap()), []);
}

#[test]
fn a_stored_column_outranks_a_folder() {
    let root = tree(&["id=7", "id=8"]);
    let dataset = Dataset::open([root.path()]).unwrap();
    assert_eq!(added(&dataset), []);
    assert_eq!(ids(&dataset.scan().filter(sql("id = 1"))), [1]);
}

#[test]
fn a_folder_that_the_path_leaves_makes_no_column() {
    let root = tree(&["n=1/d=1/e=2", "n=1/o"]);
    let dataset = Dataset::open([root.path().join("n=1/d=1/e=2/./../../o")]).unwrap();
    assert_eq!(added(&dataset), [("n".to_owned(), Int64)]);
    assert_eq!(ids(&dataset.scan()), [1]);
}

#[test]
fn a_value_is_never_rounded_to_fit_a_stored_type() {
    use DataType::{Date64, Decimal128, Decimal256, Interval, Time32, Timestamp};
    use TimeUnit::{Nanosecond, Second};
    for (data_type, exact, rounded) in [
        (DataType::Float16, "2048", "2049"),
        (DataType::Float32, "16777216", "16777217"),
        (DataType::Float32, "1073741824", "1073741800"),
        (DataType::Float32, "0.100000000000", "0.1000000001"),
        (DataType::Float32, "1.0E30", "1e39"),
        (DataType::Float32, "0", "1e-60"),
        (DataType::Float64, "NaN", "1e99999"),
        (DataType::Float64, "-0.1", "9007199254740993"),
        (Decimal128(5, 2), "1.230", "1.239"),
        (Decimal256(40, 0), "12", "12.5"),
        (Date32, "2024-01-02T00:00:00", "2024-01-02T10:00:00"),
        (Date64, "2024-01-02", "2024-01-02T00:00:00.0001"),
        (Timestamp(Second, None), "2024-01-02T10:00:00", "2024-01-02T10:00:00.5"),
        (Timestamp(Nanosecond, None), "2024-01-02T10:00:00.5", "2024-01-02T10:00:00.0000000001"),
        (Time32(Second), "10:00:01", "10:00:01.5"),
        (Interval(IntervalUnit::DayTime), "30 days", "1 month"),
    ] {
        let stored = support::Dataset::of([("p", data_type, vec![Value::Null])]);
        let scan = |text: &str| {
            let root = tree(&[&format!("p={}", text.replace(':', "%3A"))]);
            put(root.path(), "stored.dally", &stored.file(stripes_of(1)));
            let options = DatasetOptions::default().union_by_name(true);
            let dataset = Dataset::open_with([root.path()], options).unwrap();
            try_ids(&dataset.scan().filter(sql(&format!("p = '{exact}'"))))
        };
        assert_eq!(scan(exact).unwrap(), [0], "{exact}");
        assert_fails(scan(rounded), &[rounded, "exactly"]);
    }
}

#[test]
fn padded_numbers_stay_text_and_compare_by_value() {
    let root = tree(&["m=01", "m=02", "m=10", "m=11", "m=__HIVE_DEFAULT_PARTITION__"]);
    let dataset = Dataset::open([root.path()]).unwrap();
    assert_eq!(added(&dataset), [("m".to_owned(), Utf8)]);
    for (filter, expected) in [
        ("m = 1", &[0][..]),
        ("m <> 1", &[1, 2, 3]),
        ("m < 9", &[0, 1]),
        ("2 < m", &[2, 3]),
        ("m >= 1.5e0", &[1, 2, 3]),
        ("m BETWEEN 2 AND 10", &[1, 2]),
        ("m IN (11, 1, '02', 1.5)", &[0, 1, 3]),
        ("m NOT IN (11, 1)", &[1, 2]),
        ("m IS DISTINCT FROM 2", &[0, 2, 3, 4]),
        ("m = '1'", &[]),
    ] {
        let scan = dataset.scan().filter(sql(filter));
        assert_eq!(ids(&scan), expected, "{filter}");
        assert_eq!(scan.explain().unwrap().pruned().files(), 5 - expected.len() as u64, "{filter}");
        let of_split = |split: dally::Split| {
            ids(&split.open(DatasetOptions::default()).unwrap().scan().filter(sql(filter)))
        };
        let splits = dataset.splits(1).unwrap().into_iter();
        assert_eq!(Vec::from_iter(splits.flat_map(of_split)), expected, "{filter}");
    }
}

#[test]
fn other_text_is_never_taken_for_a_number() {
    let root = tree(&["m=01", "m=none"]);
    let scan = Dataset::open([root.path()]).unwrap().scan();
    assert_fails(try_ids(&scan.filter(sql("m > 0"))), &["\"none\" is not a number"]);
    put(root.path(), "m=01/part.dally", &storing(0, Utf8, "01".into()));
    let plain = DatasetOptions::default().hive_partitioning(false);
    let scan = Dataset::open_with([root.path().join("m=01")], plain).unwrap().scan();
    assert_fails(try_ids(&scan.filter(sql("m > 0"))), &["cannot compare m (Utf8) with 0"]);
}

/// A row with an `id`, and before it a column `m`.
fn storing(id: i64, data_type: DataType, value: Value) -> Bytes {
    support::Dataset::of([("m", data_type, vec![value]), ("id", Int64, column([id]))])
        .file(stripes_of(1))
}

/// Folders of one row each, in which `m` is not stored.
fn bare_tree(folders: &[&str]) -> TempDir {
    let root = tempdir().unwrap();
    for (id, folder) in (0..).zip(folders) {
        let file = support::Dataset::of([("id", Int64, column([id]))]).file(stripes_of(1));
        put(root.path(), &format!("{folder}/part.dally"), &file);
    }
    root
}

#[test]
fn any_file_may_store_the_column_that_the_others_get_from_their_folders() {
    let folders = ["m=01", "m=02", "m=11"];
    for (id, folder) in (0..).zip(folders) {
        let (text, number) = (Value::from(&folder[2..]), Value::Int(folder[2..].parse().unwrap()));
        for (data_type, value) in
            [(Utf8, text.clone()), (dictionary_of(Int32, Utf8), text), (Int32, number)]
        {
            let root = bare_tree(&folders);
            put(root.path(), &format!("{folder}/part.dally"), &storing(id, data_type, value));
            let dataset = Dataset::open([root.path()]).unwrap();
            assert_eq!(dataset.schema().fields().len(), 2);
            for (month, expected) in [(1, 0), (2, 1), (11, 2)] {
                assert_eq!(ids(&dataset.scan().filter(sql(&format!("m = {month}")))), [expected]);
            }
            let (all, splits) = (Rows::read(&dataset.scan()).unwrap(), dataset.splits(1).unwrap());
            for (row, split) in splits.iter().enumerate() {
                let piece = split.open(DatasetOptions::default()).unwrap();
                assert_scan(&piece.scan(), &all.take(row..row + 1));
            }

            let merged = Merge::paths(dataset.files()).write_to(Vec::new()).unwrap();
            let merged = Table::from_bytes(merged).unwrap().scan();
            assert_eq!(ids(&merged.filter(sql("m IN ('02', '11')"))), [1, 2]);
        }
    }
}

#[test]
fn files_that_store_a_folders_column_in_two_types_are_one_table() {
    let root = bare_tree(&[]);
    put(root.path(), "m=01/part.dally", &storing(0, Utf8, "01".into()));
    put(root.path(), "m=11/part.dally", &storing(1, Int64, 11.into()));
    let scan = Dataset::open([root.path()]).unwrap().scan();
    assert_scan(&scan.columns(["m"]), &Rows::of([column(["01", "11"])]));
}

#[test]
fn a_file_outside_the_folders_gives_its_own_values_or_fails() {
    let root = bare_tree(&["m=1"]);
    put(root.path(), "old.dally", &storing(1, Int32, 7.into()));
    assert_eq!(ids(&Dataset::open([root.path()]).unwrap().scan().filter(sql("m = 7"))), [1]);

    let root = bare_tree(&["m=1", "old"]);
    put(root.path(), "m=1/part.dally", &storing(0, Int64, 1.into()));
    let dataset = Dataset::open([root.path()]).unwrap();
    assert_fails(try_ids(&dataset.scan()), &["old", "\"m\" is missing"]);
    assert_fails(Merge::paths(dataset.files()).write_to(Vec::new()), &["old", "\"m\" is missing"]);
}

#[test]
fn a_folder_never_hides_a_stored_value_that_differs() {
    let root = bare_tree(&["m=1", "m=2"]);
    put(root.path(), "m=2/part.dally", &storing(1, Int64, 3.into()));
    let scan = Dataset::open([root.path()]).unwrap().scan();
    assert_fails(try_ids(&scan), &["m=2", "other than its folder's", "union by name"]);
}
