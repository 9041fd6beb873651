//! Naming the first field in which two schemas differ.

use arrow_schema::{DataType, FieldRef};
use dally_format::values::child_fields;

/// A field, and what it is like in each schema.
pub(super) struct Difference {
    pub path: String,
    pub ours: String,
    pub theirs: String,
}

fn children(data_type: &DataType) -> Vec<FieldRef> {
    match data_type {
        DataType::Dictionary(_, values) => children(values),
        other => child_fields(other).into_iter().cloned().collect(),
    }
}

pub(super) fn between(ours: &[FieldRef], theirs: &[FieldRef]) -> Option<Difference> {
    (0..ours.len().max(theirs.len())).find_map(|place| match (ours.get(place), theirs.get(place)) {
        (Some(one), Some(other)) if one.name() == other.name() => within(one, other),
        (one, other) => {
            let is_new = |field: &&FieldRef| ours.iter().all(|own| own.name() != field.name());
            let name = other.filter(is_new).or(one).or(other)?.name();
            let find = |fields: &[FieldRef]| {
                let found = fields.iter().skip(place).position(|field| field.name() == name);
                found.map_or("missing".to_owned(), |at| format!("at position {}", place + at + 1))
            };
            Some(Difference { path: name.clone(), ours: find(ours), theirs: find(theirs) })
        }
    })
}

fn within(ours: &FieldRef, theirs: &FieldRef) -> Option<Difference> {
    let (our_type, their_type) = (ours.data_type(), theirs.data_type());
    if std::mem::discriminant(our_type) == std::mem::discriminant(their_type)
        && let Some(inner) = between(&children(our_type), &children(their_type))
    {
        return Some(Difference { path: format!("{}.{}", ours.name(), inner.path), ..inner });
    }
    let describe: fn(&FieldRef) -> String = if our_type != their_type {
        |field| field.data_type().to_string()
    } else if ours.is_nullable() != theirs.is_nullable() {
        |field| if field.is_nullable() { "nullable" } else { "not nullable" }.to_owned()
    } else if ours.dict_is_ordered() != theirs.dict_is_ordered() {
        |field| if field.dict_is_ordered() == Some(true) { "ordered" } else { "unordered" }.into()
    } else if ours.metadata() != theirs.metadata() {
        |field| format!("annotated with {:?}", field.metadata())
    } else {
        return None;
    };
    Some(Difference { path: ours.name().clone(), ours: describe(ours), theirs: describe(theirs) })
}
