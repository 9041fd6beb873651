//! Random columns in every encoding and nesting, each with the plain values that it stands for.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, TimeUnit};
use arrow_select::take::take;
use dally_format::statistics::BOUND_PREFIX;

use crate::Expr;
use crate::expr::temporal::{DAY, MILLISECOND, SECOND};

pub(super) struct Random(pub(super) u64);

impl Random {
    pub(super) fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(0x5851_F42D_4C95_7F2D).wrapping_add(0x1405_7B7E_F767_814F);
        (((self.0 >> 32) * end as u64) >> 32) as usize
    }

    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub(super) fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.below(most + 1)).map(|_| self.pick(pieces)).collect()
    }

    fn nulls(&mut self, rows: usize) -> NullBuffer {
        let rarity = self.pick(&[3, 1000]);
        (0..rows).map(|_| self.below(rarity) > 0).collect()
    }
}

/// Ordered as SQL orders it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    MinusInfinity,
    /// Quarters of a number, or nanoseconds of an instant.
    Finite(i128),
    Infinity,
    NaN,
    Text(String),
}

/// Types that can be compared with each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Numbers,
    Instants,
    Strings,
}

impl Family {
    fn data_type(self, random: &mut Random) -> DataType {
        use DataType::*;
        match self {
            Self::Numbers => match random.below(4) {
                0 => random.pick(&[Int8, Int16, Int32, Int64]),
                1 => random.pick(&[Boolean, UInt8, UInt16, UInt32, UInt64]),
                2 => random.pick(&[Float16, Float32, Float64]),
                _ => random.pick(&[
                    Decimal32(9, 2),
                    Decimal64(18, 3),
                    Decimal128(38, 2),
                    Decimal256(76, 40),
                ]),
            },
            Self::Instants => random.pick(&[
                Date32,
                Date64,
                Timestamp(TimeUnit::Second, None),
                Timestamp(TimeUnit::Nanosecond, Some("+02:00".into())),
            ]),
            Self::Strings => random.pick(&[Utf8, LargeUtf8, Utf8View, Binary, BinaryView]),
        }
    }

    pub(super) fn value(self, random: &mut Random) -> Value {
        match (self, random.below(8)) {
            (Self::Numbers, 0) => random.pick(&[Value::MinusInfinity, Value::Infinity, Value::NaN]),
            (Self::Numbers, 1) => {
                let edge = random.pick(&[-1, 1]) << random.pick(&[7, 8, 15, 31, 32, 63, 64]);
                Value::Finite(4 * (edge - random.below(2) as i128))
            }
            (Self::Numbers, 2 | 3) => Value::Finite(random.below(17) as i128 - 8),
            (Self::Numbers, _) => Value::Finite(4 * (random.below(9) as i128 - 3)),
            (Self::Instants, _) => {
                let within_day = random.pick(&[0, 0, 0, 1, -1, MILLISECOND, SECOND, -SECOND]);
                Value::Finite((random.below(5) as i128 - 2) * DAY + within_day)
            }
            (Self::Strings, _) => {
                let shared = "a".repeat(random.pick(&[0, 0, 0, 7, 11, 16, BOUND_PREFIX - 1]));
                Value::Text(shared + &random.text(&["a", "a", "B", "é", "É", "%", "\0"], 3))
            }
        }
    }

    pub(super) fn literal(self, value: &Value) -> Expr {
        match (self, value) {
            (_, Value::Text(text)) => text.into(),
            (Self::Instants, Value::Finite(nanos)) => {
                Expr::scalar(&TimestampNanosecondArray::from(vec![*nanos as i64])).unwrap()
            }
            (_, Value::Finite(quarters)) if quarters % 4 == 0 => (quarters / 4).into(),
            (_, value) => double(value).into(),
        }
    }
}

fn double(value: &Value) -> f64 {
    match value {
        Value::Finite(quarters) => *quarters as f64 / 4.0,
        Value::MinusInfinity => f64::NEG_INFINITY,
        Value::Infinity => f64::INFINITY,
        _ => f64::NAN,
    }
}

