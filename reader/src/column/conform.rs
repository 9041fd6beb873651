//! Reading a file's values as the types that a scan of several files has.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait, StructArray,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, FieldRef, Fields};
use dally_format::error::{Error, Result, invalid};
use dally_format::layout::Node;
use dally_format::values::null_array;
use dally_format::variant::{Path, assemble, is_path_map, is_variant};

use crate::filter::domain::tick;
use crate::types::{are_synonyms, entry_fields, list_item};

/// The stored field of a struct that the scan has at `position` in `fields`.
pub(crate) fn namesake<'a>(
    stored: &'a [Node],
    fields: &Fields,
    position: usize,
) -> Option<&'a Node> {
    let is_named = |node: &&Node| node.field.name() == fields[position].name();
    stored.get(position).filter(is_named).or_else(|| stored.iter().find(is_named))
}

/// `node` with the type of `field`, if it can be read straight as that. Unlike a conversion, this
/// keeps its statistics, its dictionary and the streams of its keys in use.
pub(super) fn restyled(node: &Node, field: &FieldRef) -> Node {
    let (stored, wanted) = (node.field.data_type(), field.data_type());
    if stored == wanted || !is_stored_alike(stored, wanted) {
        return node.clone();
    }
    let field = node.field.as_ref().clone().with_data_type(wanted.clone());
    Node { field: Arc::new(field), ..node.clone() }
}

/// Whether the same values of the two types have the same bytes in a file.
fn is_stored_alike(stored: &DataType, wanted: &DataType) -> bool {
    use DataType::*;
    let fields = |stored: &FieldRef, wanted: &FieldRef| {
        stored.is_nullable() == wanted.is_nullable()
            && is_variant(stored) == is_variant(wanted)
            && is_stored_alike(stored.data_type(), wanted.data_type())
    };
    match (stored, wanted) {
        (
            List(stored) | LargeList(stored) | ListView(stored) | LargeListView(stored),
            List(wanted) | LargeList(wanted) | ListView(wanted) | LargeListView(wanted),
        ) => fields(stored, wanted),
        (Map(stored, _), Map(wanted, _)) => {
            entry_fields(stored).zip(entry_fields(wanted)).is_some_and(|(stored, wanted)| {
                fields(stored.0, wanted.0) && fields(stored.1, wanted.1)
            })
        }
        (Struct(stored), Struct(wanted)) => {
            stored.len() == wanted.len()
                && stored.iter().zip(wanted).all(|(a, b)| a.name() == b.name() && fields(a, b))
        }
        (Dictionary(keys, stored), Dictionary(wanted_keys, wanted)) => {
            keys == wanted_keys && is_stored_alike(stored, wanted)
        }
        _ => are_synonyms(stored, wanted),
    }
}

/// `array` as the type `to`, with the fields of structs matched by name and null where they are
/// missing. Fails if a value would change.
pub(crate) fn conform(array: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    match (array.data_type(), to) {
        (from, to) if from == to => Ok(array),
        (Null, _) => null_array(to, array.len()),
        (Dictionary(..), Dictionary(_, values)) => {
            let dictionary = array.as_any_dictionary();
            cast(&dictionary.with_values(conform(dictionary.values().clone(), values)?), to)
        }
        (Dictionary(_, values), _) => conform(cast(&array, values)?, to),
        (RunEndEncoded(_, values), _) => conform(cast(&array, values.data_type())?, to),
        (_, Dictionary(_, values)) => cast(&conform(array, values)?, to),
        (from, Struct(_)) if is_path_map(from) => assemble(array.as_map(), &Path::default(), to),
        (Struct(_), Struct(fields)) => record(array.as_struct(), fields),
        (Map(..), Map(entries, is_sorted)) => map(array.as_map(), entries, *is_sorted),
        _ => match list_item(to) {
            Some(item) => cast(&with_items(&array, item)?, to),
            None => scalars(&array, to),
        },
    }
}

fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })?)
}

fn conform_field(array: &ArrayRef, to: &FieldRef) -> Result<ArrayRef> {
    conform(array.clone(), to.data_type())
        .map_err(|error| error.context(format!("field {:?}", to.name())))
}

