//! Random scans, checked against evaluating them in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use dally::arrow::array::BooleanArray;
use dally::{
    Bytes, ErrorKind, IoMode, LazyBatch, ReadFrom, Scan, SourceProfile, Table, WriteOptions,
};

use super::filter::Filter;
use super::layout::{Features, features};
use super::paths::{flat_maps, has_plain_keys, map_key};
use super::projection::Projection;
use super::source::LoggingSource;
use super::strings::{assert_valid, with_random_strings};
use super::value::{column, values_of};
use super::{Dataset, Random, Rows, Value};

/// Writes `data` under random options, and checks all its rows, its keys and `queries` scans.
pub fn assert_queries(random: &mut Random, data: &Dataset, queries: usize) -> Features {
    let keeps_order = flat_maps(data).is_empty() || random.chance(0.75);
    let file = data.random_file_from(random, WriteOptions::default().any_key_order(!keeps_order));
    if keeps_order {
        assert_queries_of(random, data, &file, queries);
    } else {
        assert_queries_of(random, &in_order_of(&file, data), &file, queries);
    }
    features(&file)
}

/// `data` with its keys in the order that `file` has. Checks that nothing else differs.
pub fn in_order_of(file: &Bytes, data: &Dataset) -> Dataset {
    let found = Rows::read(&Table::from_bytes(file.clone()).unwrap().scan()).unwrap();
    let [sorted, expected] = [found.clone(), data.all()].map(|mut rows| {
        for (column, field) in rows.columns.iter_mut().zip(data.schema.fields()) {
            column.iter_mut().for_each(|value| value.sort_keys(field.data_type()));
        }
        rows
    });
    sorted.assert_is(&expected, "in any order");
    Dataset { columns: found.columns, schema: data.schema.clone(), batches: Vec::new(), ..*data }
}

/// As [`assert_queries`], for a `file` that holds `data`.
pub fn assert_queries_of(random: &mut Random, data: &Dataset, file: &Bytes, queries: usize) {
    let table = open(random, file);
    let all = data.all();
    Rows::read(&table.scan()).unwrap().assert_is(&all, "all rows");
    assert_map_keys(&table, data);
    assert_a_few_rows(random, file, &all);
    for _ in 0..queries {
        let projection = Projection::random(random, data);
        println!("{:?} as {:?}", projection.columns(), projection.keys_as);
        let scan = |random: &mut Random| {
            let scan = open(random, file).scan().select(projection.columns());
            with_random_strings(random, scan.keys_as(projection.keys_as))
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
        let scan = with_random_strings(random, whole.clone());
        let scan = scan.rows(rows.iter().map(|&row| row as u64));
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
    let scan = if random.chance(0.6) {
        scan.read_from(if random.chance(0.8) { ReadFrom::RowCopy } else { ReadFrom::Columns })
    } else {
        scan
    };
    match random.range(0..6) {
        0 => scan.batch_rows(rows / 20 + random.range(1..100)),
        1 => scan.batch_bytes(rows * random.pick(&[4, 40])),
        2 => scan.memory(random.pick(&[1, 100_000])),
        _ => scan,
    }
}

/// Row numbers, a range, a filter, a predicate, reversal and a limit, each perhaps, and the rows
/// they leave.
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
        if random.chance(0.15) {
            choice.rows.reverse();
            choice = choice.and(|_| true, |scan| scan.reverse(true));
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
            let found = batch.column_rows(place, &rows).unwrap();
            assert_eq!(found.data_type(), batch.schema().field(place).data_type());
            assert_valid(&found);
            Rows::of([values_of(&found)]).assert_is(
                &Rows::of([rows.iter().map(|&row| column[row].clone()).collect()]),
                "some rows",
            );
            if has_plain_keys(found.data_type()) && random.chance(0.3) {
                assert_one_key(random, (&batch, place), column);
            }
            if random.chance(0.3) {
                let found = values_of(&batch.column(place).unwrap());
                Rows::of([found]).assert_is(&Rows::of([column.to_vec()]), "after some rows");
            }
        }
        first += batch.num_rows();
    }
    assert_eq!(first, expected.count);
}

/// Asks a batch for a key that one of its `maps` has.
fn assert_one_key(random: &mut Random, (batch, place): (&LazyBatch, usize), maps: &[Value]) {
    let entries = maps.iter().filter(|map| !map.is_null()).flat_map(Value::entries);
    let Some((key, _)) = entries.take(random.range(1..100)).last() else { return };
    let found = batch.column_key(place, map_key(key)).unwrap();
    assert_valid(&found);
    let value = |map: &Value| (!map.is_null()).then(|| map.get(key).cloned()).flatten();
    let expected = Rows::of([column(maps.iter().map(value))]);
    Rows::of([values_of(&found)]).assert_is(&expected, "one key");
}

fn assert_take(random: &mut Random, data: &Dataset, projection: &Projection, scan: &Scan) {
    let count = random.pick(&[1, 3, 12]).min(2 * data.rows);
    let rows = Vec::from_iter((0..count).map(|_| random.range(0..data.rows)));
    println!("take {rows:?}");
    let expected = projection.apply(data, &rows);
    let schema = scan.schema().unwrap();
    let outcome = scan.take(&Vec::from_iter(rows.into_iter().map(|row| row as u64)));
    // One batch can hold only so many dictionary entries or runs, and only one order.
    if !outcome.as_ref().is_ok_and(|batch| batch.schema() == schema) {
        let is_ordered = format!("{schema:?}").contains("dict_is_ordered: true");
        assert!(is_ordered || !expected.fit(&schema), "{outcome:?}");
    }
    match outcome {
        Ok(batch) => {
            let found = Rows::collect(&batch.schema(), (count > 0).then_some(Ok(batch)));
            found.unwrap().assert_is(&expected, "take");
        }
        Err(error) => assert_eq!(error.kind(), ErrorKind::Limit, "{error}"),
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
