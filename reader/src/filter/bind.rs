//! From an expression and a schema to a filter.

use std::collections::BTreeMap;
use std::fmt::Display;

use arrow_schema::{DataType, Schema};
use dally_format::error::{Error, Result, invalid};
use dally_format::variant::VariantType;

use super::domain::{Domain, Kind, Point, literal_order};
use super::like::Pattern;
use super::numerals::Numerals;
use super::operand::InVariant;
use super::predicate::{Predicate, Rule};
use super::term::{Term, Terms, Typed, needs_cast};
use super::twofold::{Twofold, suits_bytes};
use super::variant::{Form, types_like};
use super::{Filter, Test};
use crate::expr::Expr;
use crate::expr::literal::Literal;
use crate::expr::node::{Comparison, Junction, Node, too_deep};
use crate::expr::number::Number;
use crate::types::{list_item, unencoded};

/// A condition used as a value is bound more than once, so nesting those multiplies the filter.
const MAX_CONDITION_VALUES: usize = 3;

impl Filter {
    /// The filter that is true where `expr` is. Fails on unknown names and on wrong types.
    ///
    /// Text compares with a number only in the `folder_columns`, where `month=01` is a number too.
    /// The mentions that come with it must be checked against each file.
    pub(crate) fn bind(
        expr: &Expr,
        schema: &Schema,
        folder_columns: &[usize],
    ) -> Result<(Self, Vec<Twofold>)> {
        let mut binder = Binder { terms: Terms::new(schema), folder_columns, condition_values: 0 };
        Ok((binder.rows_where(expr, true)?, binder.terms.twofold))
    }
}

/// Throughout, `truth` asks for the rows where a condition is true, or for those where it is
/// false. The rows where it is null are in neither.
struct Binder<'a> {
    terms: Terms<'a>,
    folder_columns: &'a [usize],
    condition_values: usize,
}

impl<'a> Binder<'a> {
    fn rows_where(&mut self, expr: &'a Expr, truth: bool) -> Result<Filter> {
        let outer = std::mem::replace(&mut self.terms.suits_bytes, suits_bytes(expr));
        let rows = self.condition(expr, truth);
        self.terms.suits_bytes = outer;
        rows
    }

    fn condition(&mut self, expr: &'a Expr, truth: bool) -> Result<Filter> {
        let join = |junction: Junction, parts: Vec<Filter>| {
            Filter::join(if truth { junction } else { junction.dual() }, parts)
        };
        let two_valued = |rows: Filter| if truth { rows } else { rows.complement() };
        match expr.node() {
            Node::TooDeep => Err(too_deep()),
            Node::Not(inner) => self.rows_where(inner, !truth),
            Node::Join(junction, parts) => {
                let parts = parts.iter().map(|part| self.rows_where(part, truth));
                Ok(join(*junction, parts.collect::<Result<_>>()?))
            }
            Node::Compare(left, comparison, right) => self.compare(left, *comparison, right, truth),
            Node::Between(value, low, high) => {
                let low = self.compare(value, Comparison::GreaterOrEqual, low, truth)?;
                let high = self.compare(value, Comparison::LessOrEqual, high, truth)?;
                Ok(join(Junction::And, vec![low, high]))
            }
            Node::In(value, list) => Ok(join(Junction::Or, self.one_of(expr, value, list, truth)?)),
            Node::Is(value, None) => self.nulls(value, truth),
            Node::Is(value, Some(state)) => self.rows_where(value, *state).map(two_valued),
            Node::Same(left, right) => self.same(left, right).map(two_valued),
            Node::Like { text, pattern, escape, fold_case } => {
                self.like(expr, text, Pattern::new(pattern, *escape, *fold_case)?, truth)
            }
            Node::ListContains(list, item) => self.list_contains(expr, list, item, truth),
            _ => self.boolean(expr, truth),
        }
    }

