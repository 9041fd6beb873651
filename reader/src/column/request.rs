//! What a scan wants of a column, whatever the stripe.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};
use dally_format::error::Error;

use crate::filter::Step;
use crate::projection::Narrow;

/// A column of the scan's schema, and the part of it to read.
#[derive(Clone)]
pub(crate) struct Request {
    pub column: usize,
    pub field: FieldRef,
    pub goal: Goal,
}

#[derive(Clone)]
pub(crate) enum Goal {
    /// The column with only this part kept, for output.
    Narrowed(Narrow),
    /// The value at the end of these steps, for a filter.
    Along(Vec<Step>),
}

impl Request {
    pub fn narrowed(schema: &Schema, column: usize, narrow: &Narrow) -> Self {
        Self {
            column,
            field: schema.fields()[column].clone(),
            goal: Goal::Narrowed(narrow.clone()),
        }
    }

    pub fn along(schema: &Schema, column: usize, steps: &[Step]) -> Self {
        Self { column, field: schema.fields()[column].clone(), goal: Goal::Along(steps.to_vec()) }
    }
}

/// Says in which column an error arose.
pub(crate) fn in_column(field: &Field, error: Error) -> Error {
    error.context(format!("column {:?}", field.name()))
}

pub(super) fn nullable(field: &FieldRef) -> FieldRef {
    if field.is_nullable() {
        field.clone()
    } else {
        Arc::new(Field::clone(field).with_nullable(true))
    }
}

/// The least of a value of this type that `steps` need, and the same steps through that part.
pub(super) fn narrow_along(data_type: &DataType, steps: &[Step]) -> (Narrow, Vec<Step>) {
    match (data_type, steps) {
        (DataType::Struct(fields), [Step::Field(place), rest @ ..]) => {
            let (narrow, mut steps) = narrow_along(fields[*place].data_type(), rest);
            steps.insert(0, Step::Field(0));
            (Narrow::Fields(vec![(*place, narrow)]), steps)
        }
        (DataType::Map(..), [Step::Key(key) | Step::HasKey(key), ..]) => {
            (Narrow::Keys { keys: vec![key.clone()], as_struct: false }, steps.to_vec())
        }
        _ => (Narrow::Whole, steps.to_vec()),
    }
}
