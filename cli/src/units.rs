//! Sizes and counts, as people type and read them.

use arrow_schema::TimeUnit;

/// Parses a positive size such as `64MiB` or `1.5GB`.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let size = parse_size::parse_size(text).ok().and_then(|size| usize::try_from(size).ok());
    size.filter(|&size| size > 0).ok_or_else(|| "expected a size such as 64MiB or 2GB".into())
}

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 row` or `2 rows`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `1234567` as `1.23 MB`.
pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

/// `part` of `whole` as `12.5%`. Only none is `0%`, and only all is `100%`.
pub fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole as f64 {
        _ if part == 0 => "0%".into(),
        _ if part == whole => "100%".into(),
        ..0.01 => "<0.01%".into(),
        percent @ ..1.0 => format!("{percent:.2}%"),
        percent => format!("{:.1}%", percent.min(99.9)),
    }
}

/// How `after` compares with `before`: `40x less`, or `1.2x more`.
pub fn ratio(before: f64, after: f64, [less, more]: [&str; 2]) -> String {
    let word = if after < before { less } else { more };
    match before.max(after) / before.min(after) {
        _ if before == after => "the same".into(),
        f64::INFINITY => if after < before { "none at all" } else { more }.into(),
        ..1.05 => "about the same".into(),
        factor @ ..10.0 => format!("{factor:.1}x {word}"),
        factor => format!("{}x {word}", count(factor.round() as u64)),
    }
}

/// How many of `unit` make a day.
pub fn ticks_a_day(unit: TimeUnit) -> i64 {
    86_400
        * match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        }
}
