//! Random scans, checked against evaluating them in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use dally::arrow::array::BooleanArray;
use dally::{Bytes, ErrorKind, IoMode, Scan, SourceProfile, Table};

use super::filter::Filter;
use super::paths::{flat_maps, map_key};
use super::projection::Projection;
use super::source::LoggingSource;
use super::value::values_of;
use super::{Dataset, Random, Rows, Value};

/// Writes `data` under random options, and checks all its rows, its keys and `queries` scans.
pub fn assert_queries(random: &mut Random, data: &Dataset, queries: usize) {
    let file = data.random_file(random);
    let table = open(random, &file);
    let all = data.all();
    Rows::read(&table.scan()).unwrap().assert_is(&all, "all rows");
    assert_map_keys(&table, data);
    assert_a_few_rows(random, &file, &all);
    for _ in 0..queries {
        let projection = Projection::random(random, data);
        println!("{:?} as {:?}", projection.columns(), projection.keys_as);
        let scan = |random: &mut Random| {
            open(random, &file).scan().select(projection.columns()).keys_as(projection.keys_as)
        };
        if random.chance(0.15) {
            let scan = scan(random);
            assert_take(random, data, &projection, &scan);
        }
        let choice = RowChoice::random(random, data);
        let expected = projection.apply(data, &choice.rows);
        for (io, prune) in [
            (IoMode::Deferred, true),
            (IoMode::Deferred, false),
            (IoMode::Eager, random.chance(0.5)),
        ] {
            let scan = (choice.apply)(scan(random)).io(io).prune(prune);
            let scan = with_random_settings(random, scan, expected.count);
            println!("{scan:?}");
            match random.range(0..5) {
                0 => assert_parts_of_lazy_batches(random, &scan, &expected),
                1 => Rows::read_lazily(&scan).unwrap().assert_is(&expected, "lazy"),
                _ => Rows::read(&scan).unwrap().assert_is(&expected, "plain"),
            }
            if random.chance(0.3) {
                assert_eq!(scan.count().unwrap(), expected.count as u64);
            }
        }
    }
}

/// From a source that reads through no gaps, so that little else is loaded.
fn assert_a_few_rows(random: &mut Random, file: &Bytes, all: &Rows) {
    let whole = LoggingSource::open(file).0.scan();
    for span in [4, all.count].into_iter().filter(|_| all.count > 0) {
        let first = random.range(0..all.count);
        let rows = BTreeSet::from([(); 3].map(|()| (first + random.range(0..span)) % all.count));
        let scan = whole.clone().rows(rows.iter().map(|&row| row as u64));
        Rows::read(&scan).unwrap().assert_is(&all.take(rows), "a few rows");
    }
}

fn open(random: &mut Random, file: &Bytes) -> Table {
    let (local, remote) = (SourceProfile::local, SourceProfile::remote);
    let profiles = [
        local(),
        local().max_gap(0),
        local().max_gap(0),
        remote(),
        remote().max_gap(100).max_request(3000),
    ];
    LoggingSource::open_with(file, random.pick(&profiles)).0
}

fn with_random_settings(random: &mut Random, scan: Scan, rows: usize) -> Scan {
    let scan = scan.threads(random.pick(&[1, 2])).prefetch(random.pick(&[0, 2, 20]));
    match random.range(0..6) {
        0 => scan.batch_rows(rows / 20 + random.range(1..100)),
        1 => scan.batch_bytes(rows * random.pick(&[4, 40])),
        2 => scan.memory(random.pick(&[1, 100_000])),
        _ => scan,
    }
}

/// Row numbers, a range, a filter, a predicate and a limit, each perhaps, and the rows they leave.
struct RowChoice {
    apply: Box<dyn Fn(Scan) -> Scan>,
    rows: Vec<usize>,
}

