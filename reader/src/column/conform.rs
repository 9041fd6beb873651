//! Reading a file's values as the wider type that a scan of several files has.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Fields};
use dally_format::error::Result;
use dally_format::layout::Node;

/// The stored field of a struct that the scan has at `place` in `fields`.
pub(super) fn namesake<'a>(stored: &'a [Node], fields: &Fields, place: usize) -> Option<&'a Node> {
    let is_named = |node: &&Node| node.field.name() == fields[place].name();
    stored.get(place).filter(is_named).or_else(|| stored.iter().find(is_named))
}

/// `array` as the type `to`.
pub(super) fn conform(array: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array);
    }
    let exact = arrow_cast::CastOptions { safe: false, ..Default::default() };
    Ok(arrow_cast::cast_with_options(&array, to, &exact)?)
}
