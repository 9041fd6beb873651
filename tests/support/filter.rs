//! Random filters, each with what it gives in every row by SQL's rules.

use std::cmp::Ordering;
use std::slice;

use dally::Expr;
use dally::arrow::datatypes::DataType::{self, *};

use super::arrays::array_of;
use super::paths::{Path, has_plain_keys, map_key, unencoded};
use super::scalars::scalars;
use super::{Dataset, Random, Value};

pub struct Filter {
    pub expr: Expr,
    pub verdicts: Vec<Option<bool>>,
}

type Comparison = (fn(Expr, Expr) -> Expr, fn(Ordering) -> bool);

const COMPARISONS: [Comparison; 6] = [
    (Expr::eq, Ordering::is_eq),
    (Expr::not_eq, Ordering::is_ne),
    (Expr::lt, Ordering::is_lt),
    (Expr::lt_eq, Ordering::is_le),
    (Expr::gt, Ordering::is_gt),
    (Expr::gt_eq, Ordering::is_ge),
];

impl Filter {
    /// With up to `depth` levels of `AND` and `OR`.
    pub fn random(random: &mut Random, data: &Dataset, depth: usize) -> Self {
        let filter = if depth > 0 && random.chance(0.45) {
            let [left, right] = [(); 2].map(|()| Self::random(random, data, depth - 1));
            left.join(right, random.chance(0.5))
        } else {
            Self::test(random, data)
        };
        if random.chance(0.2) { filter.negated() } else { filter }
    }

    /// One that indexes of `paths` can answer, at least in part.
    pub fn lookup(random: &mut Random, data: &Dataset, paths: &[Path]) -> Self {
        let path = random.pick(paths);
        let values = path.values(data);
        let search = if has_plain_keys(&path.data_type) {
            Self::key_test(random, data, &path, &values)
        } else {
            let count = random.pick(&[1, 1, 2, 30]);
            let (wanted, literals): (Vec<_>, Vec<_>) =
                (0..count).map(|_| literal(random, &path.data_type, &values)).unzip();
            let expr = match &literals[..] {
                [one] => path.expr().eq(one.clone()),
                _ => path.expr().is_in(literals),
            };
            Self::on(expr, &values, |value| wanted.iter().any(|one| compare(value, one).is_eq()))
        };
        match random.range(0..6) {
            0 | 1 => search.join(Self::lookup(random, data, paths), random.chance(0.6)),
            2 => search.join(Self::random(random, data, 0), random.chance(0.2)),
            _ => search,
        }
    }

    fn key_test(random: &mut Random, data: &Dataset, path: &Path, maps: &[&Value]) -> Self {
        let key = path.some_keys(random, data, 1).remove(0);
        Self::on(path.expr().map_contains(map_key(&key)), maps, |map| map.get(&key).is_some())
    }

    fn negated(self) -> Self {
        let verdicts = self.verdicts.iter().map(|verdict| verdict.map(|holds| !holds)).collect();
        Self { expr: !self.expr, verdicts }
    }

    fn join(self, other: Self, is_or: bool) -> Self {
        let verdict = |(left, right): (Option<bool>, Option<bool>)| {
            if [left, right].contains(&Some(is_or)) { Some(is_or) } else { left.and(right) }
        };
        let verdicts = self.verdicts.into_iter().zip(other.verdicts).map(verdict).collect();
        let expr = if is_or { self.expr.or(other.expr) } else { self.expr.and(other.expr) };
        Self { expr, verdicts }
    }

    /// A filter that is null where `values` are.
    fn on(expr: Expr, values: &[&Value], holds: impl Fn(&Value) -> bool) -> Self {
        let verdicts = values.iter().map(|value| (!value.is_null()).then(|| holds(value)));
        Self { expr, verdicts: verdicts.collect() }
    }

