//! The numbers of JSON, as Variants.

use parquet_variant::{Variant, VariantDecimal16};

/// A double keeps every number with this many digits.
const SURE_DIGITS: usize = 15;
/// Programs print a double with at most this many.
const PRINTED_DIGITS: usize = 17;

/// An integer or a double, or a decimal where only that keeps all digits. `None` if it is too large.
pub fn json_number(text: &str) -> Option<Variant<'static, 'static>> {
    if let Ok(integer) = text.parse::<i64>() {
        return Some(integer.into());
    }
    if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
        return parse_decimal(text);
    }
    let double: f64 = text.parse().ok()?;
    if double.is_infinite() && !text.ends_with("Infinity") {
        return None;
    }
    let is_kept = text.len() <= SURE_DIGITS + 1 || is_printed(double, text);
    (!is_kept).then(|| parse_decimal(text)).flatten().or(Some(double.into()))
}

/// Whether `text` is how a program may print `double`: in the fewest digits, or as `%.17g` does.
fn is_printed(double: f64, text: &str) -> bool {
    let text = text.trim_end_matches('0');
    let Some((_, fraction)) = text.split_once('.') else { return false };
    let digits = text.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit);
    let text = text.trim_end_matches('.');
    double.to_string() == text
        || digits.count() <= PRINTED_DIGITS && format!("{double:.*}", fraction.len()) == text
}

/// From digits with at most a sign and a point. `None` past 38 digits.
pub fn parse_decimal(text: &str) -> Option<Variant<'static, 'static>> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (digits, scale) = ([whole, fraction].concat().parse().ok()?, fraction.len().try_into());
    VariantDecimal16::try_new(digits, scale.ok()?).ok().map(Variant::from)
}
