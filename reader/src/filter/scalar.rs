//! Literals from Arrow arrays.

use arrow_array::Array;
use dally_format::error::{Result, invalid};

use super::domain::{Domain, Kind};
use super::rows;
use crate::expr::Expr;
use crate::expr::literal::Literal;
use crate::expr::number::Number;

impl Expr {
    /// A literal that is exactly the value in a one-element array of any scalar type.
    ///
    /// ```
    /// # use dally::Expr;
    /// let day = Expr::scalar(&arrow_array::Date32Array::from(vec![19_844]))?;
    /// assert_eq!(Expr::column("day").lt(day).to_string(), "day < DATE '2024-05-01'");
    /// # Ok::<(), dally::Error>(())
    /// ```
    pub fn scalar(array: &dyn Array) -> Result<Self> {
        literal_of(array).map(Self::constant)
    }
}

pub(super) fn literal_of(array: &dyn Array) -> Result<Literal> {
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
