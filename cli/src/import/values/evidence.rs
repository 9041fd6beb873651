//! Gathers what a column's values have in common, and picks the type that keeps them all.

use std::net::Ipv4Addr;

use anyhow::Result;
use arrow_schema::{DataType, TimeUnit};

use super::date::{self, Moment};
use super::number::{self, Extent};
use super::readings::Readings;
use super::{Conventions, Example, Notation, Place, keep_first, parse_boolean};
use crate::import::options::{DateOrder, DecimalMark};
use crate::import::types;

/// After this much text, nothing more is learnt about a column.
const ENOUGH_TEXT: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Boolean,
    Number,
    Date,
    ZonedTime,
}

const KINDS: [Kind; 5] = [Kind::Text, Kind::Boolean, Kind::Number, Kind::Date, Kind::ZonedTime];

#[derive(Clone, Default)]
pub struct Evidence {
    counts: [u64; KINDS.len()],
    firsts: [Option<Example>; KINDS.len()],
    /// Numbers as read with each decimal mark.
    pub(super) extents: [Extent; 2],
    /// For each decimal mark, a number that it reads as having groups of digits.
    pub(super) grouped: [Option<Example>; 2],
    pub(super) marks: Readings,
    non_finite: bool,
    /// Numbers such as `192.168.100.200`.
    addresses: u64,
    /// A number such as `12e3`, and whether another has a sign, as no code does.
    code: Option<Example>,
    has_signed_exponents: bool,
    /// Text such as `$5`.
    amounts: u64,
    pub(super) orders: Readings,
    /// Some dates that depend on the order are not written with points.
    pub(super) has_undotted_dates: bool,
    /// A date such as `1.2.2024`.
    pub(super) version: Option<Example>,
    short_year: Option<Example>,
    times: bool,
    nanoseconds: bool,
    beyond_nanosecond_range: bool,
}

impl Evidence {
    /// Whether further values can change nothing.
    pub fn is_settled(&self) -> bool {
        self.counts[Kind::Text as usize] > ENOUGH_TEXT
    }

    /// Takes in a CSV cell, which may be of any kind.
    #[inline]
    pub fn observe_cell(&mut self, text: &str, place: Place) {
        match Extent::of(text) {
            Some(extent) if !extent.point => {
                if extent.scientific {
                    self.add_exponent(text, place);
                }
                self.add_plain_number(extent, text, place);
            }
            // Once the comma is ruled out, a point says nothing new.
            Some(extent) if self.marks.against[1].is_some() => {
                self.extents[0].add(extent);
                self.count(Kind::Number, text, place);
            }
            Some(extent) => self.add_number(Some(extent), text, place),
            None if parse_boolean(text).is_some() => self.count(Kind::Boolean, text, place),
            None if number::is_non_finite(text) => self.non_finite = true,
            None => match date::parse(text) {
                Some(moment) => self.add_moment(moment, text, place),
                None => self.add_number(Extent::of_written(text, DecimalMark::Point), text, place),
            },
        }
    }

    /// Takes in a JSON number.
    pub fn observe_number(&mut self, text: &str, place: Place) {
        self.add_plain_number(Extent::of(text).unwrap_or(Extent::non_finite()), text, place);
    }

    /// Takes in a JSON boolean.
    pub fn observe_boolean(&mut self, text: &str, place: Place) {
        self.count(Kind::Boolean, text, place);
    }

    /// Takes in a JSON string. JSON has no other way to write a date, NaN or infinity.
    pub fn observe_string(&mut self, text: &str, place: Place) {
        match date::parse(text) {
            Some(moment) => self.add_moment(moment, text, place),
            None if matches!(text, "NaN" | "Infinity" | "-Infinity") => self.non_finite = true,
            None => self.count(Kind::Text, text, place),
        }
    }

    #[inline(always)]
    fn count(&mut self, kind: Kind, text: &str, place: Place) {
        self.counts[kind as usize] += 1;
        self.firsts[kind as usize].get_or_insert_with(|| Example::new(text, place));
    }

