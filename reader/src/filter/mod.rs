//! Filters bound to a schema: a tree of two-valued tests, each on one or two operands.
//!
//! Binding removes SQL's third truth value. `NOT (x < 100)` becomes the test "x is 100 or more,
//! and a null fails", and `(x < 100) IS NOT TRUE` the same test, but one that a null passes.
//! Literals are converted once, to whole numbers or bytes in the order of the operand's type, so
//! that evaluating rows and pruning by statistics cannot disagree.

mod bind;
mod compute;
pub(crate) mod domain;
mod follow;
mod kernels;
pub(crate) mod keys;
mod leaf;
mod like;
mod merge;
mod numerals;
mod operand;
mod outcome;
mod predicate;
pub(crate) mod rows;
mod scalar;
mod sought;
mod term;
#[cfg(test)]
mod tests;
mod twofold;
pub(crate) mod variant;
mod views;

pub use self::compute::variant_json;
pub(crate) use self::compute::{cast_all, check_cast, spells_objects};
pub use self::follow::follow;
pub(crate) use self::follow::pick;
pub use self::leaf::Test;
pub(crate) use self::like::Pattern;
pub(crate) use self::operand::InVariant;
pub use self::operand::{Operand, Step};
pub use self::outcome::Outcome;
pub(crate) use self::twofold::Twofold;

/// A condition without negations. No `All` holds an `All`, nor any `Any` an `Any`.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly all filters are tests")]
pub enum Filter {
    /// True where every part is, and so everywhere if there are none.
    All(Vec<Filter>),
    /// True where some part is, and so nowhere if there are none.
    Any(Vec<Filter>),
    /// A single test.
    Test(Test),
}

impl Filter {
    fn constant(value: bool) -> Self {
        if value { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    /// True exactly where this is not.
    fn complement(self) -> Self {
        let complements = |parts: Vec<Self>| parts.into_iter().map(Self::complement).collect();
        match self {
            Self::All(parts) => Self::Any(complements(parts)),
            Self::Any(parts) => Self::All(complements(parts)),
            Self::Test(test) => Self::Test(test.complement()),
        }
    }
}
