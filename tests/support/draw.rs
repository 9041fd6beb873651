//! Random logical values of any type.

use std::collections::BTreeSet;

use dally::arrow::datatypes::{DataType, Field};

use super::scalars::{bounds, repeating, scalars};
use super::types::{map_fields, takes_null};
use super::{Random, Value};

/// `count` values for `field`. Lists and maps hold about `budget` elements in all, at most.
pub fn draw(random: &mut Random, field: &Field, count: usize, budget: usize) -> Vec<Value> {
    let mut values = draw_type(random, field.data_type(), field.is_nullable(), count, budget);
    if field.is_nullable() && takes_null(field.data_type()) {
        let share = random.pick(&[0.0, 0.0, 0.0, 0.003, 0.1, 0.1, 0.3, 0.5, 0.97, 1.0]);
        for (value, null) in values.iter_mut().zip(random.flags(count, share)) {
            if null {
                *value = Value::Null;
            }
        }
    }
    values
}

/// As [`draw`], but null only where the type gives `nullable` a meaning below the top.
pub fn draw_type(
    random: &mut Random,
    data_type: &DataType,
    nullable: bool,
    count: usize,
    budget: usize,
) -> Vec<Value> {
    use DataType::*;
    match data_type {
        _ if count == 0 => Vec::new(),
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) | Map(..)
            if count > 8 && random.chance(0.2) =>
        {
            repeats(random, count, |random, kinds| {
                draw_type(random, data_type, nullable, kinds, budget * kinds / count)
            })
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item)
            if random.chance(0.25) =>
        {
            windows(random, item, count, budget)
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            let longest = random.pick(&[0, 1, 4, 4, 12, 12, 300]).min(1 + budget / count);
            let (shortest, giant) = (random.pick(&[0, 0, 0, longest]), random.chance(0.1));
            let mut lengths: Vec<_> =
                (0..count).map(|_| random.range(shortest..=longest)).collect();
            if giant {
                lengths[random.range(0..count)] = budget / 4;
            }
            lists(random, item, &lengths, budget)
        }
        FixedSizeList(item, size) => lists(random, item, &vec![*size as usize; count], budget),
        Struct(fields) => {
            let mut rows = vec![Vec::new(); count];
            for field in fields {
                let values = draw(random, field, count, budget / fields.len());
                rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
            }
            rows.into_iter().map(Value::Struct).collect()
        }
        Map(_, sorted) => maps(random, data_type, *sorted, count, budget),
        Union(fields, _) => {
            let share = budget / fields.len();
            let variants: Vec<_> =
                fields.iter().map(|(id, field)| (id, draw(random, field, count, share))).collect();
            let used = random.pick(&[1, variants.len(), variants.len()]);
            let choose = |row: usize| {
                let (id, values) = &variants[random.range(0..used)];
                Value::Union(*id, Box::new(values[row].clone()))
            };
            (0..count).map(choose).collect()
        }
        Dictionary(_, values) => {
            // A window slides over the pool, so that a table has more values than any one batch.
            let kinds = random.pick(&[1, 4, 60, 400]).min(count);
            let pool = draw_type(random, values, nullable, kinds, budget * kinds / count);
            let choose = |row: usize| {
                let value = &pool[(row * kinds / count + random.range(0..30usize)) % kinds];
                if value.is_null() { Value::Null } else { value.clone() }
            };
            (0..count).map(choose).collect()
        }
        RunEndEncoded(_, values) => {
            let values = Field::new("", values.data_type().clone(), nullable);
            repeating(random, count, |random, kinds| {
                draw(random, &values, kinds, budget * kinds / count)
            })
        }
        scalar => scalars(random, scalar, count),
    }
}

fn lists(random: &mut Random, item: &Field, lengths: &[usize], budget: usize) -> Vec<Value> {
    let mut items = draw(random, item, lengths.iter().sum(), budget).into_iter();
    lengths.iter().map(|&length| Value::List(items.by_ref().take(length).collect())).collect()
}

/// Values from `draw` that repeat in runs, far apart or both, perhaps among some that do not.
pub fn repeats(
    random: &mut Random,
    count: usize,
    draw: impl FnOnce(&mut Random, usize) -> Vec<Value>,
) -> Vec<Value> {
    let kinds = random.pick(&[1, 3, 20, count / 40, count / 8, count / 5]).clamp(1, count);
    let (pool, longest_run) = (draw(random, kinds), random.pick(&[1, 1, 6, 2 * count / kinds]));
    let (drifts, mut values) = (random.chance(0.3), Vec::with_capacity(count));
    while values.len() < count {
        let kind = if drifts { values.len() * kinds / count } else { random.range(0..kinds) };
        let end = count.min(values.len() + random.range(1..=longest_run));
        values.resize(end, pool[kind].clone());
    }
    values
}

