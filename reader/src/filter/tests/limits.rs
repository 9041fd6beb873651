//! Filters that are very long or very deep.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, StringArray};

use super::{bind, evaluate, kept, table};
use crate::Expr;
use crate::filter::Filter;

const MANY: i64 = 100_000;

fn sample() -> RecordBatch {
    let numbers =
        Int64Array::from(vec![Some(0), Some(1), None, Some(2 * MANY - 2), Some(2 * MANY)]);
    let strings: StringArray = numbers.iter().map(|n| n.map(|n| n.to_string())).collect();
    table([("x", Arc::new(numbers)), ("s", Arc::new(strings))])
}

fn x() -> Expr {
    Expr::column("x")
}

fn evens() -> impl Iterator<Item = i64> {
    (0..MANY).map(|half| 2 * half)
}

/// Checks the rows of `expr`, from Rust and from its SQL, and that they take a single test.
fn assert_one_test_keeps(expr: &Expr, rows: &[usize]) {
    let check = |expr: &Expr| {
        let filter = bind(expr, &sample());
        assert!(matches!(filter, Filter::Test(_)));
        assert_eq!(evaluate(&filter, &sample()).set_indices().collect::<Vec<_>>(), rows);
    };
    check(expr);
    #[cfg(feature = "sql")]
    check(&Expr::parse(&expr.to_string()).unwrap());
}

#[test]
fn a_long_in_list_is_one_test() {
    assert_one_test_keeps(&x().is_in(evens()), &[0, 3]);
    assert_one_test_keeps(&!Expr::column("s").is_in(evens().map(|n| n.to_string())), &[1, 4]);
}

#[test]
fn a_long_or_folded_from_the_left_is_one_test() {
    assert_one_test_keeps(&evens().map(|n| x().eq(n)).reduce(Expr::or).unwrap(), &[0, 3]);
}

#[test]
fn a_long_and_folded_from_the_right_is_one_test() {
    let chain = evens().map(|n| x().not_eq(n)).reduce(|chain, term| term.and(chain)).unwrap();
    assert_one_test_keeps(&chain, &[1, 4]);
}

#[test]
fn a_long_chain_that_cannot_merge_is_flat() {
    let chain = evens().map(|n| Expr::column("s").like(format!("%{n}"), None)).reduce(Expr::or);
    assert_eq!(kept(&chain.unwrap(), &sample()), [0, 3, 4]);
}

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    let alternating = |levels: i64| {
        (2..levels).fold(x().eq(1), |expr, level| match level % 2 {
            0 => expr.or(x().eq(-level)),
            _ => expr.and(x().gt(-level)),
        })
    };
    assert_eq!(kept(&alternating(64), &sample()), [1]);
    #[cfg(feature = "sql")]
    assert_eq!(kept(&Expr::parse(&alternating(64).to_string()).unwrap(), &sample()), [1]);
    let fields = (0..MANY).fold(x(), |expr, _| expr.field("f")).is_null();
    for expr in [alternating(65), alternating(MANY), fields] {
        let error = Filter::bind(&expr, &sample().schema(), &[]).unwrap_err();
        assert_eq!(error.to_string(), "the filter is nested more than 64 levels deep");
    }
}

#[test]
fn conditions_as_values_cannot_multiply_without_bound() {
    let nested = |levels| (0..levels).fold(x().eq(1), |expr, _| expr.eq(true));
    assert_eq!(kept(&nested(3), &sample()), [1]);
    let error = Filter::bind(&nested(60), &sample().schema(), &[]).unwrap_err();
    assert_eq!(error.to_string(), "conditions used as values are nested more than 3 deep");
}

#[test]
fn a_number_of_millions_of_digits_is_merely_large() {
    assert_eq!(kept(&x().lt("9".repeat(4_000_000)), &sample()), [0, 1, 3, 4]);
}
