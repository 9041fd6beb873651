//! Edits of one file give what a plain table would, whatever its layout.

use std::sync::Arc;

use dally::arrow::array::RecordBatchIterator;
use dally::arrow::datatypes::DataType::{Int32, Int64, Map, Utf8};
use dally::arrow::datatypes::{Field, Schema};
use dally::{Bytes, Column, Edit, MapLayout, ReadFrom, Result, Table, WriteOptions};

use crate::support::dataset::random_rows;
use crate::support::layout::Feature::*;
use crate::support::layout::{Features, features, for_seeds_reaching};
use crate::support::query::{assert_queries_of, in_order_of};
use crate::support::types::{Types, map_of};
use crate::support::value::{column, map};
use crate::support::{Dataset, Random, Rows, Value, for_seeds, sql};

pub fn adding(data: &Dataset, on: Option<&str>) -> Edit {
    Edit::add(
        RecordBatchIterator::new(data.batches.clone().into_iter().map(Ok), data.schema.clone()),
        on,
    )
}

/// The file after an edit, which must pass `verify`.
pub fn edited(file: &Bytes, edit: Edit) -> Result<Bytes> {
    let file = Bytes::from(edit.write_to(&Table::from_bytes(file.clone())?, Vec::new())?);
    let damage = Table::from_bytes(file.clone())?.verify()?;
    assert!(damage.is_empty(), "{damage:?}");
    Ok(file)
}

fn keep_rows(data: &mut Dataset, is_kept: impl Fn(usize) -> bool) {
    let Rows { count, columns } = data.all().take((0..data.rows).filter(|row| is_kept(*row)));
    (data.rows, data.columns) = (count, columns);
}

/// A map in one of the shapes for which the writer has a layout of its own.
pub fn maps(random: &mut Random, rows: usize, is_sorted: bool) -> Vec<Value> {
    let (keys, share) = random.pick(&[(6, 0.8), (24, 0.3), (150, 0.02)]);
    let shuffled = if is_sorted { 0.0 } else { random.pick(&[0.0, 0.05, 1.0]) };
    let (tail, twice) = (random.pick(&[0.0, 0.1]), random.pick(&[0.0, 0.0, 0.05]));
    let distinct = random.pick(&[rows, rows, rows / 8]);
    let row = |row: usize| {
        let mut own = Vec::from_iter((0..keys).filter(|_| random.chance(share)).map(|key| 2 * key));
        own.extend(random.chance(tail).then(|| 2 * random.range(0..300) + 1));
        own.extend(own.first().copied().filter(|_| random.chance(twice)));
        own.sort();
        if random.chance(shuffled) {
            random.shuffle(&mut own);
        }
        let entry = |key: i64| (key, random.chance(0.9).then(|| random.bits() as i64));
        if row % 41 == 7 { Value::Null } else { map(own.into_iter().map(entry)) }
    };
    let pool = column((0..distinct).map(row));
    column((0..rows).map(|row| pool[row * distinct / rows].clone()))
}

/// Keys that have streams, that lie in buckets, and that no row has.
fn some_keys(random: &mut Random) -> Vec<i64> {
    let count = random.pick(&[1, 1, 3, 8]);
    let mut keys = Vec::from_iter((0..count).map(|_| {
        let (common, rare, new) =
            (2 * random.range(0..6), random.range(0..600), random.range(900..903));
        random.pick(&[common, common, rare, new])
    }));
    keys.sort();
    keys.dedup();
    keys
}

fn without(row: &Value, is_gone: impl Fn(&Value) -> bool) -> Value {
    let Value::Map(entries) = row else { return Value::Null };
    Value::Map(entries.iter().filter(|entry| !is_gone(&entry.0)).cloned().collect())
}

fn drop_keys(random: &mut Random, data: &mut Dataset, file: &Bytes) -> Bytes {
    let keys = some_keys(random);
    let is_gone = |key: &Value| keys.iter().any(|own| *key == (*own).into());
    data.columns[1].iter_mut().for_each(|row| *row = without(row, is_gone));
    edited(file, Edit::drop([Column::new("m").keys(keys)])).unwrap()
}

fn set_keys(random: &mut Random, data: &mut Dataset, file: &Bytes) -> Bytes {
    let (keys, share) = (some_keys(random), random.pick(&[1.0, 0.5, 0.01]));
    let mut rows = Vec::from_iter((0..data.rows).filter(|_| random.chance(share)));
    let on = (rows.len() < data.rows || random.chance(0.5)).then_some("id");
    if on.is_some() {
        random.shuffle(&mut rows);
    }
    let new = column(rows.iter().map(|row| {
        let own = Vec::from_iter(keys.iter().filter(|_| random.chance(0.7)));
        let entries = own.into_iter().map(|key| (*key, random.chance(0.9).then_some(*row as i64)));
        Some(map(entries)).filter(|_| row % 29 > 0)
    }));
    let (before, map_type) = (data.columns[1].clone(), data.schema.field(1).data_type().clone());
    for (row, new) in rows.iter().zip(&new).filter(|(_, new)| !new.is_null()) {
        let kept = without(&before[*row], |key| new.get(key).is_some());
        let mut entries =
            [if kept.is_null() { &[] } else { kept.entries() }, new.entries()].concat();
        if let Map(_, true) = map_type {
            entries.sort_by(|a, b| a.0.cmp(&b.0));
        }
        data.columns[1][*row] = Value::Map(entries);
    }
    let ids = column(rows.iter().map(|row| data.columns[0][*row].clone()));
    let new = match on {
        Some(_) => Dataset::of([("m", map_type, new), ("id", Int64, ids)]),
        None => Dataset::of([("m", map_type, new)]),
    };
    let file = edited(file, adding(&new, on)).unwrap();
    // A new entry may stand anywhere, but the others keep their order.
    *data = in_order_of(&file, data);
    let is_named = |key: &Value| keys.iter().any(|own| *key == (*own).into());
    for (row, (before, after)) in before.iter().zip(&data.columns[1]).enumerate() {
        assert!(before.is_null() || without(before, is_named) == without(after, is_named), "{row}");
    }
    file
}