    fn test(random: &mut Random, data: &Dataset) -> Self {
        let path = Path::random(random, data);
        let (subject, values) = (path.expr(), path.values(data));
        let on_values = match &path.data_type {
            _ if random.chance(0.15) => None,
            map if has_plain_keys(map) => Some(Self::key_test(random, data, &path, &values)),
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
                Self::list_test(random, path.expr(), &values, unencoded(item.data_type()))
            }
            FixedSizeList(item, _) => {
                Self::list_test(random, path.expr(), &values, unencoded(item.data_type()))
            }
            scalar if is_ordered(scalar) => Some(Self::scalar_test(random, data, &path, &values)),
            _ => None,
        };
        on_values.unwrap_or_else(|| {
            let verdicts = values.iter().map(|value| Some(value.is_null())).collect();
            let is_null = Self { expr: subject.is_null(), verdicts };
            if random.chance(0.5) { is_null.negated() } else { is_null }
        })
    }

    fn list_test(
        random: &mut Random,
        subject: Expr,
        lists: &[&Value],
        item_type: &DataType,
    ) -> Option<Self> {
        let items = lists.iter().filter(|list| !list.is_null()).flat_map(|list| list.children());
        let (wanted, literal) =
            is_ordered(item_type).then(|| literal(random, item_type, &Vec::from_iter(items)))?;
        let is_wanted = |item: &Value| !item.is_null() && compare(item, &wanted).is_eq();
        let holds = |list: &Value| list.children().iter().any(is_wanted);
        Some(Self::on(subject.list_contains(literal), lists, holds))
    }

    fn scalar_test(random: &mut Random, data: &Dataset, path: &Path, values: &[&Value]) -> Self {
        let (subject, (build, holds)) = (path.expr(), random.pick(&COMPARISONS));
        let [(a, first), (b, second)] = [(); 2].map(|()| literal(random, &path.data_type, values));
        let other = Path::random(random, data);
        match (random.range(0..8), &a) {
            (0 | 1, _) => Self::on(subject.is_in([first, second]), values, |value| {
                compare(value, &a).is_eq() || compare(value, &b).is_eq()
            }),
            (2, _) => Self::on(subject.between(first, second), values, |value| {
                compare(value, &a).is_ge() && compare(value, &b).is_le()
            }),
            (3, Value::Text(text)) => {
                let prefix: String = text.chars().take(random.range(0..20)).collect();
                let escaped: String = prefix.chars().flat_map(|letter| ['!', letter]).collect();
                let holds = |v: &Value| matches!(v, Value::Text(text) if text.starts_with(&prefix));
                Self::on(subject.like(escaped + "%", Some('!')), values, holds)
            }
            (4, _) if other.data_type == path.data_type => {
                let verdict = |(left, right): (&&Value, &Value)| {
                    (!left.is_null() && !right.is_null()).then(|| holds(compare(left, right)))
                };
                let verdicts = values.iter().zip(other.values(data)).map(verdict).collect();
                Self { expr: build(subject, other.expr()), verdicts }
            }
            _ => Self::on(build(subject, first), values, |value| holds(compare(value, &a))),
        }
    }
}

/// Whether [`compare`] knows the order of this type.
pub fn is_ordered(data_type: &DataType) -> bool {
    !data_type.is_nested() && !matches!(data_type, Null | Interval(_))
}

/// Mostly one of `values`, and often the least or the greatest, at which statistics decide.
fn literal(random: &mut Random, data_type: &DataType, values: &[&Value]) -> (Value, Expr) {
    let present = Vec::from_iter(values.iter().copied().filter(|value| !value.is_null()));
    let value = match random.range(0..8) {
        choice if choice == 0 || present.is_empty() => scalars(random, data_type, 1).remove(0),
        1 => present.into_iter().min_by(|a, b| compare(a, b)).unwrap().clone(),
        2 => present.into_iter().max_by(|a, b| compare(a, b)).unwrap().clone(),
        _ => random.pick(&present).clone(),
    };
    let literal = Expr::scalar(&array_of(data_type, slice::from_ref(&value))).unwrap();
    (value, literal)
}

/// NaN equals NaN and is above all numbers, and the zeros are equal.
pub fn compare(left: &Value, right: &Value) -> Ordering {
    match left.float().zip(right.float()) {
        Some((left, right)) => {
            left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
        }
        None => left.cmp(right),
    }
}
