//! How each column of a Parquet file becomes an Arrow array.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, IntervalMonthDayNanoArray};
use arrow_buffer::IntervalMonthDayNano;
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use parquet::basic::{LogicalType, Type};
use parquet::schema::types::ColumnDescriptor;

use super::footer::Footer;
use super::int96::{self, Int96Needs};
use super::spark::{self, LegacyCalendar};
use crate::dictionary::{self, cast_strictly};
use crate::logical_types;
use crate::nested::{self, value_type};
use crate::terminal::quoted;

/// Months, days and milliseconds.
pub const INTERVAL_BYTES: DataType = DataType::FixedSizeBinary(12);

pub struct Column {
    /// What the `parquet` crate is asked for.
    pub decoded: DataType,
    /// What that is converted to.
    pub field: Field,
    calendar: Option<LegacyCalendar>,
}

pub fn plan(
    file: &File,
    footer: &Footer,
    needs: &mut Int96Needs,
    notes: &mut Vec<String>,
) -> Result<Vec<Column>> {
    let (found, metadata) = (nested::leaves(&footer.schema), footer.schema.metadata());
    let columns = footer.parquet.file_metadata().schema_descr().columns();
    ensure!(found.len() == columns.len(), "it has columns that no Arrow type holds");
    let declared = footer.declared.as_ref().map(nested::leaves);
    let declared = declared.filter(|declared| declared.len() == found.len());
    // Only `convert` makes that crate write seconds as milliseconds. pyarrow does so too, but it
    // reads them back as milliseconds.
    let writer = footer.parquet.file_metadata().created_by().unwrap_or_default();
    let restores_seconds = writer.starts_with("parquet-rs");

    let plan = |(leaf, (found, column)): (usize, (&Field, &Arc<ColumnDescriptor>))| {
        let name = || format!("column {}", quoted(&column.path().string()));
        let declared = declared.as_ref().map(|leaves| value_type(leaves[leaf].data_type()));
        let calendar = LegacyCalendar::of(metadata, column, value_type(found.data_type()));
        let mut field = match stays_dictionary(found.data_type(), column) && calendar.is_none() {
            true => found.clone(),
            false => found.clone().with_data_type(value_type(found.data_type()).clone()),
        };
        if found.dict_is_ordered() == Some(true) && column.physical_type() != Type::BYTE_ARRAY {
            notes.push(format!("{} is an ordered category, but the file lacks its order", name()));
            field = field.with_dict_is_ordered(false);
        }
        if let Some(unknown @ LogicalType::_Unknown { .. }) = column.logical_type_ref() {
            notes.push(format!("{} is read without its logical type, {unknown:?}", name()));
        }
        if column.physical_type() == Type::INT96 {
            let is_from_spark = spark::wrote(metadata);
            let data_type =
                int96::data_type(file, &footer.parquet, leaf, &field, is_from_spark, needs);
            field.set_data_type(data_type.with_context(name)?);
        }
        let (decoded, data_type) = types(&field, declared, restores_seconds);
        let field = logical_types::record(field.with_data_type(data_type), column.get_basic_info());
        Ok(Column { decoded, field, calendar })
    };
    found.into_iter().zip(columns).enumerate().map(plan).collect()
}

/// Whether the crate can read the column as a dictionary.
fn stays_dictionary(data_type: &DataType, column: &ColumnDescriptor) -> bool {
    match (column.physical_type(), value_type(data_type)) {
        (Type::BOOLEAN | Type::INT96, _) | (_, DataType::Null) => false,
        (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY, values) => !values.is_primitive(),
        _ => true,
    }
}

/// The type to decode, and the type to make of it.
fn types(
    field: &Field,
    declared: Option<&DataType>,
    restores_seconds: bool,
) -> (DataType, DataType) {
    use DataType::*;
    let found = field.data_type();
    match (found, declared) {
        (Dictionary(..), _) => (dictionary::widen(field).data_type().clone(), found.clone()),
        (Interval(_), None | Some(Interval(IntervalUnit::MonthDayNano))) => {
            (INTERVAL_BYTES, Interval(IntervalUnit::MonthDayNano))
        }
        // Where the units differ, the crate forgets the zone.
        (Timestamp(unit, utc), Some(Timestamp(declared_unit, zone))) => {
            let zone = utc.as_ref().map(|utc| zone.as_ref().unwrap_or(utc).clone());
            let in_seconds = restores_seconds && *declared_unit == TimeUnit::Second;
            let kept = if in_seconds { TimeUnit::Second } else { *unit };
            (Timestamp(*unit, zone.clone()), Timestamp(kept, zone))
        }
        (Time32(_), Some(seconds @ Time32(TimeUnit::Second))) if restores_seconds => {
            (found.clone(), seconds.clone())
        }
        _ => (found.clone(), found.clone()),
    }
}

impl Column {
    pub fn convert(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let array = match &self.calendar {
            Some(calendar) => calendar.rebase(array)?,
            None => array.clone(),
        };
        match self.field.data_type() {
            same if same == array.data_type() => Ok(array),
            DataType::Interval(_) => Ok(intervals(&array)),
            narrower @ DataType::Dictionary(..) => {
                let array = array.as_any_dictionary();
                dictionary::assemble(array.keys(), array.values(), narrower)
            }
            other => cast_strictly(&array, other),
        }
    }
}

fn intervals(bytes: &dyn Array) -> ArrayRef {
    Arc::new(IntervalMonthDayNanoArray::from_unary(bytes.as_fixed_size_binary(), |bytes| {
        let word = |at: usize| std::array::from_fn(|byte| bytes[4 * at + byte]);
        let nanoseconds = i64::from(u32::from_le_bytes(word(2))) * 1_000_000;
        IntervalMonthDayNano::new(
            i32::from_le_bytes(word(0)),
            i32::from_le_bytes(word(1)),
            nanoseconds,
        )
    }))
}
