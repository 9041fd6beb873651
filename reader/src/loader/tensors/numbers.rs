//! The numbers of a tensor: their type, and what stands for a null.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, make_array};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use dally_format::error::{Result, invalid};

use crate::types::unencoded;

pub(super) fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array.clone());
    }
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })?)
}

fn infinities(array: &ArrayRef) -> Result<usize> {
    let numbers = cast(array, &DataType::Float64)?;
    Ok(numbers
        .as_primitive::<Float64Type>()
        .iter()
        .flatten()
        .filter(|own| own.is_infinite())
        .count())
}

/// The fields of a struct, each with the rows that neither it nor the struct has as null. Any other
/// array is its own only member.
pub(super) fn members(array: &ArrayRef) -> Vec<(&ArrayRef, Option<NullBuffer>)> {
    let Some(parent) = array.as_struct_opt() else { return vec![(array, array.logical_nulls())] };
    let member =
        |child| (child, NullBuffer::union(parent.nulls(), Array::logical_nulls(child).as_ref()));
    parent.columns().iter().map(member).collect()
}

pub(super) struct Numbers {
    data_type: DataType,
    /// The bytes of one.
    pub width: usize,
}

impl Numbers {
    /// For values of all these `types`.
    pub fn new<'a>(
        types: impl Iterator<Item = &'a DataType>,
        wanted: Option<&DataType>,
    ) -> Result<Self> {
        let natural = |own: &DataType| match unencoded(own) {
            own if own.is_integer() || own.is_floating() => Ok(own.clone()),
            own if own.is_decimal() => Ok(DataType::Float64),
            DataType::Boolean => Ok(DataType::UInt8),
            DataType::Date32 | DataType::Time32(_) => Ok(DataType::Int32),
            DataType::Date64
            | DataType::Time64(_)
            | DataType::Timestamp(..)
            | DataType::Duration(_) => Ok(DataType::Int64),
            other => Err(invalid(format!("it holds {other} where numbers should be"))),
        };
        let mut types = types.map(natural).collect::<Result<Vec<_>>>()?;
        types.dedup();
        let data_type = match (wanted, &types[..]) {
            (None, [own]) => own,
            (None, _) => {
                return Err(invalid(format!("it holds {types:?}, so name one type for all")));
            }
            (Some(wanted), _) if wanted.is_floating() => wanted,
            (Some(wanted), _) if wanted.is_integer() && types.iter().all(DataType::is_integer) => {
                wanted
            }
            (Some(wanted), _) => return Err(invalid(format!("{wanted} cannot hold its numbers"))),
        };
        Ok(Self { width: data_type.primitive_width().unwrap_or(1), data_type: data_type.clone() })
    }

    /// The bytes of the values of `array` as this type, whatever they are where it is null.
    pub fn bytes(&self, array: &ArrayRef) -> Result<Buffer> {
        let plain = cast(array, unencoded(array.data_type()))?;
        let integers =
            match plain.data_type().primitive_width().filter(|_| plain.data_type().is_temporal()) {
                Some(4) => cast(&plain, &DataType::Int32)?,
                Some(_) => cast(&plain, &DataType::Int64)?,
                None => plain,
            };
        let own = cast(&integers, &self.data_type)?;
        let may_overflow = self.data_type.is_floating()
            && self.width < 8
            && *integers.data_type() != self.data_type;
        if may_overflow && infinities(&own)? != infinities(&integers)? {
            return Err(invalid(format!(
                "it has a number that is too large for {}",
                self.data_type
            )));
        }
        let data = own.to_data();
        Ok(data.buffers()[0].slice_with_length(data.offset() * self.width, data.len() * self.width))
    }

    /// The bytes of `fill` as this type.
    pub fn fill(&self, fill: f64) -> Result<Vec<u8>> {
        let array: ArrayRef = std::sync::Arc::new(Float64Array::from(vec![fill]));
        // A larger integer may have been rounded on its way here.
        let is_exact = fill.fract() == 0.0 && fill.abs() < (1u64 << 53) as f64;
        let bytes = self.bytes(&array).ok().filter(|_| self.data_type.is_floating() || is_exact);
        let bytes =
            bytes.ok_or_else(|| invalid(format!("{} cannot hold the fill {fill}", self.data_type)));
        Ok(bytes?.to_vec())
    }

    /// `values` with the `fill` in each place that is null.
    pub fn filled(
        &self,
        values: Buffer,
        nulls: Option<&NullBuffer>,
        fill: Option<&[u8]>,
    ) -> Result<Buffer> {
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return Ok(values) };
        let (fill, mut values) =
            (fill.ok_or_else(|| invalid("it has a null, so give it a fill"))?, values.to_vec());
        let each = values.chunks_exact_mut(self.width).zip(nulls);
        each.filter(|(_, is_valid)| !is_valid).for_each(|(value, _)| value.copy_from_slice(fill));
        Ok(values.into())
    }

    pub fn array(&self, bytes: Buffer) -> Result<ArrayRef> {
        let data = ArrayData::builder(self.data_type.clone()).len(bytes.len() / self.width);
        Ok(make_array(data.add_buffer(bytes).align_buffers(true).build()?))
    }
}