    #[inline(always)]
    fn add_plain_number(&mut self, extent: Extent, text: &str, place: Place) {
        self.extents.iter_mut().for_each(|own| own.add(extent));
        self.count(Kind::Number, text, place);
    }

    #[cold]
    fn add_exponent(&mut self, text: &str, place: Place) {
        self.has_signed_exponents |= text.contains(['+', '-']);
        self.code.get_or_insert_with(|| Example::new(text, place));
    }

    fn add_number(&mut self, with_point: Option<Extent>, text: &str, place: Place) {
        let comma_ruled_out = with_point.is_some() && self.marks.against[1].is_some();
        let with_comma =
            if comma_ruled_out { None } else { Extent::of_written(text, DecimalMark::Comma) };
        let readings = [with_point, with_comma];
        for mark in [DecimalMark::Point, DecimalMark::Comma] {
            let grouped = &mut self.grouped[mark as usize];
            let is_news = grouped.is_none() && readings[mark as usize].is_some();
            if is_news && number::has_groups(text, mark) {
                *grouped = Some(Example::new(text, place));
            }
        }
        match readings {
            [None, None] => {
                self.amounts += u64::from(number::is_amount(text));
                return self.count(Kind::Text, text, place);
            }
            [None, Some(_)] => self.addresses += u64::from(text.parse::<Ipv4Addr>().is_ok()),
            [Some(extent), Some(_)] if !text.contains(['.', ',']) => {
                return self.add_plain_number(extent, text, place);
            }
            _ => {}
        }
        for (own, reading) in self.extents.iter_mut().zip(readings) {
            own.add(reading.unwrap_or_default());
        }
        self.marks.observe(readings.map(|reading| reading.is_some()), text, place);
        self.count(Kind::Number, text, place);
    }

    fn add_moment(&mut self, moment: Moment, text: &str, place: Place) {
        if moment.day_first != moment.month_first {
            let allowed = [moment.day_first.is_some(), moment.month_first.is_some()];
            self.orders.observe(allowed, text, place);
            self.has_undotted_dates |= !number::split_digits(text).1.starts_with('.');
        }
        if moment.short_year {
            self.short_year.get_or_insert_with(|| Example::new(text, place));
        } else if text.len() < "25.03.2026".len() && text.contains('.') {
            self.version.get_or_insert_with(|| Example::new(text, place));
        }
        self.times |= moment.time.is_some();
        self.nanoseconds |= moment.time.is_some_and(|time| time % 1000 != 0);
        self.beyond_nanosecond_range |= [DateOrder::DayFirst, DateOrder::MonthFirst]
            .iter()
            .any(|&order| moment.days(order).is_some() && moment.nanoseconds(order).is_none());
        self.count(if moment.zoned { Kind::ZonedTime } else { Kind::Date }, text, place);
    }

    /// Must follow the last value of each file.
    pub fn end_file(&mut self) {
        self.marks.end_file();
        self.orders.end_file();
    }

