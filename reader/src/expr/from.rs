//! Literals from Rust scalars and from Arrow arrays.

use arrow_array::Array;
use dally_format::error::{Result, invalid};

use super::Expr;
use super::literal::Literal;
use super::number::Number;
use crate::filter::domain::{Domain, Kind};
use crate::filter::rows;

macro_rules! literal_from {
    ($($source:ty),* => |$value:ident| $literal:expr) => {$(
        impl From<$source> for Expr {
            fn from($value: $source) -> Self {
                Self::constant($literal)
            }
        }
    )*};
}

literal_from!(bool => |value| Literal::Boolean(value));
literal_from!(i8, i16, i32, i64, i128, isize => |value| Literal::Number(Number::scaled(value, 0)));
literal_from!(u8, u16, u32, u64, u128, usize => |value| Literal::Number(Number::scaled(value, 0)));
literal_from!(f32 => |value| Literal::Float(value.into()));
// Rust's `0.1` is an `f64` for want of a type, so it adapts to the column as SQL's `0.1` does.
literal_from!(f64 => |value| Number::from_float(value).map_or(Literal::Float(value), Literal::Number));
literal_from!(&str, &String => |text| Literal::String(text.into()));
literal_from!(String => |text| Literal::String(text));
literal_from!(&[u8] => |bytes| Literal::Binary(bytes.into()));
literal_from!(Vec<u8> => |bytes| Literal::Binary(bytes));

impl<T: Into<Expr>> From<Option<T>> for Expr {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::null, Into::into)
    }
}

pub(super) fn array(array: &dyn Array) -> Result<Literal> {
    if array.len() != 1 {
        return Err(invalid(format_args!("a literal needs one value, not {}", array.len())));
    }
    if array.logical_null_count() == 1 {
        return Ok(Literal::Null);
    }
    let domain = Domain::of(array.data_type()).ok_or_else(|| {
        invalid(format_args!("a literal must be a scalar, not {}", array.data_type()))
    })?;
    let integer = || rows::integers(array).map(|values| values[0]);
    let bytes = || rows::bytes(array).map(|values| values[0]);
    Ok(match domain.kind {
        Kind::Null => Literal::Null,
        Kind::Boolean => Literal::Boolean(integer()?.is_positive()),
        Kind::Exact { scale } => Literal::Number(Number::scaled(integer()?, scale)),
        Kind::Float => Literal::Float(rows::floats(array, 0)?[0]),
        Kind::Instant { tick } => Literal::Instant(integer()?.as_i128() * tick),
        Kind::Time { tick } => Literal::Time(integer()?.as_i128() * tick),
        Kind::Span { tick } => Literal::Span(integer()?.as_i128() * tick),
        Kind::Text => Literal::String(String::from_utf8_lossy(bytes()?).into()),
        Kind::Binary => Literal::Binary(bytes()?.into()),
    })
}
