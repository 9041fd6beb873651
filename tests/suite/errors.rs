//! A caller's mistake gets an error that names it.

use std::{fs, io};

use dally::arrow::array::BooleanArray;
use dally::arrow::datatypes::DataType::{Int32, Int64, Map, Utf8};
use dally::arrow::datatypes::{Field, Schema};
use dally::{ErrorKind, Expr, Result, Table, WriteOptions, Writer};

use crate::support::types::{map_of, struct_of};
use crate::support::value::{column, map};
use crate::support::{Dataset, Rows, Value, assert_says, error_of, sql};

fn data() -> Dataset {
    Dataset::of([
        ("id", Int64, column([1, 2])),
        ("point", struct_of([("x", Int64)]), vec![Value::Struct(column([1])); 2]),
        ("scores", map_of(Int32, Int64), vec![map([(1, 2)]); 2]),
        ("tags", map_of(Utf8, Utf8), vec![map([("a", "b")]); 2]),
        ("twin", Int64, column([1, 2])),
        ("twin", Int64, column([3, 4])),
    ])
}

fn table() -> Table {
    data().table(WriteOptions::default())
}

#[track_caller]
fn assert_invalid<T>(outcome: Result<T>, names: &[&str]) {
    let error = outcome.err().unwrap_or_else(|| panic!("no error about {names:?}"));
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    assert_says(&error, names);
}

#[test]
fn a_wrong_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("empty.dally"), "").unwrap();
    fs::write(path("other.parquet"), format!("PAR1{:200}PAR1", "")).unwrap();
    fs::create_dir(path("folder.dally")).unwrap();
    for name in ["missing.dally", "empty.dally", "other.parquet", "folder.dally"] {
        for error in [error_of(Table::open(path(name))), error_of(Table::open_mmap(path(name)))] {
            assert_says(&error, &[name]);
            match name {
                "missing.dally" => assert_eq!(error.io_kind(), Some(io::ErrorKind::NotFound)),
                "folder.dally" => assert_ne!(error.kind(), ErrorKind::Corrupt, "{error}"),
                _ => assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}"),
            }
        }
    }
}

#[test]
fn a_wrong_projection_is_named_by_every_terminal() {
    let cases: [(&str, &[&str]); 8] = [
        ("colour", &["colour"]),
        ("point.depth", &["depth"]),
        ("id.part", &["id"]),
        ("id[1]", &["id"]),
        ("scores['one']", &["scores", "'one'"]),
        ("tags[17]", &["tags", "17"]),
        ("tags['open", &["tags['open"]),
        ("twin", &["twin"]),
    ];
    for (columns, names) in cases {
        let scan = table().scan().columns([columns]);
        assert_invalid(scan.schema(), names);
        assert_invalid(scan.batches(), names);
        assert_invalid(scan.lazy_batches(), names);
        assert_invalid(scan.count(), names);
    }
}

#[test]
fn a_wrong_filter_is_named_even_if_there_are_no_rows() {
    let cases: [(&str, &[&str]); 9] = [
        ("colour = 1", &["colour"]),
        ("id = 1 OR point.depth = 1", &["depth"]),
        ("id = 'seven'", &["id", "seven"]),
        ("id LIKE 'a%'", &["id"]),
        ("scores['one'] = 1", &["scores", "'one'"]),
        ("map_contains(tags, 17)", &["tags", "17"]),
        ("map_contains(id, 1)", &["id"]),
        ("tags > 1", &["tags"]),
        ("twin = 1", &["twin"]),
    ];
    let no_rows = Dataset { batches: Vec::new(), ..data() }.table(WriteOptions::default());
    for table in [table(), no_rows] {
        for (filter, names) in cases {
            let scan = table.scan().filter(sql(filter));
            assert_invalid(scan.batches(), names);
            assert_invalid(scan.count(), names);
        }
    }
    assert_invalid(Expr::parse("id = = 1"), &["="]);
    assert_invalid(Expr::parse("frobnicate(id)"), &["frobnicate"]);
}

#[test]
fn a_wrong_predicate_is_named() {
    let one_flag = |_: &_| Ok(BooleanArray::from(vec![true]));
    assert_invalid(table().scan().predicate(["colour"], one_flag).batches(), &["colour"]);
    assert_invalid(Rows::read(&table().scan().predicate(["id"], one_flag)), &["predicate"]);
}

#[test]
fn wrong_row_numbers_are_named() {
    assert_invalid(Rows::read(&table().scan().rows([0, 77])), &["77"]);
    assert_invalid(table().scan().rows([u64::MAX]).count(), &[&u64::MAX.to_string()]);
    assert_invalid(table().scan().take(&[77, 0]), &["77"]);
    assert_invalid(table().scan().filter(sql("id = 1")).take(&[0]), &["filter"]);
}