/// `value` as one row of `data_type`, if that holds it exactly.
pub(super) fn stored(value: &Value, data_type: &DataType, random: &mut Random) -> Option<ArrayRef> {
    let ticks = |nanos: i128, tick| {
        (nanos % tick == 0).then(|| Arc::new(Int64Array::from(vec![(nanos / tick) as i64])))
    };
    let source: ArrayRef = match (value, data_type) {
        (Value::Text(text), _) => Arc::new(StringArray::from(vec![text.as_str()])),
        (Value::Finite(nanos), DataType::Date32) => ticks(*nanos, DAY)?,
        (Value::Finite(nanos), DataType::Date64) => ticks(*nanos, MILLISECOND)?,
        (Value::Finite(nanos), DataType::Timestamp(TimeUnit::Second, _)) => ticks(*nanos, SECOND)?,
        (Value::Finite(nanos), DataType::Timestamp(..)) => ticks(*nanos, 1)?,
        (Value::Finite(..-64 | 64..), _) if data_type.is_floating() => return None,
        _ if data_type.is_floating() => {
            let signed = matches!(value, Value::Finite(0) | Value::NaN) && random.below(2) == 0;
            Arc::new(Float64Array::from(vec![if signed { -double(value) } else { double(value) }]))
        }
        (Value::Finite(quarters), _) if quarters % 4 == 0 => {
            Arc::new(StringArray::from(vec![(quarters / 4).to_string()]))
        }
        (Value::Finite(_), _) => Arc::new(StringArray::from(vec![double(value).to_string()])),
        _ => return None,
    };
    cast(&source, data_type).ok().filter(|array| array.is_valid(0))
}

pub(super) struct Column {
    pub(super) array: ArrayRef,
    /// The way to the scalars, and their type.
    pub(super) path: Expr,
    pub(super) data_type: DataType,
    pub(super) values: Vec<Option<Value>>,
    /// The outermost `map_contains`, if there is a map, and its answers.
    pub(super) presence: Option<(Expr, Vec<Option<bool>>)>,
}

impl Column {
    pub(super) fn new(name: &str, family: Family, rows: usize, random: &mut Random) -> Self {
        let (data_type, skipped) = (family.data_type(random), random.below(4));
        let layers: Vec<_> = (0..random.below(4)).map(|_| random.below(4)).collect();
        let column =
            Self::layered(Expr::column(name), &layers, family, data_type, skipped + rows, random);
        let presence = column.presence.map(|(expr, found)| (expr, found[skipped..].to_vec()));
        let (array, values) = (column.array.slice(skipped, rows), column.values[skipped..].into());
        Self { array, values, presence, ..column }
    }

    fn layered(
        path: Expr,
        layers: &[usize],
        family: Family,
        data_type: DataType,
        rows: usize,
        random: &mut Random,
    ) -> Self {
        let Some((layer, layers)) = layers.split_first() else {
            return Self::scalars(path, family, data_type, rows, random);
        };
        let inner = |path, rows, random: &mut Random| {
            Self::layered(path, layers, family, data_type.clone(), rows, random)
        };
        match layer {
            0 => inner(path, random.pick(&[1, 6, 100]), random).into_dictionary(rows, random),
            1 => inner(path, rows.div_ceil(3), random).into_runs(rows),
            2 => inner(path.field("x"), rows, random).into_struct(random),
            _ => {
                let lengths: Vec<_> = (0..rows).map(|_| random.below(4)).collect();
                inner(path.clone().key("k"), lengths.iter().sum(), random)
                    .into_map(path, lengths, random)
            }
        }
    }

