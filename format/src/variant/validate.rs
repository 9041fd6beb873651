//! Letting untrusted bytes reach the `parquet-variant` crate.
//!
//! Its accessors panic on a value that was not validated. Validation is safe, but lets the fields of
//! an object share their bytes, so that a value of 1 KiB can hold 2^64 others. This module first
//! makes sure that there is no more to visit than the bytes could hold.

use arrow_schema::ArrowError;
use parquet_variant::{Variant, VariantMetadata};

use crate::error::{Error, Result, invalid, over_limit};
use crate::limits::MAX_VARIANT_DEPTH;

pub(super) const PRIMITIVE: u8 = 0;
pub(super) const SHORT_STRING: u8 = 1;
pub(super) const OBJECT: u8 = 2;
pub(super) const ARRAY: u8 = 3;
/// The primitive types whose length follows their header.
const SIZED_TYPES: [u8; 2] = [15, 16];

pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    invalid(format!("a Variant is malformed: {cause}"))
}

pub(super) fn too_deep() -> Error {
    over_limit(format!("a Variant is nested more than {MAX_VARIANT_DEPTH} levels deep"))
}

/// A value whose accessors cannot fail.
pub fn read_variant<'m, 'v>(
    metadata: VariantMetadata<'m>,
    value: &'v [u8],
) -> Result<Variant<'m, 'v>> {
    check_extent(value)?;
    Variant::try_new_with_metadata(metadata, value).map_err(|error| match error {
        // The specification allows such a date, but the crate has no type that holds it.
        ArrowError::CastError(cause) if cause.contains("Date") => {
            over_limit("a Variant has a date or a timestamp outside the years -262143 to 262142")
        }
        error => malformed(error),
    })
}

/// Fails if a value is nested too deeply, or holds more than its bytes can. One that is cut short may
/// pass, and the crate then says what is wrong with it.
pub fn check_extent(value: &[u8]) -> Result<()> {
    walk(value, 0, &mut value.len())
}

#[inline]
fn number(bytes: &[u8], start: usize, width: usize) -> Option<usize> {
    let bytes = bytes.get(start..)?.get(..width)?;
    Some(bytes.iter().rev().fold(0, |all, byte| all << 8 | usize::from(*byte)))
}

/// Takes the bytes of a value and of all within it from those that are `left`.
fn walk(value: &[u8], depth: usize, left: &mut usize) -> Result<()> {
    let Some(&header) = value.first() else { return Ok(()) };
    let (basic_type, details) = (header & 3, usize::from(header >> 2));
    let text = match basic_type {
        PRIMITIVE if SIZED_TYPES.contains(&(header >> 2)) => number(value, 1, 4).unwrap_or(0),
        SHORT_STRING => details,
        _ => 0,
    };
    let overdrawn = || malformed("its parts overlap, or are cut short");
    *left = left.checked_sub(1 + text).ok_or_else(overdrawn)?;
    match basic_type {
        PRIMITIVE | SHORT_STRING => return Ok(()),
        _ if depth == MAX_VARIANT_DEPTH => return Err(too_deep()),
        _ => {}
    }
    let Some(mut members) = members(value) else { return Ok(()) };
    *left = left.checked_sub(members.len()).ok_or_else(overdrawn)?;
    members.try_for_each(|member| walk(member.unwrap_or_default().1, depth + 1, left))
}

/// Each member of an object or an array, unless it is cut off: the id of its name, and the bytes from
/// its start on.
#[inline]
pub(super) fn members(
    value: &[u8],
) -> Option<impl ExactSizeIterator<Item = Option<(usize, &[u8])>>> {
    let (basic_type, details) = (value.first()? & 3, usize::from(value[0] >> 2));
    let (id_width, is_large) = match basic_type {
        OBJECT => ((details >> 2 & 3) + 1, details & 16 != 0),
        _ => (0, details & 4 != 0),
    };
    let (count_width, offset_width) = (if is_large { 4 } else { 1 }, (details & 3) + 1);
    let (count, ids) = (number(value, 1, count_width)?, 1 + count_width);
    let offsets = ids + count * id_width;
    let values = value.get(offsets + (count + 1) * offset_width..).unwrap_or_default();
    Some((0..count).map(move |index| {
        let start = number(value, offsets + index * offset_width, offset_width)?;
        Some((number(value, ids + index * id_width, id_width)?, values.get(start..)?))
    }))
}
