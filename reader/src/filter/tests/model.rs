//! Random conditions, each with the answer that SQL gives in every row.

use std::cmp::Ordering;

use super::random::{Column, Family, Random, Value};
use crate::Expr;

pub(super) type Truth = Option<bool>;
type Rows<T> = Vec<Option<T>>;

pub(super) struct Model {
    pub(super) random: Random,
    pub(super) family: Family,
    pub(super) columns: [Column; 2],
}

impl Model {
    pub(super) fn new(seed: u64) -> Self {
        let mut random = Random(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let family =
            random.pick(&[Family::Numbers, Family::Numbers, Family::Instants, Family::Strings]);
        let rows = random.pick(&[0, 1, 4, 20, 70]);
        let columns = ["a", "b"].map(|name| Column::new(name, family, rows, &mut random));
        Self { random, family, columns }
    }

    pub(super) fn condition(&mut self, depth: usize) -> (Expr, Vec<Truth>) {
        if depth == 0 {
            return self.leaf();
        }
        let (left, a) = self.condition(depth - 1);
        let other_depth = self.random.below(depth);
        let (right, b) = self.condition(other_depth);
        match self.random.below(14) {
            0..4 => (left.and(right), zip(&a, &b, and)),
            4..8 => (left.or(right), zip(&a, &b, or)),
            8 => (left.is_null(), a.iter().map(|a| Some(a.is_none())).collect()),
            9 => (left.is_false(), a.iter().map(|a| Some(*a == Some(false))).collect()),
            10 => self.comparison((left, a), (right, b)),
            _ => (!left, a.iter().map(|a| a.map(|a| !a)).collect()),
        }
    }

    fn leaf(&mut self) -> (Expr, Vec<Truth>) {
        // Mostly one column, so that tests on it are merged.
        let column = &self.columns[self.random.pick(&[0, 0, 0, 1])];
        let (path, values) = (column.path.clone(), column.values.clone());
        match (self.random.below(10), &column.presence) {
            (0, _) => (path.is_null(), values.iter().map(|v| Some(v.is_none())).collect()),
            (1, Some(presence)) => presence.clone(),
            (2, _) => {
                let ((low, lows), (high, highs)) = (self.operand(), self.operand());
                let above = zip(&values, &lows, |a, b| Some(a? >= b?));
                let below = zip(&values, &highs, |a, b| Some(a? <= b?));
                (path.between(low, high), zip(&above, &below, and))
            }
            (3, _) => {
                let length = self.random.pick(&[0, 1, 2, 3, 16]);
                let items: Vec<_> = (0..length).map(|_| self.operand()).collect();
                let found = items.iter().fold(vec![Some(false); values.len()], |found, item| {
                    zip(&found, &zip(&values, &item.1, |a, b| Some(a? == b?)), or)
                });
                (path.is_in(items.into_iter().map(|item| item.0)), found)
            }
            (4 | 5, _) if column.data_type.is_string() => self.like(path, &values),
            (6, _) => {
                let (left, right) = (self.operand(), self.operand());
                self.comparison(left, right)
            }
            _ => {
                let other = self.operand();
                self.comparison((path, values), other)
            }
        }
    }

    fn operand(&mut self) -> (Expr, Rows<Value>) {
        let column = &self.columns[self.random.below(2)];
        let value = match self.random.below(16) {
            0 => None,
            1..4 => return (column.path.clone(), column.values.clone()),
            4..9 if !column.values.is_empty() => self.random.pick(&column.values),
            _ => Some(self.family.value(&mut self.random)),
        };
        let literal = value.as_ref().map(|value| self.family.literal(value));
        (literal.into(), vec![value; column.values.len()])
    }

    fn comparison<T: Ord + Clone>(
        &mut self,
        (left, a): (Expr, Rows<T>),
        (right, b): (Expr, Rows<T>),
    ) -> (Expr, Vec<Truth>) {
        let (expr, holds): (_, fn(Ordering) -> bool) = match self.random.below(7) {
            0 => (left.eq(right), Ordering::is_eq),
            1 => (left.not_eq(right), Ordering::is_ne),
            2 => (left.lt(right), Ordering::is_lt),
            3 => (left.lt_eq(right), Ordering::is_le),
            4 => (left.gt(right), Ordering::is_gt),
            5 => (left.gt_eq(right), Ordering::is_ge),
            _ => return (left.is_distinct_from(right), zip(&a, &b, |a, b| Some(a != b))),
        };
        (expr, zip(&a, &b, |a, b| Some(holds(a?.cmp(&b?)))))
    }

    fn like(&mut self, path: Expr, values: &[Option<Value>]) -> (Expr, Vec<Truth>) {
        let shared = "a".repeat(self.random.pick(&[0, 0, 0, 7, 16, 47]));
        let pieces = ["%", "%", "%", "_", "a", "a", "B", "é", "!%", "!a"];
        let (pattern, fold) = (shared + &self.random.text(&pieces, 4), self.random.below(3) == 0);
        let characters = |text: &str| -> Vec<char> {
            if fold { text.to_lowercase().chars().collect() } else { text.chars().collect() }
        };
        let answer = |value: &Option<Value>| match value {
            Some(Value::Text(text)) => Some(is_like(&characters(text), &characters(&pattern))),
            _ => None,
        };
        let answers = values.iter().map(answer).collect();
        (if fold { path.ilike(pattern, Some('!')) } else { path.like(pattern, Some('!')) }, answers)
    }
}

fn is_like(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| is_like(&text[skipped..], rest)),
        ['_', rest @ ..] => !text.is_empty() && is_like(&text[1..], rest),
        ['!', plain, rest @ ..] | [plain, rest @ ..] => {
            text.first() == Some(plain) && is_like(&text[1..], rest)
        }
    }
}

fn zip<T: Clone>(a: &[T], b: &[T], combine: impl Fn(T, T) -> Truth) -> Vec<Truth> {
    a.iter().zip(b).map(|(a, b)| combine(a.clone(), b.clone())).collect()
}

fn and(a: Truth, b: Truth) -> Truth {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

fn or(a: Truth, b: Truth) -> Truth {
    if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
}
