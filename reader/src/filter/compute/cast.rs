//! Casts as DuckDB makes them: by Arrow's kernels, except where those cut what DuckDB rounds, or
//! spell a value differently.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, Decimal256Array, Float64Array, new_null_array};
use arrow_schema::DataType;
use arrow_select::zip::zip;
use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use dally_names::Cast;

use super::spell::spell;
use super::variants::{cast_variants, is_object, without_json_nulls};
use crate::expr::literal::{Literal, is_whole, parse_exact, parse_uuid, without_separators};
use crate::expr::temporal::DAY;
use crate::filter::domain::{Domain, Kind, Point, tick};
use crate::filter::rows;
use crate::filter::views::mismatch;

/// An error shows this much of a value.
const SHOWN_BYTES: usize = 100;

/// Whether some values of one scalar type have equals in another.
fn can_cast(from: &Domain, to: &Domain) -> bool {
    use Kind::*;
    match (from.kind, to.kind) {
        _ if from.data_type == to.data_type => true,
        (Null, _) => true,
        (Span { .. }, _) | (_, Span { .. } | Null) => false,
        (Text, _) | (_, Text) | (Binary, Binary) => true,
        (Boolean | Exact { .. } | Float, Boolean | Exact { .. } | Float) => true,
        (Instant { .. }, Time { .. }) => matches!(from.data_type, DataType::Timestamp(..)),
        (Instant { .. }, Instant { .. }) | (Time { .. }, Time { .. }) => true,
        _ => false,
    }
}

/// Fails unless `what`, which has the type `from` or else is a Variant, can be cast.
pub(crate) fn check_cast(
    what: impl std::fmt::Display,
    from: Option<&DataType>,
    cast: &Cast,
) -> Result<()> {
    let to = Domain::of(&cast.to).filter(|own| own.data_type == cast.to);
    let domains = Domain::of(from.unwrap_or(&DataType::Utf8)).zip(to);
    let is_valid = match cast.to {
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            precision > 0 && scale <= precision as i8
        }
        _ => true,
    };
    if is_valid && domains.is_some_and(|(from, to)| can_cast(&from, &to)) {
        return Ok(());
    }
    let from = from.map_or("Variant".to_owned(), DataType::to_string);
    Err(invalid(format!("cannot cast {what} ({from}) to {}", cast.type_name())))
}

/// For an array of scalars or of Variants.
pub(super) fn cast(array: &ArrayRef, cast: &Cast) -> Result<ArrayRef> {
    let converted = try_cast(array, &cast.to)?;
    if cast.is_try || converted.null_count() == array.logical_null_count() {
        return Ok(converted);
    }
    let valid = match array.as_struct_opt() {
        Some(variants) => Some(without_json_nulls(variants)?),
        None => array.logical_nulls(),
    };
    let has_failed = |row: &usize| {
        converted.is_null(*row) && valid.as_ref().is_none_or(|own| own.is_valid(*row))
    };
    let Some(row) = (0..array.len()).find(has_failed) else { return Ok(converted) };
    let (value, to) = (describe(array, row)?, cast.type_name());
    Err(invalid(format!("cannot cast {value} to {to}; TRY_CAST gives null for such values")))
}

fn describe(array: &ArrayRef, row: usize) -> Result<String> {
    // Its fields may not have been read.
    if array.as_struct_opt().map(|variants| is_object(variants, row)).transpose()? == Some(true) {
        return Ok("an object".into());
    }
    let text = try_cast(&array.slice(row, 1), &DataType::Utf8)?;
    let text = text.as_string::<i32>().value(0);
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    Ok(format!("{}{}", MapKey::from(shown), if shown == text { "" } else { "..." }))
}

/// Arrow's own cast, which gives null for what does not fit.
fn kernel(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(arrow_cast::cast(array, to)?)
}

