//! The hash of a row's keys. Files depend on it, so it can never change.
//!
//! Each value becomes one 64-bit word, whatever its Arrow encoding, and a row's words are folded.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, downcast_integer_array, downcast_run_array};
use arrow_buffer::i256;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
const NULL: u64 = 0x6C6C_756E_6C6C_756E;
const NAN: u64 = 0x7FF8_0000_0000_0000;
const NANOSECONDS_IN_DAY: u64 = 86_400_000_000_000;

/// Types whose equal values have equal words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Null,
    Exact,
    Float,
    Bytes,
    Instant,
    Time,
    Interval,
}

impl Family {
    /// `None` if the type cannot be a key.
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match data_type {
            Dictionary(_, values) => return Self::of(values),
            RunEndEncoded(_, values) => return Self::of(values.data_type()),
            Null => Self::Null,
            Float16 | Float32 | Float64 => Self::Float,
            Utf8 | LargeUtf8 | Utf8View => Self::Bytes,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Bytes,
            Date32 | Date64 | Timestamp(..) => Self::Instant,
            Time32(_) | Time64(_) | Duration(_) => Self::Time,
            Interval(_) => Self::Interval,
            other if other.is_numeric() || *other == Boolean => Self::Exact,
            _ => return None,
        })
    }
}

/// One step of SplitMix64, from the sum of `state` and `word`.
#[inline(always)]
fn fold(state: u64, word: u64) -> u64 {
    let x = state.wrapping_add(word).wrapping_add(GOLDEN);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// Folds one key column into each row's hash. `None` if its type cannot be a key.
pub fn fold_column(array: &dyn Array, hashes: &mut [u64]) -> Option<()> {
    let word = words(array)?;
    hashes.iter_mut().enumerate().for_each(|(row, hash)| *hash = fold(*hash, word(row)));
    Some(())
}

fn bytes_word(bytes: impl AsRef<[u8]>) -> u64 {
    let (whole, rest) = bytes.as_ref().as_chunks();
    let start = fold(0, bytes.as_ref().len() as u64);
    let state = whole.iter().fold(start, |state, word| fold(state, u64::from_le_bytes(*word)));
    let last = rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
    if rest.is_empty() { state } else { fold(state, last) }
}

fn float_word(value: f64) -> u64 {
    // Adding zero turns -0 into 0.
    if value.is_nan() { NAN } else { (value + 0.0).to_bits() }
}

fn decimal_word(mut digits: i128, mut scale: i8) -> u64 {
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    (digits as u64).wrapping_mul(10u64.wrapping_pow(scale.min(0).unsigned_abs().into()))
}

fn wide_decimal_word(mut digits: i256, mut scale: i8) -> u64 {
    let ten = i256::from_i128(10);
    while scale > 0 && digits.to_i128().is_none() && digits % ten == i256::ZERO {
        (digits, scale) = (digits / ten, scale - 1);
    }
    decimal_word(digits.as_i128(), if digits.to_i128().is_some() { scale } else { scale.min(0) })
}

fn interval_word(months: i32, days: i32, nanoseconds: i64) -> u64 {
    [months.into(), days.into(), nanoseconds]
        .iter()
        .fold(0, |state, part| fold(state, *part as u64))
}

/// Gives the word of a row.
type Words<'a> = Box<dyn Fn(usize) -> u64 + 'a>;

fn each<'a, A: ArrayAccessor + 'a>(array: A, word: impl Fn(A::Item) -> u64 + 'a) -> Words<'a> {
    Box::new(move |row| if array.is_null(row) { NULL } else { word(array.value(row)) })
}

fn times<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array, unit: u64) -> Words<'_> {
    each(array.as_primitive::<T>(), move |value| (value.into() as u64).wrapping_mul(unit))
}

fn decimals<T: DecimalType<Native: Into<i128>>>(array: &dyn Array, scale: i8) -> Words<'_> {
    each(array.as_primitive::<T>(), move |digits| decimal_word(digits.into(), scale))
}

fn words(array: &dyn Array) -> Option<Words<'_>> {
    use {DataType::*, IntervalUnit::*, TimeUnit::*};
    const MICRO: u64 = 1_000;
    const MILLI: u64 = 1_000_000;
    const SECOND: u64 = 1_000_000_000;
    Some(match *array.data_type() {
        Null => Box::new(|_| NULL),
        Boolean => each(array.as_boolean(), u64::from),
        Float16 => each(array.as_primitive::<Float16Type>(), |value| float_word(value.into())),
        Float32 => each(array.as_primitive::<Float32Type>(), |value| float_word(value.into())),
        Float64 => each(array.as_primitive::<Float64Type>(), float_word),
        Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale),
        Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale),
        Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale),
        Decimal256(_, scale) => {
            each(array.as_primitive::<Decimal256Type>(), move |all| wide_decimal_word(all, scale))
        }
        Utf8 => each(array.as_string::<i32>(), bytes_word),
        LargeUtf8 => each(array.as_string::<i64>(), bytes_word),
        Utf8View => each(array.as_string_view(), bytes_word),
        Binary => each(array.as_binary::<i32>(), bytes_word),
        LargeBinary => each(array.as_binary::<i64>(), bytes_word),
        BinaryView => each(array.as_binary_view(), bytes_word),
        FixedSizeBinary(_) => each(array.as_fixed_size_binary(), bytes_word),
        Date32 => times::<Date32Type>(array, NANOSECONDS_IN_DAY),
        Date64 => times::<Date64Type>(array, MILLI),
        Timestamp(Second, _) => times::<TimestampSecondType>(array, SECOND),
        Timestamp(Millisecond, _) => times::<TimestampMillisecondType>(array, MILLI),
        Timestamp(Microsecond, _) => times::<TimestampMicrosecondType>(array, MICRO),
        Timestamp(Nanosecond, _) => times::<TimestampNanosecondType>(array, 1),
        Time32(Second) => times::<Time32SecondType>(array, SECOND),
        Time32(Millisecond) => times::<Time32MillisecondType>(array, MILLI),
        Time64(Microsecond) => times::<Time64MicrosecondType>(array, MICRO),
        Time64(Nanosecond) => times::<Time64NanosecondType>(array, 1),
        Duration(Second) => times::<DurationSecondType>(array, SECOND),
        Duration(Millisecond) => times::<DurationMillisecondType>(array, MILLI),
        Duration(Microsecond) => times::<DurationMicrosecondType>(array, MICRO),
        Duration(Nanosecond) => times::<DurationNanosecondType>(array, 1),
        Interval(YearMonth) => {
            each(array.as_primitive::<IntervalYearMonthType>(), |all| interval_word(all, 0, 0))
        }
        Interval(DayTime) => each(array.as_primitive::<IntervalDayTimeType>(), |span| {
            interval_word(0, span.days, i64::from(span.milliseconds) * MILLI as i64)
        }),
        Interval(MonthDayNano) => each(array.as_primitive::<IntervalMonthDayNanoType>(), |span| {
            interval_word(span.months, span.days, span.nanoseconds)
        }),
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (entry, keys) = (words(dictionary.values())?, words(dictionary.keys())?);
            Box::new(move |row| if array.is_null(row) { NULL } else { entry(keys(row) as usize) })
        }
        RunEndEncoded(..) => downcast_run_array!(
            array => {
                let value = words(array.values())?;
                Box::new(move |row| value(array.get_physical_index(row)))
            },
            _ => return None
        ),
        _ => downcast_integer_array!(
            array => each(array, |value| i128::from(value) as u64),
            _ => return None
        ),
    })
}
