//! How each scalar type is ordered, and where a literal falls in that order.

use std::cmp::Ordering;

use arrow_buffer::i256;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use half::f16;

use crate::expr::literal::{Literal, parse_blob, parse_boolean, parse_id, parse_number};
use crate::expr::number::{Number, Position};
use crate::expr::temporal::{DAY, MILLISECOND, MONTH, Moment, SECOND, parse_interval, parse_time};
use crate::types::unencoded;

/// What a type's values mean. A `tick` is the nanoseconds in one stored unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Exact { scale: i32 },
    Float,
    Instant { tick: i128 },
    Time { tick: i128 },
    Span { tick: i128 },
    Text,
    Binary,
}

/// A scalar type, without any dictionary or run-end encoding.
#[derive(Clone, Debug)]
pub(crate) struct Domain {
    pub(crate) kind: Kind,
    pub(crate) data_type: DataType,
}

/// A literal in a domain's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Point {
    Number(Position),
    Bytes(Vec<u8>),
}

pub(super) const NAN_RANK: i64 = f64::INFINITY.to_bits() as i64 + 1;

/// Numbers the doubles in order and without gaps: both zeros are 0, and every NaN is the last.
#[inline(always)]
pub(super) fn float_rank(value: f64) -> i64 {
    let magnitude = (value.abs().to_bits() as i64).min(NAN_RANK);
    if value < 0.0 { -magnitude } else { magnitude }
}

pub(super) fn float_at(rank: i64) -> f64 {
    f64::from_bits(rank.unsigned_abs()).copysign(rank as f64)
}

/// How two literals compare, if they can.
pub(super) fn literal_order(left: &Literal, right: &Literal) -> Option<Ordering> {
    use Literal as L;
    let data_type = match (left, right) {
        (L::Number(left), L::Number(right)) => return Some(left.order(right)),
        (L::Float(_), _) | (_, L::Float(_)) => DataType::Float64,
        (L::Number(_), L::String(text)) => return literal_order(left, &parse_number(text)?),
        (L::String(text), L::Number(_)) => return literal_order(&parse_number(text)?, right),
        (L::Boolean(_), _) | (_, L::Boolean(_)) => DataType::Boolean,
        (L::Binary(_), _) | (_, L::Binary(_)) => DataType::Binary,
        (L::Instant(_), _) | (_, L::Instant(_)) => DataType::Timestamp(TimeUnit::Nanosecond, None),
        (L::Time(_), _) | (_, L::Time(_)) => DataType::Time64(TimeUnit::Nanosecond),
        (L::Span(_), _) | (_, L::Span(_)) => DataType::Duration(TimeUnit::Nanosecond),
        _ => DataType::Utf8,
    };
    let domain = Domain::of(&data_type)?;
    Some(domain.locate(left)?.cmp(&domain.locate(right)?))
}

