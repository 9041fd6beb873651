//! The columns that `key=value` folders make.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::parse::{
    parse_interval_month_day_nano, string_to_datetime, string_to_time_nanoseconds,
};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, Field, IntervalUnit, Schema, SchemaRef};
use chrono::Utc;
use dally_format::error::{Error, Result, invalid};
use percent_encoding::percent_decode_str;

use crate::expr::number::Number;
use crate::expr::temporal::SECOND;
use crate::filter::domain::{Domain, Kind};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys and values in the path of one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Folders(pub Vec<(String, Option<String>)>);

impl Folders {
    /// Of two folders with one key, the inner one counts. One that `..` leaves does not.
    pub fn of(path: &str) -> Self {
        let decode = |text: &str| {
            percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from)
        };
        let (mut names, mut pairs) = (Vec::new(), Vec::new());
        for name in path.split(std::path::is_separator) {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                _ => names.push(name),
            }
        }
        names.pop();
        for (key, value) in names.into_iter().filter_map(|name| name.split_once('=')) {
            let key = decode(key);
            pairs.retain(|(earlier, _)| *earlier != key);
            pairs.extend((!key.is_empty()).then(|| (key, (value != NULL).then(|| decode(value)))));
        }
        Self(pairs)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key)?.1.as_deref()
    }

    /// The value for `field`, unless it is null.
    pub fn value(&self, field: &Field) -> Result<Option<ArrayRef>> {
        let Some(text) = self.text(field.name()) else { return Ok(None) };
        let exact = CastOptions { safe: false, ..Default::default() };
        let value = cast_with_options(&StringArray::from(vec![text]), field.data_type(), &exact);
        let locate = |error: Error| error.context(format!("folder {}={text}", field.name()));
        let value = value.map_err(|error| locate(error.into()))?;
        if is_rounded(text, &value) {
            let cause = format!("{} cannot hold this value exactly", field.data_type());
            return Err(locate(invalid(cause)));
        }
        Ok(Some(value))
    }
}

/// Whether `float` gives back every digit of `text`, as a `Float32` does of 0.1 but not of 16777217.
fn keeps_digits(text: &str, float: f64) -> bool {
    /// No float has more.
    const MOST_DIGITS: usize = 767;
    let mut mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    if mantissa.contains('.') {
        mantissa = mantissa.trim_end_matches('0');
    }
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).skip_while(|digit| *digit == b'0');
    let printed = format!("{float:.*e}", digits.count().clamp(1, MOST_DIGITS) - 1);
    match (Number::parse(text), Number::parse(&printed)) {
        (Some(written), Some(read)) => written.order(&read).is_eq(),
        // Infinity and NaN must be asked for by name.
        _ => !text.bytes().any(|byte| byte.is_ascii_digit()),
    }
}

/// Whether Arrow, which has read `text` as `value`, has dropped part of it.
fn is_rounded(text: &str, value: &ArrayRef) -> bool {
    let Some(Domain { kind, data_type }) = Domain::of(value.data_type()) else { return false };
    let text = text.trim();
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
    let is_finer_than_nanos =
        fraction.bytes().take_while(u8::is_ascii_digit).skip(9).any(|digit| digit != b'0');
    // What the parsers below refuse is a bare date or a count of ticks, and so is exact.
    match kind {
        Kind::Float => !cast(value, &DataType::Float64)
            .is_ok_and(|float| keeps_digits(text, float.as_primitive::<Float64Type>().value(0))),
        Kind::Exact { scale } if !data_type.is_integer() => {
            Number::parse(text).is_none_or(|number| number.position(scale).inexact)
        }
        Kind::Instant { .. } | Kind::Time { .. } | Kind::Span { .. } if is_finer_than_nanos => true,
        Kind::Instant { tick } => string_to_datetime(&Utc, text).is_ok_and(|moment| {
            let nanos = i128::from(moment.timestamp_subsec_nanos());
            let is_leap_second = nanos >= SECOND;
            is_leap_second || (i128::from(moment.timestamp()) * SECOND + nanos) % tick != 0
        }),
        Kind::Time { tick } => {
            string_to_time_nanoseconds(text).is_ok_and(|nanos| i128::from(nanos) % tick != 0)
        }
        Kind::Span { .. } if data_type == DataType::Interval(IntervalUnit::DayTime) => {
            parse_interval_month_day_nano(text).is_ok_and(|interval| interval.months != 0)
        }
        _ => false,
    }
}

/// A number or a date only if all values print as they were written, so that `007` stays text.
fn infer(values: &StringArray) -> DataType {
    let fits = |data_type: &DataType| {
        let printed = cast(values, data_type).and_then(|typed| cast(&typed, &DataType::Utf8));
        values.null_count() < values.len()
            && printed.is_ok_and(|printed| printed.as_ref() == values as &dyn Array)
    };
    [DataType::Int64, DataType::Date32].into_iter().find(fits).unwrap_or(DataType::Utf8)
}

/// `stored`, followed by a column for each key that it does not have already.
pub(super) fn with_folder_columns<'a>(
    stored: &SchemaRef,
    files: impl Iterator<Item = &'a Folders> + Clone,
) -> SchemaRef {
    let mut keys: Vec<&String> = Vec::new();
    for (key, _) in files.clone().flat_map(|folders| &folders.0) {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    keys.retain(|key| stored.column_with_name(key).is_none());
    if keys.is_empty() {
        return stored.clone();
    }
    let field = |key: &String| {
        let values = files.clone().map(|folders| folders.text(key)).collect();
        Arc::new(Field::new(key, infer(&values), true))
    };
    let fields: Vec<_> =
        stored.fields().iter().cloned().chain(keys.into_iter().map(field)).collect();
    Arc::new(Schema::new_with_metadata(fields, stored.metadata().clone()))
}
