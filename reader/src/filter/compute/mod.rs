//! Values that are computed from operands, as in `lower(name)` or `hash(user) % 10`.

mod arithmetic;
mod cast;
mod json;
mod spell;
mod text;
mod variants;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, DictionaryArray, UInt64Array};
use arrow_schema::DataType;
use arrow_select::take::take;
use dally_format::blocks::fold_column;
use dally_format::error::Result;
use dally_format::variant::VariantType;
use dally_names::Cast;
use regex::bytes::Regex;

pub(super) use self::arithmetic::{Arithmetic, literal_array};
pub(crate) use self::cast::check_cast;
pub use self::json::variant_json;
pub(super) use self::text::compile_regex;
use super::Operand;
use super::views::{Encoded, mismatch};

/// How to get the values that a test looks at.
#[derive(Clone, Debug)]
pub(super) enum Value {
    Operand(Operand),
    /// An array of one value.
    Literal(ArrayRef),
    Call(Function, Box<Value>),
    Arithmetic(Arithmetic, Box<[Value; 2]>),
}

/// A function of one value. All but [`Self::Hash`] give null for null.
#[derive(Clone, Debug)]
pub(super) enum Function {
    Cast(Cast),
    Lower,
    Hash,
    Matches(Regex),
    /// With a literal on the side of this number: 0 for the left, or 1.
    WithLiteral(Arithmetic, usize, ArrayRef),
    /// The name of a Variant's type.
    TypeName,
    /// A Variant's array as a list, in which the items of other types are null.
    Items(VariantType),
}

impl Value {
    /// Appends the operands within it that `all` lacks.
    pub fn collect_operands(&self, all: &mut Vec<Operand>) {
        match self {
            Self::Operand(operand) if !all.contains(operand) => all.push(operand.clone()),
            Self::Operand(_) | Self::Literal(_) => {}
            Self::Call(_, input) => input.collect_operands(all),
            Self::Arithmetic(_, sides) => sides.iter().for_each(|side| side.collect_operands(all)),
        }
    }

    /// Whether some value of an operand is an error.
    pub fn can_fail(&self) -> bool {
        match self {
            Self::Operand(_) | Self::Literal(_) => false,
            Self::Call(Function::Cast(cast), _) if !cast.is_try => true,
            Self::Call(Function::WithLiteral(arithmetic, side, literal), input) => {
                arithmetic.can_fail((*side == 1).then_some(literal)) || input.can_fail()
            }
            Self::Call(_, input) => input.can_fail(),
            Self::Arithmetic(arithmetic, sides) => {
                arithmetic.can_fail(None) || sides.iter().any(Self::can_fail)
            }
        }
    }

    /// The result, which may be a dictionary over its type.
    pub fn evaluate(&self, array_of: &dyn Fn(&Operand) -> ArrayRef) -> Result<ArrayRef> {
        match self {
            Self::Operand(operand) => Ok(array_of(operand)),
            Self::Literal(value) => Ok(value.clone()),
            Self::Call(function, input) => function.apply(&input.evaluate(array_of)?),
            Self::Arithmetic(arithmetic, sides) => {
                let [left, right] = sides.each_ref().map(|side| decoded(side.evaluate(array_of)?));
                arithmetic.apply([left?, right?], None)
            }
        }
    }
}

impl Function {
    /// Runs once on each entry, if `array` is a dictionary or has runs.
    fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let Some(encoded) = Encoded::of(array).filter(|_| !matches!(self, Self::Hash)) else {
            return self.apply_plain(array);
        };
        // An entry that no row uses must not fail it, and few rows should not pay for many entries.
        if encoded.values.len() <= array.len()
            && let Ok(entries) = self.apply(encoded.values)
        {
            return Ok(Arc::new(DictionaryArray::try_new(encoded.indices(), decoded(entries)?)?));
        }
        self.apply_plain(&decoded(array.clone())?)
    }

    fn apply_plain(&self, array: &ArrayRef) -> Result<ArrayRef> {
        match self {
            Self::Cast(cast) => cast::cast(array, cast),
            Self::Lower => text::lower(array),
            Self::Matches(regex) => text::matches(array, regex),
            Self::Hash => {
                let mut hashes = vec![0; array.len()];
                fold_column(array, &mut hashes).ok_or_else(|| mismatch(array))?;
                Ok(Arc::new(UInt64Array::from(hashes)))
            }
            Self::WithLiteral(arithmetic, side, literal) => {
                let mut sides = [array.clone(), array.clone()];
                sides[*side] = literal.clone();
                arithmetic.apply(sides, Some(*side))
            }
            Self::TypeName => variants::type_names(array),
            Self::Items(variant_type) => variants::items(array, *variant_type),
        }
    }
}

/// Without any dictionary or runs.
fn decoded(array: ArrayRef) -> Result<ArrayRef> {
    let Some(encoded) = Encoded::of(&array) else { return Ok(array) };
    Ok(take(&decoded(encoded.values.clone())?, &encoded.indices(), None)?)
}

/// `array` after each of `casts` in turn.
pub(crate) fn cast_all(array: ArrayRef, casts: &[Cast]) -> Result<ArrayRef> {
    let apply = |array, cast: &Cast| decoded(Function::Cast(cast.clone()).apply(&array)?);
    casts.iter().try_fold(array, apply)
}

/// Whether the cast of a Variant to this type needs the fields of objects.
pub(crate) fn spells_objects(to: &DataType) -> bool {
    to.is_string()
}
