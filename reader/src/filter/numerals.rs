//! Comparing text with numbers by value, as in `month < 9` on folders named `month=01`.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use dally_format::error::{Result, invalid};

use super::predicate::{Predicate, Rule};
use super::rows;
use crate::expr::Expr;
use crate::expr::node::Comparison;
use crate::expr::number::Number;

#[derive(Debug)]
pub(super) struct Numerals {
    column: String,
    comparison: Comparison,
    /// One number, or the set of an `IN`.
    sorted: Vec<Number>,
}

impl Numerals {
    pub(super) fn rule(column: &Expr, comparison: Comparison, mut numbers: Vec<Number>) -> Rule {
        numbers.sort_unstable_by(Number::order);
        let numerals = Self { column: column.to_string(), comparison, sorted: numbers };
        Predicate::Numerals(Arc::new(numerals)).into()
    }

    /// Fails on a row that is neither null nor a number.
    pub(super) fn matches(&self, array: &dyn Array) -> Result<BooleanBuffer> {
        let (nulls, mut last) = (array.logical_nulls(), None);
        let row = |(row, text)| match last {
            _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Ok(false),
            Some((same, verdict)) if same == text => Ok(verdict),
            _ => self.holds(text).inspect(|verdict| last = Some((text, *verdict))),
        };
        rows::bytes(array)?.into_iter().enumerate().map(row).collect()
    }

    fn holds(&self, text: &[u8]) -> Result<bool> {
        let text = String::from_utf8_lossy(text);
        let Some(number) = Number::parse(&text) else {
            return Err(invalid(format_args!(
                "cannot compare {} with {}, as its value {text:?} is not a number; \
                 to compare text, put the number in quotes",
                self.column, self.sorted[0]
            )));
        };
        Ok(self.comparison.holds(match self.sorted.binary_search_by(|own| own.order(&number)) {
            Ok(_) => Ordering::Equal,
            Err(0) => Ordering::Less,
            Err(_) => Ordering::Greater,
        }))
    }
}
