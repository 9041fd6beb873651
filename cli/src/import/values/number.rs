//! Numbers in the usual notations, and the narrowest type that keeps them.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType};

use crate::import::options::DecimalMark;

/// A float64 keeps every number of this many digits.
const FLOAT_DIGITS: usize = 15;
/// Programs print a float64 with up to this many digits.
const PRINTED_FLOAT_DIGITS: usize = 17;

/// What a set of numbers asks of its type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// Before the point.
    digits: usize,
    /// After the point.
    scale: usize,
    negative: bool,
    plus_sign: bool,
    pub point: bool,
    /// An exponent, NaN or infinity.
    pub scientific: bool,
    beyond_i64: bool,
    beyond_u64: bool,
    beyond_f64: bool,
}

impl Extent {
    pub fn non_finite() -> Self {
        Self { scientific: true, ..Self::default() }
    }

    /// Of a number such as `-1234.5e6`. Leading zeros make it a code, not a number.
    #[inline(always)]
    pub fn of(text: &str) -> Option<Self> {
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (digits, scale) = (whole.len(), fraction.len());
        match (whole.as_bytes(), rest.as_bytes()) {
            // Short and without a sign, as most are.
            ([_] | [b'1'..=b'9', ..], []) if digits + scale <= FLOAT_DIGITS => {
                Some(Self { digits, scale, point: text.len() > digits, ..Self::default() })
            }
            ([], [b'-' | b'+', ..]) | (_, [b'e' | b'E', ..] | []) => Self::of_any(text),
            _ => None,
        }
    }

    fn of_any(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, exponent) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let digits = whole.len() + fraction.len();
        if digits == 0 || (whole.len() > 1 && whole.starts_with('0')) {
            return None;
        }
        let mut extent = Self {
            digits: whole.len(),
            scale: fraction.len(),
            negative: text.starts_with('-'),
            plus_sign: text.starts_with('+'),
            point: rest.starts_with('.'),
            scientific: !exponent.is_empty(),
            ..Self::default()
        };
        if extent.scientific {
            let value: f64 = unsigned.parse().ok()?;
            let is_zero = || significant(whole, fraction).is_empty();
            extent.beyond_f64 = value.is_infinite() || (value == 0.0 && !is_zero());
        }
        if digits > FLOAT_DIGITS {
            if extent.point || extent.scientific {
                // The last of 17 digits is noise in a measurement, but cents in a large sum.
                let is_measurement = digits <= PRINTED_FLOAT_DIGITS && whole.len() < 10;
                extent.beyond_f64 |= !is_measurement && !survives_float(unsigned, whole, fraction);
            } else {
                let value = text.parse().unwrap_or(i128::MAX);
                extent.beyond_i64 = i64::try_from(value).is_err();
                extent.beyond_u64 = u64::try_from(value).is_err();
                extent.beyond_f64 = value.unsigned_abs() > 1 << f64::MANTISSA_DIGITS;
            }
        }
        Some(extent)
    }

    /// Of a number such as `1.234,5`.
    pub fn of_written(text: &str, mark: DecimalMark) -> Option<Self> {
        Self::of(&standardize(text, mark)?)
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.digits = self.digits.max(other.digits);
        self.scale = self.scale.max(other.scale);
        self.negative |= other.negative;
        self.plus_sign |= other.plus_sign;
        self.point |= other.point;
        self.scientific |= other.scientific;
        self.beyond_i64 |= other.beyond_i64;
        self.beyond_u64 |= other.beyond_u64;
        self.beyond_f64 |= other.beyond_f64;
    }

    /// The type that keeps all the numbers, or why only text does.
    pub fn data_type(&self) -> Result<DataType, &'static str> {
        let integers = !self.point && !self.scientific;
        let fits_decimal = self.digits + self.scale <= DECIMAL128_MAX_PRECISION.into();
        if integers && self.plus_sign && !self.negative {
            Err("its numbers have plus signs, as telephone numbers do")
        } else if integers && !self.beyond_i64 {
            Ok(DataType::Int64)
        } else if integers && !self.beyond_u64 && !self.negative {
            Ok(DataType::UInt64)
        } else if !self.beyond_f64 {
            Ok(DataType::Float64)
        } else if fits_decimal && !self.scientific {
            Ok(DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.scale as i8))
        } else {
            Err("no type of number keeps all its digits")
        }
    }
}

