//! The columns that `key=value` folders make.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use arrow_cast::parse::{
    parse_interval_month_day_nano, string_to_datetime, string_to_time_nanoseconds,
};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef};
use chrono::Utc;
use dally_format::error::{Error, Result, invalid};
use dally_format::values::null_array;
use percent_encoding::percent_decode_str;

use crate::expr::number::Number;
use crate::expr::temporal::SECOND;
use crate::filter::domain::{Domain, Kind};

pub(super) const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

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

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(own, _)| own == key)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key)?.1.as_deref()
    }

    /// The one value for `field`, which is null if there is no such folder.
    pub fn value(&self, field: &Field) -> Result<ArrayRef> {
        let Some(text) = self.text(field.name()) else {
            if !field.is_nullable() {
                let name = field.name();
                return Err(invalid(format!(
                    "no folder gives {name:?} a value, and it cannot be null"
                )));
            }
            return null_array(field.data_type(), 1);
        };
        let exact = CastOptions { safe: false, ..Default::default() };
        let value = cast_with_options(&StringArray::from(vec![text]), field.data_type(), &exact);
        let locate = |error: Error| error.context(format!("folder {}={text}", field.name()));
        let value = value.map_err(|error| locate(error.into()))?;
        if is_rounded(text, &value) {
            let cause = format!("{} cannot hold this value exactly", field.data_type());
            return Err(locate(invalid(cause)));
        }
        Ok(value)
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

/// The keys of all these folders, in the order in which they first appear.
pub(super) fn keys<'a>(files: impl Iterator<Item = &'a Folders>) -> Vec<String> {
    let mut keys = Vec::new();
    for (key, _) in files.flat_map(|folders| &folders.0) {
        if !keys.contains(key) {
            keys.push(key.clone());
        }
    }
    keys
}

/// The `fields` that are not named like one of these keys.
pub(super) fn without(keys: &[String], fields: &[FieldRef]) -> Fields {
    fields.iter().filter(|field| !keys.contains(field.name())).cloned().collect()
}

/// The column that `key` makes, with a row for each file.
fn column<'a>(key: &str, files: impl Iterator<Item = &'a Folders>) -> (Field, StringArray) {
    let values = files.map(|folders| folders.text(key)).collect();
    (Field::new(key, infer(&values), true), values)
}

/// `stored`, followed by a column for each key that it does not have already.
pub(super) fn with_folder_columns<'a>(
    stored: &SchemaRef,
    files: impl Iterator<Item = &'a Folders> + Clone,
) -> SchemaRef {
    let mut keys = keys(files.clone());
    keys.retain(|key| stored.column_with_name(key).is_none());
    if keys.is_empty() {
        return stored.clone();
    }
    let added = keys.iter().map(|key| Arc::new(column(key, files.clone()).0));
    let fields: Vec<_> = stored.fields().iter().cloned().chain(added).collect();
    Arc::new(Schema::new_with_metadata(fields, stored.metadata().clone()))
}

/// A row for each of these paths, with the values of its `key=value` folders.
pub fn folder_values(paths: &[&str]) -> Result<RecordBatch> {
    let files: Vec<_> = paths.iter().map(|path| Folders::of(path)).collect();
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for key in keys(files.iter()) {
        let (field, text) = column(&key, files.iter());
        columns.push(cast(&text, field.data_type())?);
        fields.push(field);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(paths.len()));
    Ok(RecordBatch::try_new_with_options(Schema::new(fields).into(), columns, &options)?)
}
