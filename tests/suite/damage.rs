//! A damaged file gives an error or the right rows, never other rows or a panic.

use dally::arrow::datatypes::DataType::{Float64, Int8, Int64, Utf8};
use dally::{Bytes, ErrorKind, MapLayout, Result, Scan, Table, WriteOptions};

use crate::support::dataset::random_rows;
use crate::support::structures::{Structure, is_refused};
use crate::support::types::{Types, dictionary_of, list_of, map_of};
use crate::support::value::{column, map};
use crate::support::write::stripes_of;
use crate::support::{Dataset, Random, Rows, Value, error_of, for_seeds, sql};

fn small_table() -> Dataset {
    let rows = || 0..12i64;
    let entries = |row: i64| [("b", row), ("a", 1), ("b", 2)].into_iter().skip(row as usize % 4);
    let list = |row| Value::List(column([row as f64 / 4.0]));
    Dataset::of([
        ("id", Int64, column(rows().map(|row| (row != 3).then_some(row * row)))),
        (
            "kind",
            dictionary_of(Int8, Utf8),
            column(rows().map(|row| ["x", "yy"][row as usize % 2])),
        ),
        ("m", map_of(Utf8, Int64), column(rows().map(|row| map(entries(row))))),
        ("l", list_of(Float64), column(rows().map(list))),
    ])
}

fn small_files() -> [Bytes; 2] {
    let options = [stripes_of(6).maps(MapLayout::Flat), WriteOptions::default().compact(true)];
    options.map(|options| small_table().file(options))
}

fn read(file: impl Into<Bytes>, query: impl Fn(Scan) -> Scan) -> Result<Rows> {
    Rows::read(&query(Table::from_bytes(file)?.scan().threads(1)))
}

#[test]
fn every_truncation_is_an_error() {
    for file in small_files() {
        for length in 0..file.len() {
            let error = error_of(read(file.slice(..length), |scan| scan));
            assert_eq!(error.kind(), ErrorKind::Corrupt, "cut to {length}: {error}");
        }
    }
}

#[test]
fn every_flipped_byte_gives_an_error_or_the_right_rows() {
    let whole = |scan: Scan| scan;
    let narrow = |scan: Scan| scan.columns(["m['b']", "l"]).filter(sql("id > 40 AND m['a'] = 1"));
    for file in small_files() {
        for query in [whole, narrow] {
            let expected = read(file.clone(), query).unwrap();
            assert_ne!(expected.count, 0);
            let noticed = (0..file.len()).filter(|&place| {
                let mut damaged = file.to_vec();
                damaged[place] ^= 1 << (place % 8);
                is_refused(read(damaged, query), &expected, &format!("byte {place}"))
            });
            assert!(noticed.count() > file.len() / 3);
        }
    }
}

/// The slow tests flip every byte of each.
#[test]
fn flipped_bytes_of_each_structure_give_an_error_or_the_right_rows() {
    Structure::all().iter().for_each(|structure| structure.assert_damage_is_noticed(24));
}

#[test]
fn stripes_and_chunks_in_the_wrong_place_are_noticed() {
    // Values of one width give chunks of one size, and so swaps that keep every boundary.
    let random = &mut Random::new(7);
    let noise = (0..2048).map(|_| random.bits() as i64);
    let data = Dataset::of([("x", Int64, column(noise))]);
    for stripe_rows in [256, 2048] {
        let file = data.file(stripes_of(stripe_rows));
        let place_of = |row: usize| {
            let Value::Int(number) = data.columns[0][row] else { unreachable!() };
            file.windows(8).position(|bytes| bytes == (number as i64).to_le_bytes())
        };
        let (Some(first), Some(second)) = (place_of(512), place_of(1024)) else {
            panic!("incompressible values are stored as they are");
        };
        let length = second - first;
        for start in first - 64..=first {
            let mut damaged = file.to_vec();
            damaged[start..start + 2 * length].rotate_left(length);
            assert!(is_refused(read(damaged, |scan| scan), &data.all(), &format!("from {start}")));
        }
    }
}

#[test]
fn a_file_that_is_changed_in_place_gives_its_old_rows_or_an_error() {
    // Both files have the same length and layout.
    let [old, new] = [1, 2].map(|seed| {
        let random = &mut Random::new(seed);
        Dataset::of([("x", Int64, column((0..4096).map(|_| random.bits() as i64)))])
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, old.file(stripes_of(1024))).unwrap();
    let table = Table::open(file.path()).unwrap();
    std::fs::write(&file, new.file(stripes_of(1024))).unwrap();
    assert!(is_refused(Rows::read(&table.scan()), &old.all(), "another table"));
}

#[test]
fn random_damage_to_random_tables_gives_an_error_or_the_right_rows() {
    for_seeds(15, |random| {
        let schema = Types { random, repeat_names: false }.schema(2);
        let rows = random_rows(random).min(600);
        let data = Dataset::random(random, schema, rows);
        let (file, expected) = (data.random_file(random), data.all());
        for _ in 0..20 {
            let mut damaged = file.to_vec();
            let start = random.range(0..file.len());
            let end = file.len().min(start + random.pick(&[1, 8, 100]));
            match random.range(0..3) {
                0 => damaged[start..end].fill(random.pick(&[0, 0xFF])),
                1 => damaged.copy_within(start..end, random.range(0..=file.len() - (end - start))),
                _ => drop(damaged.drain(start..end)),
            }
            is_refused(read(damaged, |scan| scan), &expected, &format!("bytes {start}..{end}"));
        }
    });
}
