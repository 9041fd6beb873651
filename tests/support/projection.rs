//! Random projections, each with the values that it must give.

use dally::arrow::datatypes::DataType::{self, *};
use dally::{Column, KeysAs};

use super::paths::{has_plain_keys, map_key, some_keys};
use super::{Dataset, Random, Rows, Value};

#[derive(Debug)]
pub struct Projection {
    pub keys_as: KeysAs,
    kept: Vec<(usize, Keep)>,
}

#[derive(Debug)]
enum Keep {
    Whole,
    /// Of a struct, or of the structs in a list.
    Fields(Vec<(usize, Keep)>),
    Keys(Vec<Value>),
}

impl Projection {
    pub fn random(random: &mut Random, data: &Dataset) -> Self {
        let least = usize::from(random.chance(0.97));
        let places = some_places(random, least, data.columns.len());
        let keep = |place: usize| {
            let values = Vec::from_iter(&data.columns[place]);
            (place, Keep::random(random, data.schema.field(place).data_type(), &values))
        };
        let kept = places.into_iter().map(keep).collect();
        Self { keys_as: random.pick(&[KeysAs::Map, KeysAs::Struct]), kept }
    }

    pub fn columns(&self) -> Vec<Column> {
        self.kept.iter().flat_map(|(place, keep)| keep.columns(Column::at(*place))).collect()
    }

    /// What it keeps of these rows.
    pub fn apply(&self, data: &Dataset, rows: &[usize]) -> Rows {
        let column = |(place, keep): &(usize, Keep)| {
            rows.iter().map(|&row| keep.apply(&data.columns[*place][row], self.keys_as)).collect()
        };
        Rows { count: rows.len(), columns: self.kept.iter().map(column).collect() }
    }
}

/// At least `least` of `0..count`, in any order.
fn some_places(random: &mut Random, least: usize, count: usize) -> Vec<usize> {
    let mut places = Vec::from_iter(0..count);
    random.shuffle(&mut places);
    places.truncate(random.range(least..=count));
    places
}

impl Keep {
    fn random(random: &mut Random, data_type: &DataType, values: &[&Value]) -> Self {
        let present = values.iter().filter(|value| !value.is_null());
        match data_type {
            _ if random.chance(0.3) => Self::Whole,
            Struct(fields) if !fields.is_empty() => {
                let places = some_places(random, 1, fields.len());
                let keep = |place: usize| {
                    let values = Vec::from_iter(present.clone().map(|row| &row.children()[place]));
                    (place, Self::random(random, fields[place].data_type(), &values))
                };
                Self::Fields(places.into_iter().map(keep).collect())
            }
            List(item)
            | LargeList(item)
            | ListView(item)
            | LargeListView(item)
            | FixedSizeList(item, _)
                if matches!(item.data_type(), Struct(_)) =>
            {
                let items = Vec::from_iter(present.flat_map(|list| list.children()));
                Self::random(random, item.data_type(), &items)
            }
            map if has_plain_keys(map) => {
                let most = random.pick(&[1, 2, 3, 8, 20]);
                Self::Keys(some_keys(random, map, values, most))
            }
            _ => Self::Whole,
        }
    }

    fn columns(&self, parent: Column) -> Vec<Column> {
        match self {
            Self::Whole => vec![parent],
            Self::Keys(keys) => vec![parent.keys(keys.iter().map(map_key))],
            Self::Fields(kept) => kept
                .iter()
                .flat_map(|(place, keep)| keep.columns(parent.clone().field_at(*place)))
                .collect(),
        }
    }

    fn apply(&self, value: &Value, keys_as: KeysAs) -> Value {
        match (self, value) {
            (Self::Whole, _) | (_, Value::Null) => value.clone(),
            (_, Value::List(items)) => {
                Value::List(items.iter().map(|item| self.apply(item, keys_as)).collect())
            }
            (Self::Fields(kept), _) => {
                let field =
                    |(at, keep): &(usize, Self)| keep.apply(&value.children()[*at], keys_as);
                Value::Struct(kept.iter().map(field).collect())
            }
            (Self::Keys(keys), _) if keys_as == KeysAs::Struct => {
                let first = |key| value.get(key).cloned().unwrap_or(Value::Null);
                Value::Struct(keys.iter().map(first).collect())
            }
            (Self::Keys(keys), _) => {
                let kept = value.entries().iter().filter(|entry| keys.contains(&entry.0));
                Value::Map(kept.cloned().collect())
            }
        }
    }
}
