//! What a test asks of values that are not null.

use std::sync::{Arc, OnceLock};

use arrow_buffer::i256;
use foldhash::HashSet;

use super::domain::{Domain, Point};
use super::like::Pattern;
use super::numerals::Numerals;
use crate::expr::node::Comparison;

/// A set of values. Numbers are those of [`Domain::limits`], and lie within them.
#[derive(Clone, Debug)]
pub(super) enum Predicate {
    Everything,
    /// From the first number to the second, both included.
    Range(i256, i256),
    OneOf(Arc<Members<i256, u64>>),
    /// From the first string up to, but without, the second.
    ByteRange(Vec<u8>, Option<Vec<u8>>),
    OneOfBytes(Arc<Members<Vec<u8>, Vec<u8>>>),
    Like(Arc<Pattern>),
    /// Text that is read as numbers.
    Numerals(Arc<Numerals>),
    /// Lists with an item in the set.
    Contains(Box<Predicate>),
    /// Compares two operands.
    Pair(Comparison),
}

#[derive(Debug)]
pub(super) struct Members<T, Hashed> {
    /// Without repeats.
    pub(super) sorted: Vec<T>,
    /// Built by the first kernel that wants it.
    pub(super) hashed: OnceLock<HashSet<Hashed>>,
}

impl<T: Ord, Hashed> Members<T, Hashed> {
    fn new(mut sorted: Vec<T>) -> Arc<Self> {
        sorted.sort_unstable();
        sorted.dedup();
        Arc::new(Self { sorted, hashed: OnceLock::new() })
    }
}

/// The values inside a predicate's set, or those outside it.
#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub(super) predicate: Predicate,
    pub(super) negated: bool,
}

impl From<Predicate> for Rule {
    fn from(predicate: Predicate) -> Self {
        Self { predicate, negated: false }
    }
}

impl Rule {
    pub(super) fn constant(value: bool) -> Self {
        Self { predicate: Predicate::Everything, negated: !value }
    }

    pub(super) fn as_constant(&self) -> Option<bool> {
        matches!(self.predicate, Predicate::Everything).then_some(!self.negated)
    }

    pub(super) fn inverse(self) -> Self {
        Self { negated: !self.negated, ..self }
    }

    pub(super) fn compare(domain: &Domain, comparison: Comparison, point: Point) -> Self {
        use Comparison::*;
        let inclusive = matches!(comparison, GreaterOrEqual | Less);
        let rule = match (comparison, point) {
            (Equal | NotEqual, point) => Self::one_of(domain, [point]),
            (_, Point::Number(position)) => {
                let step = i8::from(position.inexact || !inclusive);
                Self::range(domain, position.floor + i256::from(step), i256::MAX)
            }
            (_, Point::Bytes(bytes)) if inclusive => Self::byte_range(bytes, None),
            (_, Point::Bytes(bytes)) => Self::byte_range(next_string(&bytes), None),
        };
        if matches!(comparison, NotEqual | Less | LessOrEqual) { rule.inverse() } else { rule }
    }

    pub(super) fn range(domain: &Domain, low: i256, high: i256) -> Self {
        let (least, greatest) = domain.limits();
        match (low.max(least), high.min(greatest)) {
            (low, high) if low > high => Self::constant(false),
            ends if ends == (least, greatest) => Self::constant(true),
            (low, high) => Predicate::Range(low, high).into(),
        }
    }

    pub(super) fn byte_range(low: Vec<u8>, end: Option<Vec<u8>>) -> Self {
        match &end {
            Some(end) if *end <= low => Self::constant(false),
            None if low.is_empty() => Self::constant(true),
            _ => Predicate::ByteRange(low, end).into(),
        }
    }

    pub(super) fn one_of(domain: &Domain, points: impl IntoIterator<Item = Point>) -> Self {
        let (least, greatest) = domain.limits();
        let (mut numbers, mut strings) = (Vec::new(), Vec::new());
        for point in points {
            match point {
                Point::Bytes(bytes) => strings.push(bytes),
                Point::Number(at) if !at.inexact && (least..=greatest).contains(&at.floor) => {
                    numbers.push(at.floor);
                }
                Point::Number(_) => {}
            }
        }
        if !strings.is_empty() {
            return Predicate::OneOfBytes(Members::new(strings)).into();
        }
        if numbers.is_empty() {
            return Self::constant(false);
        }
        Predicate::OneOf(Members::new(numbers)).into()
    }
}

/// The least string above `bytes`.
pub(super) fn next_string(bytes: &[u8]) -> Vec<u8> {
    [bytes, &[0]].concat()
}

/// The least string above all that start with `prefix`, if there is one.
pub(super) fn prefix_end(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
