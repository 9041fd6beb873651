//! Joining filters, so that an operand is passed over as few times as can be.

use arrow_buffer::i256;
use foldhash::HashMap;

use super::domain::{Domain, Point};
use super::predicate::{Predicate, Rule};
use super::{Filter, Operand, Test};
use crate::expr::node::Junction;
use crate::expr::number::Position;

/// Rules that stay of their form when they are joined by `AND`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    /// Inside one range.
    Range,
    /// Outside a set.
    Exclusion,
}

#[allow(clippy::large_enum_variant, reason = "a few live while a filter is bound")]
enum Member {
    Alone(Filter),
    Group(Form, Vec<Test>),
}

impl Filter {
    /// Flattens `parts`, drops constants and merges tests on one operand.
    pub(super) fn join(junction: Junction, parts: impl IntoIterator<Item = Self>) -> Self {
        let all = junction == Junction::And;
        let mut joined = Vec::new();
        let mut groups = HashMap::<(Operand, Form), usize>::default();
        for part in parts.into_iter().flat_map(|part| part.parts(junction)) {
            if let Self::Test(test) = &part
                && let Some(form) = form(test, all)
                && let Self::Test(test) = part
            {
                let position =
                    *groups.entry((test.operands[0].clone(), form)).or_insert(joined.len());
                match joined.get_mut(position) {
                    Some(Member::Group(_, tests)) => tests.push(test),
                    _ => joined.push(Member::Group(form, vec![test])),
                }
            } else {
                joined.push(Member::Alone(part));
            }
        }
        let merged = joined.into_iter().flat_map(|part| match part {
            Member::Alone(filter) => vec![filter],
            Member::Group(form, tests) => merge(junction, form, tests).parts(junction),
        });
        let mut parts: Vec<Self> = merged.collect();
        let decides = |part: &Self| matches!(part, Self::All(p) | Self::Any(p) if p.is_empty());
        match parts.len() {
            _ if parts.iter().any(decides) => Self::constant(!all),
            1 => parts.remove(0),
            _ if all => Self::All(parts),
            _ => Self::Any(parts),
        }
    }

    fn parts(self, junction: Junction) -> Vec<Self> {
        match (self, junction) {
            (Self::All(parts), Junction::And) | (Self::Any(parts), Junction::Or) => parts,
            (other, _) => vec![other],
        }
    }
}

/// An `OR` is merged as the `AND` of its complements, so there every rule counts as negated.
fn form(test: &Test, all: bool) -> Option<Form> {
    let domain = test.domain.as_ref().filter(|_| !test.is_computed())?;
    let outside = test.rule.negated == all;
    match &test.rule.predicate {
        Predicate::OneOf(_) | Predicate::OneOfBytes(_) => outside.then_some(Form::Exclusion),
        predicate if domain.is_bytes() => byte_range(predicate, outside).map(|_| Form::Range),
        predicate => range(domain, predicate, outside).map(|_| Form::Range),
    }
}

fn range(domain: &Domain, predicate: &Predicate, outside: bool) -> Option<(i256, i256)> {
    let (least, greatest) = domain.limits();
    match *predicate {
        Predicate::Everything if !outside => Some((least, greatest)),
        Predicate::Range(low, high) if !outside => Some((low, high)),
        Predicate::Range(low, high) if low == least => Some((high + i256::ONE, greatest)),
        Predicate::Range(low, high) if high == greatest => Some((least, low - i256::ONE)),
        _ => None,
    }
}

fn byte_range(predicate: &Predicate, outside: bool) -> Option<(&[u8], Option<&[u8]>)> {
    match predicate {
        Predicate::Everything if !outside => Some((&[], None)),
        Predicate::ByteRange(low, end) if !outside => Some((low, end.as_deref())),
        Predicate::ByteRange(low, None) => Some((&[], Some(low))),
        Predicate::ByteRange(low, Some(end)) if low.is_empty() => Some((end, None)),
        _ => None,
    }
}

fn merge(junction: Junction, form: Form, mut tests: Vec<Test>) -> Filter {
    let all = junction == Junction::And;
    let (Some(domain), 2..) = (&tests[0].domain, tests.len()) else {
        return Filter::Test(tests.remove(0));
    };
    let rules = tests.iter().map(|test| (&test.rule.predicate, test.rule.negated == all));
    let rule = match form {
        Form::Exclusion => Rule::one_of(domain, rules.flat_map(|rule| members(rule.0))).inverse(),
        Form::Range if domain.is_bytes() => {
            let ranges = rules.filter_map(|(predicate, outside)| byte_range(predicate, outside));
            let low = ranges.clone().map(|(low, _)| low).max().unwrap_or_default();
            Rule::byte_range(low.into(), ranges.filter_map(|(_, end)| end).min().map(Into::into))
        }
        Form::Range => {
            let ranges = rules.filter_map(|(predicate, outside)| range(domain, predicate, outside));
            let (low, high) = ranges.fold(domain.limits(), |a, b| (a.0.max(b.0), a.1.min(b.1)));
            Rule::range(domain, low, high)
        }
    };
    let rule = if all { rule } else { rule.inverse() };
    let on_null = tests.iter().all(|test| test.on_null == all) == all;
    let sql = tests.iter().map(Test::to_string).collect::<Vec<_>>().join(junction.separator());
    let sql = if all { sql } else { format!("({sql})") };
    Test { rule, on_null, sql, complemented: false, ..tests.swap_remove(0) }.into_filter()
}

fn members(predicate: &Predicate) -> Vec<Point> {
    let exact = |&floor| Point::Number(Position { floor, inexact: false });
    match predicate {
        Predicate::OneOf(numbers) => numbers.sorted.iter().map(exact).collect(),
        Predicate::OneOfBytes(strings) => {
            strings.sorted.iter().cloned().map(Point::Bytes).collect()
        }
        _ => Vec::new(),
    }
}
