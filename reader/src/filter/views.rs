//! Views of scalar arrays by how they are stored.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, IntervalDayTimeType, IntervalMonthDayNanoType};
use arrow_array::{Array, ArrayRef, UInt32Array, downcast_dictionary_array, downcast_run_array};
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer, i256};
use arrow_schema::{DataType, IntervalUnit};
use dally_format::error::{Error, Result, invalid};

use crate::expr::temporal::{DAY, MILLISECOND, interval_length};

/// A dictionary or run-end array, as values and a code for each row.
pub(super) struct Encoded<'a> {
    pub(super) values: &'a ArrayRef,
    /// A null row's code may be out of range.
    pub(super) codes: ScalarBuffer<u32>,
    nulls: Option<&'a NullBuffer>,
}

impl<'a> Encoded<'a> {
    pub(super) fn of(array: &'a dyn Array) -> Option<Self> {
        let (values, codes) = downcast_dictionary_array! {
            array => (array.values(), match array.keys().data_type() {
                DataType::UInt32 | DataType::Int32 => native(array.keys()),
                _ => array.keys().values().iter().map(|code| code.as_usize() as u32).collect(),
            }),
            _ => downcast_run_array! {
                array => {
                    let mut codes = Vec::with_capacity(array.len());
                    let first = array.get_start_physical_index();
                    for (run, end) in array.run_ends().sliced_values().enumerate() {
                        codes.resize(end.as_usize(), (first + run) as u32);
                    }
                    (array.values(), codes.into())
                },
                _ => return None,
            }
        };
        Some(Self { values, codes, nulls: array.nulls() })
    }

    pub(super) fn indices(&self) -> UInt32Array {
        UInt32Array::new(self.codes.clone(), self.nulls.cloned())
    }

    pub(super) fn expand<T: Copy + Default>(&self, values: &[T]) -> Vec<T> {
        let value = |code: &u32| values.get(*code as usize).copied().unwrap_or_default();
        self.codes.iter().map(value).collect()
    }
}

/// The values of a fixed-width array, as numbers in the order of its domain.
pub(super) enum Numbers {
    I8(ScalarBuffer<i8>),
    I16(ScalarBuffer<i16>),
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    I128(ScalarBuffer<i128>),
    I256(ScalarBuffer<i256>),
    U8(ScalarBuffer<u8>),
    U16(ScalarBuffer<u16>),
    U32(ScalarBuffer<u32>),
    U64(ScalarBuffer<u64>),
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
}

/// Expands `$integers` for each integer width, and `$floats` for each float width.
macro_rules! with_numbers {
    ($numbers:expr, $values:ident => $integers:expr, $floats:expr) => {
        match $numbers {
            Numbers::I8($values) => $integers,
            Numbers::I16($values) => $integers,
            Numbers::I32($values) => $integers,
            Numbers::I64($values) => $integers,
            Numbers::I128($values) => $integers,
            Numbers::I256($values) => $integers,
            Numbers::U8($values) => $integers,
            Numbers::U16($values) => $integers,
            Numbers::U32($values) => $integers,
            Numbers::U64($values) => $integers,
            Numbers::F32($values) => $floats,
            Numbers::F64($values) => $floats,
        }
    };
}
pub(super) use with_numbers;

impl Numbers {
    pub(super) fn of(array: &dyn Array) -> Result<Self> {
        use DataType::*;
        Ok(match array.data_type() {
            Boolean => Self::U8(array.as_boolean().values().iter().map(u8::from).collect()),
            UInt8 => Self::U8(native(array)),
            UInt16 => Self::U16(native(array)),
            UInt32 => Self::U32(native(array)),
            UInt64 => Self::U64(native(array)),
            Float16 => {
                let halves = array.as_primitive::<Float16Type>().values();
                Self::F32(halves.iter().map(|half| half.to_f32()).collect())
            }
            Float32 => Self::F32(native(array)),
            Float64 => Self::F64(native(array)),
            Interval(IntervalUnit::DayTime) => {
                let spans = array.as_primitive::<IntervalDayTimeType>().values().iter();
                let nanos =
                    |days, millis| i128::from(days) * DAY + i128::from(millis) * MILLISECOND;
                Self::I128(spans.map(|span| nanos(span.days, span.milliseconds)).collect())
            }
            Interval(IntervalUnit::MonthDayNano) => {
                let spans = array.as_primitive::<IntervalMonthDayNanoType>().values();
                Self::I128(spans.iter().copied().map(interval_length).collect())
            }
            other => match other.primitive_width() {
                Some(1) => Self::I8(native(array)),
                Some(2) => Self::I16(native(array)),
                Some(4) => Self::I32(native(array)),
                Some(8) => Self::I64(native(array)),
                Some(16) => Self::I128(native(array)),
                Some(32) => Self::I256(native(array)),
                _ => return Err(mismatch(array)),
            },
        })
    }
}

fn native<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// An integer type that can hold a predicate's numbers.
pub(super) trait Integer: ArrowNativeType + Ord {
    /// `number` must be in range.
    fn narrow(number: i256) -> Self;
    fn widen(self) -> i256;
}

macro_rules! integers {
    ($($native:ty),*) => {$(
        impl Integer for $native {
            fn narrow(number: i256) -> Self {
                number.as_i128() as Self
            }

            #[inline(always)]
            fn widen(self) -> i256 {
                i256::from_i128(self.into())
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

impl Integer for i256 {
    fn narrow(number: i256) -> Self {
        number
    }

    fn widen(self) -> i256 {
        self
    }
}

pub(super) fn mismatch(array: &dyn Array) -> Error {
    invalid(format_args!("the filter was not made for values of type {}", array.data_type()))
}