impl Domain {
    /// `None` for nested types.
    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        let tick = |unit: &TimeUnit| match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => MILLISECOND,
            TimeUnit::Microsecond => 1000,
            TimeUnit::Nanosecond => 1,
        };
        let data_type = unencoded(data_type);
        let kind = match data_type {
            Null => Kind::Null,
            Boolean => Kind::Boolean,
            Float16 | Float32 | Float64 => Kind::Float,
            Decimal32(_, scale) | Decimal64(_, scale) => Kind::Exact { scale: (*scale).into() },
            Decimal128(_, scale) | Decimal256(_, scale) => Kind::Exact { scale: (*scale).into() },
            Date32 => Kind::Instant { tick: DAY },
            Date64 => Kind::Instant { tick: MILLISECOND },
            Timestamp(unit, _) => Kind::Instant { tick: tick(unit) },
            Time32(unit) | Time64(unit) => Kind::Time { tick: tick(unit) },
            Duration(unit) => Kind::Span { tick: tick(unit) },
            Interval(IntervalUnit::YearMonth) => Kind::Span { tick: MONTH },
            Interval(_) => Kind::Span { tick: 1 },
            Utf8 | LargeUtf8 | Utf8View => Kind::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Kind::Binary,
            other if other.is_integer() => Kind::Exact { scale: 0 },
            _ => return None,
        };
        Some(Self { kind, data_type: data_type.clone() })
    }

    pub(super) fn is_bytes(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Binary)
    }

    /// The least and the greatest of the whole numbers that stand for this type's values.
    pub(super) fn limits(&self) -> (i256, i256) {
        let bits = match (self.kind, self.data_type.primitive_width()) {
            (Kind::Float, _) => return (float_rank(f64::NEG_INFINITY).into(), NAN_RANK.into()),
            (_, None) => return (i256::ZERO, i256::ONE),
            (_, Some(32)) => return (i256::MIN, i256::MAX),
            (Kind::Span { .. }, _) if matches!(self.data_type, DataType::Interval(_)) => {
                if self.data_type == DataType::Interval(IntervalUnit::YearMonth) { 32 } else { 128 }
            }
            (_, Some(width)) => 8 * width as u32,
        };
        let (least, greatest) = if self.data_type.is_unsigned_integer() {
            (0, i128::MAX >> (127 - bits))
        } else {
            (i128::MIN >> (128 - bits), i128::MAX >> (128 - bits))
        };
        (i256::from_i128(least), i256::from_i128(greatest))
    }

    /// Whether a column of this domain can be compared with one of `other`.
    pub(super) fn compares_with(&self, other: &Self) -> bool {
        let family = |kind| match kind {
            Kind::Null | Kind::Boolean | Kind::Exact { .. } | Kind::Float => Kind::Float,
            Kind::Instant { .. } => Kind::Instant { tick: 1 },
            Kind::Time { .. } => Kind::Time { tick: 1 },
            Kind::Span { .. } => Kind::Span { tick: 1 },
            Kind::Text | Kind::Binary => Kind::Binary,
        };
        family(self.kind) == family(other.kind)
    }

    /// `None` if the literal is null or cannot be read as this type.
    pub(super) fn locate(&self, literal: &Literal) -> Option<Point> {
        let position = match (self.kind, literal) {
            (Kind::Text, Literal::String(text)) => return Some(Point::Bytes(text.clone().into())),
            (Kind::Text | Kind::Binary, Literal::Binary(bytes)) => {
                return Some(Point::Bytes(bytes.clone()));
            }
            // DuckDB stores these as the largest value and its negation.
            (Kind::Instant { tick }, Literal::String(text))
                if tick > 1 && matches!(text.as_str(), "infinity" | "-infinity") =>
            {
                let largest = if tick == DAY { i32::MAX.into() } else { i128::from(i64::MAX) };
                Position::at(if text == "infinity" { largest } else { -largest })
            }
            (_, Literal::String(text)) => return self.locate(&self.parse(text)?),
            (Kind::Boolean | Kind::Exact { .. } | Kind::Float, Literal::Boolean(value)) => {
                return self.locate(&Literal::Number(Number::scaled(u8::from(*value), 0)));
            }
            (Kind::Boolean, Literal::Number(number)) => number.position(0),
            (Kind::Exact { scale }, Literal::Number(number)) => number.position(scale),
            (Kind::Boolean | Kind::Exact { .. }, Literal::Float(value)) => {
                match Number::from_float(*value) {
                    Some(number) => return self.locate(&Literal::Number(number)),
                    None => Position::beyond(*value < 0.0),
                }
            }
            (Kind::Float, Literal::Number(number)) => self.nearest_float(number),
            (Kind::Float, Literal::Float(value)) => Position::at(float_rank(*value)),
            (Kind::Instant { tick }, Literal::Instant(nanos))
            | (Kind::Time { tick }, Literal::Time(nanos))
            | (Kind::Span { tick }, Literal::Span(nanos)) => {
                Position { inexact: nanos % tick != 0, ..Position::at(nanos.div_euclid(tick)) }
            }
            _ => return None,
        };
        Some(Point::Number(position))
    }

    /// A number that is too large for the type is not infinity, nor is one too small for it zero.
    fn nearest_float(&self, number: &Number) -> Position {
        let double = number.to_float();
        let nearest = match self.data_type {
            DataType::Float16 => f16::from_f64(double).to_f64(),
            DataType::Float32 => number.to_float::<f32>().into(),
            _ => double,
        };
        let just_above = |value| Position { inexact: true, ..Position::at(float_rank(value)) };
        match number.sign() {
            Ordering::Greater if nearest.is_infinite() => just_above(f64::MAX),
            Ordering::Less if nearest.is_infinite() => just_above(f64::NEG_INFINITY),
            Ordering::Greater if nearest == 0.0 => just_above(0.0),
            Ordering::Less if nearest == 0.0 => just_above(0_f64.next_down()),
            _ => Position::at(float_rank(nearest)),
        }
    }

    /// A string takes the type of what it is compared with.
    fn parse(&self, text: &str) -> Option<Literal> {
        Some(match (self.kind, &self.data_type) {
            (Kind::Null | Kind::Text, _) => return None,
            (Kind::Boolean, _) => Literal::Boolean(parse_boolean(text)?),
            (Kind::Exact { .. }, _) => Literal::Number(Number::parse(text.trim())?),
            (Kind::Float, _) => parse_number(text)?,
            (_, DataType::Timestamp(_, Some(_))) => Literal::Instant(Moment::parse(text)?.utc),
            (_, DataType::Timestamp(_, None)) => Literal::Instant(Moment::parse(text)?.local),
            (Kind::Instant { .. }, _) => Literal::Instant(Moment::parse(text)?.midnight()),
            (Kind::Time { .. }, _) => Literal::Time(parse_time(text)?),
            (Kind::Span { .. }, _) => Literal::Span(parse_interval(text)?),
            (_, DataType::FixedSizeBinary(width)) => {
                let id = parse_id(text).filter(|id| id.len() == *width as usize);
                Literal::Binary(id.unwrap_or_else(|| parse_blob(text)))
            }
            (Kind::Binary, _) => Literal::Binary(parse_blob(text)),
        })
    }
}

/// The nanoseconds in one unit of a date, a time or a duration.
pub(crate) fn tick(data_type: &DataType) -> Option<i128> {
    match (Domain::of(data_type)?.kind, data_type) {
        (_, DataType::Interval(_)) => None,
        (Kind::Instant { tick } | Kind::Time { tick } | Kind::Span { tick }, _) => Some(tick),
        _ => None,
    }
}
