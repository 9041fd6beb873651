//! Builds an array from values written as text.

use std::str::FromStr;

use anyhow::{Result, bail};
use arrow_array::ArrayRef;
use arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float32Builder, Float64Builder,
    Int64Builder, StringBuilder,
};
use arrow_array::types::Decimal128Type;
use arrow_cast::parse::parse_decimal;
use arrow_schema::{DataType, TimeUnit};

use super::{Notation, date, number, parse_boolean};
use crate::import::options::DecimalMark;
use crate::terminal::quoted;
use crate::view::types::type_name;

pub struct ScalarBuilder {
    data_type: DataType,
    notation: Notation,
    values: Values,
}

enum Values {
    Text(StringBuilder),
    Boolean(BooleanBuilder),
    Int64(Int64Builder),
    /// Any other integer type, with its bounds.
    Integer(Decimal128Builder, i128, i128),
    Float32(Float32Builder),
    Float64(Float64Builder),
    Decimal(Decimal128Builder, u8, i8),
    Date(Date32Builder),
    Timestamp(Int64Builder, TimeUnit),
}

impl ScalarBuilder {
    /// `capacity` is the number of values to expect.
    pub fn new(data_type: &DataType, notation: Notation, capacity: usize) -> Result<Self> {
        let decimals = |precision, scale| {
            Decimal128Builder::with_capacity(capacity).with_precision_and_scale(precision, scale)
        };
        let values = match *data_type {
            DataType::Utf8 => Values::Text(StringBuilder::with_capacity(capacity, 0)),
            DataType::Boolean => Values::Boolean(BooleanBuilder::with_capacity(capacity)),
            DataType::Int64 => Values::Int64(Int64Builder::with_capacity(capacity)),
            DataType::Float32 => Values::Float32(Float32Builder::with_capacity(capacity)),
            DataType::Float64 => Values::Float64(Float64Builder::with_capacity(capacity)),
            DataType::Decimal128(precision, scale) => {
                Values::Decimal(decimals(precision, scale)?, precision, scale)
            }
            DataType::Date32 => Values::Date(Date32Builder::with_capacity(capacity)),
            DataType::Timestamp(unit, _) => {
                Values::Timestamp(Int64Builder::with_capacity(capacity), unit)
            }
            _ if data_type.is_integer() => {
                let span = 1i128 << (8 * data_type.primitive_width().unwrap_or(8));
                let least = if data_type.is_signed_integer() { -span / 2 } else { 0 };
                Values::Integer(decimals(38, 0)?, least, least + span - 1)
            }
            _ => bail!("a CSV cell cannot hold the type {}", type_name(data_type)),
        };
        Ok(Self { data_type: data_type.clone(), notation, values })
    }

    pub fn is_text(&self) -> bool {
        matches!(self.values, Values::Text(_))
    }

    /// Fails, and adds nothing, rather than change the value.
    #[inline(always)]
    pub fn push(&mut self, text: &str) -> Result<()> {
        match self.try_push(text) {
            Some(()) => Ok(()),
            None => bail!("{} does not fit the type {}", quoted(text), type_name(&self.data_type)),
        }
    }

    #[inline(always)]
    fn try_push(&mut self, text: &str) -> Option<()> {
        let Notation { decimal: mark, dates: order } = self.notation;
        match &mut self.values {
            Values::Text(values) => values.append_value(text),
            Values::Boolean(values) => {
                values.append_value(parse_boolean(text).or_else(|| parse_flag(text))?);
            }
            Values::Int64(values) => values.append_value(parse_integer(text, mark)?),
            Values::Integer(values, least, most) => {
                let number = parse_integer(text, mark);
                values.append_value(number.filter(|n| (*least..=*most).contains(n))?);
            }
            Values::Float32(values) => values.append_value(parse_float(text, mark)?),
            Values::Float64(values) => {
                let short = number::short_float(text, mark);
                values.append_value(short.or_else(|| parse_float(text, mark))?);
            }
            Values::Decimal(values, precision, scale) => {
                let text =
                    number::standardize(text, mark).filter(|text| !text.contains(['e', 'E']))?;
                let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
                (fraction.trim_end_matches('0').len() <= *scale as usize).then_some(())?;
                values
                    .append_value(parse_decimal::<Decimal128Type>(&text, *precision, *scale).ok()?);
            }
            Values::Date(values) => {
                let moment = date::parse(text).filter(|moment| moment.time.unwrap_or(0) == 0)?;
                values.append_value(moment.days(order)?);
            }
            Values::Timestamp(values, TimeUnit::Nanosecond) => {
                values.append_value(date::parse(text)?.nanoseconds(order)?)
            }
            Values::Timestamp(values, _) => {
                values.append_value(date::parse(text)?.microseconds(order)?)
            }
        }
        Some(())
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Text(values) => values.append_null(),
            Values::Boolean(values) => values.append_null(),
            Values::Int64(values) | Values::Timestamp(values, _) => values.append_null(),
            Values::Integer(values, ..) | Values::Decimal(values, ..) => values.append_null(),
            Values::Float32(values) => values.append_null(),
            Values::Float64(values) => values.append_null(),
            Values::Date(values) => values.append_null(),
        }
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        let values: &mut dyn ArrayBuilder = match &mut self.values {
            Values::Text(values) => values,
            Values::Boolean(values) => values,
            Values::Int64(values) | Values::Timestamp(values, _) => values,
            Values::Integer(values, ..) | Values::Decimal(values, ..) => values,
            Values::Float32(values) => values,
            Values::Float64(values) => values,
            Values::Date(values) => values,
        };
        Ok(arrow_cast::cast(&values.finish(), &self.data_type)?)
    }
}

/// Spellings that are booleans only where `--schema` says so.
fn parse_flag(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 4]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_true = is_among(["1", "t", "y", "yes"]);
    (is_true || is_among(["0", "f", "n", "no"])).then_some(is_true)
}

/// A fraction of zeros, as in `1.0`, loses nothing.
#[inline]
fn parse_integer<T: FromStr>(text: &str, mark: DecimalMark) -> Option<T> {
    parse(text, mark).or_else(|| {
        let standard = number::standardize(text, mark)?;
        standard.trim_end_matches('0').strip_suffix('.')?.parse().ok()
    })
}

/// Fails where the number would turn into infinity or zero.
#[inline]
fn parse_float<T: FromStr + Into<f64> + Copy>(text: &str, mark: DecimalMark) -> Option<T> {
    let mut digits = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
    parse(text, mark).filter(|&value: &T| match value.into() {
        0.0 => !digits.any(|digit| matches!(digit, b'1'..=b'9')),
        value => value.is_finite() || number::is_non_finite(text),
    })
}

#[inline]
fn parse<T: FromStr>(text: &str, mark: DecimalMark) -> Option<T> {
    let is_standard = mark == DecimalMark::Point || !text.contains('.');
    let direct = if is_standard { text.parse().ok() } else { None };
    direct.or_else(|| number::standardize(text, mark)?.parse().ok())
}