/// Lists that are windows on a sequence. They stay, move, grow and shrink, and now and then jump.
pub fn windows(random: &mut Random, item: &Field, count: usize, budget: usize) -> Vec<Value> {
    let longest = random.pick(&[5, 8, 20, 100]).min(1 + 2 * budget / count);
    let (farthest, jumps) = (random.pick(&[1, 1, 3, 40]), random.pick(&[0.0, 0.02, 0.1]));
    let [stays, empties, shrinks] = [0.5, 0.1, 0.1].map(|most| random.pick(&[0.0, most]));
    let (grows, mut window) = (random.chance(0.4), 0..longest);
    let next = |_| {
        if random.chance(jumps) {
            window = window.end..window.end + if grows { 1 } else { longest };
        } else if !random.chance(stays) {
            window.end += random.range(1..=farthest.min(longest));
            window.start = window.start.max(window.end.saturating_sub(longest));
        }
        let length = if random.chance(shrinks) { window.len() / 2 } else { window.len() };
        window.start..window.start + if random.chance(empties) { 0 } else { length }
    };
    let spans = Vec::from_iter((0..count).map(next));
    let used: usize = spans.iter().map(ExactSizeIterator::len).sum();
    let items = draw(random, item, window.end, budget * window.end.min(used) / used.max(1));
    let mut lists = Vec::from_iter(spans.into_iter().map(|span| items[span].to_vec()));
    // New items come at the front, or the oldest rows come last.
    match random.range(0..4) {
        0 => lists.iter_mut().for_each(|list| list.reverse()),
        1 => lists.reverse(),
        _ => {}
    }
    lists.into_iter().map(Value::List).collect()
}

/// Up to `count` different keys, in no order.
pub fn keys(random: &mut Random, field: &Field, count: usize) -> Vec<Value> {
    let plain = random.chance(0.6);
    let keys: BTreeSet<Value> = match field.data_type() {
        integer if integer.is_integer() && plain => {
            let (min, max) = bounds(integer);
            (0..count as i128).map(|key| Value::Int((key - 3).clamp(min, max))).collect()
        }
        text if text.is_string() && plain => {
            (0..count).map(|key| Value::Text(format!("key_{key}"))).collect()
        }
        _ => draw(random, field, count, count).into_iter().collect(),
    };
    let mut keys = Vec::from_iter(keys);
    random.shuffle(&mut keys);
    keys
}

fn maps(
    random: &mut Random,
    data_type: &DataType,
    must_sort: bool,
    count: usize,
    budget: usize,
) -> Vec<Value> {
    let (key_field, value_field) = map_fields(data_type);
    let common = random.pick(&[1, 3, 3, 8, 8, 20, 70, 140]).min(2 + 2 * budget / count);
    let rare = random.pick(&[0, 10, 10, count / 2]);
    let keys = keys(random, key_field, common + rare);
    let (common, rare) = keys.split_at(common.min(keys.len()));

    let mut rows = vec![Vec::new(); count];
    let mut add = |random: &mut Random, entries: Vec<(usize, Value)>| {
        let values = draw(random, value_field, entries.len(), budget / (common.len() + 1));
        for ((row, key), value) in entries.into_iter().zip(values) {
            rows[row].push((key, value));
        }
    };
    for key in common {
        let share = random.pick(&[1.0, 0.98, 0.5, 0.5, 0.3, 0.1, 0.01]);
        let present = random.flags(count, share);
        add(random, (0..count).filter(|&row| present[row]).map(|row| (row, key.clone())).collect());
    }
    let repeated = random.pick(&[0, 0, 0, 1, count / 5]);
    for (keys, entries) in [(rare, rare.len().min(count) * 2), (&keys[..], repeated)] {
        let entries = (0..entries).map(|_| (random.range(0..count), random.pick(keys))).collect();
        add(random, entries);
    }

    let sort = must_sort || random.chance(0.4);
    let shuffled_share = if must_sort { 0.0 } else { random.pick(&[0.0, 0.0, 0.02, 0.1, 1.0]) };
    let keep_repeats = repeated > 0;
    let finish = |mut entries: Vec<(Value, Value)>| {
        if !keep_repeats && !rare.is_empty() {
            let mut seen = BTreeSet::new();
            entries.retain(|entry| seen.insert(entry.0.clone()));
        }
        if sort {
            entries.sort_by(|a, b| a.0.cmp(&b.0));
        }
        if random.chance(shuffled_share) {
            random.shuffle(&mut entries);
        }
        Value::Map(entries)
    };
    rows.into_iter().map(finish).collect()
}
