//! Literals from Rust scalars.

use super::Expr;
use super::literal::Literal;
use super::number::Number;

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

impl<const N: usize> From<[u8; N]> for Expr {
    fn from(bytes: [u8; N]) -> Self {
        bytes[..].into()
    }
}

impl<const N: usize> From<&[u8; N]> for Expr {
    fn from(bytes: &[u8; N]) -> Self {
        bytes[..].into()
    }
}

impl<T: Into<Expr>> From<Option<T>> for Expr {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::null, Into::into)
    }
}
