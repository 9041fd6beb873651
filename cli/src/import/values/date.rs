//! Dates and timestamps in the usual spellings, parsed in one pass.
//!
//! `chrono` knows the calendar and the names of months. Its parser needs a format for each spelling,
//! and lets a year have one digit, which would make a date of the version `1.2.3`.

use chrono::{Month, NaiveDate};

use super::number::split_digits;
use crate::import::options::DateOrder;

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;
/// A year of two digits is one of the hundred from this on, as in POSIX.
const FIRST_SHORT_YEAR: u32 = 1969;

/// A date, perhaps with a time. It is valid in at least one order of day and month.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// Days since 1970.
    pub day_first: Option<i32>,
    pub month_first: Option<i32>,
    /// Nanoseconds after the date's midnight, in UTC if `zoned`.
    pub time: Option<i64>,
    pub zoned: bool,
    /// The century is not written.
    pub short_year: bool,
}

impl Moment {
    /// Days since 1970.
    pub fn days(&self, order: DateOrder) -> Option<i32> {
        if order == DateOrder::MonthFirst { self.month_first } else { self.day_first }
    }

    /// Nanoseconds since 1970, if they fit.
    pub fn nanoseconds(&self, order: DateOrder) -> Option<i64> {
        let midnight = i128::from(self.days(order)?) * i128::from(DAY);
        (midnight + i128::from(self.time.unwrap_or(0))).try_into().ok()
    }

    /// Microseconds since 1970, if they are exact.
    pub fn microseconds(&self, order: DateOrder) -> Option<i64> {
        let time = self.time.unwrap_or(0);
        (time % 1000 == 0).then_some(i64::from(self.days(order)?) * (DAY / 1000) + time / 1000)
    }
}

#[inline]
pub fn parse(text: &str) -> Option<Moment> {
    parse_iso(text.as_bytes()).or_else(|| parse_any(text))
}

/// The commonest forms, which need no search: `2026-03-25` and `2026-03-25T14:30:00`.
#[inline]
fn parse_iso(text: &[u8]) -> Option<Moment> {
    let pair = |tens: u8, ones: u8| {
        let [tens, ones] = [tens, ones].map(|digit| u32::from(digit.wrapping_sub(b'0')));
        (tens < 10 && ones < 10).then_some(10 * tens + ones)
    };
    let [c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2, ref rest @ ..] = *text else { return None };
    let time = match *rest {
        [] => None,
        [b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2] => {
            Some(clock(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?)?)
        }
        _ => return None,
    };
    let days = Some(date(100 * pair(c1, c2)? + pair(y1, y2)?, pair(m1, m2)?, pair(d1, d2)?)?);
    Some(Moment { day_first: days, month_first: days, time, zoned: false, short_year: false })
}

/// Days since 1970.
fn date(year: u32, month: u32, day: u32) -> Option<i32> {
    Some(NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days())
}

/// Nanoseconds since midnight.
fn clock(hour: u32, minute: u32, second: u32) -> Option<i64> {
    let seconds = i64::from((hour * 60 + minute) * 60 + second);
    (hour < 24 && minute < 60 && second < 60).then_some(seconds * SECOND)
}

