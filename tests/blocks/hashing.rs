//! The key hash is as documented. The expected partitions come from the manual's Python.

use std::sync::Arc;

use dally::arrow::array::types::{IntervalDayTime, IntervalMonthDayNano};
use dally::arrow::array::*;
use dally::arrow::buffer::i256;
use dally::arrow::datatypes::DataType::{self, *};
use dally::arrow::datatypes::TimeUnit::*;
use dally::arrow::datatypes::{Field, Schema};
use dally::{ErrorKind, Partitioning};

use crate::support::arrays::array_of;
use crate::support::types::{Types, dictionary_of, list_of};
use crate::support::value::column;
use crate::support::{Dataset, Value, assert_fails, error_of, for_seeds};

const COUNT: usize = 1_000_003;

fn assign(array: ArrayRef) -> Vec<u32> {
    let batch = RecordBatch::try_from_iter([("k", array)]).unwrap();
    Partitioning::by_hash(["k"], COUNT).unwrap().assign(&batch).unwrap()
}

#[track_caller]
fn assert_all_go_to(partition: u32, array: impl Array + 'static) {
    let (rows, data_type) = (array.len(), array.data_type().clone());
    assert_eq!(assign(Arc::new(array)), vec![partition; rows], "{data_type}");
}

#[track_caller]
fn assert_goes_to(partition: u32, value: impl Into<Value>, types: &[DataType]) {
    let values = [value.into(), Value::Null];
    for data_type in types {
        let ends = Arc::new(Field::new("run_ends", Int16, false));
        let runs = RunEndEncoded(ends, Arc::new(Field::new("values", data_type.clone(), true)));
        for encoded in [data_type.clone(), dictionary_of(Int8, data_type.clone()), runs] {
            assert_eq!(assign(array_of(&encoded, &values)), [partition, 548_907], "{encoded}");
        }
    }
}

#[test]
fn integers_hash_alike_in_every_width() {
    let signed = [Int8, Int16, Int32, Int64, Decimal32(5, 0), Decimal64(9, 0), Decimal128(20, 0)];
    assert_goes_to(89_463, 5, &signed);
    assert_goes_to(89_463, 5, &[UInt8, UInt16, UInt32, UInt64]);
    assert_goes_to(55_612, -1, &signed);
    assert_goes_to(4_995, Value::Bool(false), &[Boolean]);
    assert_goes_to(745_530, Value::Bool(true), &[Boolean]);
    assert_all_go_to(548_907, NullArray::new(2));
}

#[test]
fn decimals_hash_alike_in_every_scale() {
    assert_goes_to(89_463, 500, &[Decimal32(5, 2), Decimal64(9, 2), Decimal128(20, 2)]);
    assert_goes_to(520_159, 1500, &[Decimal128(20, 3)]);
    assert_goes_to(46_057, 1000, &[Decimal128(20, 1)]);
    assert_goes_to(46_057, 1, &[Decimal128(20, -2)]);
    assert_goes_to(4_995, 0, &[Decimal128(20, 7)]);
    let digits = i256::from_i128(-1).wrapping_mul(i256::from_i128(10).wrapping_pow(60));
    assert_goes_to(55_612, Value::Int256(digits), &[Decimal256(70, 60)]);
}

#[test]
fn floats_hash_alike_in_every_width_and_so_do_all_zeros_and_all_nans() {
    let nans = [f64::NAN, -f64::NAN, f64::from_bits(0x7FF0_0000_0000_0001)];
    for (partition, values) in [(991_858, &[1.5][..]), (4_995, &[0.0, -0.0]), (423_995, &nans)] {
        let values = || values.iter().copied();
        assert_all_go_to(partition, Float64Array::from_iter_values(values()));
        assert_all_go_to(partition, Float32Array::from_iter_values(values().map(|v| v as f32)));
        assert_all_go_to(
            partition,
            Float16Array::from_iter_values(values().map(half::f16::from_f64)),
        );
    }
}