impl RowChoice {
    fn random(random: &mut Random, data: &Dataset) -> Self {
        let mut choice = Self { apply: Box::new(|scan| scan), rows: (0..data.rows).collect() };
        if random.chance(0.35) {
            let share = random.pick(&[2.0 / (2 + data.rows) as f64, 0.003, 0.02, 0.3, 0.95]);
            let flags = random.flags(data.rows, share);
            let numbers = Vec::from_iter((0..data.rows as u64).filter(|&row| flags[row as usize]));
            choice =
                choice.and(|row| flags[row], move |scan| scan.rows(numbers.iter().rev().copied()));
        }
        if random.chance(0.25) {
            let start = random.range(0..=data.rows);
            let end = start + random.pick(&[1, 20, 300, data.rows / 2, data.rows]);
            let keeps = |row| (start..end).contains(&row);
            choice = choice.and(keeps, move |scan| scan.row_range(start as u64..end as u64));
        }
        for _ in 0..random.pick(&[0, 1, 1, 1, 2]) {
            let Filter { expr, verdicts } = Filter::random(random, data, 2);
            choice = choice
                .and(|row| verdicts[row] == Some(true), move |scan| scan.filter(expr.clone()));
        }
        if random.chance(0.2) {
            let (column, one_in) = (random.range(0..data.columns.len()), random.pick(&[2, 100]));
            let keeps = move |value: &Value| value.digest().is_multiple_of(one_in);
            choice = choice.and(
                |row| keeps(&data.columns[column][row]),
                move |scan| {
                    scan.predicate([format!("#{column}")], move |batch| {
                        let verdicts =
                            values_of(&batch.column(0)?).iter().map(keeps).collect::<Vec<_>>();
                        Ok(BooleanArray::from(verdicts))
                    })
                },
            );
        }
        if random.chance(0.2) {
            let limit = random.pick(&[1, 10, choice.rows.len() / 2, choice.rows.len()]);
            choice.rows.truncate(limit);
            choice = choice.and(|_| true, move |scan| scan.limit(limit as u64));
        }
        choice
    }

    fn and(mut self, keeps: impl Fn(usize) -> bool, step: impl Fn(Scan) -> Scan + 'static) -> Self {
        self.rows.retain(|&row| keeps(row));
        Self { apply: Box::new(move |scan| step((self.apply)(scan))), rows: self.rows }
    }
}

/// Asks each batch for a few rows of each column, and sometimes then for the whole column.
fn assert_parts_of_lazy_batches(random: &mut Random, scan: &Scan, expected: &Rows) {
    let mut first = 0;
    for batch in scan.lazy_batches().unwrap().map(Result::unwrap) {
        for (place, column) in expected.columns.iter().enumerate() {
            let column = &column[first..first + batch.num_rows()];
            let rows =
                Vec::from_iter((0..random.range(0..5)).map(|_| random.range(0..column.len())));
            let found = values_of(&batch.column_rows(place, &rows).unwrap());
            Rows::of([found]).assert_is(
                &Rows::of([rows.iter().map(|&row| column[row].clone()).collect()]),
                "some rows",
            );
            if random.chance(0.3) {
                let found = values_of(&batch.column(place).unwrap());
                Rows::of([found]).assert_is(&Rows::of([column.to_vec()]), "after some rows");
            }
        }
        first += batch.num_rows();
    }
    assert_eq!(first, expected.count);
}

fn assert_take(random: &mut Random, data: &Dataset, projection: &Projection, scan: &Scan) {
    let count = random.pick(&[1, 3, 12]).min(2 * data.rows);
    let rows = Vec::from_iter((0..count).map(|_| random.range(0..data.rows)));
    println!("take {rows:?}");
    let expected = projection.apply(data, &rows);
    match Rows::taken(scan, rows) {
        Ok(found) => found.assert_is(&expected, "take"),
        // One batch can hold only so many dictionary entries or runs, and only one order.
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
            let schema = scan.schema().unwrap();
            let is_ordered = format!("{schema:?}").contains("dict_is_ordered: true");
            assert!(is_ordered || !expected.fit(&schema), "{error}");
        }
    }
}

fn assert_map_keys(table: &Table, data: &Dataset) {
    for map in flat_maps(data) {
        let mut counts = BTreeMap::<_, u64>::new();
        for entries in map.values(data).into_iter().filter(|map| !map.is_null()).map(Value::entries)
        {
            for key in BTreeSet::from_iter(entries.iter().map(|entry| &entry.0)) {
                *counts.entry(key).or_default() += 1;
            }
        }
        let mut expected =
            Vec::from_iter(counts.into_iter().map(|(key, rows)| (map_key(key), rows)));
        expected.sort_by_key(|(_, rows)| Reverse(*rows));
        let found = table.map_keys(&map.to_string()).unwrap();
        let found = Vec::from_iter(found.iter().map(|key| (key.key().clone(), key.num_rows())));
        assert!(found == expected, "the keys of {map}");
    }
}
