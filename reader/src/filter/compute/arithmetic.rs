//! `+`, `-`, `*`, `/` and `%`, by Arrow's kernels, on sides that are widened to one type.

use std::sync::Arc;

use arrow_arith::numeric;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Datum, Float64Array, Int64Array, NullArray, Scalar,
    StringArray, UInt32Array, UInt64Array, new_empty_array,
};
use arrow_schema::DataType;
use dally_format::error::{Result, invalid};
use dally_names::Cast;

use super::cast::cast;
use crate::expr::literal::Literal;
use crate::expr::node::Operator;
use crate::filter::domain::{Domain, Kind};
use crate::filter::rows;

/// An operator, and the type that each of its sides is widened to.
#[derive(Clone, Debug)]
pub(in crate::filter) struct Arithmetic {
    operator: Operator,
    sides: [DataType; 2],
}

/// A literal as an array of one value, if it is no date, time or interval.
pub(in crate::filter) fn literal_array(literal: &Literal) -> Result<ArrayRef> {
    Ok(match literal {
        Literal::Null => Arc::new(NullArray::new(1)),
        Literal::Boolean(value) => Arc::new(BooleanArray::from(vec![*value])),
        Literal::Float(value) => Arc::new(Float64Array::from(vec![*value])),
        Literal::String(text) => Arc::new(StringArray::from(vec![&**text])),
        Literal::Binary(bytes) => Arc::new(BinaryArray::from(vec![&bytes[..]])),
        Literal::Number(number) => {
            // An unsigned type keeps the other side's, whether that has a sign or not.
            let text = number.to_string();
            match (text.parse::<u32>(), text.parse::<i64>(), text.parse::<u64>()) {
                (Ok(small), ..) => Arc::new(UInt32Array::from(vec![small])),
                (_, Ok(signed), _) => Arc::new(Int64Array::from(vec![signed])),
                (.., Ok(large)) => Arc::new(UInt64Array::from(vec![large])),
                _ => {
                    let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
                    let to = match text.len() {
                        ..=38 => DataType::Decimal128(38, scale as i8),
                        _ => DataType::Float64,
                    };
                    cast(&literal_array(&Literal::String(text))?, &Cast { to, is_try: false })?
                }
            }
        }
        other => return Err(invalid(format!("nothing can be computed from {other}"))),
    })
}

impl Arithmetic {
    /// `None` unless both types are numbers.
    pub fn new(operator: Operator, types: [&DataType; 2]) -> Option<Self> {
        use DataType::*;
        let [left, right] = types.map(Domain::of);
        let domains = [left?, right?];
        let any = |test: fn(&DataType) -> bool| domains.iter().any(|own| test(&own.data_type));
        if any(|own| !own.is_numeric()) {
            return None;
        }
        let has_64_bits = any(|own| *own == UInt64);
        let may_be_negative = operator == Operator::Subtract || any(DataType::is_signed_integer);
        let side = |domain: &Domain| match domain.kind {
            _ if any(|own| *own == Float64) => Float64,
            _ if any(DataType::is_floating) => Float32,
            _ if operator == Operator::Divide => Float64,
            Kind::Exact { scale } if any(|own| matches!(own, Decimal256(..))) => {
                Decimal256(76, scale as i8)
            }
            Kind::Exact { scale }
                if any(|own| !own.is_integer()) || has_64_bits && may_be_negative =>
            {
                Decimal128(38, scale as i8)
            }
            _ if has_64_bits => UInt64,
            _ => Int64,
        };
        Some(Self { operator, sides: domains.each_ref().map(side) })
    }

    /// The type of the result.
    pub fn data_type(&self) -> Result<DataType> {
        Ok(self.apply(self.sides.each_ref().map(new_empty_array), None)?.data_type().clone())
    }

    /// Whether it can overflow or divide by zero, if its `right` side is this literal.
    pub fn can_fail(&self, right: Option<&ArrayRef>) -> bool {
        let is_not_zero = |right: &ArrayRef| rows::floats(right, 0).is_ok_and(|own| own[0] != 0.0);
        let is_safe_remainder = self.operator == Operator::Remainder
            && self.sides[0].is_integer()
            && right.is_some_and(is_not_zero);
        !(self.sides[0].is_floating() || is_safe_remainder)
    }

    /// One of the `sides` may be a `literal`, which stands for every row.
    pub fn apply(&self, sides: [ArrayRef; 2], literal: Option<usize>) -> Result<ArrayRef> {
        let widened = |side: usize| -> Result<Box<dyn Datum>> {
            let array = cast(&sides[side], &Cast { to: self.sides[side].clone(), is_try: false })?;
            Ok(if literal == Some(side) { Box::new(Scalar::new(array)) } else { Box::new(array) })
        };
        let kernel = match self.operator {
            Operator::Add => numeric::add,
            Operator::Subtract => numeric::sub,
            Operator::Multiply => numeric::mul,
            Operator::Divide => numeric::div,
            Operator::Remainder => numeric::rem,
        };
        kernel(&*widened(0)?, &*widened(1)?).map_err(invalid)
    }
}
