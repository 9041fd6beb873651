//! Each change, as Dally makes it and as the model does.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use dally::{Column, Expr, NewRows, Table, Versioned};

use super::Place;
use super::model::{Model, Row, batch_of, integers, maps, reader};
use crate::support::sql;
use crate::support::write::{stripes_of, write_batches};

#[derive(Clone, Debug)]
pub enum Filter {
    Day(Option<String>),
    Ids(i64, i64),
    HasTag(String),
    /// The column is null, or below this.
    Below(String, i64),
}

impl Filter {
    pub fn expr(&self) -> Expr {
        match self {
            Self::Day(None) => sql("day IS NULL"),
            Self::Day(Some(day)) => Expr::column("day").eq(day.as_str()),
            Self::Ids(low, high) => sql(&format!("id BETWEEN {low} AND {high}")),
            Self::HasTag(key) => sql(&format!("tags['{key}'] IS NOT NULL")),
            Self::Below(name, bound) => sql(&format!("{name} IS NULL OR {name} < {bound}")),
        }
    }

    pub fn passes(&self, row: &Row) -> bool {
        match self {
            Self::Day(day) => row.day == *day,
            Self::Ids(low, high) => (*low..=*high).contains(&row.id),
            Self::HasTag(key) => row.tags.contains_key(key),
            Self::Below(name, bound) => row.numbers.get(name).is_none_or(|own| own < bound),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Change {
    Append(Model),
    AppendFile(Model),
    Overwrite(Model, Filter),
    Delete(Filter),
    /// Gives the rows with these ids a value of a column, or of a key if the name starts with `k`.
    Add {
        name: String,
        ids: Vec<i64>,
        /// The version that the ids were read from, in order, if rows are matched by position.
        read_at: Option<u64>,
    },
    Drop(String),
    Compact,
    Vacuum(u64),
}

fn is_key(name: &str) -> bool {
    name.starts_with('k')
}

fn added(id: i64) -> i64 {
    id * 37 % 101
}

impl Change {
    /// One of each kind, for the data set of [`start`].
    pub fn all() -> Vec<Self> {
        let add = |name: &str| Self::Add { name: name.into(), ids: vec![3, 14], read_at: None };
        vec![
            Self::Append(Model::of(100..104, 3)),
            Self::AppendFile(Model::of(110..114, 1)),
            Self::Overwrite(Model::of(120..123, 1), Filter::Day(Some("mon".into()))),
            Self::Delete(Filter::Ids(2, 5)),
            add("label"),
            add("k9"),
            Self::Drop("score".into()),
            Self::Drop("k1".into()),
            Self::Compact,
            Self::Vacuum(1),
        ]
    }

    /// The version that it gives, or 0 for a vacuum.
    pub fn make(&self, data_set: &Versioned) -> dally::Result<u64> {
        match self {
            Self::Append(new) => data_set.append(new.reader()),
            Self::AppendFile(new) => {
                let file = write_batches(&new.batch().schema(), [new.batch()], stripes_of(3));
                data_set.append(NewRows::files([Table::from_bytes(file)]))
            }
            Self::Overwrite(new, filter) => data_set.overwrite(new.reader(), filter.expr()),
            Self::Delete(filter) => data_set.delete(filter.expr()),
            Self::Add { name, ids, read_at } => {
                let entries = ids.iter().map(|id| BTreeMap::from([(name.clone(), added(*id))]));
                let new = match is_key(name) {
                    true => ("tags", maps(Vec::from_iter(entries).iter())),
                    false => (&**name, integers(ids.iter().copied().map(added))),
                };
                let key = read_at.is_none().then(|| ("id", integers(ids.iter().copied())));
                let on = key.as_ref().map(|(name, _)| *name);
                let data_set = read_at.map_or(data_set.clone(), |read| data_set.with_version(read));
                data_set.add(reader(batch_of(key.into_iter().chain([new]))), on)
            }
            Self::Drop(key) if is_key(key) => data_set.drop([Column::new("tags").keys([&**key])]),
            Self::Drop(name) => data_set.drop([Column::new(name)]),
            Self::Compact => data_set.compact(),
            Self::Vacuum(keep) => data_set.vacuum(*keep).map(|_| 0),
        }
    }

    /// `None` if it must be refused.
    pub fn after(&self, mut model: Model) -> Option<Model> {
        if let Self::Overwrite(_, filter) | Self::Delete(filter) = self {
            model.rows.retain(|row| !filter.passes(row));
        }
        match self {
            Self::Append(new) | Self::AppendFile(new) | Self::Overwrite(new, _) => {
                new.numbers.iter().all(|name| model.numbers.contains(name)).then_some(())?;
                model.rows.extend(new.rows.iter().cloned());
            }
            Self::Add { name, ids, .. } => {
                if !is_key(name) && !model.numbers.contains(name) {
                    model.numbers.push(name.clone());
                }
                for id in ids {
                    let row = model.rows.iter_mut().find(|row| row.id == *id)?;
                    let values = if is_key(name) { &mut row.tags } else { &mut row.numbers };
                    values.insert(name.clone(), added(*id));
                }
            }
            Self::Drop(name) => {
                (is_key(name) || model.numbers.contains(name)).then_some(())?;
                model.numbers.retain(|own| own != name);
                model
                    .rows
                    .iter_mut()
                    .for_each(|row| _ = (row.tags.remove(name), row.numbers.remove(name)));
            }
            Self::Delete(_) | Self::Compact | Self::Vacuum(_) => {}
        }
        Some(model.by_day())
    }
}

/// Makes a data set of three versions and two partitions, with a file that only old versions have.
pub fn start(place: &Place) -> Model {
    // Tests start thousands of times, and copying is far quicker than committing.
    static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
        let place = Place::on_disk();
        commit_start(&place);
        let file = |name: String| (name.clone(), fs::read(place.path.join(name)).unwrap());
        place.names().into_iter().map(file).collect()
    });
    if place.path.is_absolute() {
        for (name, bytes) in &*FILES {
            fs::create_dir_all(place.path.join(name).parent().unwrap()).unwrap();
            fs::write(place.path.join(name), bytes).unwrap();
        }
    } else {
        commit_start(place);
    }
    Model::of(0..20, 2).by_day()
}

fn commit_start(place: &Place) {
    let data_set = place.handle().partition_by(["day"]);
    data_set.append(Model::of(0..10, 2).reader()).unwrap();
    data_set.append(Model::of(10..21, 2).reader()).unwrap();
    assert_eq!(data_set.delete(sql("id = 20")).unwrap(), 3);
}
