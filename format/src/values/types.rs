//! What lies within an Arrow type.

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

/// Whether a run-end array or a union lies within the type, outside any dictionary.
pub fn has_runs_or_unions(data_type: &DataType) -> bool {
    any_within(data_type, |one| matches!(one, DataType::RunEndEncoded(..) | DataType::Union(..)))
}
