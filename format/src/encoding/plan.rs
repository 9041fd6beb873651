//! The encodings of a stream, as its head states them.

use std::collections::BTreeSet;

use super::digits::Digits;
use super::floats::MAX_EXPONENT;
use super::fsst::Symbols;
use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt, unsupported};
use crate::values::{Kind, Shape};

/// How each part of a shape is encoded.
#[derive(Clone, Debug)]
pub(crate) enum Plan {
    Unit,
    Bool,
    /// Fixed-width values as they are.
    Raw,
    /// Values of 1, 2, 4 or 8 bytes, or wider ones that fit in 8, as integers.
    Integers,
    /// Floats as integers divided by ten to this power.
    Scaled(u8),
    /// Codes into the stream's dictionary of this number.
    Dictionary(usize),
    Bytes,
    Fsst(Box<Symbols>),
    Digits(Box<Digits>),
    List(Box<Plan>),
    /// Lists that share their items.
    Overlapping(Box<Plan>),
    Struct(Vec<Plan>),
    Optional(Box<Plan>),
    /// An `Optional` in which nothing is missing.
    Required(Box<Plan>),
}

/// Whether values of this shape can be stored as [`Plan::Integers`].
pub(super) fn is_integral(width: usize, kind: Kind) -> bool {
    matches!((width, kind), (1 | 2 | 4 | 8, _) | (16 | 32, Kind::Signed))
}

impl Plan {
    /// The plan within one that has a single part.
    #[inline(always)]
    pub fn inner(&self) -> Option<&Self> {
        match self {
            Self::List(inner) | Self::Overlapping(inner) => Some(inner),
            Self::Optional(inner) | Self::Required(inner) => Some(inner),
            _ => None,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(match self {
            Self::Unit => 0,
            Self::Bool => 1,
            Self::Raw => 2,
            Self::Integers => 3,
            Self::Scaled(_) => 4,
            Self::Dictionary(_) => 5,
            Self::Bytes => 6,
            Self::Fsst(_) => 7,
            Self::List(_) => 8,
            Self::Struct(_) => 9,
            Self::Optional(_) => 10,
            Self::Required(_) => 11,
            Self::Overlapping(_) => 12,
            Self::Digits(_) => 13,
        });
        match self {
            Self::Scaled(exponent) => out.varint((*exponent).into()),
            Self::Fsst(symbols) => symbols.write(out),
            Self::Digits(digits) => digits.write(out),
            _ => self.children().iter().for_each(|child| child.write(out)),
        }
    }

    /// Reads a plan for `shape`, and appends the shape of each dictionary that it uses.
    pub fn read(from: &mut Cursor, shape: &Shape, dictionaries: &mut Vec<Shape>) -> Result<Self> {
        let tag = from.byte()?;
        let mut inner = |shape| Self::read(from, shape, dictionaries);
        Ok(match (tag, shape) {
            (0, Shape::Unit) => Self::Unit,
            (1, Shape::Bool) => Self::Bool,
            (2, Shape::Fixed(..)) => Self::Raw,
            (3, Shape::Fixed(width, kind)) if is_integral(*width, *kind) => Self::Integers,
            (4, Shape::Fixed(4 | 8, Kind::Float)) => Self::Scaled(from.count(MAX_EXPONENT)? as u8),
            (5, Shape::Fixed(..) | Shape::Bytes | Shape::List(_)) => {
                dictionaries.push(shape.clone());
                Self::Dictionary(dictionaries.len() - 1)
            }
            (6, Shape::Bytes) => Self::Bytes,
            (7, Shape::Bytes) => Self::Fsst(Symbols::read(from)?),
            (8, Shape::List(items)) => Self::List(inner(items)?.into()),
            (9, Shape::Struct(all)) => Self::Struct(all.iter().map(inner).collect::<Result<_>>()?),
            (10, Shape::Optional(values)) => Self::Optional(inner(values)?.into()),
            (11, Shape::Optional(values)) => Self::Required(inner(values)?.into()),
            (12, Shape::List(items)) => Self::Overlapping(inner(items)?.into()),
            (13, Shape::Bytes) => Self::Digits(Digits::read(from)?),
            (14.., _) => return Err(unsupported(format!("encoding {tag}"))),
            _ => return Err(corrupt(format!("encoding {tag} does not suit its type"))),
        })
    }

    fn children(&self) -> &[Plan] {
        match self {
            Self::Struct(fields) => fields,
            _ => self.inner().map_or(&[], std::slice::from_ref),
        }
    }

    /// The plan within every outer `Optional`.
    pub fn required(&self) -> &Self {
        match self {
            Self::Optional(inner) | Self::Required(inner) => inner.required(),
            other => other,
        }
    }

    /// Adds the names of the encodings of values, for people to read.
    pub fn name(&self, names: &mut BTreeSet<&'static str>) {
        names.extend(match self {
            Self::Bool => Some("booleans"),
            Self::Raw | Self::Bytes => Some("plain"),
            Self::Integers => Some("integers"),
            Self::Scaled(_) => Some("scaled floats"),
            Self::Dictionary(_) => Some("dictionary"),
            Self::Fsst(_) => Some("FSST"),
            Self::Digits(_) => Some("digits"),
            Self::Overlapping(_) => Some("shared items"),
            _ => None,
        });
        self.children().iter().for_each(|child| child.name(names));
    }
}
