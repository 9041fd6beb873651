//! What scans read and writers hold at the edges: wide tables, dictionaries, runs and failures.

use std::sync::Arc;

use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::Int64Type;
use dally::arrow::array::{
    ArrayRef, BooleanArray, DictionaryArray, Int32Array, Int64Array, RecordBatch, RunArray,
    StringArray,
};
use dally::arrow::datatypes::DataType::{Int64, Utf8};
use dally::arrow::datatypes::{Field, Schema};
use dally::internal::stripe_ranges;
use dally::{IoMode, MapLayout, Table, WriteOptions};

use crate::files::{ids, span, striped, try_ids};
use crate::support::rows::assert_scan;
use crate::support::source::{FAILURE, LoggingSource};
use crate::support::types::map_of;
use crate::support::value::{column, map};
use crate::support::write::{stripes_of, write_batches};
use crate::support::{Dataset, Random, Rows, assert_fails, sql};

fn table_of(batch: RecordBatch, options: WriteOptions) -> Table {
    Table::from_bytes(write_batches(&batch.schema(), [batch], options)).unwrap()
}

#[test]
fn thousands_of_lazy_columns_are_found_by_name() {
    let names = Vec::from_iter((0..2000).map(|number| format!("c{number}")));
    let arrays = (0..).map(|number| Arc::new(Int64Array::from(vec![number])) as ArrayRef);
    let table =
        table_of(RecordBatch::try_from_iter(names.iter().zip(arrays)).unwrap(), stripes_of(1));
    let batch = table.scan().lazy_batches().unwrap().next().unwrap().unwrap();
    let asked = names.iter().rev();
    let found = batch.columns(asked.clone()).unwrap();
    assert!(
        found.iter().map(|array| array.as_primitive::<Int64Type>().value(0)).eq((0..2000).rev())
    );
    assert_fails(batch.columns(asked.chain([&"C7".to_owned()])), &["no column C7"]);
}

#[test]
fn a_sorted_dictionary_column_is_pruned_by_stripe() {
    for has_null in [false, true] {
        let value = |key| (!has_null || key != 25).then(|| format!("v{key:03}"));
        let values = Arc::new(StringArray::from_iter((0..100).map(value)));
        let keys = Int32Array::from_iter_values((0..1000).map(|row| row / 10));
        let d: ArrayRef = Arc::new(DictionaryArray::new(keys, values));
        let id: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1000));
        let batch = RecordBatch::try_from_iter([("id", id), ("d", d)]).unwrap();
        let file = write_batches(&batch.schema(), [batch], stripes_of(100));
        let read = |filter: &str, prunes| {
            let (table, source) = LoggingSource::open(&file);
            let scan = table.scan().filter(sql(filter)).io(IoMode::Eager).prune(prunes);
            (ids(&scan), source.take_log().bytes())
        };
        let (pruned, whole) = (read("d = 'v023'", true), read("d = 'v023'", false));
        assert_eq!((pruned.0, whole.0), (span(230..240), span(230..240)));
        assert!(pruned.1 < whole.1, "{} of {} bytes", pruned.1, whole.1);
        assert_eq!(read("d IS NULL", true).0, span(250..if has_null { 260 } else { 250 }));
        assert_eq!(read("d >= 'v000'", true).0.len(), if has_null { 990 } else { 1000 });
    }
}

#[test]
fn without_pruning_an_absent_key_skips_no_stripe() {
    let maps = Vec::from_iter((0..4000).map(|row| map([("a", row)])));
    // Ids that cannot be compressed, so that they do not come with the directories.
    let mut random = Random::new(1);
    let noise = column((0..4000).map(|_| random.bits() as i64));
    let data = Dataset::of([("id", Int64, noise), ("m", map_of(Utf8, Int64), maps)]);
    let file = data.file(stripes_of(1000).maps(MapLayout::Flat));
    let read = |filter: &str, prunes| {
        let (table, source) = LoggingSource::open(&file);
        let scan = table.scan().filter(sql(filter)).io(IoMode::Eager).prune(prunes);
        (ids(&scan).len(), source.take_log().bytes())
    };
    let (pruned, whole) = (read("m['b'] = 1", true), read("m['b'] = 1", false));
    assert_eq!((pruned.0, whole.0), (0, 0));
    assert!(pruned.1 < 8 * 4000 && whole.1 >= 8 * 4000, "{} and {} bytes", pruned.1, whole.1);
}

