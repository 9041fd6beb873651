//! The text of a single value. It is Arrow's, except where that would be wrong or missing.

use std::fmt::Write;

use anyhow::{Result, ensure};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int64Type};
use arrow_buffer::ScalarBuffer;
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, TimeUnit};
use dally::internal::variant::is_variant;
use parquet::basic::LogicalType;

use crate::failure::from_arrow;
use crate::logical_types::{self, JSON, UTC_KEY, UUID};
use crate::units::ticks_a_day;

const FORMAT: FormatOptions = FormatOptions::new().with_display_error(false);
const BOOL8: &str = "arrow.bool8";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Number,
    Boolean,
    Text,
    Bytes,
    /// Dates, times and their differences.
    Time,
}

impl Kind {
    pub fn of(data_type: &DataType, extension: Option<&str>) -> Self {
        use DataType::*;
        match (data_type, extension) {
            (Boolean, _) | (Int8, Some(BOOL8)) => Self::Boolean,
            (Utf8 | LargeUtf8 | Utf8View, _) => Self::Text,
            (Binary | LargeBinary | BinaryView | FixedSizeBinary(_), _) => Self::Bytes,
            (number, _) if number.is_numeric() => Self::Number,
            _ => Self::Time,
        }
    }
}

/// What text does not keep of a field.
pub fn note(field: &Field) -> Option<String> {
    if is_variant(field) {
        return None;
    }
    if let Some(LogicalType::Variant(_)) = logical_types::recall(field) {
        return Some(
            "has shredded Variants, which are written as the bytes and fields that store them"
                .into(),
        );
    }
    if field.metadata().get(UTC_KEY).is_some() {
        return Some("has times in UTC, which are written without a zone".into());
    }
    let name = field.extension_type_name().filter(|name| ![UUID, JSON, BOOL8].contains(name))?;
    Some(format!("is of the extension type {name}, and is written as the values that store it"))
}

pub struct Formatter<'a> {
    arrow: ArrayFormatter<'a>,
    rule: Rule,
}

enum Rule {
    Arrow,
    Uuid,
    Bool8(ScalarBuffer<i8>),
    /// DuckDB writes infinity as the largest value, and its negation.
    Infinite {
        ticks: ScalarBuffer<i64>,
        largest: i64,
    },
    /// Arrow has no 24:00:00, and wraps some values around.
    Clock {
        ticks: ScalarBuffer<i64>,
        day: i64,
    },
    /// Arrow writes the longest durations as `<invalid>`.
    Duration,
}

impl<'a> Formatter<'a> {
    pub fn new(array: &'a dyn Array, extension: Option<&str>) -> Result<Self> {
        use DataType::*;
        let ticks =
            || anyhow::Ok(cast(array, &Int64)?.as_primitive::<Int64Type>().values().clone());
        let rule = match (array.data_type(), extension) {
            (FixedSizeBinary(16), Some(UUID)) => Rule::Uuid,
            (Int8, Some(BOOL8)) => Rule::Bool8(array.as_primitive::<Int8Type>().values().clone()),
            (Date32, _) => Rule::Infinite { ticks: ticks()?, largest: i32::MAX.into() },
            // In nanoseconds the largest value is a time in 2262.
            (Timestamp(unit, _), _) if *unit != TimeUnit::Nanosecond => {
                Rule::Infinite { ticks: ticks()?, largest: i64::MAX }
            }
            (Time32(unit) | Time64(unit), _) => {
                Rule::Clock { ticks: ticks()?, day: ticks_a_day(*unit) }
            }
            (Duration(_), _) => Rule::Duration,
            _ => Rule::Arrow,
        };
        Ok(Self { arrow: ArrayFormatter::try_new(array, &FORMAT)?, rule })
    }

    /// Fails for a date or a time that no calendar has.
    pub fn write(&self, row: usize, out: &mut String) -> Result<()> {
        let start = out.len();
        match &self.rule {
            Rule::Bool8(values) => write!(out, "{}", values[row] != 0)?,
            Rule::Infinite { ticks, largest } if ticks[row] == *largest => *out += "infinity",
            Rule::Infinite { ticks, largest } if ticks[row] == -largest => *out += "-infinity",
            Rule::Clock { ticks, day } if !(0..*day).contains(&ticks[row]) => {
                ensure!(ticks[row] == *day, "{} is no time of day", ticks[row]);
                *out += "24:00:00";
            }
            _ => self.arrow.value(row).write(out).map_err(from_arrow)?,
        }
        match self.rule {
            Rule::Uuid => [20, 16, 12, 8].iter().for_each(|at| out.insert(start + at, '-')),
            Rule::Duration => ensure!(!out[start..].starts_with('<'), "the duration is too long"),
            _ => {}
        }
        Ok(())
    }
}