fn record(array: &StructArray, fields: &Fields) -> Result<ArrayRef> {
    let child = |(position, field): (usize, &FieldRef)| {
        let is_in_position =
            array.fields().get(position).is_some_and(|own| own.name() == field.name());
        match if is_in_position {
            Some(array.column(position))
        } else {
            array.column_by_name(field.name())
        } {
            Some(child) => conform_field(child, field),
            None => null_array(field.data_type(), array.len()),
        }
    };
    let children = fields.iter().enumerate().map(child).collect::<Result<_>>()?;
    let nulls = array.nulls().cloned();
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, array.len())?))
}

/// Writers name keys and values as they like, so these are matched by position.
fn map(array: &MapArray, entries: &FieldRef, is_sorted: bool) -> Result<ArrayRef> {
    let DataType::Struct(fields) = entries.data_type() else {
        return Err(invalid("a map's entries must be a struct"));
    };
    let pair = array.entries().columns().iter().zip(fields);
    let pair = pair.map(|(child, field)| conform_field(child, field)).collect::<Result<_>>()?;
    let (offsets, nulls) = (array.offsets().clone(), array.nulls().cloned());
    let pairs = StructArray::try_new(fields.clone(), pair, None)?;
    Ok(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, is_sorted)?))
}

/// The same kind of list, of `item`.
fn with_items(array: &ArrayRef, item: &FieldRef) -> Result<ArrayRef> {
    fn lists<O: OffsetSizeTrait>(array: &ArrayRef, item: &FieldRef) -> Result<ArrayRef> {
        let (_, offsets, items, nulls) = array.as_list::<O>().clone().into_parts();
        let items = conform(items, item.data_type())?;
        Ok(Arc::new(GenericListArray::try_new(item.clone(), offsets, items, nulls)?))
    }
    fn views<O: OffsetSizeTrait>(array: &ArrayRef, item: &FieldRef) -> Result<ArrayRef> {
        let (_, offsets, sizes, items, nulls) = array.as_list_view::<O>().clone().into_parts();
        let items = conform(items, item.data_type())?;
        Ok(Arc::new(GenericListViewArray::try_new(item.clone(), offsets, sizes, items, nulls)?))
    }
    match array.data_type() {
        DataType::List(_) => lists::<i32>(array, item),
        DataType::LargeList(_) => lists::<i64>(array, item),
        DataType::ListView(_) => views::<i32>(array, item),
        DataType::LargeListView(_) => views::<i64>(array, item),
        DataType::FixedSizeList(..) => {
            let (_, size, items, nulls) = array.as_fixed_size_list().clone().into_parts();
            let (items, rows) = (conform(items, item.data_type())?, array.len());
            Ok(Arc::new(FixedSizeListArray::try_new_with_length(
                item.clone(),
                size,
                items,
                nulls,
                rows,
            )?))
        }
        other => Err(invalid(format!("cannot read {other} as a list"))),
    }
}

fn scalars(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    let inexact = || invalid(format!("a value of {from} has no exact equal in {to}"));
    if let (Some(from_tick), Some(to_tick)) = (tick(from), tick(to)) {
        // Arrow's own casts round, and some overflow unchecked.
        let rescale = |ticks: i64| {
            let nanoseconds = i128::from(ticks) * from_tick;
            let ticks = i64::try_from(nanoseconds / to_tick).ok();
            ticks.filter(|_| nanoseconds % to_tick == 0).ok_or_else(inexact)
        };
        let ticks = cast(array, &DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>().try_unary::<_, Int64Type, Error>(rescale)?;
        let stored =
            if to.primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 };
        return cast(&cast(&(Arc::new(ticks) as ArrayRef), &stored)?, to);
    }
    let converted = cast(array, to)?;
    let is_wider = from.primitive_width() < to.primitive_width();
    let cannot_round = !from.is_numeric()
        || from.is_integer() && to.is_integer()
        || is_wider && to.is_floating() && (from.is_floating() || from.is_integer());
    let is_exact = cannot_round || cast(&converted, from).is_ok_and(|back| *back == **array);
    if is_exact { Ok(converted) } else { Err(inexact()) }
}
