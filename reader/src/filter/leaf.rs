//! One test: its operands, its rule for values and its answer for nulls.

use std::fmt;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use dally_format::error::{Result, invalid};

use super::compute::Value;
use super::domain::Domain;
use super::predicate::{Predicate, Rule};
use super::term::Typed;
use super::{Filter, Operand, kernels};
use crate::interrupt::Interrupt;

/// A condition on one or two values that is true or false in every row.
#[derive(Clone)]
pub struct Test {
    pub(super) operands: Vec<Operand>,
    /// How the values come from the operands, unless they are those.
    pub(super) computed: Option<Arc<[Value]>>,
    /// The first value's, if that is a scalar.
    pub(super) domain: Option<Domain>,
    pub(super) rule: Rule,
    /// The result where a value is null.
    pub(super) on_null: bool,
    pub(super) sql: String,
    /// The test is true where `sql` is not.
    pub(super) complemented: bool,
}

impl Test {
    /// A test that a null fails.
    pub(super) fn new(values: &[&Typed], rule: Rule, sql: String) -> Self {
        let plain: Option<Vec<_>> = values.iter().map(|own| own.operand().cloned()).collect();
        let computed = plain
            .is_none()
            .then(|| Arc::<[_]>::from_iter(values.iter().map(|own| own.value.clone())));
        let mut operands = plain.unwrap_or_default();
        computed
            .iter()
            .flat_map(|all| all.iter())
            .for_each(|value| value.collect_operands(&mut operands));
        let domain = Domain::of(&values[0].data_type);
        Self { operands, computed, domain, rule, on_null: false, sql, complemented: false }
    }

    /// What it reads, which is at least one.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// Whether it tests what is computed from its operands, of which statistics and indexes say nothing.
    pub fn is_computed(&self) -> bool {
        self.computed.is_some()
    }

    /// Whether some value of an operand makes a computation fail.
    pub fn can_fail(&self) -> bool {
        self.computed.iter().flat_map(|all| all.iter()).any(Value::can_fail)
    }

    /// False if only the operand's nulls matter, so that any array with those nulls will do.
    pub fn needs_values(&self) -> bool {
        self.rule.as_constant().is_none() || self.is_computed()
    }

    /// Sets a bit for each row that passes. Operands may be dictionaries over their own type.
    pub fn evaluate(&self, operands: &[ArrayRef]) -> Result<BooleanBuffer> {
        let Some(computed) = &self.computed else { return self.test(operands) };
        let array_of = |operand: &Operand| {
            operands[self.operands.iter().take_while(|own| *own != operand).count()].clone()
        };
        self.test(&computed.iter().map(|own| own.evaluate(&array_of)).collect::<Result<Vec<_>>>()?)
    }

    fn test(&self, values: &[ArrayRef]) -> Result<BooleanBuffer> {
        let (inside, nulls) = match (&self.rule.predicate, values) {
            (Predicate::Pair(comparison), [left, right]) if left.len() == right.len() => {
                let (left_nulls, right_nulls) = (left.logical_nulls(), right.logical_nulls());
                let nulls = NullBuffer::union(left_nulls.as_ref(), right_nulls.as_ref());
                (kernels::compare(left, *comparison, right)?, nulls)
            }
            (predicate, [array]) => (kernels::matches(predicate, array)?, array.logical_nulls()),
            _ => return Err(invalid(format_args!("the wrong operands were given to {self}"))),
        };
        let passes = if self.rule.negated { !&inside } else { inside };
        Ok(match nulls.filter(|nulls| nulls.null_count() > 0) {
            None => passes,
            Some(valid) if self.on_null => &passes | &!valid.inner(),
            Some(valid) => &passes & valid.inner(),
        })
    }

    /// Lets a slow test give up once `interrupt` is raised. Its answers then mean nothing.
    pub(crate) fn heed(&self, interrupt: &Interrupt) {
        if let Predicate::Like(pattern) = &self.rule.predicate {
            pattern.interrupt.get_or_init(|| interrupt.clone());
        }
    }

    pub(super) fn complement(self) -> Self {
        let (on_null, complemented) = (!self.on_null, !self.complemented);
        Self { rule: self.rule.inverse(), on_null, complemented, ..self }
    }

    /// A test that ignores its operand needs no read at all, unless computing that may be an error.
    pub(super) fn into_filter(self) -> Filter {
        match self.rule.as_constant() {
            Some(value) if value == self.on_null && !self.can_fail() => Filter::constant(value),
            _ => Filter::Test(self),
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.complemented {
            write!(f, "({}) IS NOT TRUE", self.sql)
        } else {
            f.write_str(&self.sql)
        }
    }
}

impl fmt::Debug for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Test({self})")
    }
}
