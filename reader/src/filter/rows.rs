//! Each row of a scalar array, in a form that is slower than a view but alike for all types.
//!
//! Null rows hold any value.

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_primitive_array};
use arrow_buffer::i256;
use arrow_schema::DataType;
use dally_format::error::Result;

use super::views::{Encoded, Integer, Numbers, mismatch, with_numbers};

/// Each row as a whole number.
pub(crate) fn integers(array: &dyn Array) -> Result<Vec<i256>> {
    if let Some(encoded) = Encoded::of(array) {
        return Ok(encoded.expand(&integers(encoded.values)?));
    }
    with_numbers!(Numbers::of(array)?, _values =>
        Ok(_values.iter().map(|value| value.widen()).collect()),
        Err(mismatch(array))
    )
}

/// Each row as a double, with whole numbers divided by ten to the `scale`.
pub(crate) fn floats(array: &dyn Array, scale: i32) -> Result<Vec<f64>> {
    fn widen(values: &[impl Copy + Into<f64>]) -> Vec<f64> {
        values.iter().map(|&value| value.into()).collect()
    }
    if let Some(encoded) = Encoded::of(array) {
        return Ok(encoded.expand(&floats(encoded.values, scale)?));
    }
    let power = 10_f64.powi(scale.abs());
    let approximate = |number: i256| {
        let (low, high) = number.to_parts();
        let far = || high as f64 * u128::MAX as f64 + low as f64;
        let whole = number.to_i128().map_or_else(far, |near| near as f64);
        if scale < 0 { whole * power } else { whole / power }
    };
    Ok(with_numbers!(Numbers::of(array)?, values =>
        values.iter().map(|value| approximate(value.widen())).collect(),
        widen(&values)
    ))
}

/// Each row's bytes, as a stream holds them.
pub(crate) fn stored_bytes(array: &dyn Array) -> Result<Vec<&[u8]>> {
    if let Some(encoded) = Encoded::of(array) {
        return Ok(encoded.expand(&stored_bytes(encoded.values)?));
    }
    let Some(width) = array.data_type().primitive_width() else { return bytes(array) };
    let all = downcast_primitive_array!(
        array => array.values().inner().as_slice(),
        _ => return Err(mismatch(array)),
    );
    Ok(all.chunks(width).collect())
}

/// Each row of a string or binary array.
pub(crate) fn bytes(array: &dyn Array) -> Result<Vec<&[u8]>> {
    fn all<'a, T: AsRef<[u8]> + ?Sized + 'a>(
        values: impl IntoIterator<Item = Option<&'a T>>,
    ) -> Vec<&'a [u8]> {
        values.into_iter().map(|value| value.map_or(&[][..], T::as_ref)).collect()
    }
    if let Some(encoded) = Encoded::of(array) {
        return Ok(encoded.expand(&bytes(encoded.values)?));
    }
    Ok(match array.data_type() {
        DataType::Utf8 => all(array.as_string::<i32>()),
        DataType::LargeUtf8 => all(array.as_string::<i64>()),
        DataType::Utf8View => all(array.as_string_view()),
        DataType::Binary => all(array.as_binary::<i32>()),
        DataType::LargeBinary => all(array.as_binary::<i64>()),
        DataType::BinaryView => all(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => all(array.as_fixed_size_binary()),
        _ => return Err(mismatch(array)),
    })
}