    fn boolean(&mut self, expr: &'a Expr, truth: bool) -> Result<Filter> {
        let what = match self.terms.bind(expr)? {
            Term::Literal(Literal::Null) => return Ok(Filter::constant(false)),
            Term::Literal(Literal::Boolean(value)) => return Ok(Filter::constant(value == truth)),
            Term::Variant(at, _) => {
                return in_variant((&at, expr), &Literal::Boolean(true), |path| {
                    Ok(test(
                        &[path],
                        path.compare(Comparison::Equal, &Literal::Boolean(true))?,
                        expr,
                        truth,
                    ))
                });
            }
            Term::Typed(path) => match unencoded(&path.data_type) {
                DataType::Null => return Ok(Filter::constant(false)),
                DataType::Boolean => {
                    let rule = path.compare(Comparison::Equal, &Literal::Boolean(true))?;
                    return Ok(test(&[&path], rule, expr, truth));
                }
                other => other.to_string(),
            },
            _ => "a literal".to_owned(),
        };
        Err(invalid(format_args!("{expr} is {what}, not a condition")))
    }

    fn nulls(&mut self, value: &'a Expr, truth: bool) -> Result<Filter> {
        let of = |path: Typed| {
            let sql = format!("{value} IS {}NULL", if truth { "" } else { "NOT " });
            Filter::Test(Test {
                on_null: truth,
                ..Test::new(&[&path], Rule::constant(!truth), sql)
            })
        };
        Ok(match self.terms.bind(value)? {
            Term::Literal(literal) => Filter::constant((literal == Literal::Null) == truth),
            Term::Typed(path) => of(path),
            Term::Variant(at, _) => of(Typed::of_any_type(&at, value, Form::Shallow)),
            Term::Condition => {
                let known = Filter::join(Junction::Or, self.condition_value(value)?);
                if truth { known.complement() } else { known }
            }
        })
    }

    /// The rows where `condition` is false, and those where it is true.
    fn condition_value(&mut self, condition: &'a Expr) -> Result<[Filter; 2]> {
        if self.condition_values == MAX_CONDITION_VALUES {
            return Err(invalid(format_args!(
                "conditions used as values are nested more than {MAX_CONDITION_VALUES} deep"
            )));
        }
        self.condition_values += 1;
        let rows = [self.rows_where(condition, false)?, self.rows_where(condition, true)?];
        self.condition_values -= 1;
        Ok(rows)
    }

    fn same(&mut self, left: &'a Expr, right: &'a Expr) -> Result<Filter> {
        let equal = self.compare(left, Comparison::Equal, right, true)?;
        let nulls =
            Filter::join(Junction::And, [self.nulls(left, true)?, self.nulls(right, true)?]);
        Ok(Filter::join(Junction::Or, [equal, nulls]))
    }

    fn compare(
        &mut self,
        left: &'a Expr,
        comparison: Comparison,
        right: &'a Expr,
        truth: bool,
    ) -> Result<Filter> {
        let sql = format_args!("{left} {} {right}", comparison.symbol());
        let (path, rule) = match (self.terms.bind(left)?, self.terms.bind(right)?) {
            (Term::Condition, _) | (_, Term::Condition) => {
                return self.compare_conditions(left, comparison, right, truth);
            }
            (Term::Literal(Literal::Null), _) | (_, Term::Literal(Literal::Null)) => {
                return Ok(Filter::constant(false));
            }
            (Term::Typed(path), _) | (_, Term::Typed(path)) if path.is_null() => {
                return Ok(Filter::constant(false));
            }
            (Term::Literal(left), Term::Literal(right)) => {
                let order =
                    literal_order(&left, &right).ok_or_else(|| incomparable(left, right))?;
                return Ok(Filter::constant(comparison.holds(order) == truth));
            }
            (Term::Typed(left), Term::Typed(right)) => {
                if !left.domain()?.compares_with(&right.domain()?) {
                    return Err(incomparable(left.described(), right.described()));
                }
                return Ok(test(&[&left, &right], Predicate::Pair(comparison).into(), sql, truth));
            }
            (Term::Variant(at, expr), Term::Literal(literal)) => {
                return in_variant((&at, expr), &literal, |path| {
                    Ok(test(&[path], path.compare(comparison, &literal)?, sql, truth))
                });
            }
            (Term::Literal(_), Term::Variant(..)) => {
                return self.compare(right, comparison.mirrored(), left, truth);
            }
            (Term::Variant(_, expr), _) | (_, Term::Variant(_, expr)) => {
                return Err(needs_cast(expr));
            }
            (Term::Typed(path), Term::Literal(literal)) => {
                let rule = self.rule(&path, comparison, &literal)?;
                (path, rule)
            }
            (Term::Literal(literal), Term::Typed(path)) => {
                let rule = self.rule(&path, comparison.mirrored(), &literal)?;
                (path, rule)
            }
        };
        Ok(test(&[&path], rule, sql, truth))
    }

