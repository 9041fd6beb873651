//! What a test looks for, in the form that an index can be asked.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::i256;
use dally_format::lookup::hash;
use dally_format::statistics::Order;
use half::f16;

use super::domain::float_at;
use super::predicate::Predicate;
use super::{Step, Test};

/// A range of at most this many numbers is looked up as a list of them.
const LONGEST_LISTED_RANGE: i64 = 16;

impl Test {
    /// The [hashes](hash) of the values that pass, if they are few enough to list and no null does.
    pub fn sought_hashes(&self) -> Option<Arc<[u32]>> {
        let is_plain = !(self.on_null || self.rule.negated || self.is_computed());
        let data_type = &self.domain.as_ref().filter(|_| is_plain)?.data_type;
        let (order, width) = (Order::of(data_type)?, data_type.primitive_width());
        let of_number = |number: i256| Some(hash(&stored(number, order, width?)[..width?], order));
        match &self.rule.predicate {
            Predicate::OneOfBytes(members) => {
                Some(members.sorted.iter().map(|value| hash(value, order)).collect())
            }
            Predicate::OneOf(members) => members.sorted.iter().copied().map(of_number).collect(),
            Predicate::Range(low, high) => {
                let last = high.checked_sub(*low).filter(|by| *by < LONGEST_LISTED_RANGE.into())?;
                (0..=last.as_i128()).map(|by| of_number(*low + i256::from_i128(by))).collect()
            }
            _ => None,
        }
    }

    /// For a test whose operand leads through a map's key: whether a row must have it to pass.
    pub fn needs_key(&self) -> bool {
        let ([operand], false) = (&self.operands[..], self.is_computed()) else { return false };
        let passes_absent = || {
            let absent: ArrayRef = Arc::new(BooleanArray::from(vec![false]));
            !self.evaluate(&[absent]).is_ok_and(|passes| !passes.value(0))
        };
        !(self.on_null || matches!(operand.steps.last(), Some(Step::HasKey(_))) && passes_absent())
    }
}

/// The little-endian bytes of the value that a number of a [`Domain`](super::domain::Domain) stands for.
fn stored(number: i256, order: Order, width: usize) -> [u8; 32] {
    let float = float_at(number.as_i128() as i64);
    let bits = match (order, width) {
        (Order::Float, 2) => f16::from_f64(float).to_bits().into(),
        (Order::Float, 4) => (float as f32).to_bits().into(),
        (Order::Float, _) => float.to_bits(),
        _ => return number.to_le_bytes(),
    };
    i256::from_i128(bits.into()).to_le_bytes()
}
