//! Filters that let statistics rule out a test of a Variant's cast values.
//!
//! A file has statistics for each type at a path, but none for a cast. So the test is joined by a
//! wider one without the cast: the value is near the literals, or is of another kind that can be cast.

use dally::Expr;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::translate::float;

/// A cast to a float moves a number by less than this share of it, or by less than the least step.
const FLOAT_ERROR: f64 = 1e-6;
const LEAST_STEP: f64 = 1e-30;
/// Well within the range of every float.
const LARGEST: f64 = 1e30;

/// Keeps every row where the value at `path`, cast to the type of the `literals`, stands in this
/// relation to one of them.
pub fn candidates(path: &Expr, operator: Operator, literals: &[&ScalarValue]) -> Option<Expr> {
    match literals.first()?.data_type() {
        text if text.is_string() && operator == Operator::Eq => texts(path, literals),
        number if number.is_integer() || number.is_floating() => numbers(path, operator, literals),
        _ => None,
    }
}

fn texts(path: &Expr, literals: &[&ScalarValue]) -> Option<Expr> {
    // Objects and arrays become JSON, and no statistics speak of them.
    let texts =
        literals.iter().map(|one| one.try_as_str()?.filter(|own| !own.starts_with(['{', '['])));
    let equal = path.clone().is_in(texts.collect::<Option<Vec<_>>>()?);
    let kinds = [
        ScalarValue::Int64(Some(0)),
        ScalarValue::Boolean(Some(true)),
        ScalarValue::Binary(Some(vec![0; 16])),
        ScalarValue::Date32(Some(0)),
        ScalarValue::Time64Microsecond(Some(0)),
    ];
    or_any_of(equal, path, &kinds)
}

fn numbers(path: &Expr, operator: Operator, literals: &[&ScalarValue]) -> Option<Expr> {
    use Operator::*;
    let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
    for literal in literals {
        let number = float(&literal.cast_to(&DataType::Float64).ok()?)?;
        // A cast to an integer rounds.
        let step = if literal.data_type().is_integer() { 0.5 } else { LEAST_STEP };
        let error = (number.abs() < LARGEST).then(|| number.abs() * FLOAT_ERROR + step)?;
        (low, high) = (low.min(number - error), high.max(number + error));
    }
    let near = match operator {
        Eq => path.clone().between(low, high),
        Gt | GtEq => path.clone().gt_eq(low),
        // A NaN is above all numbers for Dally, but may be below them for DataFusion.
        Lt | LtEq => path.clone().lt_eq(high).or(path.clone().gt(LARGEST)),
        _ => return None,
    };
    or_any_of(near, path, &[ScalarValue::from(""), ScalarValue::from(true)])
}

/// Also keeps all values of the same kind as one of the `examples`.
fn or_any_of(filter: Expr, path: &Expr, examples: &[ScalarValue]) -> Option<Expr> {
    examples.iter().try_fold(filter, |filter, example| {
        let example = Expr::scalar(&example.to_array().ok()?).ok()?;
        Some(filter.or(path.clone().lt(example.clone())).or(path.clone().gt_eq(example)))
    })
}
