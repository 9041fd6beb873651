//! Paths in Variants, and following them through arrays in memory.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, UInt8Type};
use arrow_array::{Array, ArrayRef, Decimal256Array, MapArray, StructArray};
use arrow_buffer::i256;
use arrow_schema::DataType;
use dally_format::bits::Bits;
use dally_format::error::{Result, corrupt, invalid};
use dally_format::key::MapKey;
use dally_format::variant::encoding::Variant;
use dally_format::variant::{
    Path, Shredder, VariantType, assemble, for_each_variant, variant_field,
};
use dally_names::Name;

use crate::expr::literal::Literal;

/// A decimal of a Variant has at most this many digits, on either side of its point.
pub(crate) const DECIMAL_DIGITS: u8 = 38;

/// One move into a Variant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Move {
    Field(String),
    Item(usize),
}

/// A path in a Variant, and what is wanted of the values there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VariantRead {
    moves: Vec<Move>,
    /// The moves as far as the first array, which is what a file has a key for.
    pub(crate) path: Path,
    pub(crate) form: Form,
}

/// The array that a [`VariantRead`] gives. Each is null where a row has nothing at the path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// Variants.
    #[default]
    Variant,
    /// The same, or if all values of a stripe have one scalar type, perhaps an array of that.
    AnyType,
    /// As [`Self::AnyType`], but objects need not have their fields.
    Shallow,
    /// Only the values of one scalar type, as its [operand](operand_type).
    Typed(VariantType),
    /// The map of all paths, for counting them.
    Paths,
}

/// The Arrow type of [`Form::Typed`].
pub(crate) fn operand_type(variant_type: VariantType) -> DataType {
    match variant_type {
        VariantType::Decimal => DataType::Decimal256(2 * DECIMAL_DIGITS, DECIMAL_DIGITS as i8),
        other => other.data_type(),
    }
}

/// The types whose values a literal is compared with.
pub(super) fn types_like(literal: &Literal) -> &'static [VariantType] {
    use VariantType::*;
    match literal {
        Literal::Boolean(_) => &[Boolean],
        Literal::Number(_) | Literal::Float(_) => &[Integer, Double, Float, Decimal],
        Literal::String(_) => &[String],
        Literal::Binary(_) => &[Binary, Uuid],
        Literal::Instant(_) => &[Date, Timestamp, TimestampNtz, TimestampNanos, TimestampNtzNanos],
        Literal::Time(_) => &[Time],
        Literal::Null | Literal::Span(_) => &[],
    }
}

impl VariantRead {
    /// Goes on to a field of an object, by a string, or to an item of an array, by a number from 0.
    pub(crate) fn push(&mut self, key: &MapKey) -> Result<()> {
        let next = match (key, key.as_integer().map(usize::try_from)) {
            (MapKey::String(name), _) => Move::Field(name.clone()),
            (_, Some(Ok(index))) => Move::Item(index),
            _ => return Err(invalid(format!("{key} names no field, and no item from 0 on"))),
        };
        if let (Move::Field(name), false) = (&next, self.enters_array()) {
            self.path.push(name);
        }
        self.moves.push(next);
        Ok(())
    }

    /// Whether it leads into an array, which a file stores as one value.
    pub(crate) fn enters_array(&self) -> bool {
        self.first_item() < self.moves.len()
    }

    fn first_item(&self) -> usize {
        self.moves.iter().take_while(|one| matches!(one, Move::Field(_))).count()
    }

    /// Reads Variants, or a map with those of their paths that it needs.
    pub(super) fn read(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let (variant, top) = (variant_field(""), &Path::default());
        let (map, path) = match array.as_map_opt() {
            Some(_) if !self.enters_array() => (array.clone(), &self.path),
            Some(map) => {
                let arrays = assemble(map, &self.path, variant.data_type())?;
                (shred_at(arrays.as_struct(), &self.moves[self.first_item()..])?, top)
            }
            None => (shred_at(array.as_struct(), &self.moves)?, top),
        };
        match self.form {
            Form::Paths => Ok(map),
            Form::Typed(variant_type) => typed(map.as_map(), path, variant_type),
            _ => assemble(map.as_map(), path, variant.data_type()),
        }
    }
}

/// As it is written after the Variant's name.
impl fmt::Display for VariantRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.moves.iter().try_for_each(|one| match one {
            Move::Field(name) => write!(f, ".{}", Name::exact(name)),
            Move::Item(index) => write!(f, "[{index}]"),
        })
    }
}

/// Variants as a map of their paths.
pub(crate) fn shred(variants: &StructArray) -> Result<ArrayRef> {
    shred_at(variants, &[])
}

fn shred_at(variants: &StructArray, moves: &[Move]) -> Result<ArrayRef> {
    let mut shredder = Shredder::default();
    for_each_variant(variants, 0..variants.len(), |_, row| {
        let found = moves.iter().fold(row, |value, next| match (value?, next) {
            (Variant::Object(object), Move::Field(name)) => object.get(name),
            (Variant::List(list), Move::Item(index)) => list.get(*index),
            _ => None,
        });
        shredder.push(found.as_ref())
    })?;
    shredder.into_array()
}

/// The values of one type at `path`, in a map of paths.
pub(super) fn typed(map: &MapArray, path: &Path, variant_type: VariantType) -> Result<ArrayRef> {
    let (keys, values) = (map.keys().as_binary_view(), map.values().as_binary_view());
    let (key, mut present, mut found) = (path.key(variant_type), Bits::default(), Vec::new());
    for ends in map.value_offsets().windows(2) {
        let own = (ends[0] as usize..ends[1] as usize).find(|entry| keys.value(*entry) == key);
        present.push(own.is_some());
        found.extend(own.map(|entry| values.value(entry)));
    }
    let array = variant_type.to_array(found.into_iter(), present)?;
    if variant_type == VariantType::Decimal { at_one_scale(array.as_struct()) } else { Ok(array) }
}

fn at_one_scale(decimals: &StructArray) -> Result<ArrayRef> {
    let digits = decimals.column(0).as_primitive::<Decimal128Type>().values();
    let scales = decimals.column(1).as_primitive::<UInt8Type>().values();
    let widen = |(row, (digits, scale)): (usize, (&i128, &u8))| {
        let zeros =
            if decimals.is_valid(row) { DECIMAL_DIGITS.checked_sub(*scale) } else { Some(0) };
        let zeros = zeros.ok_or_else(|| corrupt("a Variant's decimal is malformed"))?;
        Ok(i256::from_i128(*digits).wrapping_mul(i256::from_i128(10_i128.pow(zeros.into()))))
    };
    let wide: Vec<_> = digits.iter().zip(scales).enumerate().map(widen).collect::<Result<_>>()?;
    let array = Decimal256Array::new(wide.into(), decimals.nulls().cloned());
    Ok(Arc::new(array.with_data_type(operand_type(VariantType::Decimal))))
}
