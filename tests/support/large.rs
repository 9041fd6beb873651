//! Random tables that are large enough for zones, paged dictionaries, overflow buckets, row
//! indexes, key lists and repeats, and for the writer to sort a map in several segments.

use dally::arrow::datatypes::{DataType, Field, Schema};

use super::draw::{draw, keys, repeats, windows};
use super::paths::has_plain_keys;
use super::types::{Types, map_fields};
use super::{Dataset, Random, Value};

pub fn long_columns(random: &mut Random) -> Dataset {
    let rows = random.pick(&[10_000, 20_000, 40_000, 70_000]) + random.range(0..100);
    let field = |name| {
        let (nullable, depth) = (random.chance(0.7), random.pick(&[0, 0, 0, 2]));
        Types { random, repeat_names: false }.field(name, nullable, depth)
    };
    let schema = Schema::new(["a", "b"].map(field).to_vec());
    let columns = schema.fields().iter().map(|field| draw(random, field, rows, 2 * rows)).collect();
    Dataset::in_random_batches(random, schema, rows, columns)
}

/// Lists of any items that are windows, or that repeat, beside the row numbers.
pub fn shared_lists(random: &mut Random) -> Dataset {
    let (rows, nullable, depth) =
        (random.pick(&[40, 600, 3000]), random.chance(0.7), random.pick(&[0, 0, 1, 2]));
    let item = Types { random, repeat_names: false }.field("item", nullable, depth);
    let mut lists = match random.chance(0.6) {
        true => windows(random, &item, rows, 8 * rows),
        false => repeats(random, rows, |random, kinds| windows(random, &item, kinds, 8 * kinds)),
    };
    add_nulls(random, &mut lists);
    let kinds = [DataType::List, DataType::List, DataType::LargeList, DataType::ListView];
    let data_type = random.pick(&kinds)(item.into());
    beside_row_numbers(random, data_type, lists)
}

/// A map with dozens of keys of falling coverage and a long tail, beside the row numbers.
pub fn wide_map(random: &mut Random) -> Dataset {
    let data_type = flat_map_type(random);
    let (rows, common) = random.pick(&[(4000, 150), (9000, 40), (9000, 40), (70_000, 3)]);
    let coverage = Vec::from_iter((1..=common).map(|rank| 2.0 / rank as f64 + 0.03));
    let tail = random.pick(&[0, 50, 3000]);
    let maps = maps(random, &data_type, rows, &coverage, tail);
    beside_row_numbers(random, data_type, maps)
}

/// A map with hundreds of keys, of which a row has a few.
pub fn sparse_map(random: &mut Random) -> Dataset {
    let data_type = flat_map_type(random);
    let (rows, common) = (random.range(1100..4500), random.pick(&[60, 200, 400]));
    let (top, tail) = (random.pick(&[0.1, 1.0]), random.pick(&[0, 0, 40, rows]));
    let coverage = (1..=common).map(|rank| top / (rank * rank) as f64 + 2.5 / common as f64);
    let maps = maps(random, &data_type, rows, &Vec::from_iter(coverage), tail);
    beside_row_numbers(random, data_type, maps)
}

/// A map whose rows repeat. The distinct ones are full or sparse, and may have a tail.
pub fn repeated_map(random: &mut Random) -> Dataset {
    let (data_type, rows) = (flat_map_type(random), random.pick(&[300, 1500, 3000]));
    let (common, share) = random.pick(&[(10, 1.0), (20, 0.5), (250, 0.035)]);
    let mut maps = repeats(random, rows, |random, kinds| {
        let tail = random.pick(&[0, 5, 3 * kinds]);
        maps(random, &data_type, kinds, &vec![share; common], tail)
    });
    add_nulls(random, &mut maps);
    beside_row_numbers(random, data_type, maps)
}

/// Sparse maps and repeats, side by side in a struct that may be null.
pub fn maps_in_a_struct(random: &mut Random) -> Dataset {
    let both = [sparse_map, repeated_map];
    let kinds = [both[0], both[1], random.pick(&both)];
    let parts = kinds.map(|make| make(random));
    let rows = parts.iter().map(|part| part.rows).min().unwrap();
    let field = |at: usize| parts[at].schema.field(0).clone().with_name(format!("m{at}"));
    let record = |row: usize| parts.iter().map(|part| part.columns[0][row].clone()).collect();
    let mut records = Vec::from_iter((0..rows).map(record).map(Value::Struct));
    add_nulls(random, &mut records);
    beside_row_numbers(random, DataType::Struct((0..3).map(field).collect()), records)
}

fn flat_map_type(random: &mut Random) -> DataType {
    let depth = random.pick(&[1, 1, 2]);
    let mut types = std::iter::repeat_with(|| Types { random, repeat_names: false }.map(depth));
    types.find(has_plain_keys).unwrap()
}

fn add_nulls(random: &mut Random, values: &mut [Value]) {
    let share = random.pick(&[0.0, 0.0, 0.05, 0.5]);
    let flags = random.flags(values.len(), share);
    values.iter_mut().zip(flags).filter(|pair| pair.1).for_each(|pair| *pair.0 = Value::Null);
}

/// Each common key is in its share of the rows. The `tail` entries have any key, even a row's own.
fn maps(
    random: &mut Random,
    data_type: &DataType,
    rows: usize,
    coverage: &[f64],
    tail: usize,
) -> Vec<Value> {
    let (key, value) = map_fields(data_type);
    let keys = keys(random, key, coverage.len() + tail);
    let mut maps = vec![Vec::new(); rows];
    let mut add = |random: &mut Random, entries: Vec<(usize, &Value)>| {
        let values = draw(random, value, entries.len(), 2 * entries.len());
        for ((row, key), value) in entries.into_iter().zip(values) {
            maps[row].push((key.clone(), value));
        }
    };
    for (key, share) in keys.iter().zip(coverage) {
        let present = random.flags(rows, *share);
        add(random, (0..rows).filter(|&row| present[row]).map(|row| (row, key)).collect());
    }
    let strays = (0..tail).map(|_| (random.range(0..rows), &keys[random.range(0..keys.len())]));
    let strays = strays.collect();
    add(random, strays);

    let must_sort = matches!(data_type, DataType::Map(_, true));
    let (sort, shuffled_share) = (random.chance(0.4), random.pick(&[0.0, 0.02, 0.08, 1.0]));
    let (blank_share, has_duplicate_keys) = (random.pick(&[0.0, 0.08]), random.chance(0.5));
    let finish = |mut entries: Vec<(Value, Value)>| {
        if sort || must_sort {
            entries.sort_by(|a, b| a.0.cmp(&b.0));
        }
        if !must_sort && random.chance(shuffled_share) {
            if has_duplicate_keys && let [(key, _), .., (_, value)] = &entries[..] {
                entries.push((key.clone(), value.clone()));
            }
            random.shuffle(&mut entries);
        }
        match random.chance(blank_share) {
            true => random.pick(&[Value::Null, Value::Map(Vec::new())]),
            false => Value::Map(entries),
        }
    };
    maps.into_iter().map(finish).collect()
}

fn beside_row_numbers(random: &mut Random, data_type: DataType, values: Vec<Value>) -> Dataset {
    let rows = values.len();
    let columns = vec![values, (0..rows as i64).map(Value::from).collect()];
    let fields = vec![Field::new("m", data_type, true), Field::new("id", DataType::Int64, false)];
    Dataset::in_random_batches(random, Schema::new(fields), rows, columns)
}
