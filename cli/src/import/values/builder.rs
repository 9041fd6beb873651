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
            _ => bail!("a CSV cell cannot hold the type {data_type}"),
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
            None => bail!("{} does not fit the type {}", quoted(text), self.data_type),
        }
    }

    #[inline(always)]
    fn try_push(&mut self, text: &str) -> Option<()> {
        let Notation { decimal: mark, dates: order } = self.notation;
        let keeps_range = |finite: bool| finite || number::is_non_finite(text);
        match &mut self.values {
            Values::Text(values) => values.append_value(text),
            Values::Boolean(values) => values.append_value(parse_boolean(text)?),
            Values::Int64(values) => values.append_value(parse(text, mark)?),
            Values::Integer(values, least, most) => {
                values.append_value(parse(text, mark).filter(|n| (*least..=*most).contains(n))?);
            }
            Values::Float32(values) => {
                values
                    .append_value(parse(text, mark).filter(|x: &f32| keeps_range(x.is_finite()))?);
            }
            Values::Float64(values) => {
                values.append_value(
                    number::short_float(text, mark)
                        .or_else(|| parse(text, mark))
                        .filter(|x: &f64| keeps_range(x.is_finite()))?,
                );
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

#[inline]
fn parse<T: FromStr>(text: &str, mark: DecimalMark) -> Option<T> {
    let is_standard = mark == DecimalMark::Point || !text.contains('.');
    let direct = if is_standard { text.parse().ok() } else { None };
    direct.or_else(|| number::standardize(text, mark)?.parse().ok())
}