fn parse_any(text: &str) -> Option<Moment> {
    let mut cursor = Cursor(text);
    let (day_first, month_first, short_year) = cursor.date()?;
    day_first.or(month_first)?;
    let mut moment = Moment { day_first, month_first, time: None, zoned: false, short_year };
    if !cursor.0.is_empty() {
        cursor.one_of(&["T", " ", ", "])?;
        let time = cursor.time()?;
        moment.zoned = !cursor.0.is_empty();
        moment.time = Some(if moment.zoned { time - cursor.offset()? } else { time });
    }
    cursor.0.is_empty().then_some(moment)
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    /// The date if the day comes first, and if the month does; and whether its year is short.
    fn date(&mut self) -> Option<(Option<i32>, Option<i32>, bool)> {
        let length = self.0.len();
        let (certain, is_short) = if let Some(year) = self.number(4, 4) {
            let separator = self.one_of(&["-", "/", "."])?;
            let month = self.number(1, 2)?;
            self.one_of(&[separator])?;
            (date(year, month, self.number(1, 2)?), false)
        } else if let Some(first) = self.number(1, 2) {
            let separator = self.one_of(&["/", "-", ".", " "])?;
            let named_month = self.month_name();
            let second = named_month.or_else(|| self.number(1, 2).filter(|_| separator != " "))?;
            self.one_of(&[separator])?;
            let (year, is_short) = self.year()?;
            // 1.2.26 is a version.
            if is_short && separator == "." && length - self.0.len() < "01.02.26".len() {
                return None;
            }
            if named_month.is_none() {
                return Some((date(year, second, first), date(year, first, second), is_short));
            }
            (date(year, second, first), is_short)
        } else {
            let month = self.month_name()?;
            self.one_of(&[" "])?;
            let day = self.number(1, 2)?;
            self.one_of(&[", ", " "])?;
            let (year, is_short) = self.year()?;
            (date(year, month, day), is_short)
        };
        Some((certain, certain, is_short))
    }

    /// The year, and whether it is written with two digits.
    fn year(&mut self) -> Option<(u32, bool)> {
        if let Some(year) = self.number(4, 4) {
            return Some((year, false));
        }
        let year = 1900 + self.number(2, 2)?;
        Some((if year < FIRST_SHORT_YEAR { year + 100 } else { year }, true))
    }

    fn time(&mut self) -> Option<i64> {
        let mut hour = self.number(1, 2)?;
        self.one_of(&[":"])?;
        let minute = self.number(2, 2)?;
        let (mut second, mut nanosecond) = (0, 0);
        if self.one_of(&[":"]).is_some() {
            second = self.number(2, 2)?;
            if self.one_of(&[".", ","]).is_some() {
                let digits = split_digits(self.0).0.len() as u32;
                nanosecond = self.number(1, 9)? * 10u32.pow(9 - digits);
            }
        }
        if let Some(half) = self.one_of(&[" AM", " PM", " am", " pm", "AM", "PM", "am", "pm"]) {
            (1..=12).contains(&hour).then_some(())?;
            hour = hour % 12 + if half.contains(['P', 'p']) { 12 } else { 0 };
        }
        Some(clock(hour, minute, second)? + i64::from(nanosecond))
    }

    fn offset(&mut self) -> Option<i64> {
        if self.one_of(&["Z", " UTC", " GMT"]).is_some() {
            return Some(0);
        }
        let sign = if self.one_of(&["+", "-", " +", " -"])?.ends_with('+') { 1 } else { -1 };
        let (hours, minutes) = match self.number(4, 4) {
            Some(both) => (both / 100, both % 100),
            None => {
                (self.number(2, 2)?, self.one_of(&[":"]).map_or(Some(0), |_| self.number(2, 2))?)
            }
        };
        (hours < 24 && minutes < 60).then(|| sign * i64::from(hours * 60 + minutes) * 60 * SECOND)
    }

    fn number(&mut self, fewest_digits: usize, most_digits: usize) -> Option<u32> {
        let (digits, rest) = split_digits(self.0);
        (fewest_digits..=most_digits).contains(&digits.len()).then(|| {
            self.0 = rest;
            digits.bytes().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))
        })
    }

    fn month_name(&mut self) -> Option<u32> {
        let (name, rest) =
            self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        let month: Month = name.parse().ok()?;
        self.0 = rest;
        Some(month.number_from_month())
    }

    #[inline(always)]
    fn one_of(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let choice = choices.iter().find(|&choice| self.0.starts_with(choice))?;
        self.0 = &self.0[choice.len()..];
        Some(choice)
    }
}
