//! An absent key and a null struct read as null, even in types that have no nulls of their own.

use std::sync::Arc;

use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::{Field, UnionMode};
use dally::{KeysAs, Table};

use crate::support::rows::assert_scan;
use crate::support::types::dictionary_of;
use crate::support::value::{column, map};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Rows, Value, sql};

const ROWS: usize = 400;

fn required(name: &str, data_type: DataType) -> Arc<Field> {
    Arc::new(Field::new(name, data_type, false))
}

/// Types in which nothing is nullable, each with a value.
fn types_without_nulls() -> Vec<(DataType, Value)> {
    let runs = |values| RunEndEncoded(required("ends", Int16), required("values", values));
    let variants = || [(3, required("a", Int64)), (1, required("b", Utf8))].into_iter().collect();
    let chosen = Value::Union(1, Box::new("text".into()));
    vec![
        (Int64, 7.into()),
        (dictionary_of(Int8, Utf8), "text".into()),
        (runs(Int64), 7.into()),
        (runs(runs(Utf8)), "text".into()),
        (Union(variants(), UnionMode::Dense), chosen.clone()),
        (Union(variants(), UnionMode::Sparse), chosen.clone()),
        (runs(Union(variants(), UnionMode::Dense)), chosen),
        (Struct([required("r", runs(Int64))].into()), Value::Struct(column([7]))),
        (FixedSizeList(required("item", runs(Int64)), 2), Value::List(column([7, 8]))),
    ]
}

#[test]
fn an_absent_key_is_null_and_can_be_written_again() {
    for (data_type, value) in types_without_nulls() {
        println!("{data_type}");
        let entries = Struct([required("key", Int32), required("value", data_type)].into());
        // Key 1 is common, 2 is rare and 3 is in no row.
        let has = |key, row: usize| [row.is_multiple_of(2), row == 77, false][key as usize - 1];
        let keys = |row| (1..=3i64).filter(move |&key| has(key, row));
        let maps = column((0..ROWS).map(|row| map(keys(row).map(|key| (key, value.clone())))));
        let data = Dataset::of([("m", Map(required("entries", entries), false), maps)]);
        let fields = |row| column((1..=3).map(|key| has(key, row).then(|| value.clone())));
        let expected = Rows::of([column((0..ROWS).map(|row| Value::Struct(fields(row))))]);
        let only_rare = column((0..ROWS).map(|row| map(has(2, row).then(|| (2, value.clone())))));
        for table in data.tables(ROWS) {
            assert_scan(&table.scan().columns(["m[2]"]), &Rows::of([only_rare.clone()]));
            let scan = table.scan().columns(["m[1,2,3]"]).keys_as(KeysAs::Struct);
            assert_scan(&scan, &expected);
            let batches = scan.batches().unwrap().map(Result::unwrap);
            let copy = write_batches(&scan.schema().unwrap(), batches, stripes_of(ROWS));
            assert_scan(&Table::from_bytes(copy).unwrap().scan(), &expected);
            for key in 1..=3 {
                let absent = (0..ROWS).filter(|&row| !has(key, row)).count() as u64;
                let scan = table.scan().filter(sql(&format!("m[{key}] IS NULL")));
                assert_eq!(scan.count().unwrap(), absent, "key {key}");
            }
        }
    }
}

#[test]
fn a_required_field_of_a_null_struct_is_null() {
    for (data_type, value) in types_without_nulls() {
        println!("{data_type}");
        let rows = (0..ROWS).map(|row| (row % 3 > 0).then(|| Value::Struct(vec![value.clone()])));
        let data = Dataset::of([("s", Struct([required("x", data_type)].into()), column(rows))]);
        let scan = data.table(stripes_of(ROWS)).scan();
        assert_scan(&scan.clone().columns(["s.x"]), &data.all());
        assert_scan(&scan.filter(sql("s.x IS NULL")), &data.all().take((0..ROWS).step_by(3)));
    }
}

#[test]
fn a_column_of_the_null_type_is_null_in_every_row() {
    let data = Dataset::of([("n", Null, vec![Value::Null; ROWS])]);
    let scan = data.table(stripes_of(150)).scan();
    assert_scan(&scan.clone().filter(sql("n IS NULL")), &data.all());
    for filter in ["n IS NOT NULL", "n = 1", "n <> 1"] {
        assert_scan(&scan.clone().filter(sql(filter)), &data.all().take([]));
    }
}