    fn scalars(
        path: Expr,
        family: Family,
        data_type: DataType,
        rows: usize,
        random: &mut Random,
    ) -> Self {
        let (distinct, mut pool) = (random.pick(&[1, 2, 10]), Vec::new());
        while pool.len() < distinct {
            let value = family.value(random);
            pool.extend(stored(&value, &data_type, random).map(|array| (value, array)));
        }
        let arrays: Vec<&dyn Array> = pool.iter().map(|(_, array)| &**array).collect();
        let array = arrow_select::concat::concat(&arrays).unwrap();
        let values = pool.iter().map(|(value, _)| Some(value.clone())).collect();
        let codes = (0..rows).map(|_| random.below(distinct) as u32).collect();
        let codes = UInt32Array::new(codes, Some(random.nulls(rows)));
        let positions = codes.iter().map(|code| code.map(|code| code as usize)).collect();
        let pool = Self { array: array.clone(), path, data_type, values, presence: None };
        pool.rearranged(take(&array, &codes, None).unwrap(), positions)
    }

    fn into_dictionary(self, rows: usize, random: &mut Random) -> Self {
        let nulls = random.nulls(rows);
        // A null row's code may be anything.
        let code = |valid| if valid { random.below(self.values.len()) as i16 } else { -7 };
        let codes = Int16Array::new(nulls.iter().map(code).collect(), Some(nulls));
        let positions = codes.iter().map(|code| code.map(|code| code as usize)).collect();
        let array = DictionaryArray::new(codes, self.array.clone());
        self.rearranged(Arc::new(array), positions)
    }

    fn into_runs(self, rows: usize) -> Self {
        let ends = (1..=self.values.len()).map(|run| rows.min(3 * run) as i32).collect();
        let array = RunArray::<Int32Type>::try_new(&ends, &self.array).unwrap();
        self.rearranged(Arc::new(array), (0..rows).map(|row| Some(row / 3)).collect())
    }

    fn into_struct(self, random: &mut Random) -> Self {
        let nulls = random.nulls(self.values.len());
        let positions = nulls.iter().enumerate().map(|(row, valid)| valid.then_some(row)).collect();
        let fields = vec![Field::new("x", self.array.data_type().clone(), true)];
        let array = StructArray::new(fields.into(), vec![self.array.clone()], Some(nulls));
        self.rearranged(Arc::new(array), positions)
    }

    /// Keys repeat within a row, and null rows hide entries.
    fn into_map(self, map: Expr, lengths: Vec<usize>, random: &mut Random) -> Self {
        let keys: Vec<_> = self.values.iter().map(|_| random.pick(&["k", "k", "other"])).collect();
        let nulls = random.nulls(lengths.len());
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let first = |(ends, valid): (&[i32], bool)| {
            (ends[0] as usize..ends[1] as usize).find(|entry| valid && keys[*entry] == "k")
        };
        let positions: Vec<_> = offsets.windows(2).zip(&nulls).map(first).collect();
        let found = positions
            .iter()
            .zip(&nulls)
            .map(|(position, valid)| valid.then_some(position.is_some()));
        let presence = Some((map.map_contains("k"), found.collect()));
        let fields = vec![
            Field::new("key", DataType::Utf8, false),
            Field::new("value", self.array.data_type().clone(), true),
        ];
        let children = vec![Arc::new(StringArray::from(keys)) as _, self.array.clone()];
        let entries = StructArray::new(fields.into(), children, None);
        let field = Arc::new(Field::new("entries", entries.data_type().clone(), false));
        let array = MapArray::new(field, offsets, entries, Some(nulls), false);
        Self { presence, ..self.rearranged(Arc::new(array), positions) }
    }

    /// Each row of `array` is one of this column's rows, or null.
    fn rearranged(self, array: ArrayRef, positions: Vec<Option<usize>>) -> Self {
        fn moved<T: Clone>(rows: &[Option<T>], positions: &[Option<usize>]) -> Vec<Option<T>> {
            positions.iter().map(|position| rows[(*position)?].clone()).collect()
        }
        let presence = self.presence.map(|(expr, found)| (expr, moved(&found, &positions)));
        Self { array, values: moved(&self.values, &positions), presence, ..self }
    }
}
