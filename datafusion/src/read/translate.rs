//! DataFusion's conditions as Dally's, which can prune and can test encoded values.
//!
//! The two agree but for NaN. Dally takes all NaNs to be equal and above infinity. DataFusion
//! orders them by their bits, so that one with its sign bit set is below every number.

use std::slice;

use dally::Expr;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, NotExpr,
};
use datafusion::physical_expr::utils::{split_conjunction, split_disjunction};

use super::access::{Access, Step, has_own_nulls, literal};
use super::candidates::candidates;
use super::schema::unencoded;
use super::variants::VariantAccess;

/// Of conditions, and of steps into a column. Together they stay within Dally's limit.
const MOST_LEVELS: usize = 24;

/// A filter that keeps every row that a condition keeps.
pub struct Translation {
    pub filter: Expr,
    /// Whether it keeps no others.
    pub is_exact: bool,
}

pub fn translate(condition: &PhysicalExprRef, schema: &Schema) -> Option<Translation> {
    Translator { schema }.rows_where(condition, true, 0)
}

/// The value of a literal, if it is a float that is not null.
pub fn float(value: &ScalarValue) -> Option<f64> {
    let is_float = unencoded(&value.data_type()).is_floating();
    is_float.then(|| value.cast_to(&DataType::Float64).ok()?.try_into().ok())?
}

/// Throughout, `truth` asks for the rows where a condition is true, or for those where it is false.
struct Translator<'a> {
    schema: &'a Schema,
}

fn exactly(test: Expr, truth: bool) -> Translation {
    Translation { filter: if truth { test } else { !test }, is_exact: true }
}

