//! Gives the ordered categories of several files one order.
//!
//! Readers join dictionaries by appending what each adds, which makes `lo < hi < mid` of `lo < hi`
//! and `lo < mid < hi`.

use std::cmp::Reverse;
use std::iter;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::{DataType, Field, SchemaRef};

use super::Import;
use crate::dictionary::{self, Merged};
use crate::nested;
use crate::terminal::quoted;

fn is_ordered(leaf: &Field) -> bool {
    leaf.dict_is_ordered() == Some(true)
}

/// The dictionaries that the files begin with.
pub struct Orders {
    schema: SchemaRef,
    /// For each ordered leaf, an array without rows for each dictionary.
    seen: Vec<Vec<ArrayRef>>,
}

impl Orders {
    /// `None` if nothing is ordered.
    pub fn of(schema: &SchemaRef) -> Option<Self> {
        let leaves = nested::leaves(schema);
        let seen = vec![Vec::new(); leaves.len()];
        leaves.into_iter().any(is_ordered).then(|| Self { schema: schema.clone(), seen })
    }

    pub fn observe(&mut self, batch: &RecordBatch) -> Result<()> {
        let values = |array: &ArrayRef| array.as_any_dictionary().values().clone();
        nested::convert_batch(batch, &self.schema, |leaf, array, field| {
            let seen = &mut self.seen[leaf];
            if is_ordered(field) && seen.last().is_none_or(|last| *values(last) != *values(array)) {
                let no_keys = new_empty_array(&DataType::UInt32);
                seen.push(dictionary::assemble(&no_keys, &values(array), field.data_type())?);
            }
            Ok(array.clone())
        })
        .map(drop)
    }

    /// Gives all batches the order that suits every file, or makes the field unordered.
    pub fn impose(self, import: Import) -> Result<Import> {
        let (Import { schema, batches, mut notes }, seen) = (import, self.seen);
        let leaves = nested::leaves(&schema);
        let mut orders: Vec<Option<Merged>> =
            iter::repeat_with(|| None).take(leaves.len()).collect();
        let mut is_lost = vec![false; leaves.len()];
        for (leaf, mut arrays) in seen.into_iter().enumerate() {
            if appended(&arrays)?.is_some() {
                continue;
            }
            arrays.sort_by_key(|array| Reverse(array.as_any_dictionary().values().len()));
            let most = dictionary::capacity(leaves[leaf].data_type()).unwrap_or(usize::MAX);
            orders[leaf] = appended(&arrays)?.filter(|merged| merged.len() <= most);
            is_lost[leaf] = orders[leaf].is_none();
        }
        let schema = nested::map_leaves(&schema, |leaf, field| {
            if !is_lost[leaf] {
                return field.clone();
            }
            let name = quoted(field.name());
            notes.push(format!(
                "{name} becomes unordered, as the files order its categories differently"
            ));
            field.clone().with_dict_is_ordered(false)
        });

        let wanted = schema.clone();
        let batches = batches.map(move |batch| {
            nested::convert_batch(&batch?, &wanted, |leaf, array, field| {
                let Some(merged) = &mut orders[leaf] else { return Ok(array.clone()) };
                let keys = merged.add(array)?;
                // A file may change its order after its first batch.
                if !merged.keeps_order() {
                    return Ok(array.clone());
                }
                let values = merged.values(nested::value_type(field.data_type()))?;
                dictionary::assemble(&keys, &values, field.data_type())
            })
        });
        Ok(Import { schema, batches: Box::new(batches), notes })
    }
}

/// The dictionaries of `arrays` joined in turn, if that keeps the order of each.
fn appended(arrays: &[ArrayRef]) -> Result<Option<Merged>> {
    let mut merged = Merged::default();
    for array in arrays {
        merged.add(array)?;
        if !merged.keeps_order() {
            return Ok(None);
        }
    }
    Ok(Some(merged))
}
