//! A random table of many types, whose values are those at which comparisons go wrong.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Field, Fields, IntervalMonthDayNano, TimeUnit};
use datafusion::functions::core::expr_fn::get_field;
use datafusion::prelude::{Expr, col};
use rand::Rng;
use rand::rngs::SmallRng;

pub const ROWS: usize = 600;
/// Each run of this many rows draws from a part of a pool, so that statistics have work to do.
pub const RUN: usize = 100;

/// A column or a part of one, and the values that it may have.
pub struct Operand {
    pub expr: Expr,
    pub pool: ArrayRef,
}

pub struct Sample {
    pub batch: RecordBatch,
    pub operands: Vec<Operand>,
}

fn pool(to: &DataType) -> ArrayRef {
    let long = "x".repeat(60);
    let values: ArrayRef = match to {
        Dictionary(_, values) => pool(values),
        Boolean => Arc::new(BooleanArray::from(vec![false, true])),
        Float32 | Float64 | Float16 => {
            let (nan, inf) = (f64::NAN, f64::INFINITY);
            let other_nan = f64::from_bits(nan.to_bits() | 1 << 48);
            let values = [-nan, -inf, -1.5, -0.0, 0.0, 0.1, 1.0, 2.0, inf, nan, other_nan];
            Arc::new(Float64Array::from(values.to_vec()))
        }
        UInt64 => Arc::new(UInt64Array::from(vec![0, 1, 2, 255, 1 << 63, u64::MAX])),
        Int64 => Arc::new(Int64Array::from(vec![i64::MIN, -1, 0, 1, 2, (1 << 53) + 1, i64::MAX])),
        UInt8 | Time32(_) => Arc::new(Int32Array::from(vec![0, 1, 2, 100, 255])),
        Decimal32(..) | Decimal128(..) | Decimal256(..) => {
            Arc::new(StringArray::from(vec!["-300", "-1.5", "0", "0.1", "1", "2", "999.99"]))
        }
        Interval(_) => {
            let spans = [(0, 1, 0), (0, 30, 0), (0, 31, 0), (1, 0, 0), (1, -40, 0)];
            let spans =
                spans.map(|(months, days, nanos)| IntervalMonthDayNano::new(months, days, nanos));
            Arc::new(IntervalMonthDayNanoArray::from(spans.to_vec()))
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | BinaryView => {
            let (first, second) = (format!("{long}a"), format!("{long}b"));
            let words = ["", "1", "A", "a", "a\nb", "a%", "a\\b", "ab", &first, &second, "é", "ſ"];
            Arc::new(StringArray::from(words.to_vec()))
        }
        FixedSizeBinary(2) => {
            let ids = [b"\0\0", b"00", b"ab", b"\xab\0", b"\xff\xff"];
            Arc::new(FixedSizeBinaryArray::try_from_iter(ids.into_iter()).unwrap())
        }
        // Past what 64 bits of nanoseconds hold.
        Timestamp(TimeUnit::Second, _) | Duration(TimeUnit::Second) => {
            Arc::new(Int64Array::from(vec![-(1 << 40), -1, 0, 1, 1 << 34, 1 << 40]))
        }
        Date64 | Duration(_) | Timestamp(..) => {
            Arc::new(Int64Array::from(vec![-86_400_000, -1, 0, 1, 1000, 86_400_000]))
        }
        _ => Arc::new(Int32Array::from(vec![-128, -1, 0, 1, 2, 127])),
    };
    cast(&values, to).unwrap()
}

struct Builder<'a> {
    random: &'a mut SmallRng,
    operands: Vec<Operand>,
}

