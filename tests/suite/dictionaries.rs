//! Categories keep their values and codes, and merged dictionaries never outgrow their keys.

use std::sync::Arc;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::Int32Type;
use dally::arrow::array::{
    Array, ArrayRef, DictionaryArray, Int8Array, Int32Array, LargeStringArray, ListArray,
    RecordBatch, StringArray, StructArray,
};
use dally::arrow::buffer::OffsetBuffer;
use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::{Field, Schema};
use dally::{Scan, Table, WriteOptions};

use crate::support::dataset::batch_of;
use crate::support::rows::assert_scan;
use crate::support::types::{dictionary_of, list_of, map_of, struct_of};
use crate::support::value::{column, map, values_of};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Rows, Value, sql};

fn words(count: usize) -> ArrayRef {
    Arc::new(StringArray::from_iter_values((0..count).rev().map(|n| format!("word-{n:06}"))))
}

fn category(codes: impl IntoIterator<Item = i32>, values: &ArrayRef) -> ArrayRef {
    Arc::new(DictionaryArray::new(Int32Array::from_iter_values(codes), values.clone()))
}

fn scan_of(arrays: impl IntoIterator<Item = ArrayRef>, options: WriteOptions) -> Scan {
    let batch = |array| RecordBatch::try_from_iter_with_nullable([("c", array, true)]).unwrap();
    let batches = Vec::from_iter(arrays.into_iter().map(batch));
    Table::from_bytes(write_batches(&batches[0].schema(), batches, options)).unwrap().scan()
}

/// The dictionary at the end of each array's first children.
fn innermost(array: &ArrayRef) -> &DictionaryArray<Int32Type> {
    match array.data_type() {
        Struct(_) => innermost(array.as_struct().column(0)),
        List(_) => innermost(array.as_list::<i32>().values()),
        _ => array.as_dictionary(),
    }
}

#[test]
fn a_shared_category_keeps_its_codes_and_unused_values_at_any_depth() {
    let nested = |array: ArrayRef| -> ArrayRef {
        let inner = Arc::new(StructArray::try_from(vec![("x", array)]).unwrap());
        let item = Arc::new(Field::new_list_field(inner.data_type().clone(), true));
        let offsets = OffsetBuffer::from_repeated_length(1, inner.len());
        Arc::new(ListArray::new(item, offsets, inner, None))
    };
    let codes = [40, 3, 3, 17, 0, 49, 8, 8, 21];
    for wrap in [|array| array, nested] {
        // Equal values make one dictionary, even in separate arrays.
        let arrays = codes.chunks(3).map(|codes| wrap(category(codes.to_vec(), &words(50))));
        let scan = scan_of(arrays, stripes_of(4));
        let all = Vec::from_iter(scan.batches().unwrap().map(Result::unwrap));
        let taken = vec![scan.take(&[8, 0, 4]).unwrap()];
        for (batches, expected) in [(all, &codes[..]), (taken, &[21, 40, 0])] {
            let arrays = Vec::from_iter(batches.iter().map(|batch| innermost(batch.column(0))));
            assert!(arrays.iter().all(|array| *array.values() == words(50)));
            let read = arrays.iter().flat_map(|array| array.keys().values().to_vec());
            assert_eq!(Vec::from_iter(read), expected);
        }
    }
}

#[test]
fn a_large_category_is_stored_once_and_not_in_every_stripe() {
    let values = words(20_000);
    let scan = scan_of([category((0..1000).map(|row| row * 19), &values)], stripes_of(100));
    let batches = Vec::from_iter(scan.batches().unwrap().map(Result::unwrap));
    let sizes = batches.iter().map(|batch| innermost(batch.column(0)).values().len());
    assert_eq!(Vec::from_iter(sizes), [&[20_000][..], &[100; 9]].concat());
    assert_scan(&scan, &Rows::of([values_of(&category((0..1000).map(|row| row * 19), &values))]));
}

#[test]
fn a_dictionary_that_changes_between_batches_keeps_its_values() {
    let text = |words: &[&str]| -> ArrayRef { Arc::new(LargeStringArray::from(words.to_vec())) };
    let arrays = [
        category([2, 1], &text(&["a", "b", "a"])),
        category([3, 0], &text(&["a", "b", "a", "c"])),
        category([0, 1, 2], &text(&["c", "d", "a"])),
        category([2, 1], &text(&["a", "b", "a"])),
    ];
    let expected = arrays.iter().flat_map(|array| values_of(array)).collect();
    assert_scan(&scan_of(arrays, WriteOptions::default()), &Rows::of([expected]));
}

