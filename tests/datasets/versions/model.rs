//! A table in memory, which knows nothing of Dally.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use dally::Scan;
use dally::arrow::array::builder::{Int64Builder, MapBuilder, StringBuilder};
use dally::arrow::array::cast::AsArray;
use dally::arrow::array::types::Int64Type;
use dally::arrow::array::{
    Array, ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray,
};

/// Some need escaping in a folder's name, and one is spelled as a null is there.
pub const DAYS: [Option<&str>; 5] =
    [Some("mon"), Some("a/b=c %41é"), None, Some("__HIVE_DEFAULT_PARTITION__"), Some("")];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub id: i64,
    pub day: Option<String>,
    pub tags: BTreeMap<String, i64>,
    /// Those of the further columns that are not null.
    pub numbers: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The names of the columns after `id`, `day` and `tags`.
    pub numbers: Vec<String>,
    pub rows: Vec<Row>,
}

pub fn reader(batch: RecordBatch) -> impl RecordBatchReader + Send + 'static {
    RecordBatchIterator::new([Ok(batch.clone())], batch.schema())
}

pub fn integers(values: impl IntoIterator<Item = impl Into<Option<i64>>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values.into_iter().map(Into::into)))
}

pub fn maps<'a>(rows: impl Iterator<Item = &'a BTreeMap<String, i64>>) -> ArrayRef {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for row in rows {
        for (key, value) in row {
            maps.keys().append_value(key);
            maps.values().append_value(*value);
        }
        maps.append(true).unwrap();
    }
    Arc::new(maps.finish())
}

pub fn batch_of<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> RecordBatch {
    let columns = columns.into_iter().map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

impl Model {
    /// Rows with these ids, over the first `days` days.
    pub fn of(ids: Range<i64>, days: usize) -> Self {
        let row = |id: i64| Row {
            id,
            day: DAYS[id as usize % days].map(Into::into),
            tags: (0..id % 4).map(|key| (format!("k{key}"), id + key)).collect(),
            numbers: (id % 7 != 0).then(|| ("score".to_owned(), id / 3)).into_iter().collect(),
        };
        Self { numbers: vec!["score".into()], rows: ids.map(row).collect() }
    }

    pub fn batch(&self) -> RecordBatch {
        let rows = || self.rows.iter();
        let days = StringArray::from_iter(rows().map(|row| row.day.as_deref()));
        let first = [
            ("id", integers(rows().map(|row| row.id))),
            ("day", Arc::new(days) as ArrayRef),
            ("tags", maps(rows().map(|row| &row.tags))),
        ];
        let number = |name: &str| integers(rows().map(|row| row.numbers.get(name).copied()));
        batch_of(first.into_iter().chain(self.numbers.iter().map(|name| (&**name, number(name)))))
    }

    pub fn reader(&self) -> impl RecordBatchReader + Send + 'static + use<> {
        reader(self.batch())
    }

    /// The rows of a scan, in its order.
    pub fn in_order(scan: &Scan) -> Self {
        let schema = scan.schema().unwrap();
        let numbers = Vec::from_iter(schema.fields()[3..].iter().map(|field| field.name().clone()));
        let mut rows = Vec::new();
        for batch in scan.batches().unwrap().map(Result::unwrap) {
            let number = |name: &str, row| {
                let column = batch[name].as_primitive::<Int64Type>();
                column.is_valid(row).then(|| (name.to_owned(), column.value(row)))
            };
            let (days, tags) = (batch["day"].as_string::<i32>(), batch["tags"].as_map());
            rows.extend((0..batch.num_rows()).map(|row| {
                let entries = tags.value(row);
                let keys = entries.column(0).as_string::<i32>().iter().flatten().map(String::from);
                let values = entries.column(1).as_primitive::<Int64Type>().values();
                let tags = BTreeMap::from_iter(keys.zip(values.iter().copied()));
                assert_eq!(tags.len(), entries.len(), "a key is repeated");
                Row {
                    id: number("id", row).unwrap().1,
                    day: days.is_valid(row).then(|| days.value(row).into()),
                    tags,
                    numbers: numbers.iter().filter_map(|name| number(name, row)).collect(),
                }
            }));
        }
        Self { numbers, rows }
    }

    pub fn read(scan: &Scan) -> Self {
        Self::in_order(scan).by_day()
    }

    /// Only the order within a partition is promised.
    pub fn by_day(mut self) -> Self {
        self.rows.sort_by(|a, b| a.day.cmp(&b.day));
        self
    }

    pub fn ids(&self) -> Vec<i64> {
        let mut ids = Vec::from_iter(self.rows.iter().map(|row| row.id));
        ids.sort_unstable();
        ids
    }
}