impl Builder<'_> {
    /// Values for these rows, which `paths` lead to.
    fn scalars(&mut self, data_type: &DataType, rows: &[usize], paths: Vec<Expr>) -> ArrayRef {
        let pool = pool(data_type);
        let part = |_| {
            let first = self.random.random_range(0..pool.len() as u32);
            let last = self.random.random_range(first..pool.len() as u32);
            (first..=last, [0.0, 0.0, 0.2, 0.2, 0.2, 1.0][self.random.random_range(0..6)])
        };
        let parts: Vec<_> = (0..ROWS / RUN).map(part).collect();
        let places = rows.iter().map(|row| {
            let (part, nulls) = parts[row / RUN].clone();
            (!self.random.random_bool(nulls)).then(|| self.random.random_range(part))
        });
        let values = take(&pool, &places.collect::<UInt32Array>(), None).unwrap();
        self.operands.extend(paths.into_iter().map(|expr| Operand { expr, pool: pool.clone() }));
        values
    }

    fn nulls(&mut self, rows: usize) -> Option<NullBuffer> {
        Some((0..rows).map(|_| self.random.random_bool(0.85)).collect())
    }

    fn record(&mut self, children: Vec<(&str, ArrayRef)>) -> ArrayRef {
        let field =
            |(name, array): &(&str, ArrayRef)| Field::new(*name, array.data_type().clone(), true);
        let (fields, nulls) =
            (children.iter().map(field).collect(), self.nulls(children[0].1.len()));
        Arc::new(StructArray::new(
            fields,
            children.into_iter().map(|child| child.1).collect(),
            nulls,
        ))
    }

    /// The first key is common, the second rare, the third in one run, and the last nowhere. Null
    /// maps hide entries.
    fn map(
        &mut self,
        path: Expr,
        keys: ArrayRef,
        values: impl FnOnce(&mut Self, &[usize], Vec<Expr>) -> ArrayRef,
    ) -> ArrayRef {
        let (mut lengths, mut rows, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..ROWS {
            let shares = [0.8, 0.05, if row / RUN == 2 { 0.9 } else { 0.0 }];
            let mut own: Vec<u32> =
                (0..3).filter(|key| self.random.random_bool(shares[*key as usize])).collect();
            if self.random.random() {
                own.reverse();
            }
            lengths.push(own.len());
            rows.extend(own.iter().map(|_| row));
            places.extend(own);
        }
        let key = |place| datafusion::common::ScalarValue::try_from_array(&keys, place).unwrap();
        let paths = (0..keys.len()).map(|place| get_field(path.clone(), key(place))).collect();
        let values = values(self, &rows, paths);
        let keys = take(&keys, &UInt32Array::from(places), None).unwrap();
        let fields = Fields::from(vec![
            Field::new("key", keys.data_type().clone(), false),
            Field::new("value", values.data_type().clone(), true),
        ]);
        let entries = Arc::new(Field::new("entries", Struct(fields.clone()), false));
        let pairs = StructArray::new(fields, vec![keys, values], None);
        let offsets = OffsetBuffer::from_lengths(lengths);
        Arc::new(MapArray::new(entries, offsets, pairs, self.nulls(ROWS), false))
    }

    fn scalar_map(&mut self, path: Expr, keys: ArrayRef, values: DataType) -> ArrayRef {
        self.map(path, keys, |builder, rows, paths| builder.scalars(&values, rows, paths))
    }
}

impl Sample {
    pub fn new(random: &mut SmallRng) -> Self {
        let mut builder = Builder { random, operands: Vec::new() };
        let all: Vec<_> = (0..ROWS).collect();
        let words: ArrayRef = Arc::new(StringArray::from(vec!["a", "", "it's [1]", "none"]));
        let numbers: ArrayRef = Arc::new(Int32Array::from(vec![7, -1, 0, 9]));
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..ROWS as i64));
        let mut columns = vec![("id", ids)];
        for (name, data_type) in [
            ("flag", Boolean),
            ("i8", Int8),
            ("i32", Int32),
            ("i64", Int64),
            ("u8", UInt8),
            ("u64", UInt64),
            ("f16", Float16),
            ("f32", Float32),
            ("f64", Float64),
            ("other_f64", Float64),
            ("price", Decimal128(9, 2)),
            ("wide", Decimal256(50, 3)),
            ("day", Date32),
            ("day64", Date64),
            ("clock", Time32(TimeUnit::Second)),
            ("moment", Timestamp(TimeUnit::Millisecond, None)),
            ("zoned", Timestamp(TimeUnit::Microsecond, Some("+02:00".into()))),
            ("wait", Duration(TimeUnit::Millisecond)),
            ("span", Interval(datafusion::arrow::datatypes::IntervalUnit::MonthDayNano)),
            ("era", Timestamp(TimeUnit::Second, Some("-08:00".into()))),
            ("age", Duration(TimeUnit::Second)),
            ("cents", Decimal32(7, 2)),
            ("code", FixedSizeBinary(2)),
            ("text", Utf8),
            ("large", LargeUtf8),
            ("viewed", Utf8View),
            ("bytes", Binary),
            ("coded", Dictionary(Box::new(Int8), Box::new(Utf8))),
            ("coded_f64", Dictionary(Box::new(Int8), Box::new(Float64))),
        ] {
            columns.push((name, builder.scalars(&data_type, &all, vec![col(name)])));
        }
        columns.push(("tags", builder.scalar_map(col("tags"), words.clone(), Utf8)));
        columns.push(("dense", builder.scalar_map(col("dense"), numbers, Float32)));
        let blobs = cast(&words, &Binary).unwrap();
        columns.push(("by_bytes", builder.scalar_map(col("by_bytes"), blobs, Int32)));
        let records = builder.map(col("records"), words.clone(), |builder, rows, paths| {
            let paths = paths.into_iter().map(|path| get_field(path, "n")).collect();
            let numbers = builder.scalars(&Int32, rows, paths);
            builder.record(vec![("n", numbers)])
        });
        columns.push(("records", records));
        let field = |name| get_field(col("s"), name);
        let fields = vec![
            ("x", builder.scalars(&Int64, &all, vec![field("x")])),
            ("y", builder.scalars(&Float64, &all, vec![field("y")])),
            ("m", builder.scalar_map(field("m"), words, Int64)),
        ];
        columns.push(("s", builder.record(fields)));
        Self { batch: RecordBatch::try_from_iter(columns).unwrap(), operands: builder.operands }
    }
}
