//! Counting values and keeping the least and the greatest, from arrays or from a stream's entry.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Decimal128Array};
use arrow_buffer::i256;
use arrow_schema::{DataType, Field};
use dally_format::bits::Presence;
use dally_format::error::{Result, corrupt};
use dally_format::statistics::{BOUND_PREFIX, Order};
use dally_format::stream::{Stream, bounds_of, canonical, compare_bounds};
use dally_format::values::{Shape, Values, raise};
use dally_format::variant::VariantType;

use crate::filter::rows;
use crate::filter::variant::DECIMAL_DIGITS;
use crate::types::unencoded;

/// How values compare, in the form that stored bounds have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    Unordered,
    Ordered(Order),
    /// A Variant's decimals, each of which has its own number of decimal places.
    Decimal,
}

impl Scale {
    pub fn of(data_type: &DataType) -> Self {
        Order::of(data_type).map_or(Self::Unordered, Self::Ordered)
    }

    pub fn of_variant(own: VariantType) -> Self {
        match own {
            VariantType::Decimal => Self::Decimal,
            _ if own.is_plain_scalar() => Self::of(&own.data_type()),
            _ => Self::Unordered,
        }
    }

    fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        let widened = |(digits, places): (i128, u8)| {
            let zeros = DECIMAL_DIGITS.saturating_sub(places).into();
            i256::from_i128(digits).wrapping_mul(i256::from_i128(10_i128.pow(zeros)))
        };
        match self {
            Self::Ordered(order) => compare_bounds(left, right, order),
            _ => decimal(left).map(widened).cmp(&decimal(right).map(widened)),
        }
    }

    /// A value as an array of one row.
    pub fn array(self, value: &[u8], data_type: &DataType) -> Result<ArrayRef> {
        let malformed = || corrupt(format!("a value or a bound of {data_type} is malformed"));
        if self == Self::Decimal {
            let (digits, places) = decimal(value).ok_or_else(malformed)?;
            let places = i8::try_from(places).map_err(|_| malformed())?;
            let array = Decimal128Array::from(vec![digits]);
            return Ok(Arc::new(array.with_precision_and_scale(DECIMAL_DIGITS, places)?));
        }
        let mut values = Values::new(&Shape::of_type(data_type));
        match values {
            Values::Bool(_) => return Ok(Arc::new(BooleanArray::from(vec![value != [0]]))),
            Values::Fixed { width, .. } if width != value.len() => return Err(malformed()),
            _ => values.push_item(value),
        }
        raise(values, &Field::new("", data_type.clone(), false), Presence::All(1), &[])
    }
}

fn decimal(entry: &[u8]) -> Option<(i128, u8)> {
    let (places, digits) = entry.split_last()?;
    Some((i128::from_le_bytes(digits.try_into().ok()?), *places))
}

/// What is known of a column, a key or a path in the rows so far.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub rows: u64,
    pub nulls: u64,
    /// The least and the greatest value, whole.
    pub range: Option<(Vec<u8>, Vec<u8>)>,
}

impl Tally {
    /// Of a stream's rows, or only of those that have its key if it `is_key`. `None` if its entry
    /// cannot tell exactly.
    pub fn of_stream(stream: &Stream, is_key: bool, scale: Scale) -> Option<Self> {
        let rows = if is_key { stream.present } else { stream.rows };
        let values = stream.rows.checked_sub(stream.nulls)?;
        let range = match (scale, &stream.bounds) {
            (Scale::Unordered, _) => None,
            _ if values == 0 => None,
            (Scale::Ordered(_), Some((min, max))) if min.len().max(max.len()) < BOUND_PREFIX => {
                stream.bounds.clone()
            }
            _ => return None,
        };
        Some(Self { rows: rows.into(), nulls: rows.checked_sub(values)?.into(), range })
    }

    pub fn add_value(&mut self, value: &[u8], scale: Scale) {
        let spare = &mut [0; 8];
        let value = match scale {
            Scale::Unordered => return,
            Scale::Ordered(order) => canonical(value, order, spare),
            Scale::Decimal => value,
        };
        match &mut self.range {
            None => self.range = Some((value.into(), value.into())),
            Some((min, _)) if scale.compare(value, min).is_lt() => value.clone_into(min),
            Some((_, max)) if scale.compare(value, max).is_gt() => value.clone_into(max),
            _ => {}
        }
    }

    pub fn add_array(&mut self, array: &ArrayRef) -> Result<()> {
        let (scale, nulls) = (Scale::of(array.data_type()), array.logical_null_count());
        self.add(Self { rows: array.len() as u64, nulls: nulls as u64, range: None }, scale);
        let Scale::Ordered(order) = scale else { return Ok(()) };
        let array = plain(array)?;
        if let Some(width) = array.data_type().primitive_width() {
            // The writer's kernels are far faster than comparing one by one.
            let (data, mut values) =
                (array.to_data(), Values::new(&Shape::of_type(array.data_type())));
            let bytes = &data.buffers()[0][data.offset() * width..];
            let mut push =
                |(start, end): (usize, usize)| values.push_item(&bytes[start * width..end * width]);
            match array.nulls() {
                Some(nulls) => nulls.valid_slices().for_each(push),
                None => push((0, array.len())),
            }
            self.add(Self { range: bounds_of(&values, order), ..Self::default() }, scale);
            return Ok(());
        }
        with_items(&array, |items| {
            let valid = items.iter().enumerate().filter(|(row, _)| array.is_valid(*row));
            valid.for_each(|(_, item)| self.add_value(item, scale));
            Ok(())
        })
    }

    pub fn add(&mut self, other: Self, scale: Scale) {
        (self.rows, self.nulls) = (self.rows + other.rows, self.nulls + other.nulls);
        other
            .range
            .iter()
            .flat_map(|(min, max)| [min, max])
            .for_each(|end| self.add_value(end, scale));
    }
}

fn plain(array: &ArrayRef) -> Result<ArrayRef> {
    let to = unencoded(array.data_type());
    Ok(if to == array.data_type() { array.clone() } else { arrow_cast::cast(array, to)? })
}

/// Calls `work` with each row of a scalar array in its stored form. Null rows hold any value.
pub(super) fn with_items(
    array: &ArrayRef,
    work: impl FnOnce(&[&[u8]]) -> Result<()>,
) -> Result<()> {
    let array = plain(array)?;
    if let Some(flags) = array.as_boolean_opt() {
        let item = |flag| -> &[u8] { if flag { &[1] } else { &[0] } };
        return work(&Vec::from_iter(flags.values().iter().map(item)));
    }
    let Some(width) = array.data_type().primitive_width() else {
        return work(&rows::bytes(&array)?);
    };
    let data = array.to_data();
    let items = data.buffers()[0].chunks_exact(width).skip(data.offset()).take(data.len());
    work(&Vec::from_iter(items))
}