#[test]
fn a_dictionary_that_is_changed_in_place_is_not_taken_for_the_last_one() {
    let schema = Arc::new(Schema::new(vec![Field::new("c", dictionary_of(Int32, Int32), true)]));
    let mut writer = dally::Writer::new(Vec::new(), schema.clone(), Default::default()).unwrap();
    let mut values = Int32Array::from_iter_values(0..100);
    for _ in 0..3 {
        let array = category([5], &(Arc::new(values.clone()) as ArrayRef));
        writer.write(&batch_of(&schema, vec![array], 1)).unwrap();
        values = values.unary_mut(|value| value + 1000).expect("the writer keeps no reference");
    }
    let scan = Table::from_bytes(writer.finish().unwrap()).unwrap().scan();
    assert_scan(&scan, &Rows::of([column([5, 1005, 2005])]));
}

fn ordered(levels: &ArrayRef, keys: &[i8]) -> RecordBatch {
    let field = Field::new("level", dictionary_of(Int8, Utf8), true).with_dict_is_ordered(true);
    let array = DictionaryArray::new(Int8Array::from(keys.to_vec()), levels.clone());
    batch_of(&Arc::new(Schema::new(vec![field])), vec![Arc::new(array)], keys.len())
}

#[test]
fn an_ordered_dictionary_keeps_its_order_under_any_selection() {
    let levels: ArrayRef = Arc::new(StringArray::from(vec!["low", "medium", "unused", "high"]));
    let batches = [[3, 3, 1], [1, 0, 3], [0, 0, 0]].map(|keys| ordered(&levels, &keys));
    let file = write_batches(&batches[0].schema(), batches, stripes_of(4));
    let scan = Table::from_bytes(file).unwrap().scan();
    let taken = scan.take(&[8, 0, 4]).unwrap();
    for scan in
        [scan.clone(), scan.clone().rows([8, 0, 4]), scan.clone().filter(sql("level <> 'medium'"))]
    {
        let mut batches: Vec<_> = scan.batches().unwrap().map(Result::unwrap).collect();
        assert!(!batches.is_empty());
        batches.push(taken.clone());
        for batch in batches {
            assert_eq!(values_of(batch.column(0).as_any_dictionary().values()), values_of(&levels));
        }
    }
}

#[test]
fn rows_taken_from_orders_that_disagree_are_not_called_ordered() {
    let levels = [["a", "b"], ["b", "a"]].map(|levels| StringArray::from(levels.to_vec()));
    let batches = levels.map(|levels| ordered(&(Arc::new(levels) as ArrayRef), &[0]));
    let file = write_batches(&batches[0].schema(), batches, WriteOptions::default());
    let taken = Table::from_bytes(file).unwrap().scan().take(&[1, 0]).unwrap();
    assert_eq!(taken.schema().field(0).dict_is_ordered(), Some(false));
    assert_eq!(values_of(taken.column(0)), column(["b", "a"]));
}

#[test]
fn batches_with_disjoint_dictionaries_do_not_overflow_their_keys() {
    type Nesting = (fn(DataType) -> DataType, fn(Value) -> Value);
    let nestings: [Nesting; 4] = [
        (|word| word, |word| word),
        (list_of, |word| Value::List(vec![word])),
        (|word| struct_of([("word", word)]), |word| Value::Struct(vec![word])),
        (|word| map_of(Int32, word), |word| map([(1, word)])),
    ];
    for (type_around, wrap) in nestings {
        let data_type = type_around(dictionary_of(Int8, Utf8));
        let words = |batch| (0..100).map(move |row| wrap(Value::Text(format!("{batch}-{row}"))));
        let batches: Vec<RecordBatch> = (0..50)
            .flat_map(|batch| Dataset::of([("d", data_type.clone(), column(words(batch)))]).batches)
            .collect();
        let file = write_batches(&batches[0].schema(), batches, WriteOptions::default());
        let scan = Table::from_bytes(file).unwrap().scan();
        let all = Rows::of([column((0..50).flat_map(words))]);
        assert_scan(&scan, &all);
        let backwards = (0..5000).rev().step_by(40);
        Rows::taken(&scan, backwards.clone()).unwrap().assert_is(&all.take(backwards), "taken");

        let many = scan.take(&Vec::from_iter(0..200)).unwrap();
        assert_eq!(*many.column(0).data_type(), type_around(dictionary_of(Int32, Utf8)));
        Rows::collect(&many.schema(), [Ok(many)]).unwrap().assert_is(&all.take(0..200), "many");
    }
}
