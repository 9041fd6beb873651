//! What is written comes back exactly.

use std::sync::Arc;

use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::{Field, Schema};
use dally::{ErrorKind, Table, WriteOptions, Writer};

use crate::support::dataset::{batch_of, random_rows};
use crate::support::rows::{assert_same_schema, assert_scan};
use crate::support::types::{Types, list_of, struct_of};
use crate::support::value::column;
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Random, Rows, Value, error_of, for_seeds, sql};

fn assert_round_trip(random: &mut Random, data: &Dataset) {
    let table = Table::from_bytes(data.random_file(random)).unwrap();
    assert_same_schema(&table.schema(), &data.schema);
    assert_same_schema(&table.scan().schema().unwrap(), &data.schema);
    assert_eq!(table.num_rows(), data.rows as u64);
    Rows::read(&table.scan()).unwrap().assert_is(&data.all(), "all rows");
}

#[test]
fn random_tables_come_back_exactly() {
    for_seeds(120, |random| {
        let (columns, rows) = (random.pick(&[0, 1, 1, 2, 2, 3, 4]), random_rows(random));
        let schema = Types { random, repeat_names: true }.schema(columns);
        let data = Dataset::random(random, schema, rows);
        assert_round_trip(random, &data);
    });
}

#[test]
fn long_scalar_columns_come_back_whole_and_in_parts() {
    for_seeds(100, |random| {
        let field = Types { random, repeat_names: false }.field("x", true, 0);
        let rows = random.range(3000..12_000);
        let data = Dataset::random(random, Schema::new(vec![field]), rows);
        let table = Table::from_bytes(data.random_file(random)).unwrap();
        let all = data.all();
        Rows::read(&table.scan()).unwrap().assert_is(&all, "all rows");
        for share in [0.001, 0.05, 0.6] {
            let chosen = random.flags(rows, share);
            let chosen = (0..rows).filter(|&row| chosen[row]);
            let scan = table.scan().rows(chosen.clone().map(|row| row as u64));
            Rows::read(&scan).unwrap().assert_is(&all.take(chosen), "some rows");
        }
    });
}

fn has_dictionary(schema: &Schema) -> bool {
    format!("{schema:?}").contains("Dictionary")
}

#[test]
fn hidden_and_sliced_off_values_do_not_reach_the_file() {
    for_seeds(60, |random| {
        let schema = Types { random, repeat_names: false }.schema(2);
        // A dictionary's own entries and their order may be kept, used or not.
        if has_dictionary(&schema) {
            return;
        }
        let rows = random.range(1..300);
        let data = Dataset::random(random, schema, rows);
        let [tidy, messy] = [0.0, 0.9].map(|mess| {
            let batch = data.single_batch(random, mess);
            write_batches(&data.schema, [batch], WriteOptions::default())
        });
        assert!(tidy == messy, "{}", data.schema);
    });
}

#[test]
fn a_table_without_rows_keeps_its_schema() {
    let random = &mut Random::new(4);
    let schema = Types { random, repeat_names: true }.schema(100);
    let data = Dataset::random(random, schema, 0);
    let table = data.table(WriteOptions::default());
    assert_same_schema(&table.schema(), &data.schema);
    assert_eq!(table.num_stripes(), 0);
    assert_scan(&table.scan(), &data.all());
}

#[test]
fn a_table_without_columns_keeps_its_row_count() {
    let schema = Arc::new(Schema::empty());
    let file = write_batches(&schema, [batch_of(&schema, Vec::new(), 25)], stripes_of(10));
    let scan = Table::from_bytes(file).unwrap().scan();
    assert_scan(&scan, &Rows { count: 25, columns: Vec::new() });
    assert_eq!(scan.take(&[24, 3, 24]).unwrap().num_rows(), 3);
    assert_scan(&scan.rows([3, 24]), &Rows { count: 2, columns: Vec::new() });
}

#[test]
fn signs_and_nan_payloads_survive_among_floats_of_every_shape() {
    let oddities =
        [0x8000_0000_0000_0000, 0x7FF8_0000_0000_0005, 0xFFF0_0000_0000_0001].map(Value::F64);
    let shapes: [fn(usize) -> f64; 5] = [
        |_| 0.0,
        |_| f64::NAN,
        |row| (row / 500) as f64,
        |row| (row % 7) as f64 * std::f64::consts::PI,
        |row| (row * 7919 % 10_000) as f64 / 100.0,
    ];
    for shape in shapes {
        let mut values = column((0..3000).map(shape));
        values.splice(1500..1500, oddities.clone());
        let data = Dataset::of([("x", Float64, values)]);
        for compact in [false, true] {
            let table = data.table(WriteOptions::default().compact(compact));
            Rows::read(&table.scan()).unwrap().assert_is(&data.all(), "floats");
        }
    }
}

#[test]
fn short_run_ends_do_not_overflow_in_a_long_stripe() {
    let ends = Arc::new(Field::new("run_ends", Int16, false));
    let runs = RunEndEncoded(ends, Arc::new(Field::new("values", Int64, true)));
    let data = Dataset::of([("r", runs, column((0..20_000).map(|row| row / 3000)))]);
    let file =
        write_batches(&data.schema, vec![data.batches[0].clone(); 2], WriteOptions::default());
    let scan = Table::from_bytes(file).unwrap().scan();
    let all = data.all().take((0..20_000).chain(0..20_000));
    Rows::read(&scan).unwrap().assert_is(&all, "runs");
    Rows::read(&scan.clone().filter(sql("r >= 0"))).unwrap().assert_is(&all, "filtered runs");
    let backwards = (0..40_000).rev().step_by(2);
    Rows::taken(&scan, backwards.clone()).unwrap().assert_is(&all.take(backwards), "taken");
    let every = scan.take(&Vec::from_iter(0..40_000)).unwrap();
    Rows::collect(&every.schema(), [Ok(every)]).unwrap().assert_is(&all, "with wider run ends");
}

#[test]
fn types_nest_to_the_limit_and_no_further() {
    type Level = fn(DataType, Value) -> (DataType, Value);
    let levels: [Level; 2] = [
        |inner, value| (list_of(inner), Value::List(vec![value])),
        |inner, value| (struct_of([("f", inner)]), Value::Struct(vec![value])),
    ];
    for level in levels {
        let nested = |depth| {
            let (data_type, value) = (1..depth).fold((Int64, 7.into()), |(t, v), _| level(t, v));
            Dataset::of([("deep", data_type, vec![value, Value::Null])])
        };
        let deepest = nested(64);
        assert_scan(&deepest.table(WriteOptions::default()).scan(), &deepest.all());
        let error = error_of(Writer::new(Vec::new(), nested(66).schema, WriteOptions::default()));
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    }
}
