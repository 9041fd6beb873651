//! Random tables that are large enough for zones, paged dictionaries, overflow buckets and row
//! indexes, and for the writer to sort a map in several segments.

use dally::arrow::datatypes::{DataType, Field, Schema};

use super::draw::{draw, keys};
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

/// A map with dozens of keys of falling coverage and a long tail, beside the row numbers.
pub fn wide_map(random: &mut Random) -> Dataset {
    let data_type = std::iter::repeat_with(|| Types { random, repeat_names: false }.map(1))
        .find(has_plain_keys)
        .unwrap();
    let (key, value) = map_fields(&data_type);
    let (rows, common) = random.pick(&[(4000, 150), (9000, 40), (9000, 40), (70_000, 3)]);
    let tail = random.pick(&[0, 50, 3000]);
    let keys = keys(random, key, common + tail);
    let mut maps = vec![Vec::new(); rows];
    let mut add = |random: &mut Random, entries: Vec<(usize, &Value)>| {
        let values = draw(random, value, entries.len(), 2 * entries.len());
        for ((row, key), value) in entries.into_iter().zip(values) {
            maps[row].push((key.clone(), value));
        }
    };
    for (rank, key) in keys.iter().take(common).enumerate() {
        let present = random.flags(rows, 2.0 / (1 + rank) as f64 + 0.03);
        add(random, (0..rows).filter(|&row| present[row]).map(|row| (row, key)).collect());
    }
    let strays = (0..tail).map(|_| (random.range(0..rows), &keys[random.range(0..keys.len())]));
    let strays = strays.collect();
    add(random, strays);

    let must_sort = matches!(data_type, DataType::Map(_, true));
    let (sort, shuffled_share) = (random.chance(0.4), random.pick(&[0.0, 0.0, 0.02, 1.0]));
    let null_share = random.pick(&[0.0, 0.05]);
    let finish = |mut entries: Vec<(Value, Value)>| {
        if sort || must_sort {
            entries.sort_by(|a, b| a.0.cmp(&b.0));
        }
        if !must_sort && random.chance(shuffled_share) {
            random.shuffle(&mut entries);
        }
        if random.chance(null_share) { Value::Null } else { Value::Map(entries) }
    };
    let columns =
        vec![maps.into_iter().map(finish).collect(), (0..rows as i64).map(Value::from).collect()];
    let fields =
        vec![Field::new("m", data_type.clone(), true), Field::new("id", DataType::Int64, false)];
    Dataset::in_random_batches(random, Schema::new(fields), rows, columns)
}
