//! What a scan wants of a column, whatever the stripe.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};
use dally_format::error::Error;
use dally_format::flatmap::KeyChoice;
use dally_format::key::MapKey;
use dally_format::stream::Stream;
use dally_format::values::slot_bits;
use dally_names::Name;

use crate::file::{FileView, Origin};
use crate::filter::Step;
use crate::projection::{Narrow, Strings, narrowed_field};
use crate::types::{entry_fields, unencoded};

/// A column of the scan's schema, and the part of it to read.
#[derive(Clone)]
pub(crate) struct BoundColumn {
    /// In the scan's schema, or past its end for a column that the scan adds.
    pub index: usize,
    pub field: FieldRef,
    pub goal: Goal,
    /// The form of the result's text, if that is not the schema's.
    pub strings: Option<Strings>,
    /// What a row of the result takes in Arrow even if it is null, as it is where a key is absent.
    pub slot_bytes: f64,
}

#[derive(Clone)]
pub(crate) enum Goal {
    /// The column with only this part kept, for output.
    Narrowed(Narrow),
    /// The keys of the map at the end of these steps, to be counted or surveyed.
    Keys(Vec<Step>, Option<Arc<KeySurvey>>),
    /// The value at the end of these steps, for a filter.
    Along(Vec<Step>),
    /// Each row's number.
    RowNumbers,
    /// The name of each row's file.
    FileNames,
}

/// Which keys of a map are wanted for their statistics.
pub(crate) struct KeySurvey {
    /// Set if the chosen keys are known by name.
    pub named: Option<Vec<MapKey>>,
    pub chosen: Option<KeyChoice>,
    /// Whether a key's entry in the directory tells enough, so that its stream need not be read.
    pub is_settled: Box<StreamTest>,
}

type StreamTest = dyn Fn(&[u8], &Stream) -> bool + Send + Sync;

impl BoundColumn {
    pub fn narrowed(schema: &Schema, column: usize, narrow: &Narrow) -> Self {
        let field = schema.fields()[column].clone();
        let slot_bytes = slot_bytes(narrowed_field(&field, narrow).data_type());
        Self {
            index: column,
            field,
            goal: Goal::Narrowed(narrow.clone()),
            strings: None,
            slot_bytes,
        }
    }

    /// What reports call it, given its `output` field. A name that the scan made, such as `v.a.b`,
    /// gets no quotes, with which it would pass for a stored column's.
    pub fn label(&self, output: &Field) -> String {
        match self.goal {
            Goal::Narrowed(Narrow::Value(_)) => output.name().clone(),
            _ => Name::exact(output.name()).to_string(),
        }
    }

    pub fn along(schema: &Schema, column: usize, steps: &[Step]) -> Self {
        let field = schema.fields()[column].clone();
        let on_the_way = steps.iter().scan(field.data_type(), |data_type, step| {
            *data_type = match (unencoded(data_type), step) {
                (DataType::Struct(fields), Step::Field(index)) => fields[*index].data_type(),
                (DataType::Map(entries, _), Step::Key(_)) => entry_fields(entries)?.1.data_type(),
                _ => return None,
            };
            Some(*data_type)
        });
        let slot_bytes = slot_bytes(on_the_way.last().unwrap_or(field.data_type()));
        Self { index: column, field, goal: Goal::Along(steps.to_vec()), strings: None, slot_bytes }
    }

    /// A column that no file stores.
    pub fn added(field: FieldRef, goal: Goal) -> Self {
        Self {
            index: usize::MAX,
            slot_bytes: slot_bytes(field.data_type()),
            field,
            goal,
            strings: None,
        }
    }

    /// The same column, with its text in another form.
    pub fn with_strings(self, strings: Option<Strings>) -> Self {
        let changes = |strings: &Strings| strings.field(&self.output()) != self.output();
        let strings = strings.filter(changes);
        Self { strings, ..self }
    }

    /// The field of the result, for a column that is output.
    pub fn output(&self) -> FieldRef {
        let field = match &self.goal {
            Goal::Narrowed(narrow) => narrowed_field(&self.field, narrow),
            _ => self.field.clone(),
        };
        self.strings.map_or(field.clone(), |strings| strings.field(&field))
    }

    /// Whether all of a column of the table is output.
    pub fn is_whole(&self) -> bool {
        matches!(self.goal, Goal::Narrowed(Narrow::Whole))
    }

    /// The index of the file's column that holds its values, if one does.
    pub fn stored_in(&self, view: &FileView) -> Option<usize> {
        match self.goal {
            Goal::RowNumbers | Goal::FileNames => None,
            _ => match view.origin(self.index) {
                Origin::Stored(column) => Some(column),
                Origin::Constant(_) => None,
            },
        }
    }
}

fn slot_bytes(data_type: &DataType) -> f64 {
    slot_bits(data_type) as f64 / 8.0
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
        (DataType::Struct(fields), [Step::Field(index), rest @ ..]) => {
            let (narrow, mut steps) = narrow_along(fields[*index].data_type(), rest);
            steps.insert(0, Step::Field(0));
            (Narrow::Fields(vec![(*index, narrow)]), steps)
        }
        (DataType::Map(..), [Step::Key(key) | Step::HasKey(key), ..]) => {
            (Narrow::Keys { keys: vec![key.clone()], as_struct: false }, steps.to_vec())
        }
        _ => (Narrow::Whole, steps.to_vec()),
    }
}
