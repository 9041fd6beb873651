//! Walking an operand's steps through arrays in memory.

use std::slice;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, DictionaryArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use arrow_select::nullif::nullif;
use arrow_select::take::take;
use dally_format::error::{Result, invalid};

use super::Step;
use super::keys::first_entries;
use super::views::Encoded;

/// The values at the end of `steps`, null wherever something on the way is.
///
/// Unions and run-end arrays cannot always take new nulls, so a result that holds one may come as
/// a `UInt32` dictionary over its type.
pub fn follow(array: &ArrayRef, steps: &[Step]) -> Result<ArrayRef> {
    steps.iter().try_fold(array.clone(), |array, step| descend(&array, step))
}

fn descend(array: &ArrayRef, step: &Step) -> Result<ArrayRef> {
    if let Some(encoded) = Encoded::of(array) {
        return pick(&descend(encoded.values, step)?, encoded.indices());
    }
    match (step, array.as_struct_opt(), array.as_map_opt()) {
        (Step::Field(position), Some(parent), _) if *position < parent.num_columns() => {
            masked(parent.column(*position), parent.nulls())
        }
        (Step::Key(key), _, Some(map)) => {
            pick(map.values(), first_entries(map, slice::from_ref(key))?.remove(0))
        }
        (Step::HasKey(key), _, Some(map)) => {
            let (_, _, found) = first_entries(map, slice::from_ref(key))?.remove(0).into_parts();
            let found = found.map_or(BooleanBuffer::new_set(map.len()), NullBuffer::into_inner);
            Ok(Arc::new(BooleanArray::new(found, map.nulls().cloned())))
        }
        (Step::Variant(read), Some(_), _) | (Step::Variant(read), _, Some(_)) => read.read(array),
        _ => Err(invalid(format_args!("cannot follow {step:?} into {}", array.data_type()))),
    }
}

fn masked(child: &ArrayRef, valid: Option<&NullBuffer>) -> Result<ArrayRef> {
    let Some(valid) = valid.filter(|valid| valid.null_count() > 0) else {
        return Ok(child.clone());
    };
    if takes_nulls(child.data_type()) {
        return Ok(nullif(child, &BooleanArray::new(!valid.inner(), None))?);
    }
    pick(child, UInt32Array::new((0..child.len() as u32).collect(), Some(valid.clone())))
}

pub(crate) fn pick(values: &ArrayRef, indices: UInt32Array) -> Result<ArrayRef> {
    if takes_nulls(values.data_type()) {
        return Ok(take(values, &indices, None)?);
    }
    Ok(Arc::new(DictionaryArray::try_new(indices, values.clone())?))
}

fn takes_nulls(data_type: &DataType) -> bool {
    match data_type {
        DataType::RunEndEncoded(..) | DataType::Union(..) => false,
        DataType::Struct(fields) => fields.iter().all(|field| takes_nulls(field.data_type())),
        DataType::FixedSizeList(item, _) => takes_nulls(item.data_type()),
        _ => true,
    }
}