    pub fn merge(&mut self, other: Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(own, other)| *own += other);
        self.firsts.iter_mut().zip(other.firsts).for_each(|(own, other)| keep_first(own, other));
        self.extents.iter_mut().zip(other.extents).for_each(|(own, other)| own.add(other));
        self.grouped.iter_mut().zip(other.grouped).for_each(|(own, other)| keep_first(own, other));
        keep_first(&mut self.code, other.code);
        keep_first(&mut self.version, other.version);
        keep_first(&mut self.short_year, other.short_year);
        self.addresses += other.addresses;
        self.amounts += other.amounts;
        self.has_signed_exponents |= other.has_signed_exponents;
        self.has_undotted_dates |= other.has_undotted_dates;
        self.marks.merge(other.marks);
        self.orders.merge(other.orders);
        self.non_finite |= other.non_finite;
        self.times |= other.times;
        self.nanoseconds |= other.nanoseconds;
        self.beyond_nanosecond_range |= other.beyond_nanosecond_range;
    }

    pub fn is_empty(&self) -> bool {
        self.kinds().next().is_none() && !self.non_finite
    }

    /// Whether JSON would call the values by more than one type.
    pub fn mixes_json_types(&self) -> bool {
        let json_type = |kind| matches!(kind, Kind::Boolean | Kind::Number).then_some(kind);
        let first = self.kinds().next().map(json_type);
        self.kinds().any(|kind| Some(json_type(kind)) != first)
    }

    fn kinds(&self) -> impl Iterator<Item = Kind> {
        KINDS.into_iter().filter(|&kind| self.counts[kind as usize] > 0)
    }

    pub(super) fn has_only_numbers(&self) -> bool {
        self.kinds().eq([Kind::Number])
    }

    pub(super) fn may_show_date_order(&self) -> bool {
        self.counts[Kind::Text as usize] == 0 && self.short_year.is_none()
    }

    /// The column's type and notation. `note` is told what was guessed, and why a column of mostly
    /// other values is text.
    pub fn resolve(
        &self,
        declared: Option<&DataType>,
        conventions: &Conventions,
        mut note: impl FnMut(String),
    ) -> Result<(DataType, Notation)> {
        let data_type = match declared {
            Some(declared) => declared.clone(),
            None => self.data_type(conventions).unwrap_or_else(|reason| {
                note(format!("kept as text, because {reason}"));
                DataType::Utf8
            }),
        };
        let mut notation = Notation::default();
        if data_type.is_numeric() {
            notation.decimal = conventions.mark(self, declared.is_some(), &mut note)?;
        } else if data_type.is_temporal() {
            notation.dates = conventions.order(self, declared.is_some(), &mut note)?;
        }
        Ok((data_type, notation))
    }

    fn data_type(&self, conventions: &Conventions) -> Result<DataType, String> {
        let count = |kind: &Kind| self.counts[*kind as usize];
        let first_if_all = |kind: Kind, some: u64| {
            self.firsts[kind as usize].as_ref().filter(|_| some == count(&kind))
        };
        if let Some(amount) = first_if_all(Kind::Text, self.amounts) {
            return Err(format!("{amount} is more than a number"));
        }
        let Some(usual) = self.kinds().max_by_key(count).filter(|&kind| kind != Kind::Text) else {
            return Ok(DataType::Utf8);
        };
        let is_date = matches!(usual, Kind::Date | Kind::ZonedTime);
        if is_date && conventions.given_order == Some(DateOrder::Text) {
            return Ok(DataType::Utf8);
        }
        let fits = |misfit: Option<&Example>| {
            misfit.map_or(Ok(()), |misfit| Err(format!("it holds {misfit}")))
        };
        let odd_kind = self.kinds().find(|&kind| kind != usual);
        fits(odd_kind.and_then(|kind| self.firsts[kind as usize].as_ref()))?;

        if usual == Kind::Number {
            if let Some(address) = first_if_all(Kind::Number, self.addresses) {
                return Err(format!("{address} may be an IP address"));
            }
            let mark = conventions.usual_mark() as usize;
            fits(self.marks.against[mark].as_ref())?;
            let mut extent = self.extents[mark];
            if let (Some(code), false) = (&self.code, extent.point || self.has_signed_exponents) {
                return Err(format!("{code} may be a code; --schema can make it a float64"));
            }
            extent.add(if self.non_finite { Extent::non_finite() } else { Extent::default() });
            return Ok(extent.data_type()?);
        }
        if self.non_finite {
            return Err("it holds NaN or infinity".into());
        }
        if usual == Kind::Boolean {
            return Ok(DataType::Boolean);
        }
        if let (Some(date), None) = (&self.short_year, conventions.given_order) {
            return Err(format!("{date} has a year of two digits; --dates reads such dates"));
        }
        let order = conventions.certain_order(self).unwrap_or_default();
        fits(self.orders.against[order as usize].as_ref())?;
        let zoned = usual == Kind::ZonedTime;
        match (self.times, self.nanoseconds, self.beyond_nanosecond_range) {
            (false, ..) => Ok(DataType::Date32),
            (true, false, _) => Ok(types::timestamp(TimeUnit::Microsecond, zoned)),
            (true, true, false) => Ok(types::timestamp(TimeUnit::Nanosecond, zoned)),
            (true, true, true) => Err("its years do not fit timestamps in nanoseconds".into()),
        }
    }
}