#[test]
fn text_and_binary_hash_alike_in_every_layout() {
    for (partition, text) in [(518_421, ""), (952_531, "12345678"), (416_544, "partitioned")] {
        assert_goes_to(partition, text, &[Utf8, LargeUtf8, Utf8View]);
        let types = [Binary, LargeBinary, BinaryView, FixedSizeBinary(text.len() as i32)];
        assert_goes_to(partition, Value::Bytes(text.into()), &types);
    }
}

#[test]
fn times_hash_alike_in_every_unit() {
    assert_goes_to(812_854, 1, &[Date32]);
    assert_goes_to(812_854, 86_400_000, &[Date64]);
    for (unit, ticks) in
        [Second, Millisecond, Microsecond, Nanosecond].into_iter().zip([0, 3, 6, 9])
    {
        let zoned = Timestamp(unit, Some("+02:00".into()));
        assert_goes_to(812_854, 86_400 * 10i64.pow(ticks), &[Timestamp(unit, None), zoned]);
        let time = if ticks < 6 { Time32(unit) } else { Time64(unit) };
        assert_goes_to(775_035, 3 * 10i64.pow(ticks), &[time, Duration(unit)]);
    }
    let long = |months, days, nanoseconds| {
        IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(months, days, nanoseconds)])
    };
    assert_all_go_to(734_821, IntervalYearMonthArray::from(vec![14]));
    assert_all_go_to(734_821, long(14, 0, 0));
    assert_all_go_to(910_690, IntervalDayTimeArray::from(vec![IntervalDayTime::new(2, 3)]));
    assert_all_go_to(910_690, long(0, 2, 3_000_000));
}

#[test]
fn keys_are_folded_in_the_order_given() {
    let data = Dataset::of([("b", Utf8, column(["partitioned"])), ("a", Int64, column([5]))]);
    let by = |keys| Partitioning::by_hash(keys, COUNT).unwrap().assign(&data.batches[0]).unwrap();
    assert_eq!(by(["a", "b"]), [779_981]);
    assert_ne!(by(["b", "a"]), [779_981]);
}

#[test]
fn slices_and_hidden_values_do_not_change_the_hash() {
    for_seeds(150, |random| {
        let field = Types { random, repeat_names: false }.field("k", true, 0);
        let data = Dataset::random(random, Schema::new(vec![field.clone()]), 100);
        if !field.data_type().is_nested() {
            let found = data.batches.iter().flat_map(|batch| assign(batch.column(0).clone()));
            let tidy = assign(array_of(field.data_type(), &data.columns[0]));
            assert_eq!(Vec::from_iter(found), tidy, "{field}");
        }
    });
}

#[test]
fn regular_keys_spread_evenly() {
    for stride in [1, 200, 1 << 32] {
        let keys: ArrayRef =
            Arc::new(Int64Array::from_iter_values((0..80_000).map(|n| n * stride)));
        let (batch, mut counts) = (RecordBatch::try_from_iter([("k", keys)]).unwrap(), [0; 200]);
        let ids = Partitioning::by_hash(["k"], 200).unwrap().assign(&batch).unwrap();
        ids.into_iter().for_each(|id| counts[id as usize] += 1);
        assert!(counts.iter().all(|count| (300..500).contains(count)), "{stride}: {counts:?}");
    }
}

#[test]
fn rules_that_cannot_work_are_refused() {
    assert_fails(Partitioning::by_id(0), &["1 to 1048576", "not 0"]);
    assert_eq!(error_of(Partitioning::by_hash(["k"], (1 << 20) + 1)).kind(), ErrorKind::Limit);
    assert_fails(Partitioning::by_hash([""; 0], 2), &["at least one key"]);
    let nulls = || vec![Value::Null];
    let data = Dataset::of([
        ("list", list_of(Int8), nulls()),
        ("twin", Int8, nulls()),
        ("twin", Int8, nulls()),
    ]);
    for (key, cause) in [("list", "of type List"), ("twin", "two columns"), ("z", "no such")] {
        assert_fails(
            Partitioning::by_hash([key], 2).unwrap().assign(&data.batches[0]),
            &[key, cause],
        );
    }
}
