//! Single values written as text: what type a column of them has, and its array.

mod builder;
mod conventions;
mod date;
mod evidence;
mod number;
mod readings;

use std::fmt;

pub use self::builder::ScalarBuilder;
pub use self::conventions::Conventions;
pub use self::evidence::Evidence;
use super::options::{DateOrder, DecimalMark};
use crate::terminal::{quoted, shorten};

/// Says where a value is. It is called only for the few that may end up in a message.
type Place<'a> = &'a dyn Fn() -> String;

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
    fn new(value: &str, place: Place) -> Self {
        Self { value: shorten(value, 100).into(), place: place() }
    }
}

fn keep_first(own: &mut Option<Example>, other: Option<Example>) {
    *own = own.take().or(other);
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", quoted(&self.value), self.place)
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
