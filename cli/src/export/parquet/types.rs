//! The Parquet type of each Arrow type, and the conversions that change no value or else fail.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date64Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
    IntervalMonthDayNanoType,
};
use arrow_array::{Array, ArrayRef, Date32Array, FixedSizeBinaryArray};
use arrow_schema::{DataType, Field, IntervalUnit, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowSchemaConverter;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::category::is_category;
use crate::dictionary::{self, cast_strictly};
use crate::logical_types;
use crate::nested::{self, value_type};
use crate::terminal::quoted;
use crate::units::ticks_a_day;

/// Parquet has dictionaries of single columns only.
fn nested_values(data_type: &DataType) -> Option<&DataType> {
    let DataType::Dictionary(_, values) = data_type else { return None };
    (!nested::is_leaf(values) || matches!(**values, DataType::Dictionary(..))).then_some(values)
}

/// `schema` with the values in place of each dictionary of nested values.
pub fn flatten_schema(schema: &Schema) -> SchemaRef {
    fn visit(field: &Field) -> Field {
        match nested_values(field.data_type()) {
            Some(values) => visit(&field.clone().with_data_type(values.clone())),
            None => nested::map_children(field, visit),
        }
    }
    nested::map_leaves(schema, |_, leaf| visit(leaf))
}

/// Does to a leaf what [`flatten_schema`] does to its field.
pub fn flatten(array: &ArrayRef, to: &Field) -> Result<ArrayRef> {
    match nested_values(array.data_type()) {
        Some(_) => nested::convert(&dictionary::decode(array)?, to, &mut flatten),
        None => Ok(array.clone()),
    }
}

/// A leaf in a type that Parquet has. The crate would write seconds and `Date64` as bare integers.
pub fn stored(leaf: &Field) -> Field {
    use DataType::*;
    leaf.clone().with_data_type(match value_type(leaf.data_type()) {
        _ if is_category(leaf.data_type()) => leaf.data_type().clone(),
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(TimeUnit::Second) => Time32(TimeUnit::Millisecond),
        Date64 => Date32,
        other => other.clone(),
    })
}

/// A stored leaf as the crate is given it. It cannot write an interval of all three parts.
pub fn encoded(leaf: &Field) -> Field {
    match leaf.data_type() {
        DataType::Interval(_) => leaf.clone().with_data_type(DataType::FixedSizeBinary(12)),
        _ => leaf.clone(),
    }
}

/// What Parquet does not keep of a field.
pub fn note(field: &Field) -> Option<String> {
    if field.dict_is_ordered() == Some(true) && !is_category(field.data_type()) {
        return Some(
            "loses its order, which Parquet keeps only for categories of text or bytes".into(),
        );
    }
    let DataType::Duration(unit) = value_type(field.data_type()) else { return None };
    Some(format!(
        "has durations, which Parquet lacks: readers not built on Arrow see a count of {unit}"
    ))
}

pub fn encode(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    match *array.data_type() {
        Dictionary(..) => encode(&dictionary::decode(array)?, to),
        Interval(_) => intervals(array),
        Date64 => days(array),
        // The crate cuts these to the bytes that their precision needs.
        Decimal64(digits @ ..10, _) => within_precision::<Decimal64Type>(array, digits),
        Decimal128(digits @ ..36, _) => within_precision::<Decimal128Type>(array, digits),
        Decimal256(digits @ ..75, _) => within_precision::<Decimal256Type>(array, digits),
        _ if array.data_type() == to => Ok(array.clone()),
        _ => cast_strictly(array, to).context("Parquet has no seconds, and milliseconds overflow"),
    }
}

fn within_precision<T: DecimalType>(array: &ArrayRef, digits: u8) -> Result<ArrayRef> {
    array.as_primitive::<T>().validate_decimal_precision(digits)?;
    Ok(array.clone())
}

fn days(array: &dyn Array) -> Result<ArrayRef> {
    let day = ticks_a_day(TimeUnit::Millisecond);
    let days: Date32Array = array.as_primitive::<Date64Type>().try_unary(|milliseconds| {
        let days = i32::try_from(milliseconds / day).ok().filter(|_| milliseconds % day == 0);
        days.with_context(|| {
            format!("the Date64 of {milliseconds} ms is no day that Parquet holds")
        })
    })?;
    Ok(Arc::new(days))
}

fn intervals(array: &dyn Array) -> Result<ArrayRef> {
    let array = cast_strictly(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let mut bytes = Vec::with_capacity(12 * array.len());
    for interval in array.as_primitive::<IntervalMonthDayNanoType>() {
        let interval = interval.unwrap_or_default();
        let nanoseconds = interval.nanoseconds;
        let milliseconds = u32::try_from(nanoseconds / 1_000_000).ok();
        let Some(milliseconds) = milliseconds.filter(|_| nanoseconds % 1_000_000 == 0) else {
            bail!(
                "the time in a Parquet interval is whole milliseconds from 0 to 49 days, which \
                 {nanoseconds} ns is not"
            );
        };
        bytes.extend(interval.months.to_le_bytes());
        bytes.extend(interval.days.to_le_bytes());
        bytes.extend(milliseconds.to_le_bytes());
    }
    Ok(Arc::new(FixedSizeBinaryArray::try_new(12, bytes.into(), array.nulls().cloned())?))
}

/// The Parquet schema for fields that are [`stored`].
pub fn parquet_schema(schema: &Schema) -> Result<SchemaDescriptor> {
    let column = |field: &Arc<Field>| {
        for part in nested::descendants(field) {
            let is_lacking = match part.data_type() {
                DataType::Union(..) | DataType::FixedSizeBinary(0) => true,
                DataType::Struct(fields) => fields.is_empty(),
                _ => false,
            };
            ensure!(!is_lacking, "Parquet has no type for {}", part.data_type());
        }
        let alone = ArrowSchemaConverter::new().convert(&Schema::new([field.clone()]))?;
        annotate(&alone.root_schema().get_fields()[0], field)
    };
    let columns = schema
        .fields()
        .iter()
        .map(|field| column(field).with_context(|| format!("column {}", quoted(field.name()))));
    let root =
        Type::group_type_builder("arrow_schema").with_fields(columns.collect::<Result<_>>()?);
    Ok(SchemaDescriptor::new(root.build()?.into()))
}

/// Adds to `node`, which the crate made of `field`, the logical types that its metadata names.
fn annotate(node: &TypePtr, field: &Field) -> Result<TypePtr> {
    let (info, children) = (node.get_basic_info(), nested::children(field.data_type()));
    let (logical_type, id) = (logical_types::recall(field), info.has_id().then(|| info.id()));
    let parts = match (field.data_type(), &**node) {
        (DataType::RunEndEncoded(_, values), _) => return annotate(node, values),
        (_, Type::PrimitiveType { .. }) if logical_type.is_none() => return Ok(node.clone()),
        (_, Type::PrimitiveType { physical_type, type_length, .. }) => {
            let leaf = Type::primitive_type_builder(node.name(), *physical_type);
            let leaf = leaf.with_length(*type_length).with_repetition(info.repetition());
            return Ok(leaf.with_id(id).with_logical_type(logical_type).build()?.into());
        }
        (DataType::Struct(_) | DataType::Map(..), Type::GroupType { fields, .. }) => {
            let parts = fields.iter().zip(children).map(|(node, field)| annotate(node, field));
            parts.collect::<Result<_>>()?
        }
        // A list has a repeated group between itself and its item.
        (_, Type::GroupType { fields, .. }) => {
            let basic_info = fields[0].get_basic_info().clone();
            let fields = vec![annotate(&fields[0].get_fields()[0], children[0])?];
            vec![Type::GroupType { basic_info, fields }.into()]
        }
    };
    let group = Type::group_type_builder(node.name()).with_repetition(info.repetition());
    let logical_type = logical_type.or_else(|| info.logical_type_ref().cloned());
    Ok(group.with_id(id).with_logical_type(logical_type).with_fields(parts).build()?.into())
}
