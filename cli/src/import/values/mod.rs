//! Single values written as text: what type a column of them has, and its array.

mod builder;
mod date;
mod evidence;
mod number;

use std::fmt;

pub use self::builder::ScalarBuilder;
pub use self::evidence::{Conventions, Evidence};
use super::options::{DateOrder, DecimalMark};

/// How a column writes numbers and dates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notation {
    decimal: DecimalMark,
    dates: DateOrder,
}

/// A value and its place, for a message.
#[derive(Clone, Debug)]
pub struct Example {
    value: String,
    place: String,
}

impl Example {
    fn new(value: &str, place: &dyn Fn() -> String) -> Self {
        Self { value: crate::terminal::quoted(value), place: place() }
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.value, self.place)
    }
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is = |word| text.eq_ignore_ascii_case(word);
    if is("true") { Some(true) } else { is("false").then_some(false) }
}

/// Whether `text` is a number or a date, and so an unlikely name for a column.
pub fn is_number_or_date(text: &str) -> bool {
    let is_number = |mark| number::Extent::of_written(text, mark).is_some();
    is_number(DecimalMark::Point) || is_number(DecimalMark::Comma) || date::parse(text).is_some()
}