impl Translator<'_> {
    fn rows_where(&self, expr: &PhysicalExprRef, truth: bool, level: usize) -> Option<Translation> {
        if level > MOST_LEVELS {
            return None;
        }
        if let Some(not) = expr.downcast_ref::<NotExpr>() {
            return self.rows_where(not.arg(), !truth, level + 1);
        }
        let Some(binary) = expr.downcast_ref::<BinaryExpr>() else {
            let mut translation = exactly(self.test(expr)?, truth);
            if let Some(list) = expr.downcast_ref::<InListExpr>()
                && list.negated() != truth
            {
                translation.filter =
                    self.prunable(translation.filter, list.expr(), Operator::Eq, list.list());
            }
            return Some(translation);
        };
        match binary.op() {
            Operator::And => self.join(&split_conjunction(expr), truth, truth, level),
            Operator::Or => self.join(&split_disjunction(expr), !truth, truth, level),
            _ => self.compare(binary, truth),
        }
    }

    fn join(
        &self,
        terms: &[&PhysicalExprRef],
        needs_all: bool,
        truth: bool,
        level: usize,
    ) -> Option<Translation> {
        let known = terms.iter().filter_map(|term| self.rows_where(term, truth, level + 1));
        let known: Vec<_> = known.collect();
        let is_whole = known.len() == terms.len();
        let is_exact = is_whole && known.iter().all(|term| term.is_exact);
        let filters = known.into_iter().map(|term| term.filter);
        let filter = match needs_all {
            true => filters.reduce(Expr::and)?,
            false => filters.reduce(Expr::or).filter(|_| is_whole)?,
        };
        Some(Translation { filter, is_exact })
    }

    fn test(&self, expr: &PhysicalExprRef) -> Option<Expr> {
        if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            Some(self.path(test.arg())?.0.is_null())
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            Some(self.path(test.arg())?.0.is_not_null())
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            let (value, data_type) = self.value(list.expr())?;
            let items = list.list().iter().map(|item| constant(item, &data_type));
            let items = items.collect::<Option<Vec<_>>>().filter(|items| !items.is_empty())?;
            Some(exactly(value.is_in(items), !list.negated()).filter)
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
            // The two differ in how they fold case, and in what may follow an escape.
            let pattern = literal(like.pattern())?.try_as_str()??;
            let (text, data_type) = self.value(like.expr())?;
            (data_type.is_string() && !like.case_insensitive() && !pattern.contains('\\'))
                .then(|| exactly(text.like(pattern, None), !like.negated()).filter)
        } else if let Some(ScalarValue::Boolean(value)) = literal(expr) {
            Some(Expr::literal(*value))
        } else {
            self.value(expr).filter(|value| value.1 == DataType::Boolean).map(|value| value.0)
        }
    }

    fn compare(&self, comparison: &BinaryExpr, truth: bool) -> Option<Translation> {
        use Operator::*;
        let (left, operator, right) = match literal(comparison.left()) {
            None => (comparison.left(), *comparison.op(), comparison.right()),
            Some(_) => (comparison.right(), comparison.op().swap()?, comparison.left()),
        };
        let operator = if truth { operator } else { operator.negate()? };
        let prunable = |filter| self.prunable(filter, left, operator, slice::from_ref(right));
        let (left, data_type) = self.value(left)?;
        let is_float = data_type.is_floating();
        let right = constant(right, &data_type).or_else(|| {
            self.value(right).filter(|right| right.1 == data_type && !is_float).map(|right| right.0)
        })?;
        let build = match operator {
            Eq => Expr::eq,
            NotEq => Expr::not_eq,
            Lt => Expr::lt,
            LtEq => Expr::lt_eq,
            Gt => Expr::gt,
            GtEq => Expr::gt_eq,
            IsDistinctFrom => Expr::is_distinct_from,
            IsNotDistinctFrom => Expr::is_not_distinct_from,
            _ => return None,
        };
        let filter = build(left.clone(), right);
        let (filter, is_exact) = match operator {
            Lt | LtEq if is_float => (filter.or(left.eq(f32::NAN)), false),
            Gt | GtEq if is_float => (filter, false),
            _ => (filter, true),
        };
        Some(Translation { filter: prunable(filter), is_exact })
    }

    /// The same `filter`, which compares a [`value`](Self::value) with `others`, in a form that
    /// statistics can judge even if the value is cast from a Variant.
    fn prunable(
        &self,
        filter: Expr,
        mut value: &PhysicalExprRef,
        operator: Operator,
        others: &[PhysicalExprRef],
    ) -> Expr {
        while let Some(cast) = value.downcast_ref::<CastExpr>() {
            value = cast.expr();
        }
        let wider = VariantAccess::of(value, self.schema).and_then(|access| {
            let literals: Vec<_> = others.iter().map(literal).collect::<Option<_>>()?;
            candidates(&self.variant_path(&access)?, operator, &literals)
        });
        wider.into_iter().fold(filter, |filter, wider| wider.and(filter))
    }

    /// A column or a part of one, and its type.
    fn path(&self, expr: &PhysicalExprRef) -> Option<(Expr, DataType)> {
        if let Some(access) = VariantAccess::of(expr, self.schema) {
            let path = self.variant_path(&access)?;
            return Some(match access.lookup.to {
                Some(to) => (path.try_cast(to.clone()), to),
                None => (path, access.variant.field.data_type().clone()),
            });
        }
        let access = Access::of(expr, self.schema)?;
        let data_type = access.field.data_type();
        let is_plain =
            access.is_complete && has_own_nulls(data_type) && access.steps.len() <= MOST_LEVELS;
        is_plain.then(|| (self.follow(&access), unencoded(data_type).clone()))
    }

    fn follow(&self, access: &Access) -> Expr {
        let root = Expr::column(self.schema.field(access.column.index()).name());
        access.steps.iter().fold(root, |outer, step| match step {
            Step::Field(name) => outer.field(*name),
            Step::Key(key) => outer.key(key.clone()),
        })
    }

    /// Without its cast.
    fn variant_path(&self, VariantAccess { variant, lookup }: &VariantAccess) -> Option<Expr> {
        // In some files Dally refuses to test these, which also name the fields of the struct.
        let is_twofold = matches!(&lookup.path[..], [only] if only.as_str().is_some_and(|name| {
            matches!(name.to_lowercase().as_str(), "metadata" | "value")
        }));
        (!is_twofold && variant.steps.len() + lookup.path.len() <= MOST_LEVELS)
            .then(|| lookup.path.iter().cloned().fold(self.follow(variant), Expr::key))
    }

    /// A path that can be compared, under any casts that change no value.
    fn value(&self, expr: &PhysicalExprRef) -> Option<(Expr, DataType)> {
        let Some(cast) = expr.downcast_ref::<CastExpr>() else {
            return self.path(expr).filter(|(_, data_type)| is_comparable(data_type));
        };
        let ((value, from), to) = (self.value(cast.expr())?, unencoded(cast.cast_type()));
        is_lossless(&from, to).then(|| (value, to.clone()))
    }
}

/// A literal of this type that is not NaN.
fn constant(expr: &PhysicalExprRef, data_type: &DataType) -> Option<Expr> {
    let value = literal(expr).filter(|value| !float(value).is_some_and(f64::is_nan))?;
    let own_type = value.data_type();
    let own_type = unencoded(&own_type);
    let fits = own_type == data_type || own_type.is_string() && data_type.is_string();
    Expr::scalar(&fits.then(|| value.to_array())?.ok()?).ok()
}

/// DataFusion compares intervals part by part, and Dally by their length.
fn is_comparable(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Interval(_) => false,
        Boolean | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => true,
        other => other.is_primitive() || other.is_string(),
    }
}

fn is_lossless(from: &DataType, to: &DataType) -> bool {
    let both = |is: fn(&DataType) -> bool| is(from) && is(to);
    let keeps_sign = from.is_unsigned_integer() || to.is_signed_integer();
    let is_alike = both(DataType::is_floating) || both(DataType::is_integer) && keeps_sign;
    let is_wider = from.primitive_width() < to.primitive_width();
    from == to || both(DataType::is_string) || is_alike && is_wider
}