    fn rule(&self, path: &Typed, comparison: Comparison, literal: &Literal) -> Result<Rule> {
        match self.number_against_text(path, literal) {
            Some(number) => Ok(Numerals::rule(path.expr, comparison, vec![number])),
            None => path.compare(comparison, literal),
        }
    }

    /// The number that `literal` is, if `path` is a folder's text.
    fn number_against_text(&self, path: &Typed, literal: &Literal) -> Option<Number> {
        match literal {
            _ if !path.is_text() || !self.folder_columns.contains(&path.operand()?.column) => None,
            Literal::Number(number) => Some(number.clone()),
            Literal::Float(value) => Number::from_float(*value),
            _ => None,
        }
    }

    /// Lists the pairs of truth values that satisfy the comparison.
    fn compare_conditions(
        &mut self,
        left: &'a Expr,
        comparison: Comparison,
        right: &'a Expr,
        truth: bool,
    ) -> Result<Filter> {
        let (left, right) = (self.condition_value(left)?, self.condition_value(right)?);
        let cases = [(0, 0), (0, 1), (1, 0), (1, 1)]
            .into_iter()
            .filter(|(a, b): &(usize, usize)| comparison.holds(a.cmp(b)) == truth)
            .map(|(a, b)| Filter::join(Junction::And, [left[a].clone(), right[b].clone()]));
        Ok(Filter::join(Junction::Or, cases))
    }