#[test]
fn a_wrong_call_on_a_lazy_batch_is_named_and_does_not_fail_the_scan() {
    let mut batches = table().scan().columns(["id", "tags"]).lazy_batches().unwrap();
    let batch = batches.next().unwrap().unwrap();
    assert_invalid(batch.column("scores"), &["scores"]);
    assert_invalid(batch.column(41), &["41"]);
    assert_invalid(batch.columns(["id", "colour"]), &["colour"]);
    assert_invalid(batch.column_rows("tags", &[0, 77]), &["77"]);
    assert!(batches.next().is_none());
}

#[test]
fn a_wrong_map_is_named() {
    for name in ["colour", "id", "point.x"] {
        assert_invalid(table().map_keys(name), &[name]);
        let options = WriteOptions::default().key_group(name, [1]);
        assert_invalid(Writer::new(Vec::new(), data().schema, options), &[name]);
    }
    let options = WriteOptions::default().key_group("scores", ["one"]);
    assert_invalid(Writer::new(Vec::new(), data().schema, options), &["scores", "'one'"]);
}

#[test]
fn a_map_that_arrow_could_not_read_back_is_refused() {
    for (nullable_entries, nullable_keys) in [(true, false), (false, true)] {
        let pair = vec![Field::new("key", Utf8, nullable_keys), Field::new("value", Utf8, true)];
        let map = Map(Field::new_struct("entries", pair, nullable_entries).into(), false);
        let schema = Schema::new(vec![Field::new("tags", map, true)]);
        let writer = Writer::new(Vec::new(), schema.into(), WriteOptions::default());
        assert_invalid(writer, &["tags", "nullable"]);
    }
}

#[test]
fn a_batch_of_another_schema_is_refused_and_the_writer_goes_on() {
    let right = Dataset::of([("id", Int64, column([1, 2]))]);
    let mut writer =
        Writer::new(Vec::new(), right.schema.clone(), WriteOptions::default()).unwrap();
    assert_invalid(
        writer.write(&Dataset::of([("id", Int32, column([1]))]).batches[0]),
        &["id", "Int32"],
    );
    assert_invalid(writer.write(&Dataset::of([("key", Int64, column([1]))]).batches[0]), &["key"]);
    assert_invalid(writer.write(&data().batches[0]), &["column"]);
    writer.write(&right.batches[0]).unwrap();
    let table = Table::from_bytes(writer.finish().unwrap()).unwrap();
    assert_eq!(Rows::read(&table.scan()).unwrap(), right.all());
}

#[test]
fn extreme_settings_work_or_are_refused() {
    let data = data();
    for size in [0, 1, usize::MAX] {
        let default = WriteOptions::default;
        for options in
            [default().stripe_rows(size), default().memory(size), default().threads(size.min(1))]
        {
            match Writer::new(Vec::new(), data.schema.clone(), options.clone()) {
                Ok(_) => assert_eq!(Rows::read(&data.table(options).scan()).unwrap(), data.all()),
                Err(error) => assert_eq!(error.kind(), ErrorKind::InvalidInput),
            }
        }
        let scan = || table().scan();
        for scan in [
            scan().batch_bytes(size),
            scan().memory(size),
            scan().prefetch(size),
            scan().threads(size.min(1)),
        ] {
            match Rows::read(&scan) {
                Ok(rows) => assert_eq!(rows, data.all()),
                Err(error) => assert_eq!(error.kind(), ErrorKind::InvalidInput),
            }
        }
    }
    let scan = table().scan().row_range(0..u64::MAX).limit(u64::MAX);
    assert_eq!(Rows::read(&scan).unwrap(), data.all());
}

#[test]
fn a_sinks_own_error_comes_back_with_its_causes() {
    #[derive(Debug)]
    struct Quota(std::fmt::Error);

    impl std::fmt::Display for Quota {
        fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("over quota")
        }
    }

    impl std::error::Error for Quota {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }

    struct Refusing;

    impl io::Write for Refusing {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::Error::other(Quota(std::fmt::Error)))
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let schema = dally::arrow::datatypes::Schema::empty().into();
    let writer = dally::Writer::new(Refusing, schema, dally::WriteOptions::default());
    let error = error_of(writer.and_then(dally::Writer::finish).map(drop));
    assert!(error.to_string().contains("over quota"), "{error}");
    // It compiles only while an error is safe to unwind past.
    let is_own = std::panic::catch_unwind(|| error.io_error()?.get_ref().map(|e| e.is::<Quota>()));
    assert_eq!(is_own.unwrap(), Some(true));
    assert!(std::error::Error::source(&error).unwrap().is::<std::fmt::Error>());
}
