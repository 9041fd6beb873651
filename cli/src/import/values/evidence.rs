//! Gathers what a column's values have in common, and picks the type that keeps them all.

use anyhow::{Result, bail};
use arrow_schema::{DataType, TimeUnit};

use super::date::{self, Moment};
use super::number::{self, Extent};
use super::{Example, Notation, parse_boolean};
use crate::import::options::{DateOrder, DecimalMark, ImportOptions};
use crate::import::types;

/// After this much text, nothing more is learnt about a column.
const ENOUGH_TEXT: u64 = 100;

/// Says where a value is. It is called only for the few that may end up in a message.
type Place<'a> = &'a dyn Fn() -> String;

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
    extents: [Extent; 2],
    marks: Readings,
    non_finite: bool,
    orders: Readings,
    times: bool,
    nanoseconds: bool,
    beyond_nanosecond_range: bool,
}

/// Which of two readings the values allow.
#[derive(Clone, Default)]
struct Readings {
    against: [Option<Example>; 2],
    /// A value that both allow, with different results.
    ambiguous: Option<Example>,
}

impl Readings {
    fn observe(&mut self, allowed: [bool; 2], text: &str, place: Place) {
        let example = match allowed {
            [true, true] => &mut self.ambiguous,
            [false, _] => &mut self.against[0],
            [_, false] => &mut self.against[1],
        };
        example.get_or_insert_with(|| Example::new(text, place));
    }

    fn merge(&mut self, other: Self) {
        self.against.iter_mut().zip(other.against).for_each(|(own, other)| keep_first(own, other));
        keep_first(&mut self.ambiguous, other.ambiguous);
    }

    fn proves(&self, reading: usize) -> bool {
        self.against[reading].is_none() && self.against[1 - reading].is_some()
    }

    fn open_question(&self) -> Option<&Example> {
        self.ambiguous.as_ref().filter(|_| self.against.iter().all(Option::is_none))
    }
}

fn keep_first(own: &mut Option<Example>, other: Option<Example>) {
    *own = own.take().or(other);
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
            Some(extent) if !extent.point => self.add_plain_number(extent, text, place),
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

    fn add_number(&mut self, with_point: Option<Extent>, text: &str, place: Place) {
        let comma_ruled_out = with_point.is_some() && self.marks.against[1].is_some();
        let with_comma =
            if comma_ruled_out { None } else { Extent::of_written(text, DecimalMark::Comma) };
        let readings = [with_point, with_comma];
        match readings {
            [None, None] => return self.count(Kind::Text, text, place),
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
        }
        self.times |= moment.time.is_some();
        self.nanoseconds |= moment.time.is_some_and(|time| time % 1000 != 0);
        self.beyond_nanosecond_range |= [DateOrder::DayFirst, DateOrder::MonthFirst]
            .iter()
            .any(|&order| moment.days(order).is_some() && moment.nanoseconds(order).is_none());
        self.count(if moment.zoned { Kind::ZonedTime } else { Kind::Date }, text, place);
    }

    pub fn merge(&mut self, other: Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(own, other)| *own += other);
        self.firsts.iter_mut().zip(other.firsts).for_each(|(own, other)| keep_first(own, other));
        self.extents.iter_mut().zip(other.extents).for_each(|(own, other)| own.add(other));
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

    fn sole_kind(&self) -> Option<Kind> {
        self.kinds().next().filter(|_| self.kinds().count() == 1)
    }

    /// The column's type and notation. `note` is told why a column of mostly other values is text.
    pub fn resolve(
        &self,
        declared: Option<&DataType>,
        conventions: &Conventions,
        note: impl FnOnce(String),
    ) -> Result<(DataType, Notation)> {
        let data_type = match declared {
            Some(declared) => declared.clone(),
            None => self.data_type(conventions).unwrap_or_else(|reason| {
                note(reason);
                DataType::Utf8
            }),
        };
        let mut notation = Notation::default();
        if data_type.is_numeric() {
            if let (None, Some(example)) = (conventions.decimal, self.marks.open_question()) {
                bail!("{example} can be read in two ways; give --decimal point or --decimal comma");
            }
            notation.decimal = conventions.decimal.unwrap_or_default();
        } else if data_type.is_temporal() {
            let order = self.date_order(conventions);
            if let (None, Some(example)) = (order, self.orders.open_question()) {
                bail!(
                    "{example} can be read in two ways; give --dates day-first, month-first or text"
                );
            }
            notation.dates = order.unwrap_or_default();
        }
        Ok((data_type, notation))
    }

    fn date_order(&self, conventions: &Conventions) -> Option<DateOrder> {
        conventions.given_order.or(proved_order(&[self])).or(conventions.proved_order)
    }

    fn data_type(&self, conventions: &Conventions) -> Result<DataType, String> {
        let count = |kind: &Kind| self.counts[*kind as usize];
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
            let mark = conventions.decimal.unwrap_or_default() as usize;
            fits(self.marks.against[mark].as_ref())?;
            let mut extent = self.extents[mark];
            extent.add(if self.non_finite { Extent::non_finite() } else { Extent::default() });
            return Ok(extent.data_type()?);
        }
        if self.non_finite {
            return Err("it holds NaN or infinity".into());
        }
        if usual == Kind::Boolean {
            return Ok(DataType::Boolean);
        }
        fits(
            self.orders.against[self.date_order(conventions).unwrap_or_default() as usize].as_ref(),
        )?;
        let zoned = usual == Kind::ZonedTime;
        match (self.times, self.nanoseconds, self.beyond_nanosecond_range) {
            (false, ..) => Ok(DataType::Date32),
            (true, false, _) => Ok(types::timestamp(TimeUnit::Microsecond, zoned)),
            (true, true, false) => Ok(types::timestamp(TimeUnit::Nanosecond, zoned)),
            (true, true, true) => Err("its years do not fit timestamps in nanoseconds".into()),
        }
    }
}

/// What the flags and all the columns together say about numbers and dates.
pub struct Conventions {
    decimal: Option<DecimalMark>,
    given_order: Option<DateOrder>,
    proved_order: Option<DateOrder>,
}

impl Conventions {
    /// Semicolons between cells are a sign of decimal commas, so `1.234` is then in doubt.
    pub fn new(columns: &[&Evidence], options: &ImportOptions, semicolons: bool) -> Self {
        let numbers = || columns.iter().filter(|column| column.sole_kind() == Some(Kind::Number));
        let shows_point = numbers().any(|column| {
            let in_doubt = column.marks.open_question().is_some();
            column.marks.proves(0) || (in_doubt && column.extents[0].point && !semicolons)
        });
        // Without a fraction, 192.168.100.200 would prove the comma.
        let shows_comma = numbers().any(|column| column.marks.proves(1) && column.extents[1].point);
        let decimal = options.decimal.or(shows_point.then_some(DecimalMark::Point));
        Self {
            decimal: decimal.or(shows_comma.then_some(DecimalMark::Comma)),
            given_order: options.dates,
            proved_order: proved_order(columns),
        }
    }
}

fn proved_order(columns: &[&Evidence]) -> Option<DateOrder> {
    let dates = || columns.iter().filter(|column| column.counts[Kind::Text as usize] == 0);
    match [0, 1].map(|order| dates().any(|column| column.orders.proves(order))) {
        [true, false] => Some(DateOrder::DayFirst),
        [false, true] => Some(DateOrder::MonthFirst),
        _ => None,
    }
}
