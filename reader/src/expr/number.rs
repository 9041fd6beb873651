//! Decimal numbers of any size, kept exactly until they meet a column's type.

use std::cmp::Ordering;
use std::fmt;

use arrow_buffer::i256;

/// No `i256` has more digits. Arrow's parser recurses, so it must not see much longer text.
const MAX_DIGITS: usize = 77;

/// Where a literal falls among the whole numbers that stand for a type's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) floor: i256,
    /// The literal lies strictly between `floor` and the next number.
    pub(crate) inexact: bool,
}

impl Position {
    pub(crate) fn at(floor: impl Into<i128>) -> Self {
        Self { floor: i256::from_i128(floor.into()), inexact: false }
    }

    /// Past every value of every type, with room left to add or subtract one.
    pub(crate) fn beyond(negative: bool) -> Self {
        let far = i256::MAX - i256::ONE;
        Self { floor: if negative { -far } else { far }, inexact: true }
    }
}

/// `digits` times ten to the `exponent`. Zero has no digits, and no other number leads with a 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Number {
    negative: bool,
    digits: String,
    exponent: i32,
}

impl Number {
    /// Reads `-12`, `.5` or `1.5e-3`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let exponent = i32::from(exponent).checked_sub(fraction.len().try_into().ok()?)?;
        Some(Self::new(text.starts_with('-'), &digits, exponent))
    }

    /// An integer, divided by ten to the `scale`.
    pub(crate) fn scaled(integer: impl ToString, scale: i32) -> Self {
        let text = integer.to_string();
        Self::new(text.starts_with('-'), text.trim_start_matches('-'), -scale)
    }

    /// The number that a person means by `value`: the shortest that rounds to it, or within the
    /// range of the integer types, the whole number that it is. `None` unless it is finite.
    pub(crate) fn from_float(value: f64) -> Option<Self> {
        if value.fract() == 0.0 && value.abs() <= u64::MAX as f64 {
            return Some(Self::scaled(value as i128, 0));
        }
        Self::parse(&format!("{value:e}"))
    }

    fn new(negative: bool, digits: &str, exponent: i32) -> Self {
        let digits = digits.trim_start_matches('0').to_owned();
        let exponent = if digits.is_empty() { 0 } else { exponent };
        Self { negative: negative && !digits.is_empty(), digits, exponent }
    }

    /// How this compares with zero.
    pub(crate) fn sign(&self) -> Ordering {
        if self.negative { Ordering::Less } else { self.digits.len().cmp(&0) }
    }

    /// How this compares with `other` by value, so that 1.0 equals 1.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        let sizes = self.magnitude().cmp(&other.magnitude());
        self.sign().cmp(&other.sign()).then(if self.negative { sizes.reverse() } else { sizes })
    }

    /// The place of the leading digit, and the significant digits.
    fn magnitude(&self) -> (i64, &str) {
        (self.digits.len() as i64 + i64::from(self.exponent), self.digits.trim_end_matches('0'))
    }

    /// The nearest float.
    pub(crate) fn to_float<F: std::str::FromStr + Default>(&self) -> F {
        let sign = if self.negative { "-" } else { "" };
        format!("{sign}0{}e{}", self.digits, self.exponent).parse().unwrap_or_default()
    }

    /// The position among the multiples of ten to the minus `scale`.
    pub(crate) fn position(&self, scale: i32) -> Position {
        let shift = i64::from(self.exponent) + i64::from(scale);
        let kept = (self.digits.len() as i64 + shift.min(0)).max(0) as usize;
        let (whole, fraction) = self.digits.split_at(kept);
        let inexact = fraction.bytes().any(|digit| digit != b'0');
        let magnitude = match (whole, u32::try_from(shift.max(0))) {
            ("", _) => Some(i256::ZERO),
            _ if whole.len() > MAX_DIGITS => None,
            (_, Ok(0)) => i256::from_string(whole),
            (_, zeros) => zeros
                .ok()
                .and_then(|zeros| i256::from_i128(10).checked_pow(zeros))
                .and_then(|power| i256::from_string(whole)?.checked_mul(power)),
        };
        match magnitude.filter(|magnitude| *magnitude < Position::beyond(false).floor) {
            None => Position::beyond(self.negative),
            Some(floor) if !self.negative => Position { floor, inexact },
            Some(ceiling) => Position { floor: -ceiling - i256::from(i8::from(inexact)), inexact },
        }
    }

    /// Rounds to `scale` decimal places, halves away from zero. `None` if that passes 76 digits.
    pub(crate) fn rounded(&self, scale: i32) -> Option<Self> {
        let tenths = Self { negative: false, ..self.clone() }.position(scale + 1).floor;
        let magnitude = tenths.checked_add(i256::from_i128(5))? / i256::from_i128(10);
        Some(Self::new(self.negative, &magnitude.to_string(), -scale))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.negative { "-" } else { "" };
        let places = self.exponent.unsigned_abs() as usize;
        if self.digits.is_empty() {
            f.write_str("0")
        } else if self.exponent >= 0 {
            write!(f, "{sign}{}{}", self.digits, "0".repeat(places))
        } else {
            let padded = "0".repeat((places + 1).saturating_sub(self.digits.len())) + &self.digits;
            let (whole, fraction) = padded.split_at(padded.len() - places);
            write!(f, "{sign}{whole}.{fraction}")
        }
    }
}
