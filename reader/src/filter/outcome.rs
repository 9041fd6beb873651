//! Deciding a test from statistics, without the values.

use arrow_buffer::i256;
use dally_format::statistics::{BOUND_PREFIX, Order, Statistics};
use half::f16;

use super::domain::{Domain, float_rank};
use super::predicate::{Predicate, next_string, prefix_end};
use super::{Step, Test};

/// What a test gives on a run of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// No row passes.
    Never,
    /// Every row passes.
    Always,
    /// The rows must be read.
    Unknown,
}

impl Test {
    /// What the test gives on rows whose operand has these statistics.
    ///
    /// For a [`Step::HasKey`] operand, `nulls` must count the null maps alone, unlike in the key's
    /// own statistics, and `present` the maps that have the key.
    pub fn outcome(&self, statistics: &Statistics) -> Outcome {
        if self.operands.len() != 1 || self.is_computed() || statistics.nulls > statistics.rows {
            return Outcome::Unknown;
        }
        let on_values = || Some(self.all_inside(statistics)? != self.rule.negated);
        let verdict = match statistics.nulls {
            _ if statistics.rows == 0 => Some(false),
            nulls if nulls == statistics.rows => Some(self.on_null),
            0 => on_values(),
            _ => on_values().filter(|verdict| *verdict == self.on_null),
        };
        match verdict {
            Some(true) => Outcome::Always,
            Some(false) => Outcome::Never,
            None => Outcome::Unknown,
        }
    }

    /// `Some(true)` if all values are in the predicate's set, and `Some(false)` if none is.
    fn all_inside(&self, statistics: &Statistics) -> Option<bool> {
        let predicate = &self.rule.predicate;
        if !self.needs_values() {
            return Some(true);
        }
        if let Some(Step::HasKey(_)) = self.operands[0].steps.last() {
            let (present, maps) = (statistics.present?, statistics.rows - statistics.nulls);
            let (min, max) = (i8::from(present == maps), i8::from(present > 0));
            return numbers_inside(predicate, min.into(), max.into());
        }
        let (domain, (min, max)) = (self.domain.as_ref()?, statistics.bounds?);
        if domain.is_bytes() {
            return strings_inside(predicate, min, max);
        }
        numbers_inside(predicate, read_bound(domain, min)?, read_bound(domain, max)?)
    }
}

fn read_bound(domain: &Domain, bound: &[u8]) -> Option<i256> {
    if bound.len() != domain.data_type.primitive_width().unwrap_or(1) {
        return None;
    }
    let float = match (Order::of(&domain.data_type)?, bound.len()) {
        (Order::Float, 2) => f16::from_le_bytes(bound.try_into().ok()?).to_f64(),
        (Order::Float, 4) => f32::from_le_bytes(bound.try_into().ok()?).into(),
        (Order::Float, _) => f64::from_le_bytes(bound.try_into().ok()?),
        (order, width) => {
            let negative = order == Order::Signed && bound[width - 1] & 0x80 != 0;
            let mut wide = [if negative { 0xFF } else { 0 }; 32];
            wide[..width].copy_from_slice(bound);
            return Some(i256::from_le_bytes(wide));
        }
    };
    Some(float_rank(float).into())
}

fn decide(none: bool, all: bool) -> Option<bool> {
    (none != all).then_some(all)
}

fn numbers_inside(predicate: &Predicate, min: i256, max: i256) -> Option<bool> {
    match predicate {
        Predicate::Range(low, high) => {
            decide(max < *low || *high < min, *low <= min && max <= *high)
        }
        Predicate::OneOf(members) => {
            let from_min =
                &members.sorted[members.sorted.partition_point(|member| *member < min)..];
            let count = from_min.partition_point(|member| *member <= max) as i64;
            decide(count == 0, max.checked_sub(min) == Some((count - 1).into()))
        }
        _ => None,
    }
}

fn strings_inside(predicate: &Predicate, min: &[u8], max: &[u8]) -> Option<bool> {
    // A bound of full length may have been cut, and then values can go on from it in any way.
    let whole = max.len() < BOUND_PREFIX;
    let values_end = if whole { Some(next_string(max)) } else { prefix_end(max) };
    let all_below = |limit: &[u8]| values_end.as_deref().is_some_and(|end| end <= limit);
    let in_range = |low: &[u8], end: Option<&[u8]>| {
        let none = all_below(low) || end.is_some_and(|end| end <= min);
        decide(none, low <= min && end.is_none_or(all_below))
    };
    match predicate {
        Predicate::ByteRange(low, end) => in_range(low, end.as_deref()),
        Predicate::OneOfBytes(members) => {
            let first = members.sorted.get(members.sorted.partition_point(|m| &m[..] < min));
            let only = whole && min == max && first.is_some_and(|member| member == min);
            decide(first.is_none_or(|member| all_below(member)), only)
        }
        Predicate::Like(pattern) if whole && min == max => Some(pattern.matches(min, &mut vec![])),
        Predicate::Like(pattern) => {
            let starts = in_range(pattern.prefix(), prefix_end(pattern.prefix()).as_deref())?;
            (!starts || pattern.is_prefix()).then_some(starts)
        }
        _ => None,
    }
}
