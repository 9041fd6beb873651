//! Scalars as the text that DuckDB casts them to.

use std::fmt::{self, LowerExp, Write};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, LargeStringArray};
use arrow_schema::DataType;
use dally_format::error::Result;
use dally_format::variant::encoding::Uuid;

use crate::expr::temporal::{DAY, to_clock, write_clock};
use crate::filter::domain::{Domain, Kind};
use crate::filter::rows;

/// The text of each value of `array`, which lie in `domain`.
pub(super) fn spell(array: &ArrayRef, domain: &Domain) -> Result<ArrayRef> {
    fn each<T>(array: &ArrayRef, values: Vec<T>, text: impl Fn(T) -> Option<String>) -> ArrayRef {
        let own = |(row, value)| array.is_valid(row).then(|| text(value)).flatten();
        Arc::new(LargeStringArray::from_iter(values.into_iter().enumerate().map(own)))
    }
    let clock = |nanos: i128| fmt::from_fn(move |f| write_clock(f, nanos.rem_euclid(DAY)));
    Ok(match (domain.kind, &domain.data_type) {
        (Kind::Float, DataType::Float64) => {
            each(array, rows::floats(array, 0)?, |own| Some(float(own)))
        }
        (Kind::Float, _) => each(array, rows::floats(array, 0)?, |own| Some(float(own as f32))),
        (Kind::Time { tick }, _) => {
            each(array, rows::integers(array)?, |own| Some(clock(own.as_i128() * tick).to_string()))
        }
        (Kind::Instant { tick }, data_type) => each(array, rows::integers(array)?, |own| {
            let nanos = own.as_i128() * tick;
            let (date, time) = (to_clock(nanos)?.date(), clock(nanos));
            Some(match data_type {
                DataType::Timestamp(_, None) => format!("{date} {time}"),
                DataType::Timestamp(..) => format!("{date} {time}+00"),
                _ => date.to_string(),
            })
        }),
        (_, DataType::FixedSizeBinary(16)) => {
            each(array, rows::bytes(array)?, |own| Some(Uuid::from_slice(own).ok()?.to_string()))
        }
        (Kind::Binary, _) => each(array, rows::bytes(array)?, |own| Some(blob(own))),
        _ => arrow_cast::cast(array, &DataType::Utf8)?,
    })
}

/// The shortest digits that give the number back, with an exponent below 0.0001 and from 10^16 on.
fn float(value: impl LowerExp + fmt::Display) -> String {
    let scientific = format!("{value:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    match exponent.parse().unwrap_or(0) {
        -4..16 => {
            let plain = value.to_string();
            if plain.contains('.') { plain } else { plain + ".0" }
        }
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

fn blob(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        match byte {
            b' '..=b'~' if !b"\\'\"".contains(byte) => text.push(char::from(*byte)),
            _ => _ = write!(text, "\\x{byte:02X}"),
        }
        text
    })
}
