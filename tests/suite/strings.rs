//! Text in few bytes in the file, and in the form that was asked for in a scan.

use std::collections::HashSet;
use std::sync::Arc;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use dally::arrow::datatypes::DataType::{Binary, Int8, LargeUtf8, Utf8, Utf8View};
use dally::{BlockScan, BlockStream, KeysAs, MapLayout, Scan, Strings, Table, WriteOptions};

use crate::support::layout::Feature::*;
use crate::support::layout::assert_uses;
use crate::support::rows::assert_scan;
use crate::support::strings::{FORMS, text_type, with_strings};
use crate::support::types::{dictionary_of, list_of, map_of, struct_of};
use crate::support::value::{column, map, values_of};
use crate::support::{Dataset, Random, Rows, Value, sql};

const KINDS: usize = 40;

fn word(number: usize) -> Value {
    Value::Text(format!("a word too long for a view, number {number}"))
}

fn few(number: usize) -> Value {
    word(number % KINDS)
}

/// Text of a few kinds at every depth, beside bytes that are not text.
fn everywhere() -> Dataset {
    let random = &mut Random::new(1);
    let mut rows = |make: fn(usize) -> Value| {
        column((0..1500).map(|row| (row % 17 > 0).then(|| make(random.range(0..KINDS * KINDS)))))
    };
    let mixed = |n| Value::Struct(vec![few(n), Value::Bytes(vec![0xFF; 20 + n % 3])]);
    let mixed_type = struct_of([("text", Utf8), ("bytes", Binary)]);
    let in_list =
        |n| Value::List(vec![Value::Struct(vec![few(n), Value::Bytes(vec![0xFF; 20])]); n % 3]);
    Dataset::of([
        ("text", Utf8, rows(few)),
        ("large", LargeUtf8, rows(few)),
        ("list", list_of(Utf8View), rows(|n| Value::List(vec![few(n), Value::Null, "".into()]))),
        (
            "m",
            map_of(Utf8, Utf8),
            rows(|n| map([(few(n % 3), few(n)), ("k".into(), few(n / KINDS))])),
        ),
        ("struct", mixed_type.clone(), rows(mixed)),
        ("mixed", list_of(mixed_type), rows(in_list)),
        ("kept", dictionary_of(Int8, LargeUtf8), rows(few)),
    ])
}

#[test]
fn each_form_gives_the_same_text_at_any_depth_however_the_rows_are_chosen() {
    let data = everywhere();
    let (all, tables) = (data.all(), data.tables(1000));
    let sevens = Vec::from_iter((0..data.rows).filter(|row| data.columns[0][*row] == word(7)));
    for (table, form) in tables[1..].iter().flat_map(|table| FORMS.map(|form| (table, form))) {
        let scan = with_strings(&table.scan(), form);
        Rows::read(&scan).unwrap().assert_is(&all, "all rows");
        assert_scan(&scan.clone().filter(sql("text LIKE '% 7'")), &all.take(sevens.clone()));
        let last = scan.clone().reverse(true).limit(600).batch_rows(250);
        Rows::read_lazily(&last).unwrap().assert_is(&all.take((900..1500).rev()), "reversed");
        let rows = [1499, 3, 1000, 3, 0];
        Rows::taken(&scan, rows).unwrap().assert_is(&all.take(rows), "taken");
        assert_eq!(scan.take(&[]).unwrap().schema(), scan.schema().unwrap());

        let keys = table.scan().columns(["m['k','absent']"]).keys_as(KeysAs::Struct);
        let expected = Rows::read(&keys).unwrap();
        Rows::read(&with_strings(&keys, form)).unwrap().assert_is(&expected, "keys");
        let stream = BlockScan::new().strings(form).read(BlockStream::new(table).unwrap());
        Rows::collect(&scan.schema().unwrap(), stream.unwrap()).unwrap().assert_is(&all, "blocks");
    }
}

#[test]
fn predicates_and_single_keys_see_the_form() {
    let data = everywhere();
    for (table, form) in data.tables(1500).iter().flat_map(|one| FORMS.map(|form| (one, form))) {
        let scan = table.scan().strings(form).columns(["m"]).predicate(["text"], move |batch| {
            assert_eq!(batch.column(0)?.data_type(), &text_type(form));
            Ok(BooleanArray::from(vec![true; batch.num_rows()]))
        });
        let batch = scan.lazy_batches().unwrap().next().unwrap().unwrap();
        let first = |map: &Value| (!map.is_null()).then(|| map.get(&"k".into()).cloned()).flatten();
        let expected = column(data.columns[3].iter().map(first));
        // Before the map is loaded, and after.
        for _ in 0..2 {
            let found = batch.column_key("m", "k").unwrap();
            assert_eq!(found.data_type(), &text_type(form));
            assert!(values_of(&found) == expected);
            batch.column("m").unwrap();
        }
    }
}