#[test]
fn a_predicate_cannot_hide_a_failed_load() {
    let (table, source) = LoggingSource::open(&striped(0..100, 100, 4096));
    let scan = table.scan().columns(["id"]).predicate(["blob"], move |batch| {
        source.fail_after(0);
        assert_fails(batch.column("blob"), &[FAILURE]);
        Ok(BooleanArray::from(vec![true; batch.num_rows()]))
    });
    assert_fails(try_ids(&scan), &[FAILURE]);
}

#[test]
fn a_damaged_late_stripe_spares_earlier_lazy_batches() {
    let file = striped(0..30, 10, 4096);
    let last = stripe_ranges(&Table::from_bytes(file.clone()).unwrap()).pop().unwrap();
    let mut all = file.to_vec();
    all[last.start as usize..last.end as usize].fill(0xAA);
    // One bit of a blob, so that the directory is sound and a column's load fails.
    let mut one = file.to_vec();
    one[(last.start + last.end) as usize / 2] ^= 1;
    for damaged in [all, one] {
        let scan = Table::from_bytes(damaged).unwrap().scan().io(IoMode::Eager).threads(4);
        let batches = scan.lazy_batches().unwrap();
        let mut batches = batches.map(|batch| batch?.to_record_batch());
        for first in [0, 10] {
            assert_eq!(
                batches.next().unwrap().unwrap(),
                crate::files::batch(first..first + 10, 4096)
            );
        }
        assert_fails(batches.next().unwrap(), &["stripe 2"]);
    }
}

#[test]
fn a_large_ordered_dictionary_does_not_end_a_stripe_at_every_batch() {
    let text = |key: i32| format!("{key:0>1000}");
    let values: ArrayRef = Arc::new(StringArray::from_iter_values((0..700).map(text)));
    let array = |key| DictionaryArray::new(Int32Array::from(vec![key]), values.clone());
    let data_type = dally::arrow::array::Array::data_type(&array(0)).clone();
    let field = Field::new("d", data_type, false).with_dict_is_ordered(true);
    let schema = Arc::new(Schema::new(vec![field]));
    let batch = |key| RecordBatch::try_new(schema.clone(), vec![Arc::new(array(key))]).unwrap();
    let file = write_batches(&schema, (0..20).map(batch), WriteOptions::default().memory(1 << 20));
    let table = Table::from_bytes(file).unwrap();
    assert_eq!(table.num_stripes(), 1);
    let texts = Vec::from_iter((0..20).map(text));
    assert_scan(&table.scan(), &Rows::of([column(texts.iter().map(String::as_str))]));
}

#[test]
fn a_long_run_of_a_large_value_is_cut_into_stripes() {
    // The many short runs after it make the mean value small.
    let large = "x".repeat(10_000);
    let values = StringArray::from_iter_values([&*large].into_iter().chain(["a", "b"].repeat(500)));
    let runs = RunArray::try_new(&Int32Array::from_iter_values(400..=1400), &values).unwrap();
    let batch = RecordBatch::try_from_iter([("r", Arc::new(runs) as ArrayRef)]).unwrap();
    let table = table_of(batch, WriteOptions::default().memory(1 << 20));
    assert!(table.num_stripes() >= 4, "{} stripes", table.num_stripes());
    let expected = [&*large; 400].into_iter().chain(["a", "b"].repeat(500));
    assert_scan(&table.scan(), &Rows::of([column(expected)]));
}
