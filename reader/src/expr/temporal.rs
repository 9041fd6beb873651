//! Dates, times and intervals as text and as nanoseconds.

use std::fmt;

use arrow_array::timezone::Tz;
use arrow_array::types::Date32Type;
use arrow_buffer::IntervalMonthDayNano;
use arrow_cast::parse::{
    IntervalParseConfig, IntervalUnit, Parser, parse_interval_month_day_nano_config,
    string_to_time_nanoseconds,
};
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};

pub(crate) const MILLISECOND: i128 = 1_000_000;
pub(crate) const SECOND: i128 = 1000 * MILLISECOND;
pub(crate) const DAY: i128 = 86_400 * SECOND;
/// Intervals compare as if every month had this length.
pub(crate) const MONTH: i128 = 30 * DAY;

/// A date with an optional time and zone.
pub(crate) struct Moment {
    /// Nanoseconds from 1970 on the clock as written, whatever its zone.
    pub(crate) local: i128,
    /// Nanoseconds from 1970 in UTC, which is the zone if none is written.
    pub(crate) utc: i128,
}

impl Moment {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (date, rest) = text.split_once([' ', 'T', 't']).unwrap_or((text, "00:00"));
        let rest = rest.trim_start();
        let is_clock = |c: char| c.is_ascii_digit() || c == ':' || c == '.';
        let (time, zone) = rest.split_at(rest.find(|c| !is_clock(c)).unwrap_or(rest.len()));
        let local = i128::from(Date32Type::parse(date)?) * DAY + parse_time(time)?;
        let offset = match zone.trim_start() {
            "" | "Z" | "z" | "UTC" | "utc" | "GMT" => 0,
            zone => {
                let zone: Tz = zone.parse().ok()?;
                zone.offset_from_local_datetime(&to_clock(local)?).latest()?.fix().local_minus_utc()
            }
        };
        Some(Self { local, utc: local - i128::from(offset) * SECOND })
    }

    /// The start of the day as written.
    pub(crate) fn midnight(&self) -> i128 {
        self.local - self.local.rem_euclid(DAY)
    }
}

pub(crate) fn parse_time(text: &str) -> Option<i128> {
    match text.trim() {
        "24:00" | "24:00:00" => Some(DAY),
        text => string_to_time_nanoseconds(text).ok().map(i128::from),
    }
}

/// Reads `1 day 2 hours` or `02:30:00`. A bare number counts seconds.
pub(crate) fn parse_interval(text: &str) -> Option<i128> {
    let text = text.trim();
    let (units, last) = text.rsplit_once(' ').unwrap_or(("", text));
    let (units, clock) = match last.split_once(':') {
        None => (text, 0),
        Some((hours, rest)) => {
            let sign = if hours.starts_with('-') { -1 } else { 1 };
            let hours = i128::from(hours.parse::<i64>().ok()?) * 3600 * SECOND;
            let clock = hours + sign * parse_time(&format!("0:{rest}"))?;
            (if units.is_empty() { "0" } else { units }, clock)
        }
    };
    let config = IntervalParseConfig::new(IntervalUnit::Second);
    Some(interval_length(parse_interval_month_day_nano_config(units, config).ok()?) + clock)
}

pub(crate) fn interval_length(interval: IntervalMonthDayNano) -> i128 {
    let IntervalMonthDayNano { months, days, nanoseconds } = interval;
    i128::from(months) * MONTH + i128::from(days) * DAY + i128::from(nanoseconds)
}

pub(crate) fn to_clock(nanos: i128) -> Option<NaiveDateTime> {
    let seconds = nanos.div_euclid(SECOND).try_into().ok()?;
    Some(DateTime::from_timestamp(seconds, nanos.rem_euclid(SECOND) as u32)?.naive_utc())
}

pub(super) fn write_instant(f: &mut fmt::Formatter<'_>, nanos: i128) -> fmt::Result {
    match to_clock(nanos) {
        Some(clock) if nanos % DAY == 0 => write!(f, "DATE '{}'", clock.date()),
        Some(clock) => write!(f, "TIMESTAMP '{clock}'"),
        None => write!(f, "make_timestamp_ns({nanos})"),
    }
}

/// Writes `hh:mm:ss`, with a fraction if there is one.
pub(crate) fn write_clock(f: &mut fmt::Formatter<'_>, nanos: i128) -> fmt::Result {
    let sign = if nanos < 0 { "-" } else { "" };
    let (seconds, fraction) = (nanos.abs() / SECOND, nanos.abs() % SECOND);
    write!(f, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    f.write_str(format!(".{fraction:09}").trim_end_matches('0').trim_end_matches('.'))
}
