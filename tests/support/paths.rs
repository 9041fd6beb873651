//! Ways down from a column, through struct fields and map keys.

use std::fmt;

use dally::arrow::datatypes::{DataType, Fields};
use dally::{Expr, MapKey};

use super::scalars::scalars;
use super::types::map_fields;
use super::{Dataset, Random, Value};

#[derive(Clone, Debug)]
pub struct Path {
    /// The column comes first, as a field of the row.
    steps: Vec<Step>,
    /// The type at the end, without its dictionary or run-end encoding.
    pub data_type: DataType,
}

#[derive(Clone, Debug)]
enum Step {
    Field(usize, String),
    Key(Value),
}

impl Path {
    /// A way down to some value. The table has columns, and no names that repeat.
    pub fn random(random: &mut Random, data: &Dataset) -> Self {
        let columns = data.schema.fields();
        let mut path = Self::row().field(columns, random.range(0..columns.len()));
        while random.chance(0.85) {
            path = match &path.data_type {
                DataType::Struct(fields) if !fields.is_empty() => {
                    path.field(fields, random.range(0..fields.len()))
                }
                map if has_plain_keys(map) => {
                    let key = path.some_keys(random, data, 1).remove(0);
                    path.then(Step::Key(key), map_fields(map).1.data_type())
                }
                _ => break,
            };
        }
        path
    }

    fn row() -> Self {
        Self { steps: Vec::new(), data_type: DataType::Null }
    }

    fn field(&self, fields: &Fields, place: usize) -> Self {
        self.then(Step::Field(place, fields[place].name().clone()), fields[place].data_type())
    }

    fn then(&self, step: Step, data_type: &DataType) -> Self {
        let steps = self.steps.iter().cloned().chain([step]).collect();
        Self { steps, data_type: unencoded(data_type).clone() }
    }

    pub fn expr(&self) -> Expr {
        let [Step::Field(_, column), rest @ ..] = &self.steps[..] else { panic!("no column") };
        rest.iter().fold(Expr::column(column), |expr, step| match step {
            Step::Field(_, name) => expr.field(name),
            Step::Key(key) => expr.key(map_key(key)),
        })
    }

    /// The value in each row, which is null wherever something on the way is.
    pub fn values<'a>(&self, data: &'a Dataset) -> Vec<&'a Value> {
        let [Step::Field(column, _), rest @ ..] = &self.steps[..] else { panic!("no column") };
        let descend = |value: &'a Value, step: &Step| match step {
            _ if value.is_null() => &Value::Null,
            Step::Field(place, _) => &value.children()[*place],
            Step::Key(key) => value.get(key).unwrap_or(&Value::Null),
        };
        data.columns[*column].iter().map(|value| rest.iter().fold(value, descend)).collect()
    }

    /// Keys for the map at the end, as [`some_keys`] gives them.
    pub fn some_keys(&self, random: &mut Random, data: &Dataset, most: usize) -> Vec<Value> {
        some_keys(random, &self.data_type, &self.values(data), most)
    }
}

/// The names on the way, with dots between.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |step: &Step| match step {
            Step::Field(_, name) => name.clone(),
            Step::Key(key) => map_key(key).to_string(),
        };
        f.write_str(&Vec::from_iter(self.steps.iter().map(name)).join("."))
    }
}

/// From one to `most` different keys: common ones, rare ones and ones that `maps` may not have.
pub fn some_keys(
    random: &mut Random,
    map_type: &DataType,
    maps: &[&Value],
    most: usize,
) -> Vec<Value> {
    let entries = maps.iter().filter(|map| !map.is_null()).flat_map(|map| map.entries());
    let present = Vec::from_iter(entries.map(|entry| &entry.0));
    let mut keys = Vec::new();
    for _ in 0..most {
        let key = if present.is_empty() || random.chance(0.1) {
            scalars(random, map_fields(map_type).0.data_type(), 1).remove(0)
        } else {
            let candidates = [(); 8].map(|()| random.pick(&present));
            let count = |key: &&&Value| present.iter().take(3000).filter(|k| k == key).count();
            let rarest = random.chance(0.3).then(|| candidates.iter().min_by_key(count).unwrap());
            (*rarest.unwrap_or(&candidates[0])).clone()
        };
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    keys
}

/// The maps that can be flat and can be named.
pub fn flat_maps(data: &Dataset) -> Vec<Path> {
    fn search(parent: &Path, fields: &Fields, found: &mut Vec<Path>) {
        for (place, field) in fields.iter().enumerate() {
            let name = field.name();
            let is_alone = fields.iter().filter(|other| other.name() == name).count() == 1;
            match field.data_type() {
                _ if !is_alone || name.is_empty() || name.contains('.') => {}
                DataType::Struct(children) => search(&parent.field(fields, place), children, found),
                map if has_plain_keys(map) => found.push(parent.field(fields, place)),
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    search(&Path::row(), data.schema.fields(), &mut found);
    found
}

/// Whether this is a map with integer, string or binary keys.
pub fn has_plain_keys(data_type: &DataType) -> bool {
    let is_plain = |key: &DataType| key.is_integer() || key.is_string() || key.is_binary();
    matches!(data_type, DataType::Map(..)) && is_plain(map_fields(data_type).0.data_type())
}

pub fn map_key(key: &Value) -> MapKey {
    match key {
        Value::Int(number) => MapKey::Integer(*number),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => bytes.clone().into(),
        other => panic!("{other:?} cannot name a key"),
    }
}

pub fn unencoded(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => unencoded(values),
        DataType::RunEndEncoded(_, values) => unencoded(values.data_type()),
        other => other,
    }
}
