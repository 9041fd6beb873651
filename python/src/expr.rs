//! Typed filters, for the translators of other engines' expressions.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrow::import_array;
use crate::error::OrRaise;
use crate::options::map_key;

#[pyclass(frozen, module = "dally._native")]
pub struct Expr(pub dally::Expr);

impl Expr {
    fn copy(&self) -> dally::Expr {
        self.0.clone()
    }
}

#[pymethods]
impl Expr {
    #[staticmethod]
    fn column(name: String) -> Self {
        Self(dally::Expr::column(name))
    }

    /// Exactly the value in an array of one.
    #[staticmethod]
    fn scalar(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        dally::Expr::scalar(&import_array(array)?).map(Self).or_raise()
    }

    fn field(&self, name: String) -> Self {
        Self(self.copy().field(name))
    }

    fn key(&self, key: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.copy().key(map_key(key)?)))
    }

    fn compare(&self, operator: &str, other: &Self) -> PyResult<Self> {
        let (left, right) = (self.copy(), other.copy());
        Ok(Self(match operator {
            "=" => left.eq(right),
            "!=" => left.not_eq(right),
            "<" => left.lt(right),
            "<=" => left.lt_eq(right),
            ">" => left.gt(right),
            ">=" => left.gt_eq(right),
            "<=>" => left.is_not_distinct_from(right),
            _ => return Err(PyValueError::new_err(format!("there is no operator {operator}"))),
        }))
    }

    fn is_in(&self, values: &Bound<'_, PyAny>) -> PyResult<Self> {
        let values = import_array(values)?;
        let values = (0..values.len()).map(|place| dally::Expr::scalar(&values.slice(place, 1)));
        Ok(Self(self.copy().is_in(values.collect::<dally::Result<Vec<_>>>().or_raise()?)))
    }

    fn is_null(&self) -> Self {
        Self(self.copy().is_null())
    }

    /// With `\` as the escape character.
    fn like(&self, pattern: String) -> Self {
        Self(self.copy().like(pattern, Some('\\')))
    }

    fn map_contains(&self, key: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(self.copy().map_contains(map_key(key)?)))
    }

    fn list_contains(&self, item: &Self) -> Self {
        Self(self.copy().list_contains(item.copy()))
    }

    fn __and__(&self, other: &Self) -> Self {
        Self(self.copy().and(other.copy()))
    }

    fn __or__(&self, other: &Self) -> Self {
        Self(self.copy().or(other.copy()))
    }

    fn __invert__(&self) -> Self {
        Self(!self.copy())
    }
}