/// The text of a column, of a list's items, and of a map's keys and values.
fn texts(batch: &RecordBatch) -> [ArrayRef; 4] {
    let (list, map) = (batch["list"].as_list::<i32>(), batch["m"].as_map());
    [&batch["text"], list.values(), map.keys(), map.values()].map(Arc::clone)
}

fn batches_of(scan: Scan) -> Vec<RecordBatch> {
    let batches = Vec::from_iter(scan.batch_rows(256).batches().unwrap().map(Result::unwrap));
    assert_eq!(batches.len(), 6);
    batches
}

#[test]
fn the_views_of_all_batches_point_into_one_copy_of_a_dictionary() {
    let table = everywhere().table(WriteOptions::default().maps(MapLayout::Flat));
    let batches = batches_of(table.scan().strings(Strings::View));
    for place in 0..4 {
        let mut buffers = HashSet::new();
        for batch in &batches {
            let own = texts(batch)[place].as_string_view().data_buffers().to_vec();
            buffers.extend(
                own.iter().filter(|one| !one.is_empty()).map(|one| (one.as_ptr(), one.len())),
            );
        }
        assert_eq!(buffers.len(), 1, "place {place}");
        assert!(buffers.iter().all(|(_, bytes)| *bytes < 8000), "place {place}");
    }
}

#[test]
fn views_do_not_copy_the_text_of_repeated_rows_or_of_windows() {
    let maps = (0..1500).map(|row| map([(1, word(row % 40)), (2, word(row % 40 + 40))]));
    let windows = (0..1500).map(|row| Value::List(column((row..row + 30).map(word))));
    let data = Dataset::of([
        ("m", map_of(Int8, Utf8), column(maps)),
        ("list", list_of(Utf8), column(windows)),
    ]);
    let file = data.file(WriteOptions::default());
    assert_uses(&file, &[RepeatedRows, OverlappingLists]);
    let scan = Table::from_bytes(file).unwrap().scan().strings(Strings::View);
    let batch = scan.batches().unwrap().next().unwrap().unwrap();
    for text in [batch["m"].as_map().values(), batch["list"].as_list::<i32>().values()] {
        let text = text.as_string_view();
        let held: usize = text.data_buffers().iter().map(|buffer| buffer.len()).sum();
        assert!(held < text.total_buffer_bytes_used() / 15, "{held} bytes");
    }
}

#[test]
fn all_batches_share_the_dictionary_of_a_column_and_that_of_keys() {
    let table = everywhere().table(WriteOptions::default().maps(MapLayout::Flat));
    let batches = batches_of(table.scan().strings(Strings::Dictionary));
    for place in [0, 2] {
        let values = |batch| texts(batch)[place].as_any_dictionary().values().to_data();
        assert!(batches.iter().all(|batch| values(batch).ptr_eq(&values(&batches[0]))), "{place}");
    }
}

#[test]
fn a_digit_takes_four_bits_and_what_all_strings_share_takes_none() {
    type Make = fn(u64) -> String;
    let kinds: [(Make, usize); 4] = [
        (|n| format!("{n:016x}"), 16),
        (
            |n| {
                format!(
                    "{:08X}-{:04X}-4000-8000-00000000{:04X}",
                    n >> 32,
                    n as u16,
                    (n >> 16) as u16
                )
            },
            16,
        ),
        (|n| format!("№ {:09} of the spring", n % 1_000_000_000), 9),
        (|n| (n as i64).to_string(), 21),
    ];
    let random = &mut Random::new(2);
    for (make, digits) in kinds {
        let texts = column((0..4000).map(|_| Value::Text(make(random.bits()))));
        let data = Dataset::of([("x", Utf8, texts)]);
        let file = data.file(WriteOptions::default());
        assert_uses(&file, &[Digits]);
        assert!(file.len() < 4000 * digits / 2 + 1000, "{}: {} bytes", make(1), file.len());
        let scan = Table::from_bytes(file).unwrap().scan();
        Rows::read(&scan).unwrap().assert_is(&data.all(), "all rows");
        let rows = [3999, 1, 2, 2049];
        Rows::taken(&scan, rows).unwrap().assert_is(&data.all().take(rows), "taken");
    }
}