/// A number such as `19.99`. Its digits and its power of ten are exact, so the quotient is
/// rounded correctly.
#[inline(always)]
pub fn short_float(text: &str, mark: DecimalMark) -> Option<f64> {
    const POWERS: [f64; FLOAT_DIGITS] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let mark = if mark == DecimalMark::Point { b'.' } else { b',' };
    if !(1..=FLOAT_DIGITS).contains(&text.len()) {
        return None;
    }
    let (mut digits, mut scale) = (0, None);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => digits = 10 * digits + i64::from(byte - b'0'),
            _ if byte == mark && scale.is_none() && at > 0 => scale = Some(text.len() - at - 1),
            _ => return None,
        }
    }
    Some(digits as f64 / POWERS[scale.unwrap_or(0)])
}

pub fn is_non_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    ["nan", "inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word))
}

/// Whether a number has thousands separators.
pub fn has_groups(number: &str, mark: DecimalMark) -> bool {
    let mark = if mark == DecimalMark::Point { '.' } else { ',' };
    number.contains(|c: char| !c.is_ascii_alphanumeric() && !['+', '-', '−', mark].contains(&c))
}

/// Whether `text` is a number with a currency sign, a percent sign or brackets.
pub fn is_amount(text: &str) -> bool {
    const SIGNS: [char; 8] = ['$', '€', '£', '¥', '₹', '%', '(', ')'];
    let bare = text.trim_matches(|c: char| SIGNS.contains(&c) || c == '-' || c.is_whitespace());
    let is_number = |mark| Extent::of_written(bare, mark).is_some();
    bare.len() < text.len()
        && text.contains(SIGNS)
        && (is_number(DecimalMark::Point) || is_number(DecimalMark::Comma))
}

/// Rewrites a number with a plain minus, a decimal point and no thousands separators.
pub fn standardize(text: &str, mark: DecimalMark) -> Option<String> {
    let (mark, other_mark) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let mut standard = text[..text.len() - unsigned.len()].replace('−', "-");
    let (first_group, mut rest) = split_digits(unsigned);
    standard += first_group;
    // Groups between plain spaces are as likely a telephone number, unless a fraction follows.
    let is_separator = |&c: &char| {
        c == other_mark
            || matches!(c, '\u{A0}' | '\u{202F}' | '\'' | '’')
            || (c == ' ' && text.contains(mark))
    };
    if let Some(separator) = rest.chars().next().filter(is_separator) {
        while let Some((group, after)) = rest.strip_prefix(separator).map(split_digits) {
            if group.len() != 3 || first_group.len() > 3 {
                return None;
            }
            standard += group;
            rest = after;
        }
    }
    if let Some(fraction) = rest.strip_prefix(mark) {
        standard.push('.');
        rest = fraction;
    }
    (!rest.contains('.')).then(|| standard + rest)
}

#[inline(always)]
pub fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn significant(whole: &str, fraction: &str) -> String {
    [whole, fraction].concat().trim_matches('0').into()
}

/// Whether the nearest float64 prints as the same digits.
fn survives_float(unsigned: &str, whole: &str, fraction: &str) -> bool {
    let digits = significant(whole, fraction);
    if digits.len() <= FLOAT_DIGITS {
        return true;
    }
    let has_digits = |printed: String| printed.replace('.', "").starts_with(&digits);
    let precision = (digits.len() - 1).min(800);
    unsigned.parse::<f64>().is_ok_and(|value| {
        has_digits(format!("{value:e}")) || has_digits(format!("{value:.precision$e}"))
    })
}