fn delete(random: &mut Random, data: &mut Dataset, file: &Bytes) -> Bytes {
    let (start, count) = (random.range(0..3000), random.pick(&[1, 20, 900]));
    let ids = data.columns[0].clone();
    keep_rows(data, |row| !(start.into()..(start + count).into()).contains(&ids[row]));
    edited(file, Edit::delete(sql(&format!("id >= {start} AND id < {}", start + count)))).unwrap()
}

#[test]
fn random_edits_of_a_map_in_any_layout_agree_with_a_plain_table() {
    let wanted = [
        ListsAlone,
        ListsAndSlots,
        ListsAndBuckets,
        RepeatedRowsAndBuckets,
        RepeatedRowsAndOrder,
        RowIndex,
        RowCopy,
        Index,
    ];
    for_seeds_reaching(&wanted, 60, |random| -> Features {
        let (rows, is_sorted) = (random.pick(&[600, 1500, 4200]), random.chance(0.1));
        let Map(entries, _) = map_of(Int32, Int64) else { unreachable!() };
        let maps = ("m", Map(entries, is_sorted), maps(random, rows, is_sorted));
        let data = Dataset::of([("id", Int64, column(0..rows as i64)), maps]);
        let options = WriteOptions::default()
            .maps(random.pick(&[
                MapLayout::Auto,
                MapLayout::Flat,
                MapLayout::Flat,
                MapLayout::Plain,
            ]))
            .stripe_rows(random.pick(&[rows, rows, rows / 2]))
            .index(random.pick(&[None, None, Some("id, m, m[0], m[2], m[900]")]))
            .any_key_order(random.chance(0.15));
        let mut file = data.file(options.row_copy(random.chance(0.1)));
        let (mut data, before) = (in_order_of(&file, &data), features(&file));
        for _ in 0..3 {
            let edits = [drop_keys, drop_keys, set_keys, set_keys, delete];
            file = random.pick(&edits)(random, &mut data, &file);
            let found = Rows::read(
                &Table::from_bytes(file.clone()).unwrap().scan().read_from(ReadFrom::Columns),
            );
            found.unwrap().assert_is(&data.all(), "the columns");
        }
        assert_queries_of(random, &data, &file, 2);
        let after = features(&file);
        assert!(
            data.rows == 0
                || [RowCopy, Index].iter().all(|it| before.contains(it) == after.contains(it))
        );
        before
    });
}

#[test]
fn columns_of_any_type_can_be_added_replaced_and_dropped_and_their_rows_deleted() {
    for_seeds(50, |random| {
        let rows = random_rows(random).min(1500);
        let schema = Types { random, repeat_names: false }.schema(3);
        let mut data = Dataset::random(random, schema, rows);
        let file = data.random_file(random);
        let new = Dataset::of([("row number", Int64, column(0..data.rows as i64))]);
        let (file, mut fields) =
            (edited(&file, adding(&new, None)).unwrap(), data.schema.fields().to_vec());
        fields.push(new.schema.fields()[0].clone());
        data.columns.extend(new.columns);

        let gone = random.range(0..3);
        let (field, mut values) = (fields.remove(gone), data.columns.remove(gone));
        let mut file = edited(&file, Edit::drop([Column::at(gone)])).unwrap();
        let field = Arc::new(Field::clone(&field).with_nullable(true));
        let fits = Rows::of([values.clone()]).fit(&Schema::new([field.clone()]).into());
        if fits && !field.data_type().to_string().contains("Dictionary") {
            for _ in ["added", "replaced"] {
                random.shuffle(&mut values);
                let new = Dataset::of_fields([(Field::clone(&field), values.clone())]);
                file = edited(&file, adding(&new, None)).unwrap();
                if let Map(..) = field.data_type() {
                    break;
                }
            }
            fields.push(field);
            data.columns.push(values);
        }

        data.schema = Schema::new_with_metadata(fields, data.schema.metadata().clone()).into();
        let step = random.pick(&[1, 3, 500]);
        file = edited(&file, Edit::delete(sql(&format!("\"row number\" % {step} = 0")))).unwrap();
        keep_rows(&mut data, |row| row % step > 0);
        assert_queries_of(random, &data, &file, 1);
    });
}

#[test]
fn rows_that_the_new_data_does_not_name_keep_their_values_and_are_null_in_new_columns() {
    let users = column([Some("ann"), Some("bo"), None, Some("ann"), Some("cy")]);
    let file = Dataset::of([("user", Utf8, users.clone()), ("n", Int32, column(1..=5))]);
    let new = Dataset::of([
        ("note", Utf8, column(["of cy", "of ann"])),
        ("user", Utf8, column(["cy", "ann"])),
        ("n", Int64, column([None, Some(10)])),
    ]);
    let file =
        edited(&file.file(WriteOptions::default().stripe_rows(2)), adding(&new, Some("user")));
    let table = Table::from_bytes(file.unwrap()).unwrap();
    let numbers = column([Some(10), Some(2), Some(3), Some(10), None]);
    let notes = column([Some("of ann"), None, None, Some("of ann"), Some("of cy")]);
    Rows::read(&table.scan()).unwrap().assert_is(&Rows::of([users, numbers, notes]), "all");
    assert_eq!(table.schema().field(1).data_type(), &Int32);
}