    /// The alternatives of an `IN`, with all its literals as one.
    fn one_of(
        &mut self,
        expr: &Expr,
        value: &'a Expr,
        list: &'a [Expr],
        truth: bool,
    ) -> Result<Vec<Filter>> {
        let path = match self.terms.bind(value)? {
            Term::Typed(path) if !path.is_null() => Some((path.domain()?, path)),
            Term::Variant(at, _) => return self.one_of_in_variant(expr, (&at, value), list, truth),
            Term::Condition => {
                return Err(invalid(format_args!("IN needs a column or a literal, not {value}")));
            }
            _ => None,
        };
        let (mut points, mut numbers, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for item in list {
            match (&path, item.node()) {
                (Some((domain, path)), Node::Literal(literal)) if *literal != Literal::Null => {
                    match self.number_against_text(path, literal) {
                        Some(number) => numbers.push(number),
                        None => points.push(path.locate(domain, literal)?),
                    }
                }
                _ => parts.push(self.compare(value, Comparison::Equal, item, truth)?),
            }
        }
        let Some((domain, path)) = path else { return Ok(parts) };
        if !points.is_empty() {
            parts.push(test(&[&path], Rule::one_of(&domain, points), expr, truth));
        }
        if !numbers.is_empty() {
            let rule = Numerals::rule(value, Comparison::Equal, numbers);
            parts.push(test(&[&path], rule, expr, truth));
        }
        Ok(parts)
    }

    /// As [`Self::one_of`], with the literals of each kind as one.
    fn one_of_in_variant(
        &mut self,
        expr: &Expr,
        (at, value): (&InVariant, &'a Expr),
        list: &'a [Expr],
        truth: bool,
    ) -> Result<Vec<Filter>> {
        let (mut kinds, mut parts) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for item in list {
            match item.node() {
                Node::Literal(literal) if *literal != Literal::Null => {
                    kinds.entry(types_like(literal)).or_default().push(literal);
                }
                _ => parts.push(self.compare(value, Comparison::Equal, item, truth)?),
            }
        }
        for literals in kinds.into_values() {
            parts.push(in_variant((at, value), literals[0], |path| {
                let domain = path.domain()?;
                let points = literals.iter().map(|literal| path.locate(&domain, literal));
                let rule = Rule::one_of(&domain, points.collect::<Result<Vec<_>>>()?);
                Ok(test(&[path], rule, expr, truth))
            })?);
        }
        Ok(parts)
    }

    fn like(&mut self, expr: &Expr, text: &'a Expr, like: Pattern, truth: bool) -> Result<Filter> {
        let term = match self.terms.bind(text)? {
            Term::Variant(at, _) => Term::Typed(Typed::in_variant(&at, text, VariantType::String)),
            other => other,
        };
        let what = match term {
            Term::Literal(Literal::Null) => return Ok(Filter::constant(false)),
            Term::Literal(Literal::String(text)) => {
                return Ok(Filter::constant(like.matches(text.as_bytes(), &mut vec![]) == truth));
            }
            Term::Typed(path) if path.is_null() => return Ok(Filter::constant(false)),
            Term::Typed(path) => match Domain::of(&path.data_type) {
                Some(domain) if domain.kind == Kind::Text => {
                    return Ok(test(&[&path], like.into_rule(&domain), expr, truth));
                }
                _ => path.described(),
            },
            _ => text.to_string(),
        };
        Err(invalid(format_args!("LIKE needs a string, not {what}")))
    }

    fn list_contains(
        &mut self,
        expr: &Expr,
        list: &'a Expr,
        item: &Expr,
        truth: bool,
    ) -> Result<Filter> {
        let (term, Node::Literal(literal)) = (self.terms.bind(list)?, item.node()) else {
            return Err(invalid(format_args!("list_contains looks for a literal, not {item}")));
        };
        match term {
            Term::Typed(path) => contains(expr, &path, literal, truth),
            Term::Variant(..) if types_like(literal).is_empty() => Ok(Filter::constant(false)),
            Term::Variant(at, _) => {
                let each = types_like(literal).iter().map(|own| Typed::items(&at, list, *own));
                let each = each.map(|path| contains(expr, &path, literal, truth));
                let junction = if truth { Junction::Or } else { Junction::And };
                Ok(Filter::join(junction, each.collect::<Result<Vec<_>>>()?))
            }
            _ => Err(invalid(format_args!("expected a column, found {list}"))),
        }
    }
}

/// The rows that pass `test_of` for some type of the values at a Variant's path that are like `literal`.
fn in_variant(
    (at, expr): (&InVariant, &Expr),
    literal: &Literal,
    test_of: impl Fn(&Typed) -> Result<Filter>,
) -> Result<Filter> {
    if types_like(literal).is_empty() {
        return Err(incomparable(format_args!("{expr} (Variant)"), literal));
    }
    let each = types_like(literal).iter().map(|own| test_of(&Typed::in_variant(at, expr, *own)));
    Ok(Filter::join(Junction::Or, each.collect::<Result<Vec<_>>>()?))
}

fn contains(expr: &Expr, path: &Typed, literal: &Literal, truth: bool) -> Result<Filter> {
    let Some(items) = list_item(unencoded(&path.data_type)) else {
        return Err(invalid(format_args!("list_contains needs a list, not {}", path.described())));
    };
    let wrong = || incomparable(format_args!("the items of {}", path.described()), literal);
    let rule = match Domain::of(items.data_type()) {
        _ if *literal == Literal::Null => return Ok(Filter::constant(false)),
        Some(Domain { kind: Kind::Null, .. }) => Rule::constant(false),
        Some(domain) => Rule::one_of(&domain, [domain.locate(literal).ok_or_else(wrong)?]),
        None => return Err(wrong()),
    };
    let rule = match rule.as_constant() {
        Some(_) => rule,
        None => Predicate::Contains(Box::new(rule.predicate)).into(),
    };
    Ok(test(&[path], rule, expr, truth))
}

/// The rows where a condition that is null on null operands has the value `truth`.
fn test(paths: &[&Typed], rule: Rule, sql: impl Display, truth: bool) -> Filter {
    let sql = if truth { sql.to_string() } else { format!("NOT ({sql})") };
    Test::new(paths, if truth { rule } else { rule.inverse() }, sql).into_filter()
}

fn incomparable(left: impl Display, right: impl Display) -> Error {
    invalid(format_args!("cannot compare {left} with {right}"))
}

impl Typed<'_> {
    fn domain(&self) -> Result<Domain> {
        Domain::of(&self.data_type).ok_or_else(|| {
            invalid(format_args!("cannot compare {}, which is not a scalar", self.described()))
        })
    }

    fn locate(&self, domain: &Domain, literal: &Literal) -> Result<Point> {
        domain.locate(literal).ok_or_else(|| incomparable(self.described(), literal))
    }

    fn compare(&self, comparison: Comparison, literal: &Literal) -> Result<Rule> {
        let domain = self.domain()?;
        Ok(Rule::compare(&domain, comparison, self.locate(&domain, literal)?))
    }
}
