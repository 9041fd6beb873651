//! Spark's legacy calendar, which is Julian before 1582-10-15 where Arrow's is always Gregorian.
//!
//! Spark 2 wrote all files in it. Later versions do so on request, and then leave a flag.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Date32Array, Int64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, Metadata};
use chrono::NaiveDate;
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

use crate::units::ticks_a_day;

const VERSION: &str = "org.apache.spark.version";
const ZONE: &str = "org.apache.spark.timeZone";
const LEGACY_DATE_TIME: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96: &str = "org.apache.spark.legacyINT96";

/// 1582-10-15 and 1900-01-01, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
const FIRST_DAY_OF_1900: i64 = -25_567;

pub fn wrote(metadata: &Metadata) -> bool {
    metadata.keys().any(|key| key.starts_with("org.apache.spark."))
}

fn is_older_than(metadata: &Metadata, version: (u32, u32)) -> bool {
    let written = metadata.get(VERSION).and_then(|text| {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    });
    written.is_some_and(|written| written < version)
}

/// `metadata` without the keys that would make Spark shift the rebased values once more.
pub fn after_rebasing(metadata: &Metadata) -> Metadata {
    let is_old = is_older_than(metadata, (3, 0));
    let is_stale =
        |key: &str| [LEGACY_DATE_TIME, LEGACY_INT96].contains(&key) || (is_old && key == VERSION);
    metadata.iter().filter(|(key, _)| !is_stale(key)).collect()
}

pub struct LegacyCalendar {
    flag: &'static str,
    is_utc: bool,
}

impl LegacyCalendar {
    /// Follows the rules by which Spark reads a column.
    pub fn of(metadata: &Metadata, column: &ColumnDescriptor, found: &DataType) -> Option<Self> {
        let (flag, first_gregorian_version) = match (column.physical_type(), found) {
            (Type::INT96, _) => (LEGACY_INT96, (3, 1)),
            (_, DataType::Date32 | DataType::Timestamp(_, Some(_))) => (LEGACY_DATE_TIME, (3, 0)),
            _ => return None,
        };
        // A file without a version has no flag of its own for INT96.
        let is_flagged = metadata.contains_key(flag)
            || (metadata.contains_key(LEGACY_DATE_TIME) && !metadata.contains_key(VERSION));
        let zone = metadata.get(ZONE).map(|zone| zone.trim_start_matches("Etc/"));
        let is_utc = matches!(zone, Some("UTC" | "GMT" | "Z" | "+00:00"));
        (is_flagged || is_older_than(metadata, first_gregorian_version))
            .then_some(Self { flag, is_utc })
    }

    /// The dates and times that Spark was given.
    pub fn rebase(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let Self { flag, is_utc } = self;
        let rebase = |day| {
            rebase_day(day).with_context(|| format!("a date is beyond the calendar of {flag}"))
        };
        let DataType::Timestamp(unit, _) = array.data_type() else {
            let days = array.as_primitive::<Date32Type>();
            let days: Date32Array = days.try_unary(|day| anyhow::Ok(rebase(day.into())? as i32))?;
            return Ok(Arc::new(days));
        };
        let (ticks, day) = (cast(array, &DataType::Int64)?, ticks_a_day(*unit));
        let ticks: Int64Array = ticks.as_primitive::<Int64Type>().try_unary(|ticks| {
            let days = ticks.div_euclid(day);
            // Before 1900 the shift also depends on the zone, by tables that only Spark has.
            ensure!(
                *is_utc || days >= FIRST_DAY_OF_1900,
                "it has timestamps before 1900 in Spark's legacy calendar ({flag}); have Spark \
                 write it again with spark.sql.parquet.datetimeRebaseModeInWrite and \
                 int96RebaseModeInWrite set to CORRECTED"
            );
            Ok(ticks + (rebase(days)? - days) * day)
        })?;
        Ok(cast(&ticks, array.data_type())?)
    }
}

/// The Gregorian day that has the year, month and day which `day` has in the legacy calendar.
fn rebase_day(day: i64) -> Option<i64> {
    if day >= FIRST_GREGORIAN_DAY {
        return Some(day);
    }
    // Counted from 1 March of the Julian year 0, every fourth year ends with a leap day.
    let days = day + 719_470;
    let year = (4 * days + 3).div_euclid(1461);
    let day_of_year = days - (1461 * year).div_euclid(4);
    let first_of_march = NaiveDate::from_ymd_opt(year.try_into().ok()?, 3, 1)?;
    Some(i64::from(first_of_march.to_epoch_days()) + day_of_year)
}
