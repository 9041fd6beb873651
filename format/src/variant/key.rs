//! The stored key of an entry: each name on its path with a zero byte after it, and then its type.

use std::borrow::Cow;

use super::VariantType;
use crate::checksum::key_hash;
use crate::error::{Result, corrupt};

/// Stands for a zero within a name. UTF-8 never has this byte.
const ESCAPED_ZERO: u8 = 0xC0;

/// The names that lead from the top of a document to a value, as a stored key starts with them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub(super) Vec<u8>);

impl Path {
    /// Goes on to the field with this name.
    pub fn push(&mut self, name: &str) {
        self.0.extend(name.bytes().map(|byte| if byte == 0 { ESCAPED_ZERO } else { byte }));
        self.0.push(0);
    }

    /// What the keys of its value, and of all within that, start with.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The stored key of its values of one type.
    pub fn key(&self, variant_type: VariantType) -> Vec<u8> {
        [&self.0[..], &[variant_type as u8]].concat()
    }

    /// The names in the bytes of a path.
    pub fn names(bytes: &[u8]) -> impl Iterator<Item = Result<Cow<'_, str>>> {
        bytes.split_inclusive(|byte| *byte == 0).map(name_of)
    }
}

/// From a name's bytes and the zero after them.
pub(super) fn name_of(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let [name @ .., 0] = bytes else { return Err(corrupt("a Variant's path has no end")) };
    str::from_utf8(name).map(Cow::Borrowed).or_else(|_| {
        let unescaped = name.iter().map(|byte| if *byte == ESCAPED_ZERO { 0 } else { *byte });
        let name = String::from_utf8(unescaped.collect());
        name.map(Cow::Owned).map_err(|_| corrupt("a Variant's path is not UTF-8"))
    })
}

/// The bytes of a stored key's path, and its type.
#[inline]
pub fn split_key(key: &[u8]) -> Result<(&[u8], VariantType)> {
    let parts = key.split_last().and_then(|(tag, path)| Some((path, VariantType::of_tag(*tag)?)));
    parts.ok_or_else(|| corrupt("a Variant's key names no type"))
}

/// What chooses the page and the bucket of a flat map's key. All types of a path share them, so that
/// one page tells all about it.
pub fn placement_hash(key: &[u8], is_variant: bool) -> usize {
    key_hash(&key[..key.len().saturating_sub(is_variant.into())]) as usize
}
