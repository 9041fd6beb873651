//! What lies within an Arrow type.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};

/// The fields directly within a type. A dictionary's values are not a field.
pub fn child_fields(data_type: &DataType) -> Vec<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) | RunEndEncoded(_, item) => vec![item],
        Struct(fields) => fields.iter().collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        _ => Vec::new(),
    }
}

/// Whether the type, or one within it but outside any dictionary, passes `test`.
pub(super) fn any_within(data_type: &DataType, test: fn(&DataType) -> bool) -> bool {
    test(data_type)
        || child_fields(data_type).iter().any(|child| any_within(child.data_type(), test))
}

/// A field for the values of each dictionary within a type, outer ones first.
pub fn dictionary_fields(data_type: &DataType) -> Vec<Field> {
    if let DataType::Dictionary(_, values) = data_type {
        let own = Field::new("dictionary", values.as_ref().clone(), true);
        return std::iter::once(own).chain(dictionary_fields(values)).collect();
    }
    child_fields(data_type).iter().flat_map(|child| dictionary_fields(child.data_type())).collect()
}

/// Whether a dictionary, a run-end array or a union lies anywhere within the type.
pub fn is_indirect(data_type: &DataType) -> bool {
    use DataType::*;
    any_within(data_type, |one| matches!(one, Dictionary(..) | RunEndEncoded(..) | Union(..)))
}

/// Whether string or binary views lie within the type, outside any dictionary.
pub fn has_views(data_type: &DataType) -> bool {
    any_within(data_type, |one| matches!(one, DataType::Utf8View | DataType::BinaryView))
}

/// Whether a run-end array or a union lies within the type, outside any dictionary.
pub fn has_runs_or_unions(data_type: &DataType) -> bool {
    any_within(data_type, |one| matches!(one, DataType::RunEndEncoded(..) | DataType::Union(..)))
}

/// Tries `field`, then `field` with wider keys and run ends, and then that with its dictionaries
/// unordered. Gives what `attempt` makes of the first that it accepts, or its last error.
pub fn in_nearest_type<T, E>(
    field: &Field,
    attempt: impl Fn(Field) -> Result<T, E>,
) -> Result<T, E> {
    attempt(field.clone())
        .or_else(|_| attempt(widened(field, true)))
        .or_else(|_| attempt(widened(field, false)))
}

/// `field` with at least 32 bits for each dictionary's keys and each run's end, at any depth.
/// Its dictionaries stay ordered only if it `keeps_order`.
fn widened(field: &Field, keeps_order: bool) -> Field {
    use DataType::*;
    let child = |child: &FieldRef| Arc::new(widened(child, keeps_order));
    let count = |narrow: &DataType| match narrow.primitive_width() {
        Some(..4) => Int32,
        _ => narrow.clone(),
    };
    let data_type = match field.data_type() {
        List(item) => List(child(item)),
        LargeList(item) => LargeList(child(item)),
        ListView(item) => ListView(child(item)),
        LargeListView(item) => LargeListView(child(item)),
        FixedSizeList(item, size) => FixedSizeList(child(item), *size),
        Map(entries, is_sorted) => Map(child(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(child).collect()),
        Union(fields, mode) => {
            Union(fields.iter().map(|(id, one)| (id, child(one))).collect(), *mode)
        }
        RunEndEncoded(ends, values) => {
            let ends = Field::clone(ends).with_data_type(count(ends.data_type()));
            RunEndEncoded(Arc::new(ends), child(values))
        }
        Dictionary(keys, values) => {
            let values = widened(&Field::new("", DataType::clone(values), true), keeps_order);
            Dictionary(count(keys).into(), values.data_type().clone().into())
        }
        other => other.clone(),
    };
    let is_ordered = keeps_order && field.dict_is_ordered() == Some(true);
    field.clone().with_data_type(data_type).with_dict_is_ordered(is_ordered)
}

/// How many arrays make up one of this type, itself included.
pub fn array_count(data_type: &DataType) -> usize {
    1 + child_fields(data_type).iter().map(|child| array_count(child.data_type())).sum::<usize>()
}