/// Null where a value has no equal.
pub(super) fn try_cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use Kind::*;
    if let Some(variants) = array.as_struct_opt() {
        return cast_variants(variants, to);
    }
    let domains = Domain::of(array.data_type()).zip(Domain::of(to));
    let (from, domain) = domains.ok_or_else(|| mismatch(array))?;
    match (from.kind, domain.kind) {
        _ if from.data_type == *to => Ok(array.clone()),
        _ if from.kind == Null || !can_cast(&from, &domain) => Ok(new_null_array(to, array.len())),
        (Text, Text) => kernel(array, to),
        (Text, _) => parse(array, &domain),
        (_, Text) => kernel(&spell(array, &from)?, to),
        (Float, Exact { .. }) if is_whole(to) => {
            let doubles = kernel(array, &DataType::Float64)?;
            let doubles = doubles.as_primitive::<Float64Type>();
            kernel(&doubles.unary::<_, Float64Type>(f64::round_ties_even), to)
        }
        (Float, Float) if from.data_type == DataType::Float64 => {
            let narrow =
                |wide: f64| Some(wide as f32).filter(|own| own.is_finite() == wide.is_finite());
            kernel(&array.as_primitive::<Float64Type>().unary_opt::<_, Float32Type>(narrow), to)
        }
        (Exact { scale: 1.. }, _) if to.is_integer() => {
            kernel(&kernel(array, &DataType::Decimal256(76, 0))?, to)
        }
        (Boolean, _) => kernel(&kernel(array, &DataType::Int8)?, to),
        (_, Boolean) => kernel(&kernel(array, &DataType::Float64)?, to),
        (Instant { .. } | Time { .. }, _) => retime(array, &domain),
        (Binary, _) => kernel(&kernel(array, &DataType::LargeBinary)?, to),
        _ => kernel(array, to),
    }
}

/// From the whole numbers that stand for a type's values.
fn from_ticks(ticks: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let stored = if to.primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 };
    kernel(&kernel(ticks, &stored)?, to)
}

/// In UTC, whatever the zones. A date drops the time of day, and all else is rounded.
fn retime(array: &ArrayRef, to: &Domain) -> Result<ArrayRef> {
    let ticks = tick(array.data_type()).zip(tick(&to.data_type));
    let (from_tick, to_tick) = ticks.ok_or_else(|| mismatch(array))?;
    let convert = |ticks: i64| {
        let nanos = i128::from(ticks) * from_tick;
        let nanos = match (to.kind, &to.data_type) {
            (_, DataType::Date32 | DataType::Date64) => nanos - nanos.rem_euclid(DAY),
            (Kind::Time { .. }, _) => nanos.rem_euclid(DAY),
            _ => nanos + to_tick / 2,
        };
        nanos.div_euclid(to_tick).try_into().ok()
    };
    let ticks = kernel(array, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>().unary_opt::<_, Int64Type>(convert);
    from_ticks(&ticks, &to.data_type)
}

/// Arrow reads numbers that are written plainly. The rest, such as `' 1.5 '` as an integer, are read
/// as a literal would be.
fn parse(array: &ArrayRef, to: &Domain) -> Result<ArrayRef> {
    let data_type = &to.data_type;
    let is_plain = data_type.is_integer() || data_type.is_floating();
    let quick = is_plain.then(|| kernel(array, data_type)).transpose()?;
    if let Some(quick) = quick.as_ref().filter(|own| own.null_count() == array.null_count()) {
        return Ok(quick.clone());
    }
    let is_left =
        |row: usize| array.is_valid(row) && quick.as_ref().is_none_or(|own| own.is_null(row));
    let texts = rows::bytes(array)?.into_iter().enumerate();
    let texts = texts.map(|(row, text)| is_left(row).then(|| str::from_utf8(text).ok()).flatten());
    let locate = |text: Option<&str>| to.locate(&Literal::String(text?.into()));
    let rest = match to.kind {
        Kind::Float => {
            let floats = texts.map(|text| without_separators(text?)?.parse().ok());
            kernel(&Float64Array::from_iter(floats), data_type)?
        }
        Kind::Exact { scale } => {
            let digits = texts.map(|text| {
                Some(parse_exact(text?, is_plain)?.rounded(scale)?.position(scale).floor)
            });
            let numbers =
                Decimal256Array::from_iter(digits).with_precision_and_scale(76, scale as i8)?;
            kernel(&numbers, data_type)?
        }
        Kind::Binary if *data_type == DataType::FixedSizeBinary(16) => {
            kernel(&BinaryArray::from_iter(texts.map(|text| parse_uuid(text?))), data_type)?
        }
        Kind::Binary => {
            let bytes = |text| if let Point::Bytes(own) = locate(text)? { Some(own) } else { None };
            kernel(&BinaryArray::from_iter(texts.map(bytes)), data_type)?
        }
        _ => {
            let ticks = |text| match locate(text)? {
                Point::Number(at) => i64::try_from(at.floor.to_i128()?).ok(),
                Point::Bytes(_) => None,
            };
            from_ticks(&arrow_array::Int64Array::from_iter(texts.map(ticks)), data_type)?
        }
    };
    let Some(quick) = quick else { return Ok(rest) };
    let is_quick = arrow_arith::boolean::is_not_null(&quick)?;
    Ok(Arc::new(zip(&is_quick, &quick, &rest)?))
}
