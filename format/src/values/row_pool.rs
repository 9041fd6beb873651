//! Picking rows out of arrays whose types Arrow's own kernels do not keep exactly.

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::Field;

use super::{
    Lowerer, Refusal, Shape, Values, child_fields, dictionary_fields, raise, raise_dictionaries,
    weigh,
};
use crate::bits::{Bits, Presence};
use crate::error::{Result, over_limit};
use crate::limits::MAX_WEIGHT;

/// The rows of some arrays, numbered from first to last, with their dictionaries merged.
pub struct RowPool {
    values: Values,
    dictionaries: Vec<ArrayRef>,
}

fn has_ordered_dictionary(field: &Field) -> bool {
    field.dict_is_ordered() == Some(true)
        || child_fields(field.data_type()).iter().any(|child| has_ordered_dictionary(child))
}

fn cause_of_overflow(field: &Field, arrays: &[&dyn Array]) -> &'static str {
    let weights = arrays.iter().map(|array| weigh(*array, 0..array.len()));
    if weights.fold(0, usize::saturating_add) > MAX_WEIGHT {
        "the rows pass 2 GiB"
    } else if has_ordered_dictionary(field) {
        "the rows have ordered dictionaries that differ"
    } else {
        "the rows have more values than their keys or run ends can count"
    }
}

impl RowPool {
    /// Copies `arrays`, which are of `field`'s type, or of one that it [widens](super::in_nearest_type).
    pub fn new(field: &Field, arrays: &[&dyn Array]) -> Result<Self> {
        // Dropping a dictionary's unused values can make room for those of another.
        let pool =
            Self::gather(field, arrays, usize::MAX).or_else(|_| Self::gather(field, arrays, 0));
        pool.map_err(|refusal| match refusal {
            Refusal::Failed(error) => error,
            Refusal::Overflow => over_limit(cause_of_overflow(field, arrays)),
        })
    }

    fn gather(field: &Field, arrays: &[&dyn Array], whole_bytes: usize) -> Result<Self, Refusal> {
        let (field, data_type) = (field.clone().with_nullable(true), field.data_type());
        let mut lowerer = Lowerer::new(data_type).keeping_dictionaries(whole_bytes);
        let mut values = Values::new(&Shape::of(&field));
        for array in arrays {
            let more = lowerer.lower(*array, &field, 0..array.len(), None)?;
            if values.weight() + more.weight() > MAX_WEIGHT {
                return Err(Refusal::Overflow);
            }
            values.append(&more);
        }
        let entries = lowerer.into_dictionaries().into_iter().zip(dictionary_fields(data_type));
        Ok(Self { values, dictionaries: raise_dictionaries(entries.map(Ok))? })
    }

    /// The rows at `indices`. If some of those are null, `field` is the pool's
    /// [`with_nulls`](super::with_nulls).
    pub fn take(&self, field: &Field, indices: &UInt32Array) -> Result<ArrayRef> {
        let mut picked = self.values.empty_like();
        picked.extend_rows(&self.values, &indices.iter().flatten().collect::<Vec<_>>())?;
        let (present, values) = picked.into_parts();
        let asked = match indices.nulls() {
            Some(valid) => Presence::Some(Bits::from_arrow(valid.inner())),
            None => Presence::All(indices.len()),
        };
        raise(values, field, asked.within(present), &self.dictionaries)
    }
}
