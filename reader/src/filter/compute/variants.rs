//! Functions of Variants, whose rows may each have another type.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StringArray, StructArray, new_null_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use arrow_select::interleave::interleave;
use dally_format::bits::Bits;
use dally_format::error::Result;
use dally_format::variant::encoding::Variant;
use dally_format::variant::{Path, Shredder, VariantType, for_each_variant, split_key};

use super::cast::try_cast;
use super::variant_json;
use crate::filter::variant::{shred, typed};

/// The type of each row of a map of paths, and the bytes of its value. `None` for SQL's null.
fn tops(map: &MapArray) -> impl Iterator<Item = Result<Option<(VariantType, &[u8])>>> {
    let (keys, values) = (map.keys().as_binary_view(), map.values().as_binary_view());
    map.value_offsets().windows(2).enumerate().map(|(row, ends)| {
        let first = (ends[0] < ends[1]).then_some(ends[0] as usize);
        Ok(match first.map(|entry| split_key(keys.value(entry))).transpose()? {
            Some(([], own)) => Some((own, values.value(ends[0] as usize))),
            _ => map.is_valid(row).then_some((VariantType::Object, &[][..])),
        })
    })
}

/// Which rows are neither SQL's null nor JSON's.
pub(super) fn without_json_nulls(variants: &StructArray) -> Result<NullBuffer> {
    let mut valid = Bits::default();
    for_each_variant(variants, 0..variants.len(), |_, row| {
        valid.push(!matches!(row, None | Some(Variant::Null)));
        Ok(())
    })?;
    Ok(valid.into_arrow().into())
}

/// Whether the Variant in this row is an object.
pub(super) fn is_object(variants: &StructArray, row: usize) -> Result<bool> {
    let mut is_object = false;
    for_each_variant(variants, [row], |_, value| {
        is_object = matches!(value, Some(Variant::Object(_)));
        Ok(())
    })?;
    Ok(is_object)
}

/// Casts the values of each type together. An object or an array can only become text, as JSON.
pub(super) fn cast_variants(variants: &StructArray, to: &DataType) -> Result<ArrayRef> {
    // Decimals of different scales count as different types.
    let (map, mut groups) = (shred(variants)?, BTreeMap::<_, (Vec<usize>, Vec<&[u8]>)>::new());
    for (row, top) in tops(map.as_map()).enumerate() {
        let Some((own, bytes)) = top?.filter(|(own, _)| *own != VariantType::Null) else {
            continue;
        };
        let scale = bytes.last().copied().filter(|_| own == VariantType::Decimal);
        let (rows, values) = groups.entry((own.min(VariantType::Object), scale)).or_default();
        rows.push(row);
        values.push(bytes);
    }
    let (mut parts, mut sources) = (vec![new_null_array(to, 1)], vec![(0, 0); variants.len()]);
    for ((own, scale), (rows, values)) in groups {
        let typed = || own.to_array(values.into_iter(), Bits::filled(true, rows.len()));
        let array: ArrayRef = match (own, scale) {
            (VariantType::Object, _) if !to.is_string() => continue,
            (VariantType::Object, _) => json(variants, &rows)?,
            (_, Some(scale)) => {
                let digits =
                    typed()?.as_struct().column(0).as_primitive::<Decimal128Type>().clone();
                Arc::new(digits.with_precision_and_scale(38, scale as i8)?)
            }
            _ => typed()?,
        };
        rows.iter().enumerate().for_each(|(index, row)| sources[*row] = (parts.len(), index));
        parts.push(try_cast(&array, to)?);
    }
    Ok(interleave(&Vec::from_iter(parts.iter().map(AsRef::as_ref)), &sources)?)
}

fn json(variants: &StructArray, rows: &[usize]) -> Result<ArrayRef> {
    let mut texts = Vec::new();
    for_each_variant(variants, rows.iter().copied(), |_, row| {
        texts.push(row.as_ref().map(variant_json).transpose()?);
        Ok(())
    })?;
    Ok(Arc::new(arrow_array::LargeStringArray::from(texts)))
}

/// For Variants, or for the values of one of their scalar types.
pub(super) fn type_names(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(variants) = array.as_struct_opt() else {
        let own = VariantType::ALL.into_iter().find(|own| own.data_type() == *array.data_type());
        let name = |row| own.filter(|_| array.is_valid(row)).map(VariantType::name);
        return Ok(Arc::new(StringArray::from_iter((0..array.len()).map(name))));
    };
    let map = shred(variants)?;
    let names = tops(map.as_map()).map(|top| Ok(top?.map(|(own, _)| own.name())));
    Ok(Arc::new(names.collect::<Result<StringArray>>()?))
}

/// The items of one type, in a list that is null where a row is no array.
pub(super) fn items(array: &ArrayRef, variant_type: VariantType) -> Result<ArrayRef> {
    let (mut items, mut lengths) = (Shredder::default(), vec![None; array.len()]);
    if let Some(variants) = array.as_struct_opt() {
        for_each_variant(variants, 0..variants.len(), |row, value| {
            let Some(Variant::List(list)) = value else { return Ok(()) };
            lengths[row] = Some(list.len());
            list.iter().try_for_each(|item| items.push(Some(&item)))
        })?;
    }
    let items = typed(items.into_array()?.as_map(), &Path::default(), variant_type)?;
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    let nulls = NullBuffer::from_iter(lengths.iter().map(Option::is_some));
    let field = Field::new_list_field(items.data_type().clone(), true);
    Ok(Arc::new(ListArray::try_new(field.into(), offsets, items, Some(nulls))?))
}
