//! A single value, for a report.

use anyhow::Result;
use arrow_array::ArrayRef;
use arrow_cast::cast;
use arrow_schema::DataType;
use serde_json::Value;

use super::scalars::{Formatter, Kind};

/// The one row of a scalar array, spelled as an export spells it.
pub struct Single {
    pub text: String,
    kind: Kind,
}

impl Single {
    /// A date or a time that no calendar has is given as the number that stores it.
    pub fn new(array: &ArrayRef, extension: Option<&str>) -> Result<Self> {
        let (mut text, kind) = (String::new(), Kind::of(array.data_type(), extension));
        match Formatter::new(array, extension).and_then(|own| own.write(0, &mut text)) {
            Err(_) if kind == Kind::Time => Self::new(&cast(array, &DataType::Int64)?, None),
            written => written.map(|()| Self { text, kind }),
        }
    }

    /// A number is a string if JSON's readers could not take it exactly, as with a long decimal.
    pub fn json(self) -> Value {
        let is_bare = matches!(self.kind, Kind::Number | Kind::Boolean);
        let bare =
            self.text.parse::<Value>().ok().filter(|value| is_bare && is_exact(value, &self.text));
        bare.unwrap_or_else(|| {
            super::json::name_of_float(&self.text).filter(|_| is_bare).unwrap_or(&self.text).into()
        })
    }
}

/// Whether `value` has the significant digits of `text`.
fn is_exact(value: &Value, text: &str) -> bool {
    let digits = |text: &str| {
        let all = text.chars().take_while(|c| *c != 'e').filter(char::is_ascii_digit);
        String::from_iter(all).trim_matches('0').to_owned()
    };
    digits(&value.to_string()) == digits(text)
}
